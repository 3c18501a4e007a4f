// Links a reduction in a kernel and one over the device, and uses an iterator on the host.
#include <hip/hip_runtime.h>

#include <hipcub/block/block_reduce.hpp>
#include <hipcub/device/device_reduce.hpp>
#include <hipcub/iterator/counting_input_iterator.hpp>

__global__ void block_sum(int *values) {
  using Reduce = hipcub::BlockReduce<int, 64>;
  __shared__ Reduce::TempStorage storage;
  int sum = Reduce(storage).Sum(values[threadIdx.x]);
  if (threadIdx.x == 0) *values = sum;
}

hipError_t device_sum(void *storage, size_t &bytes, const int *values, int *sum, int count) {
  return hipcub::DeviceReduce::Sum(storage, bytes, values, sum, count);
}

int main() { return hipcub::CountingInputIterator<int>(40)[2] != 42; }
