// The HIP calls of RCCL's test program, on the CPU. MOCK_GPUS says how many GPUs there are.
#pragma once
#include <cstdlib>
#include <cstring>

enum hipError_t { hipSuccess, hipErrorNoDevice };
enum hipMemcpyKind { hipMemcpyHostToDevice, hipMemcpyDeviceToHost };
using hipStream_t = void *;

inline const char *hipGetErrorString(hipError_t) { return "mock error"; }
inline hipError_t hipSetDevice(int) { return hipSuccess; }
inline hipError_t hipStreamCreate(hipStream_t *) { return hipSuccess; }
inline hipError_t hipStreamSynchronize(hipStream_t) { return hipSuccess; }

inline hipError_t hipGetDeviceCount(int *count) {
  *count = std::atoi(std::getenv("MOCK_GPUS"));
  return *count > 0 ? hipSuccess : hipErrorNoDevice;
}

inline hipError_t hipMalloc(void **memory, size_t bytes) {
  *memory = std::malloc(bytes);
  return hipSuccess;
}

inline hipError_t hipMemcpy(void *to, const void *from, size_t bytes, hipMemcpyKind) {
  std::memcpy(to, from, bytes);
  return hipSuccess;
}
