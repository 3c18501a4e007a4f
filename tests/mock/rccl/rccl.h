// The RCCL calls of its test program, on the CPU. The collective named in MOCK_WRONG spoils one value.
#pragma once
#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "../hip/hip_runtime.h"

enum ncclResult_t { ncclSuccess };
enum ncclDataType_t { ncclFloat };
enum ncclRedOp_t { ncclSum };
using ncclComm_t = int;

namespace mock {

// Each rank's input, and the work that waits for all ranks to have called.
inline std::vector<const float *> inputs;
inline std::vector<std::function<void()>> pending;

inline float Sum(size_t index) {
  float sum = 0;
  for (const float *input : inputs) sum += input[index];
  return sum;
}

template <typename Value>
ncclResult_t Queue(std::string name, int rank, const float *in, float *out, size_t count, Value value) {
  if (in) inputs[rank] = in;
  pending.push_back([=] {
    for (size_t i = 0; i < count; i++) out[i] = value(i);
    const char *wrong = std::getenv("MOCK_WRONG");
    if (wrong && name == wrong && count > 0) out[count - 1] += 1;
  });
  return ncclSuccess;
}

inline size_t All(size_t count) { return count * inputs.size(); }

}  // namespace mock

inline const char *ncclGetErrorString(ncclResult_t) { return "mock error"; }
inline ncclResult_t ncclCommDestroy(ncclComm_t) { return ncclSuccess; }
inline ncclResult_t ncclGroupStart() { return ncclSuccess; }

inline ncclResult_t ncclCommInitAll(ncclComm_t *comms, int count, const int *) {
  mock::inputs.resize(count);
  for (int rank = 0; rank < count; rank++) comms[rank] = rank;
  return ncclSuccess;
}

inline ncclResult_t ncclGroupEnd() {
  for (auto &work : mock::pending) work();
  mock::pending.clear();
  return ncclSuccess;
}

#define BUFFERS const float *in, float *out, size_t n, ncclDataType_t
#define PLACE ncclComm_t rank, hipStream_t

inline ncclResult_t ncclAllReduce(BUFFERS, ncclRedOp_t, PLACE) {
  return mock::Queue("AllReduce", rank, in, out, n, mock::Sum);
}

inline ncclResult_t ncclBroadcast(BUFFERS, int root, PLACE) {
  return mock::Queue("Broadcast", rank, in, out, n, [=](size_t i) { return mock::inputs[root][i]; });
}

inline ncclResult_t ncclReduce(BUFFERS, ncclRedOp_t, int root, PLACE) {
  return mock::Queue("Reduce", rank, in, out, rank == root ? n : 0, mock::Sum);
}

inline ncclResult_t ncclAllGather(BUFFERS, PLACE) {
  return mock::Queue("AllGather", rank, in, out, mock::All(n), [=](size_t i) { return mock::inputs[i / n][i % n]; });
}

inline ncclResult_t ncclReduceScatter(BUFFERS, ncclRedOp_t, PLACE) {
  return mock::Queue("ReduceScatter", rank, in, out, n, [=](size_t i) { return mock::Sum(rank * n + i); });
}

inline ncclResult_t ncclGather(BUFFERS, int root, PLACE) {
  const size_t count = rank == root ? mock::All(n) : 0;
  return mock::Queue("Gather", rank, in, out, count, [=](size_t i) { return mock::inputs[i / n][i % n]; });
}

inline ncclResult_t ncclScatter(BUFFERS, int root, PLACE) {
  return mock::Queue("Scatter", rank, in, out, n, [=](size_t i) { return mock::inputs[root][rank * n + i]; });
}

inline ncclResult_t ncclAllToAll(BUFFERS, PLACE) {
  const auto value = [=](size_t i) { return mock::inputs[i / n][rank * n + i % n]; };
  return mock::Queue("AllToAll", rank, in, out, mock::All(n), value);
}

inline ncclResult_t ncclSend(const float *in, size_t, ncclDataType_t, int, PLACE) {
  mock::inputs[rank] = in;
  return ncclSuccess;
}

inline ncclResult_t ncclRecv(float *out, size_t n, ncclDataType_t, int peer, PLACE) {
  return mock::Queue("SendRecv", rank, nullptr, out, n, [=](size_t i) { return mock::inputs[peer][i]; });
}
