#include <cuda_runtime.h>

__device__ float reduce(float value);

__global__ void sum_kernel(float *values) { values[threadIdx.x] = reduce(values[threadIdx.x]); }

extern "C" cudaError_t launch(float *values, cudaStream_t stream) {
  sum_kernel<<<1, 64, 0, stream>>>(values);
  return cudaStreamSynchronize(stream);
}
