// How RCCL's test program reads its settings, fails, and gives up on a hang.
#pragma once

#include <hip/hip_runtime.h>
#include <rccl/rccl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>

// It runs no destructors, since HIP's would wait for kernels that may never end.
[[noreturn]] inline void Fail(const std::string &why) {
  std::printf("%s\n", why.c_str());
  std::fflush(stdout);
  _exit(1);
}

inline void Check(hipError_t status, const std::string &call) {
  if (status != hipSuccess) Fail(call + ": " + hipGetErrorString(status));
}

inline void Check(ncclResult_t status, const std::string &call) {
  if (status != ncclSuccess) Fail(call + ": " + ncclGetErrorString(status) + "; NCCL_DEBUG=INFO may say why");
}

#define CHECK(call) Check(call, #call)

inline std::string Variable(const char *name) {
  const char *value = std::getenv(name);
  return value ? value : "";
}

inline size_t Setting(const char *name, size_t by_default, size_t least) {
  const std::string text = Variable(name);
  if (text.empty()) return by_default;
  const bool is_number = text.size() <= 12 && text.find_first_not_of("0123456789") == std::string::npos;
  if (!is_number || std::stoull(text) < least) {
    Fail(std::string(name) + " must be a whole number of at least " + std::to_string(least) + ", not " + text);
  }
  return std::stoull(text);
}

// Ends the program unless this is called again in time.
inline void RestartWatchdog() {
  std::signal(SIGALRM, [](int) {
    const char text[] = "RCCL hangs; NCCL_DEBUG=INFO may say why\n";
    _exit(write(STDOUT_FILENO, text, sizeof text - 1) < 0 ? 2 : 1);
  });
  alarm(Setting("RCCL_TEST_TIMEOUT", 300, 1));
}
