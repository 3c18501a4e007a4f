// One kernel runs an all-reduce and then a send with a receive, which divide the block's waves differently.

#include "faults.h"

int main() {
  const auto start = [](const Call &c) {
    CHECK(kAllReduce.start(Half(c, 0)));
    return kSendRecv.start(Half(c, 1));
  };
  const auto expected = [](const Call &c) {
    const size_t half = c.count / 2;
    return Pieces{{0, half, kReduced, 0}, {half, half, c.Previous(), half}};
  };
  Ranks ranks(CountGpus(), kBytes);
  const Trial trial = {{"AllReduce and SendRecv", Whole, start, expected}, kBytes};
  for (int repeat = 0; repeat < 4; repeat++) ExpectRight(ranks, trial);
}
