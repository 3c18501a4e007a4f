// This process's ranks of one communicator. They run an exchange, and check every byte of its output.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "exchanges.h"

struct Trial {
  Exchange exchange;
  size_t bytes;
  // Whether the lengths are made odd, and the buffers are moved off their alignment.
  bool ragged = false;
  Type type = kFloat;
  Operation operation = kSum;
};

class Ranks {
 public:
  // A rank on each of the first `ranks` GPUs.
  Ranks(int ranks, size_t max_bytes) : ranks_(ranks) {
    RestartWatchdog();
    std::vector<ncclComm_t> comms(ranks);
    CHECK(ncclCommInitAll(comms.data(), ranks, nullptr));
    for (int rank = 0; rank < ranks; rank++) Add(rank, rank, comms[rank], max_bytes);
  }

  // One rank, whose peers are in other processes.
  Ranks(int ranks, size_t max_bytes, const ncclUniqueId &id, int rank, int device) : ranks_(ranks) {
    RestartWatchdog();
    ncclComm_t comm;
    CHECK(hipSetDevice(device));
    CHECK(ncclCommInitRank(&comm, ranks, id, rank));
    Add(rank, device, comm, max_bytes);
  }

  Ranks(const Ranks &) = delete;

  ~Ranks() {
    RestartWatchdog();
    for (const Rank &rank : local_) {
      CHECK(hipSetDevice(rank.device));
      CHECK(ncclCommDestroy(rank.comm));
      for (hipStream_t stream : rank.streams) CHECK(hipStreamDestroy(stream));
      for (char *buffer : {rank.in, rank.out}) CHECK(hipFree(buffer));
    }
  }

  // Describes the first wrong value, or returns nothing.
  std::string FirstWrong(const Trial &trial) {
    const Values values(trial.type, trial.operation, ranks_, ++seed_);
    for (const Rank &rank : local_) Fill(trial, values, rank);
    Run(trial, 1);
    for (const Rank &rank : local_) {
      const std::string wrong = FirstWrong(trial, values, rank);
      if (!wrong.empty()) return wrong;
    }
    return "";
  }

  std::vector<Call> Calls(const Trial &trial) const {
    std::vector<Call> calls;
    for (const Rank &rank : local_) calls.push_back(CallOf(trial, rank));
    return calls;
  }

  // Returns the seconds that one run takes.
  double Run(const Trial &trial, size_t runs) {
    RestartWatchdog();
    const auto start = std::chrono::steady_clock::now();
    for (size_t run = 0; run < runs; run++) {
      CHECK(ncclGroupStart());
      for (const Call &call : Calls(trial)) Check(trial.exchange.start(call), trial.exchange.name);
      CHECK(ncclGroupEnd());
    }
    for (const Rank &rank : local_) {
      for (hipStream_t stream : rank.streams) CHECK(hipStreamSynchronize(stream));
    }
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / runs;
  }

 private:
  // The bytes on each side of the output, which must keep their value too.
  static constexpr size_t kMargin = 256;
  static constexpr unsigned char kUnwritten = 0xa5;

  struct Rank {
    int rank, device;
    ncclComm_t comm;
    hipStream_t streams[2];
    char *in, *out;
  };

  void Add(int number, int device, ncclComm_t comm, size_t max_bytes) {
    Rank rank = {number, device, comm, {}, nullptr, nullptr};
    CHECK(hipSetDevice(device));
    for (hipStream_t &stream : rank.streams) CHECK(hipStreamCreate(&stream));
    // The smallest trial still gives each rank an element.
    const size_t bytes = max_bytes + ranks_ * sizeof(double) + 3 * kMargin;
    for (char **buffer : {&rank.in, &rank.out}) CHECK(hipMalloc(reinterpret_cast<void **>(buffer), bytes));
    local_.push_back(rank);
  }

  Call CallOf(const Trial &trial, const Rank &rank) const {
    const size_t size = trial.type.size;
    size_t count = std::max<size_t>(trial.bytes / size, ranks_), chunk = count / ranks_;
    if (trial.ragged) {
      count |= 1;
      chunk = (chunk - 1) | 1;
    }
    const char *in = rank.in + (trial.ragged ? size : 0);
    char *out = rank.out + kMargin + (trial.ragged ? 3 * size : 0);
    return {rank.rank, ranks_, count, chunk, trial.type, trial.operation.id, seed_,
            in, out, rank.comm, rank.streams[0], rank.streams[1]};
  }

  static Bytes Blank(const Call &call) { return Bytes(call.count * call.type.size + 2 * kMargin, kUnwritten); }

  void Fill(const Trial &trial, const Values &values, const Rank &rank) const {
    const Call call = CallOf(trial, rank);
    Bytes input(call.count * call.type.size);
    values.Copy(rank.rank, 0, call.count, input.data());
    const Bytes blank = Blank(call);
    CHECK(hipSetDevice(rank.device));
    CHECK(hipMemcpy(const_cast<char *>(call.in), input.data(), input.size(), hipMemcpyHostToDevice));
    CHECK(hipMemcpy(call.out - kMargin, blank.data(), blank.size(), hipMemcpyHostToDevice));
  }

  std::string FirstWrong(const Trial &trial, const Values &values, const Rank &rank) const {
    const Call call = CallOf(trial, rank);
    const size_t size = call.type.size;
    Bytes expected = Blank(call), found(expected.size());
    for (const Piece &piece : trial.exchange.expected(call)) {
      values.Copy(piece.rank, piece.from, piece.count, &expected[kMargin + piece.to * size]);
    }
    CHECK(hipSetDevice(rank.device));
    CHECK(hipMemcpy(found.data(), call.out - kMargin, found.size(), hipMemcpyDeviceToHost));
    if (found == expected) return "";

    const size_t at = (std::mismatch(found.begin(), found.end(), expected.begin()).first - found.begin()) / size;
    unsigned long long found_bits = 0, expected_bits = 0;
    std::memcpy(&found_bits, &found[at * size], size);
    std::memcpy(&expected_bits, &expected[at * size], size);
    char text[200];
    std::snprintf(text, sizeof text, "WRONG: GPU %d has 0x%llx at %td, not 0x%llx (%s, %zu of %s, %s)", rank.rank,
                  found_bits, static_cast<ptrdiff_t>(at - kMargin / size), expected_bits, trial.exchange.name.c_str(),
                  call.count, call.type.name, trial.operation.name);
    return text;
  }

  int ranks_;
  uint64_t seed_ = 0;
  std::vector<Rank> local_;
};
