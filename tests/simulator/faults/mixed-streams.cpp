// A group on one stream, and then a group on two others. Only RCCL itself can keep the two kernels apart.

#include "faults.h"

int main() {
  const int gpus = CountGpus();
  Ranks ranks(gpus, kBytes);
  std::vector<hipStream_t> third_streams(gpus);
  for (int gpu = 0; gpu < gpus; gpu++) {
    CHECK(hipSetDevice(gpu));
    CHECK(hipStreamCreate(&third_streams[gpu]));
  }

  Trial trial = {kAllReduce, kBytes};
  trial.exchange.start = [&](const Call &c) {
    CHECK(kAllReduce.start(Half(c, 0)));
    if (c.rank != gpus - 1) return ncclSuccess;
    // Every rank is now in the first group, and the caller ends the second.
    CHECK(ncclGroupEnd());
    CHECK(ncclGroupStart());
    for (Call call : ranks.Calls(trial)) {
      call.stream = third_streams[call.rank];
      CHECK(kTwoStreams.start(Half(call, 1)));
    }
    return ncclSuccess;
  };
  for (int repeat = 0; repeat < 4; repeat++) ExpectRight(ranks, trial);
}
