// The HIP calls of RCCL's test program, on the CPU. MOCK_GPUS lists the GPUs' target ids, separated by commas.
#pragma once
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <string>
#include <vector>

enum hipError_t { hipSuccess, hipErrorNoDevice };
enum hipMemcpyKind { hipMemcpyHostToDevice, hipMemcpyDeviceToHost };
using hipStream_t = void *;

struct hipDeviceProp_t {
  char gcnArchName[256];
};

namespace mock {

inline std::vector<std::string> List(const char *variable) {
  std::vector<std::string> entries;
  std::istringstream stream(std::getenv(variable));
  for (std::string entry; std::getline(stream, entry, ',');) entries.push_back(entry);
  return entries;
}

// ROCR's list chooses first, and HIP's chooses among what is left.
inline std::vector<std::string> VisibleGpus() {
  std::vector<std::string> gpus = List("MOCK_GPUS");
  for (const char *variable : {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"}) {
    if (!std::getenv(variable)) continue;
    std::vector<std::string> chosen;
    for (const std::string &entry : List(variable)) chosen.push_back(gpus.at(std::stoul(entry)));
    gpus = chosen;
  }
  return gpus;
}

}  // namespace mock

inline const char *hipGetErrorString(hipError_t) { return "mock error"; }
inline hipError_t hipSetDevice(int) { return hipSuccess; }
inline hipError_t hipStreamCreate(hipStream_t *) { return hipSuccess; }
inline hipError_t hipStreamDestroy(hipStream_t) { return hipSuccess; }
inline hipError_t hipStreamSynchronize(hipStream_t) { return hipSuccess; }

inline hipError_t hipGetDeviceCount(int *count) {
  *count = static_cast<int>(mock::VisibleGpus().size());
  return *count > 0 ? hipSuccess : hipErrorNoDevice;
}

inline hipError_t hipGetDeviceProperties(hipDeviceProp_t *properties, int device) {
  std::strcpy(properties->gcnArchName, mock::VisibleGpus().at(device).c_str());
  return hipSuccess;
}

inline hipError_t hipMalloc(void **memory, size_t bytes) {
  *memory = std::malloc(bytes);
  return hipSuccess;
}

inline hipError_t hipFree(void *memory) {
  std::free(memory);
  return hipSuccess;
}

inline hipError_t hipMemcpy(void *to, const void *from, size_t bytes, hipMemcpyKind) {
  std::memcpy(to, from, bytes);
  return hipSuccess;
}
