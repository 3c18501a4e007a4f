#include <hip/hip_runtime.h>

#include <string>

__global__ void nothing() {}

std::string launch() {
  nothing<<<1, 1>>>();
  return hipGetErrorName(hipDeviceSynchronize());
}
