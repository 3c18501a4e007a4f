// Capture in a graph must be refused, and must leave the communicator fit for use.

#include "faults.h"

int main() {
  Ranks ranks(CountGpus(), kBytes);
  // An all-to-all-v opens a group of its own.
  for (const Exchange &exchange : {kAllReduce, AllToAllv([](const Call &c, int, int) { return c.chunk; })}) {
    const Trial trial = {exchange, 4096};
    const std::vector<Call> calls = ranks.Calls(trial);
    for (const Call &call : calls) CHECK(hipStreamBeginCapture(call.stream, hipStreamCaptureModeRelaxed));
    CHECK(ncclGroupStart());
    for (const Call &call : calls) CHECK(exchange.start(call));
    if (ncclGroupEnd() != ncclInvalidUsage) Fail("the capture was not refused");
    for (const Call &call : calls) {
      hipGraph_t graph;
      CHECK(hipStreamEndCapture(call.stream, &graph));
    }
    ExpectRight(ranks, trial);
  }
}
