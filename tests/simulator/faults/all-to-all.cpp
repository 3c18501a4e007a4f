// With more ranks than channels, each block of an all-to-all runs several work items.

#include "faults.h"

int main() {
  const Exchange all_to_all = AllToAllv([](const Call &c, int, int) { return c.chunk; });
  Ranks ranks(CountGpus(), kBytes);
  for (int repeat = 0; repeat < 8; repeat++) ExpectRight(ranks, {all_to_all, 16384});
}
