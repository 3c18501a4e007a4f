#include <cuda_runtime.h>

__global__ void double_kernel(float *values) { values[threadIdx.x] *= 2; }
