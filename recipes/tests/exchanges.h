// The ways in which ranks exchange data: how a rank starts each, and what its output must then hold.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support.h"
#include "values.h"

// One rank's part in one exchange. Both buffers hold `count` elements, which is at least a chunk for each rank.
struct Call {
  int rank, ranks;
  size_t count, chunk;
  const Type &type;
  ncclRedOp_t operation;
  uint64_t seed;
  const char *in;
  char *out;
  ncclComm_t comm;
  hipStream_t stream, second_stream;

  // Not rank 0, which a lost argument would also name.
  int Root() const { return ranks - 1; }
  int Next() const { return (rank + 1) % ranks; }
  int Previous() const { return (rank + ranks - 1) % ranks; }
};

// A run of the output, and where in which rank's input it comes from. The rest of the output must stay as it was.
struct Piece {
  size_t to, count;
  int rank;
  size_t from;
};

using Pieces = std::vector<Piece>;

struct Exchange {
  std::string name;
  // The share of a buffer that crosses each link, as rccl-tests defines it.
  double (*bus_factor)(int ranks);
  std::function<ncclResult_t(const Call &)> start;
  std::function<Pieces(const Call &)> expected;
};

inline double Whole(int) { return 1; }
inline double OthersShare(int ranks) { return (ranks - 1.0) / ranks; }

inline Pieces ChunkOfEachRank(const Call &c, size_t from) {
  Pieces pieces;
  for (int rank = 0; rank < c.ranks; rank++) pieces.push_back({rank * c.chunk, c.chunk, rank, from});
  return pieces;
}

inline const Exchange kAllReduce = {
    "AllReduce", [](int ranks) { return 2 * OthersShare(ranks); },
    [](const Call &c) { return ncclAllReduce(c.in, c.out, c.count, c.type.id, c.operation, c.comm, c.stream); },
    [](const Call &c) { return Pieces{{0, c.count, kReduced, 0}}; }};

inline const Exchange kSendRecv = {
    "SendRecv", Whole,
    [](const Call &c) {
      CHECK(ncclSend(c.in, c.count, c.type.id, c.Next(), c.comm, c.stream));
      return ncclRecv(c.out, c.count, c.type.id, c.Previous(), c.comm, c.stream);
    },
    [](const Call &c) { return Pieces{{0, c.count, c.Previous(), 0}}; }};

inline const std::vector<Exchange> kCollectives = {
    kAllReduce,
    {"Broadcast", Whole,
     [](const Call &c) { return ncclBroadcast(c.in, c.out, c.count, c.type.id, c.Root(), c.comm, c.stream); },
     [](const Call &c) { return Pieces{{0, c.count, c.Root(), 0}}; }},
    {"Reduce", Whole,
     [](const Call &c) { return ncclReduce(c.in, c.out, c.count, c.type.id, c.operation, c.Root(), c.comm, c.stream); },
     [](const Call &c) { return c.rank == c.Root() ? kAllReduce.expected(c) : Pieces{}; }},
    {"AllGather", OthersShare,
     [](const Call &c) { return ncclAllGather(c.in, c.out, c.chunk, c.type.id, c.comm, c.stream); },
     [](const Call &c) { return ChunkOfEachRank(c, 0); }},
    {"ReduceScatter", OthersShare,
     [](const Call &c) { return ncclReduceScatter(c.in, c.out, c.chunk, c.type.id, c.operation, c.comm, c.stream); },
     [](const Call &c) { return Pieces{{0, c.chunk, kReduced, c.rank * c.chunk}}; }},
    {"Gather", OthersShare,
     [](const Call &c) { return ncclGather(c.in, c.out, c.chunk, c.type.id, c.Root(), c.comm, c.stream); },
     [](const Call &c) { return c.rank == c.Root() ? ChunkOfEachRank(c, 0) : Pieces{}; }},
    {"Scatter", OthersShare,
     [](const Call &c) { return ncclScatter(c.in, c.out, c.chunk, c.type.id, c.Root(), c.comm, c.stream); },
     [](const Call &c) { return Pieces{{0, c.chunk, c.Root(), c.rank * c.chunk}}; }},
    {"AllToAll", OthersShare,
     [](const Call &c) { return ncclAllToAll(c.in, c.out, c.chunk, c.type.id, c.comm, c.stream); },
     [](const Call &c) { return ChunkOfEachRank(c, c.rank * c.chunk); }},
    kSendRecv,
};

// An all-to-all-v, in which `length` says how much of its chunk one rank sends to another.
inline Exchange AllToAllv(const std::function<size_t(const Call &, int from, int to)> &length) {
  const auto start = [=](const Call &c) {
    std::vector<size_t> sent, received, offsets;
    for (int peer = 0; peer < c.ranks; peer++) {
      sent.push_back(length(c, c.rank, peer));
      received.push_back(length(c, peer, c.rank));
      offsets.push_back(peer * c.chunk);
    }
    return ncclAllToAllv(c.in, sent.data(), offsets.data(), c.out, received.data(), offsets.data(), c.type.id, c.comm,
                         c.stream);
  };
  const auto expected = [=](const Call &c) {
    Pieces pieces = ChunkOfEachRank(c, c.rank * c.chunk);
    for (Piece &piece : pieces) piece.count = length(c, piece.rank, c.rank);
    return pieces;
  };
  return {"AllToAllv", OthersShare, start, expected};
}

// About half of the pairs exchange nothing, so the ranks' schedules differ.
inline const Exchange kSparse = AllToAllv([](const Call &c, int from, int to) -> size_t {
  const uint64_t random = Scramble(c.seed, from, to) >> 8;
  return random % 2 == 0 ? 0 : 1 + random / 2 % c.chunk;
});

// Each half of the buffer is reduced on a stream of its own, in one group.
inline const Exchange kTwoStreams = {
    "AllReduce", kAllReduce.bus_factor,
    [](const Call &c) {
      const size_t half = c.count / 2, skip = half * c.type.size;
      CHECK(ncclAllReduce(c.in, c.out, half, c.type.id, c.operation, c.comm, c.stream));
      return ncclAllReduce(c.in + skip, c.out + skip, c.count - half, c.type.id, c.operation, c.comm, c.second_stream);
    },
    kAllReduce.expected};
