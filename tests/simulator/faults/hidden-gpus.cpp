// Two processes, of which the first sees only its own GPU and the second sees both.

#include "faults.h"

int main(int argc, char **) {
  if (argc == 1) {
    const std::string failure = RunProcesses(2, {});
    if (!failure.empty()) Fail(failure);
    return 0;
  }
  const Membership member = ReadMembership();
  setenv("ROCR_VISIBLE_DEVICES", member.rank == 0 ? "0" : "0,1", 1);
  Ranks ranks(member.ranks, kBytes, member.id, member.rank, /*device=*/member.rank);
  ExpectRight(ranks, {kAllReduce, kBytes});
}
