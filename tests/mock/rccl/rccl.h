// The RCCL calls of its test program, on the CPU. Ranks exchange messages as files, so they may be in any process.
//
// MOCK_WRONG names a call that spoils one byte of its output, and MOCK_HANGS one that never ends. The name
// ncclCommInitRank stands for every call on a communicator that spans processes.
#pragma once
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>

#include "../hip/hip_runtime.h"

enum ncclResult_t { ncclSuccess };
enum ncclRedOp_t { ncclSum, ncclProd, ncclMax, ncclMin, ncclAvg };
enum ncclDataType_t {
  ncclInt8, ncclUint8, ncclInt32, ncclUint32, ncclInt64, ncclUint64, ncclFloat16, ncclFloat32, ncclFloat64, ncclBfloat16
};

// The folder that holds a communicator's messages.
struct ncclUniqueId {
  char internal[128];
};

struct ncclComm {
  std::string folder;
  int rank, ranks;
  bool spans_processes;
  std::map<int, int> sent, received;
};

using ncclComm_t = ncclComm *;

namespace mock {

// Messages are sent at once. Receiving waits for the group's end, when every rank of this process has sent.
inline std::vector<std::function<void()>> pending;

inline size_t Size(ncclDataType_t type) { return std::vector<size_t>{1, 1, 4, 4, 8, 8, 2, 4, 8, 2}[type]; }

inline std::string Path(ncclComm_t comm, int from, int to, int number) {
  return comm->folder + "/" + std::to_string(from) + "-" + std::to_string(to) + "-" + std::to_string(number);
}

inline void Send(ncclComm_t comm, int to, const void *in, size_t offset, size_t bytes) {
  const std::string path = Path(comm, comm->rank, to, comm->sent[to]++);
  std::ofstream(path + ".part").write(static_cast<const char *>(in) + offset, bytes);
  std::filesystem::rename(path + ".part", path);
}

inline std::string Receive(ncclComm_t comm, int from) {
  const std::string path = Path(comm, from, comm->rank, comm->received[from]++);
  while (!std::filesystem::exists(path)) usleep(200);
  std::string message(std::filesystem::file_size(path), '\0');
  std::ifstream(path).read(message.data(), message.size());
  std::filesystem::remove(path);
  return message;
}

inline bool IsNamed(const char *variable, const std::string &call, ncclComm_t comm) {
  const char *name = std::getenv(variable);
  return name && (name == call || (comm->spans_processes && name == std::string("ncclCommInitRank")));
}

inline ncclResult_t Deliver(std::string call, ncclComm_t comm, void *out, size_t offset,
                            std::function<std::string()> receive) {
  pending.push_back([=] {
    while (IsNamed("MOCK_HANGS", call, comm)) pause();
    std::string result = receive();
    if (IsNamed("MOCK_WRONG", call, comm) && !result.empty()) result.back() ^= 1;
    result.copy(static_cast<char *>(out) + offset, result.size());
  });
  return ncclSuccess;
}

inline ncclResult_t DeliverFrom(std::string call, ncclComm_t comm, void *out, size_t offset, int from) {
  return Deliver(call, comm, out, offset, [=] { return Receive(comm, from); });
}

// A real of 16 bits. It holds only zero and normal numbers, and is not rounded.
template <int kFractionBits>
struct Real16 {
  static constexpr int kBias = (1 << (14 - kFractionBits)) - 1, kOne = 1 << kFractionBits;
  uint16_t bits = 0;

  Real16() = default;
  Real16(long double value) {
    if (value == 0) return;
    const int exponent = std::ilogb(value);
    const int fraction = static_cast<int>(std::ldexp(std::abs(value), kFractionBits - exponent)) - kOne;
    bits = (value < 0) << 15 | (exponent + kBias) << kFractionBits | fraction;
  }
  operator long double() const {
    if (bits == 0) return 0;
    const int exponent = ((bits & 0x7fff) >> kFractionBits) - kBias;
    return (bits >> 15 ? -1 : 1) * std::ldexp(kOne + bits % kOne, exponent - kFractionBits);
  }
};

template <typename Element>
std::string Reduce(const std::vector<std::string> &inputs, ncclRedOp_t operation) {
  std::string output = inputs[0];
  for (size_t at = 0; at < output.size(); at += sizeof(Element)) {
    long double result = 0;
    for (const std::string &input : inputs) {
      Element element;
      std::memcpy(&element, &input[at], sizeof element);
      const long double value = element;
      const long double by_operation[] = {result + value, result * value, std::max(result, value),
                                          std::min(result, value), result + value};
      result = &input == &inputs[0] ? value : by_operation[operation];
    }
    const Element element = static_cast<Element>(operation == ncclAvg ? result / inputs.size() : result);
    std::memcpy(&output[at], &element, sizeof element);
  }
  return output;
}

inline ncclResult_t DeliverReduced(std::string call, ncclComm_t comm, void *out, ncclDataType_t type, ncclRedOp_t op) {
  return Deliver(call, comm, out, 0, [=] {
    std::vector<std::string> inputs;
    for (int from = 0; from < comm->ranks; from++) inputs.push_back(Receive(comm, from));
    const auto by_type = {Reduce<int8_t>,   Reduce<uint8_t>,    Reduce<int32_t>, Reduce<uint32_t>, Reduce<int64_t>,
                          Reduce<uint64_t>, Reduce<Real16<10>>, Reduce<float>,   Reduce<double>,   Reduce<Real16<7>>};
    return by_type.begin()[type](inputs, op);
  });
}

// Sends `bytes` to each rank, from `stride` further on in the input for each.
inline void SendToAll(ncclComm_t comm, const void *in, size_t bytes, size_t stride) {
  for (int to = 0; to < comm->ranks; to++) Send(comm, to, in, to * stride, bytes);
}

inline ncclResult_t DeliverFromAll(std::string call, ncclComm_t comm, void *out, size_t bytes) {
  for (int from = 0; from < comm->ranks; from++) DeliverFrom(call, comm, out, from * bytes, from);
  return ncclSuccess;
}

}  // namespace mock

