// The values that ranks send, and what reducing them must give.
#pragma once

#include <rccl/rccl.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

using Bytes = std::vector<unsigned char>;

struct Type {
  const char *name;
  ncclDataType_t id;
  size_t size;
  bool is_signed;
  // Whole numbers up to this are exact, so a reduction that stays within it gives one result in any order.
  int64_t largest;
  // An element's bits, at the low end.
  uint64_t (*encode)(int64_t value);
};

inline uint64_t IntegerBits(int64_t value) { return static_cast<uint64_t>(value); }

template <typename Real>
uint64_t RealBits(int64_t value) {
  const Real real = static_cast<Real>(value);
  uint64_t bits = 0;
  std::memcpy(&bits, &real, sizeof real);
  return bits;
}

inline uint64_t BfloatBits(int64_t value) { return RealBits<float>(value) >> 16; }

inline uint64_t HalfBits(int64_t value) {
  if (value == 0) return 0;
  const uint64_t bits = RealBits<float>(value);
  const uint64_t sign = bits >> 31, exponent = (bits >> 23 & 0xff) - 127 + 15, fraction = bits >> 13 & 0x3ff;
  return sign << 15 | exponent << 10 | fraction;
}

inline const Type kInt8 = {"int8", ncclInt8, 1, true, INT8_MAX, IntegerBits};
inline const Type kFloat = {"float", ncclFloat32, 4, true, 1 << 24, RealBits<float>};
inline const Type kTypes[] = {
    kInt8,
    {"uint8", ncclUint8, 1, false, UINT8_MAX, IntegerBits},
    {"int32", ncclInt32, 4, true, INT32_MAX, IntegerBits},
    {"uint32", ncclUint32, 4, false, UINT32_MAX, IntegerBits},
    {"int64", ncclInt64, 8, true, int64_t{1} << 60, IntegerBits},
    {"uint64", ncclUint64, 8, false, int64_t{1} << 60, IntegerBits},
    {"half", ncclFloat16, 2, true, 1 << 11, HalfBits},
    {"bfloat16", ncclBfloat16, 2, true, 1 << 8, BfloatBits},
    kFloat,
    {"double", ncclFloat64, 8, true, int64_t{1} << 53, RealBits<double>},
};

struct Operation {
  const char *name;
  ncclRedOp_t id;
  int64_t (*combine)(int64_t, int64_t);
};

inline const Operation kSum = {"sum", ncclSum, [](int64_t a, int64_t b) { return a + b; }};
inline const Operation kOperations[] = {
    kSum,
    {"product", ncclProd, [](int64_t a, int64_t b) { return a * b; }},
    {"minimum", ncclMin, [](int64_t a, int64_t b) { return std::min(a, b); }},
    {"maximum", ncclMax, [](int64_t a, int64_t b) { return std::max(a, b); }},
    {"average", ncclAvg, kSum.combine},
};

// An average of reals is rounded in a way that depends on the order of the ranks.
inline bool IsExact(const Type &type, const Operation &operation) {
  return operation.id != ncclAvg || type.encode == IntegerBits;
}

// The same in every process, and with no pattern that a misplaced value could hide in.
inline uint64_t Scramble(uint64_t seed, uint64_t first, uint64_t second) {
  uint64_t bits = 0;
  for (const uint64_t part : {seed, first, second}) {
    bits = (bits + part + 1) * 0x9e3779b97f4a7c15;
    bits ^= bits >> 29;
  }
  return bits;
}

// Stands for a rank where the reduction over all ranks is meant.
inline constexpr int kReduced = -1;

// Each rank's input is an endless repeat of one period. Another seed gives other values, so stale data shows.
class Values {
 public:
  Values(const Type &type, const Operation &operation, int ranks, uint64_t seed)
      : size_(type.size), inputs_(ranks) {
    for (size_t index = 0; index < kPeriod; index++) {
      int64_t reduced = 0;
      for (int rank = 0; rank < ranks; rank++) {
        const uint64_t random = Scramble(seed, rank, index);
        int64_t value;
        if (operation.id == ncclProd) {
          // At most three ranks have a factor, so that the product fits every type.
          value = (index + rank) % ranks < 3 ? 1 + random % 5 : 1;
        } else {
          const int64_t span = type.largest / ranks;
          value = static_cast<int64_t>(random % (span + 1)) - (type.is_signed ? span / 2 : 0);
        }
        Append(inputs_[rank], type.encode(value));
        reduced = rank == 0 ? value : operation.combine(reduced, value);
      }
      Append(reduced_, type.encode(operation.id == ncclAvg ? reduced / ranks : reduced));
    }
  }

  // Copies `count` elements of a rank's input, from its element `first` on.
  void Copy(int rank, size_t first, size_t count, unsigned char *to) const {
    const Bytes &period = rank == kReduced ? reduced_ : inputs_[rank];
    for (size_t done = 0; done < count;) {
      const size_t start = (first + done) % kPeriod, length = std::min(count - done, kPeriod - start);
      std::memcpy(to + done * size_, &period[start * size_], length * size_);
      done += length;
    }
  }

 private:
  // It is prime, so no chunk is a multiple of it, and a misplaced chunk shows.
  static constexpr size_t kPeriod = 1021;

  void Append(Bytes &bytes, uint64_t bits) const {
    for (size_t byte = 0; byte < size_; byte++) bytes.push_back(static_cast<unsigned char>(bits >> 8 * byte));
  }

  size_t size_;
  std::vector<Bytes> inputs_;
  Bytes reduced_;
};
