#include <cuda_runtime.h>
#include <hip/hip_bf16.h>
#include <hip/hip_fp8.h>

// As in RCCL before 7, warpSize is the size of an array.
__device__ float reduce(float value) {
  __shared__ float lanes[warpSize];
  lanes[threadIdx.x % warpSize] = __bfloat162float(__float2bfloat16(value));
  __syncthreads();
  return lanes[0] + __shfl_down(value, 1);
}
