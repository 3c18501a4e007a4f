// Starts this program again: to hide the GPUs that RCCL has no code for, and to give each GPU a process.
#pragma once

#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "support.h"

using Words = std::vector<std::string>;

inline bool Has(const Words &words, const std::string &word) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

// It drops a word's second mention, as HIP does in a list of GPUs.
inline Words Split(const std::string &text, char separator) {
  Words words;
  std::istringstream stream(text);
  for (std::string word; std::getline(stream, word, separator);) {
    if (!Has(words, word)) words.push_back(word);
  }
  return words;
}

// A target id without its features: gfx90a, for gfx90a:xnack-.
inline std::string Processor(const std::string &target) { return target.substr(0, target.find(':')); }

// Without $GPU_TARGETS, or with a generic target in it, any GPU may have code.
inline bool HasCodeFor(const std::string &processor) {
  const Words targets = Split(Variable("GPU_TARGETS"), ';');
  return targets.empty() || std::any_of(targets.begin(), targets.end(), [&](const std::string &target) {
           return Processor(target) == processor || target.find("generic") != std::string::npos;
         });
}

// Returns how many GPUs there are. HIP unpacks no code for a GPU that comes after one without code, and reads the
// list of visible GPUs only once. So if there is such a GPU, the program restarts without it.
inline int CountGpusWithCode(char **argv) {
  int count = 0;
  const hipError_t status = hipGetDeviceCount(&count);
  if (status != hipSuccess || count == 0) {
    Fail(std::string("no GPU is visible, so nothing was tested (") + hipGetErrorString(status) +
         "); `rocbuild doctor` may say why");
  }
  // HIP's own lists choose among the GPUs that ROCR shows, so the list to shorten is the last that applies.
  const char *list = "ROCR_VISIBLE_DEVICES";
  for (const char *name : {"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"}) {
    if (!Variable(name).empty()) list = name;
  }
  const Words entries = Split(Variable(list), ',');
  std::string kept;
  bool keeps_all = true;
  for (int device = 0; device < count; device++) {
    hipDeviceProp_t properties;
    CHECK(hipGetDeviceProperties(&properties, device));
    const std::string processor = Processor(properties.gcnArchName);
    const std::string entry = static_cast<size_t>(device) < entries.size() ? entries[device] : std::to_string(device);
    if (HasCodeFor(processor)) {
      kept += (kept.empty() ? "" : ",") + entry;
    } else {
      std::printf("leaving out GPU %s: RCCL has no code for %s\n", entry.c_str(), processor.c_str());
      keeps_all = false;
    }
  }
  if (keeps_all) return count;
  if (kept.empty()) Fail("no GPU is left, so nothing was tested; RCCL was built for " + Variable("GPU_TARGETS"));
  std::printf("going on with %s=%s, which your own programs need too\n", list, kept.c_str());
  setenv(list, kept.c_str(), 1);
  execv("/proc/self/exe", argv);
  Fail(std::string("cannot restart: ") + std::strerror(errno));
}

// What a process that is one rank learns from the one that started it.
struct Membership {
  int rank, ranks;
  ncclUniqueId id;
};

inline const std::string kRankFlag = "--rank";

inline Membership ReadMembership() {
  Membership membership;
  if (std::fread(&membership, sizeof membership, 1, stdin) != 1) Fail(kRankFlag + " is for the program's own use");
  return membership;
}

// Runs this program once for each rank, with kRankFlag and `arguments`. Describes the first that fails, if any does.
inline std::string RunProcesses(int ranks, Words arguments) {
  arguments.insert(arguments.begin(), {"rank", kRankFlag});
  std::vector<char *> argv;
  for (std::string &argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);

  Membership membership = {0, ranks, {}};
  CHECK(ncclGetUniqueId(&membership.id));
  // Each rank has a watchdog of its own.
  alarm(0);
  std::set<pid_t> running;
  for (; membership.rank < ranks; membership.rank++) {
    int ends[2];
    if (pipe(ends) != 0 || write(ends[1], &membership, sizeof membership) < 0) Fail("cannot write to a pipe");
    close(ends[1]);
    const pid_t child = fork();
    if (child < 0) Fail(std::string("cannot start a rank: ") + std::strerror(errno));
    if (child == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      dup2(ends[0], STDIN_FILENO);
      execv("/proc/self/exe", argv.data());
      _exit(127);
    }
    close(ends[0]);
    running.insert(child);
  }

  std::string failure;
  while (!running.empty()) {
    int status;
    const pid_t child = wait(&status);
    if (child < 0 && errno != EINTR) Fail(std::string("cannot wait for the ranks: ") + std::strerror(errno));
    if (running.erase(child) == 0 || status == 0 || !failure.empty()) continue;
    failure = "FAILED: a rank's process ended with " + (WIFSIGNALED(status)
                                                            ? std::string(strsignal(WTERMSIG(status)))
                                                            : "status " + std::to_string(WEXITSTATUS(status)));
    // The others would wait for that rank for ever.
    for (const pid_t other : running) kill(other, SIGKILL);
  }
  return failure;
}
