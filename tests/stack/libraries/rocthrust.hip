// Links a reduction for the device, and runs it on the host.
#include <hip/hip_runtime.h>

#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <thrust/reduce.h>

int device_sum(const thrust::device_vector<int> &values) { return thrust::reduce(values.begin(), values.end()); }

int main() {
  thrust::host_vector<int> values(6, 7);
  return thrust::reduce(values.begin(), values.end()) != 42;
}