inline const char *ncclGetErrorString(ncclResult_t) { return "mock error"; }
inline ncclResult_t ncclGroupStart() { return ncclSuccess; }

inline ncclResult_t ncclGroupEnd() {
  for (auto &work : mock::pending) work();
  mock::pending.clear();
  return ncclSuccess;
}

inline ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
  if (!mkdtemp(std::strcpy(id->internal, "messages-XXXXXX"))) std::abort();
  return ncclSuccess;
}

inline ncclResult_t ncclCommInitRank(ncclComm_t *comm, int ranks, ncclUniqueId id, int rank) {
  *comm = new ncclComm{id.internal, rank, ranks, true, {}, {}};
  return ncclSuccess;
}

inline ncclResult_t ncclCommInitAll(ncclComm_t *comms, int ranks, const int *) {
  ncclUniqueId id;
  ncclGetUniqueId(&id);
  for (int rank = 0; rank < ranks; rank++) comms[rank] = new ncclComm{id.internal, rank, ranks, false, {}, {}};
  return ncclSuccess;
}

inline ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  delete comm;
  return ncclSuccess;
}

#define BUFFERS const void *in, void *out, size_t count, ncclDataType_t type
#define PLACE ncclComm_t comm, hipStream_t

inline ncclResult_t ncclAllReduce(BUFFERS, ncclRedOp_t op, PLACE) {
  mock::SendToAll(comm, in, count * mock::Size(type), 0);
  return mock::DeliverReduced(__func__, comm, out, type, op);
}

inline ncclResult_t ncclBroadcast(BUFFERS, int root, PLACE) {
  if (comm->rank == root) mock::SendToAll(comm, in, count * mock::Size(type), 0);
  return mock::DeliverFrom(__func__, comm, out, 0, root);
}

inline ncclResult_t ncclReduce(BUFFERS, ncclRedOp_t op, int root, PLACE) {
  mock::Send(comm, root, in, 0, count * mock::Size(type));
  return comm->rank == root ? mock::DeliverReduced(__func__, comm, out, type, op) : ncclSuccess;
}

inline ncclResult_t ncclAllGather(BUFFERS, PLACE) {
  mock::SendToAll(comm, in, count * mock::Size(type), 0);
  return mock::DeliverFromAll(__func__, comm, out, count * mock::Size(type));
}

inline ncclResult_t ncclReduceScatter(BUFFERS, ncclRedOp_t op, PLACE) {
  mock::SendToAll(comm, in, count * mock::Size(type), count * mock::Size(type));
  return mock::DeliverReduced(__func__, comm, out, type, op);
}

inline ncclResult_t ncclGather(BUFFERS, int root, PLACE) {
  mock::Send(comm, root, in, 0, count * mock::Size(type));
  return comm->rank == root ? mock::DeliverFromAll(__func__, comm, out, count * mock::Size(type)) : ncclSuccess;
}

inline ncclResult_t ncclScatter(BUFFERS, int root, PLACE) {
  if (comm->rank == root) mock::SendToAll(comm, in, count * mock::Size(type), count * mock::Size(type));
  return mock::DeliverFrom(__func__, comm, out, 0, root);
}

inline ncclResult_t ncclAllToAll(BUFFERS, PLACE) {
  mock::SendToAll(comm, in, count * mock::Size(type), count * mock::Size(type));
  return mock::DeliverFromAll(__func__, comm, out, count * mock::Size(type));
}

inline ncclResult_t ncclAllToAllv(const void *in, const size_t *sent, const size_t *in_offsets, void *out,
                                  const size_t *received, const size_t *out_offsets, ncclDataType_t type, PLACE) {
  const size_t size = mock::Size(type);
  for (int peer = 0; peer < comm->ranks; peer++) {
    if (sent[peer] > 0) mock::Send(comm, peer, in, in_offsets[peer] * size, sent[peer] * size);
    if (received[peer] > 0) mock::DeliverFrom(__func__, comm, out, out_offsets[peer] * size, peer);
  }
  return ncclSuccess;
}

inline ncclResult_t ncclSend(const void *in, size_t count, ncclDataType_t type, int peer, PLACE) {
  mock::Send(comm, peer, in, 0, count * mock::Size(type));
  return ncclSuccess;
}

inline ncclResult_t ncclRecv(void *out, size_t, ncclDataType_t, int peer, PLACE) {
  return mock::DeliverFrom(__func__, comm, out, 0, peer);
}
