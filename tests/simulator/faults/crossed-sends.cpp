// Ranks 0 and 4 send to each other, and each also sends in an earlier step of the same channel. It needs 8 GPUs.

#include "faults.h"

int main() {
  const std::set<std::pair<int, int>> sends = {{0, 2}, {4, 6}, {0, 4}, {4, 0}};
  const auto length = [&](const Call &c, int from, int to) { return sends.count({from, to}) * c.chunk; };
  Ranks ranks(8, kBytes);
  ExpectRight(ranks, {AllToAllv(length), 4096});
}
