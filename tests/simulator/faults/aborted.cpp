// A kernel with two work items finds its communicator aborted. No wave may go on to the second item.
// This relies on RCCL 5.4.3, whose ncclCommAbort only sets a flag.

#include "faults.h"

int main() {
  const auto start = [](const Call &c) {
    CHECK(kAllReduce.start(Half(c, 0)));
    return kAllReduce.start(Half(c, 1));
  };
  const auto expected = [](const Call &c) { return kAllReduce.expected(Half(c, 0)); };
  const Trial trial = {{"two AllReduces", Whole, start, expected}, kBytes};
  Ranks ranks(CountGpus(), kBytes);
  for (const Call &call : ranks.Calls(trial)) CHECK(ncclCommAbort(call.comm));
  ExpectRight(ranks, trial);
  // An aborted communicator must not be destroyed.
  _exit(0);
}
