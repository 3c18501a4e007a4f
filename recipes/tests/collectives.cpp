// Runs RCCL across all visible GPUs, checks every value, and prints the bus bandwidth.
//
// Usage: collectives [--partial] [PART...]
// With no part named, it runs them all. --partial asks only for what a library built with allreduce-only has.
//
//   RCCL_TEST_MAX_BYTES  The size of the largest buffer.
//   RCCL_TEST_REPEATS    How often the tests that look for races are repeated.
//   RCCL_TEST_TIMEOUT    The seconds after which one exchange counts as a hang.
//   GPU_TARGETS          What RCCL was built for, separated by semicolons. Other GPUs are left out.

#include "processes.h"
#include "ranks.h"

namespace {

const Words kParts = {"sizes", "ragged", "types", "sparse", "repeats", "streams", "processes"};
const std::string kPartialFlag = "--partial";
// RCCL picks other protocols for small and for large messages, so each is checked.
const size_t kSmallBytes = 4096;
const size_t kTimedRuns = 5;

struct Settings {
  bool partial;
  size_t max_bytes = Setting("RCCL_TEST_MAX_BYTES", 16 << 20, 4 * kSmallBytes);
  size_t repeats = Setting("RCCL_TEST_REPEATS", 100, 1);
};

// A line of the table.
struct Row {
  std::string part, subject;
  std::vector<Trial> trials;
  size_t repeats = 1;
};

std::vector<Row> Rows(const Settings &settings) {
  const auto collectives = settings.partial ? std::vector<Exchange>{kAllReduce, kSendRecv} : kCollectives;
  const size_t large = settings.max_bytes, medium = large / 4;
  std::vector<Row> rows;
  for (const size_t bytes : {kSmallBytes, large}) {
    for (const Exchange &exchange : collectives) {
      rows.push_back({"sizes", exchange.name + ", " + std::to_string(bytes) + " bytes", {{exchange, bytes}}});
    }
  }
  // Single bytes have the most ways to be misaligned.
  const Type &narrowest = settings.partial ? kFloat : kInt8;
  for (const Exchange &exchange : collectives) {
    rows.push_back({"ragged", exchange.name, {}});
    for (const size_t bytes : {size_t{1}, size_t{1500}, medium}) {
      rows.back().trials.push_back({exchange, bytes, true, narrowest});
    }
  }
  for (const Type &type : kTypes) {
    if (settings.partial) break;
    rows.push_back({"types", std::string("AllReduce of ") + type.name, {{kAllReduce, medium, true, type}}});
    for (const Operation &operation : kOperations) {
      if (IsExact(type, operation)) rows.back().trials.push_back({kAllReduce, kSmallBytes, true, type, operation});
    }
  }
  const std::string times = ", " + std::to_string(settings.repeats) + " times";
  rows.push_back({"sparse", "AllToAllv" + times, {{kSparse, kSmallBytes}, {kSparse, medium, true}}, settings.repeats});
  rows.push_back({"repeats", "AllReduce" + times, {{kAllReduce, large}}, settings.repeats});
  rows.push_back({"streams", "two in one group", {{kTwoStreams, kSmallBytes}, {kTwoStreams, medium}}});
  return rows;
}

std::string FirstWrong(Ranks &ranks, const Row &row) {
  for (size_t repeat = 0; repeat < row.repeats; repeat++) {
    for (const Trial &trial : row.trials) {
      const std::string wrong = ranks.FirstWrong(trial);
      if (!wrong.empty()) return wrong;
    }
  }
  return "";
}

// The start of a line comes before its work, so that a hang or a crash shows where it was.
void BeginLine(const std::string &part, const std::string &subject) {
  std::printf("%-10s %-30s ", part.c_str(), subject.c_str());
}

void EndLine(const std::string &bandwidth, const std::string &wrong) {
  std::printf("%8s  %s\n", bandwidth.c_str(), wrong.empty() ? "right" : wrong.c_str());
}

std::string Bandwidth(Ranks &ranks, int gpus, const Trial &trial, size_t runs) {
  const double bytes_per_second = trial.exchange.bus_factor(gpus) * trial.bytes / ranks.Run(trial, runs);
  char text[32];
  std::snprintf(text, sizeof text, "%.2f", bytes_per_second / 1e9);
  return text;
}

bool RunInOneProcess(const Settings &settings, const Words &parts, int gpus) {
  Ranks ranks(gpus, settings.max_bytes);
  bool all_right = true;
  for (const Row &row : Rows(settings)) {
    if (!Has(parts, row.part)) continue;
    BeginLine(row.part, row.subject);
    const std::string wrong = FirstWrong(ranks, row);
    const size_t runs = std::min(kTimedRuns, settings.repeats);
    EndLine(row.part == "sizes" ? Bandwidth(ranks, gpus, row.trials[0], runs) : "", wrong);
    all_right = all_right && wrong.empty();
  }
  return all_right;
}

// Processes reach each other's memory by other means than threads do. The kernels are the same, so fewer rows will do.
void RunAsRank(const Settings &settings) {
  const Membership member = ReadMembership();
  Ranks ranks(member.ranks, settings.max_bytes, member.id, member.rank, /*device=*/member.rank);
  for (const Row &row : Rows(settings)) {
    if (!Has({"ragged", "sparse", "repeats"}, row.part)) continue;
    const std::string wrong = FirstWrong(ranks, row);
    if (!wrong.empty()) Fail(wrong);
  }
}

}  // namespace

int main(int argc, char **argv) {
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  const Words arguments(argv + 1, argv + argc);
  const Settings settings = {Has(arguments, kPartialFlag)};
  if (Has(arguments, kRankFlag)) {
    RunAsRank(settings);
    return 0;
  }
  Words parts;
  for (const std::string &argument : arguments) {
    if (argument == kPartialFlag) continue;
    if (!Has(kParts, argument)) Fail("there is no part named " + argument);
    parts.push_back(argument);
  }
  if (parts.empty()) parts = kParts;

  RestartWatchdog();
  const int gpus = CountGpusWithCode(argv);
  if (gpus == 1) {
    std::printf("1 GPU, which tests little: with one rank, RCCL mostly copies memory and uses no link\n");
  } else {
    std::printf("%d GPUs\n", gpus);
  }
  BeginLine("part", "what");
  EndLine("bus GB/s", "values");
  bool all_right = parts == Words{"processes"} || RunInOneProcess(settings, parts, gpus);
  if (gpus > 1 && Has(parts, "processes")) {
    BeginLine("processes", "one for each GPU");
    const std::string failure = RunProcesses(gpus, arguments);
    EndLine("", failure);
    all_right = all_right && failure.empty();
  }
  return all_right ? 0 : 1;
}
