// What the programs in this folder share. Each provokes one fault of RCCL 5.4.3, with the parts of RCCL's test program.
#pragma once

#include "../../../recipes/tests/processes.h"
#include "../../../recipes/tests/ranks.h"

inline constexpr size_t kBytes = 1 << 17;

inline int CountGpus() {
  int count;
  CHECK(hipGetDeviceCount(&count));
  return count;
}

inline void ExpectRight(Ranks &ranks, const Trial &trial) {
  const std::string wrong = ranks.FirstWrong(trial);
  if (!wrong.empty()) Fail(wrong);
}

// The same call, for the first or the second half of the buffers.
inline Call Half(Call call, int which) {
  call.count /= 2;
  call.in += which * call.count * call.type.size;
  call.out += which * call.count * call.type.size;
  return call;
}
