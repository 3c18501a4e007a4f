// Runs RCCL's collectives across all visible GPUs, checks every value, and prints the bus bandwidth.
// Arguments name the collectives to run; with none, all are run.

#include <hip/hip_runtime.h>
#include <rccl/rccl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

namespace {

// RCCL picks other protocols for small and for large messages, so each is checked.
const size_t kFloatsPerGpu[] = {1 << 10, 1 << 22};
const int kTimedRuns = 5;
const unsigned kTimeoutSeconds = 300;
const float kUnwritten = -1;

[[noreturn]] void Fail(const std::string &why) {
  std::printf("%s\n", why.c_str());
  std::exit(1);
}

void Check(hipError_t status, const char *call) {
  if (status != hipSuccess) Fail(std::string(call) + ": " + hipGetErrorString(status));
}

void Check(ncclResult_t status, const char *call) {
  if (status != ncclSuccess) {
    Fail(std::string(call) + ": " + ncclGetErrorString(status) + "; NCCL_DEBUG=INFO may say why");
  }
}

#define CHECK(call) Check(call, #call)

struct Gpu {
  int rank;
  ncclComm_t comm;
  hipStream_t stream;
  float *in;
  float *out;
};

// Whole numbers, so that sums are exact in any order. The period is prime, so a misplaced chunk shows.
float Input(int rank, size_t index) { return static_cast<float>(index % 251 + 256 * rank); }

float Sum(int ranks, size_t index) {
  float sum = 0;
  for (int rank = 0; rank < ranks; rank++) sum += Input(rank, index);
  return sum;
}

struct Collective {
  std::string name;
  // The share of a buffer that crosses each link, as rccl-tests defines it.
  double bus_factor;
  std::function<ncclResult_t(const Gpu &)> start;
  std::function<float(int rank, size_t index)> expected;
};

// Each buffer holds `ranks` chunks. Rank 0 is the root.
std::vector<Collective> Collectives(int ranks, size_t chunk) {
  const size_t all = chunk * ranks;
  const double share = static_cast<double>(ranks - 1) / ranks;
  return {
      {"AllReduce", 2 * share,
       [=](const Gpu &g) { return ncclAllReduce(g.in, g.out, all, ncclFloat, ncclSum, g.comm, g.stream); },
       [=](int, size_t i) { return Sum(ranks, i); }},
      {"Broadcast", 1,
       [=](const Gpu &g) { return ncclBroadcast(g.in, g.out, all, ncclFloat, 0, g.comm, g.stream); },
       [=](int, size_t i) { return Input(0, i); }},
      {"Reduce", 1,
       [=](const Gpu &g) { return ncclReduce(g.in, g.out, all, ncclFloat, ncclSum, 0, g.comm, g.stream); },
       [=](int rank, size_t i) { return rank == 0 ? Sum(ranks, i) : kUnwritten; }},
      {"AllGather", share,
       [=](const Gpu &g) { return ncclAllGather(g.in, g.out, chunk, ncclFloat, g.comm, g.stream); },
       [=](int, size_t i) { return Input(i / chunk, i % chunk); }},
      {"ReduceScatter", share,
       [=](const Gpu &g) { return ncclReduceScatter(g.in, g.out, chunk, ncclFloat, ncclSum, g.comm, g.stream); },
       [=](int rank, size_t i) { return i < chunk ? Sum(ranks, rank * chunk + i) : kUnwritten; }},
      {"Gather", share,
       [=](const Gpu &g) { return ncclGather(g.in, g.out, chunk, ncclFloat, 0, g.comm, g.stream); },
       [=](int rank, size_t i) { return rank == 0 ? Input(i / chunk, i % chunk) : kUnwritten; }},
      {"Scatter", share,
       [=](const Gpu &g) { return ncclScatter(g.in, g.out, chunk, ncclFloat, 0, g.comm, g.stream); },
       [=](int rank, size_t i) { return i < chunk ? Input(0, rank * chunk + i) : kUnwritten; }},
      {"AllToAll", share,
       [=](const Gpu &g) { return ncclAllToAll(g.in, g.out, chunk, ncclFloat, g.comm, g.stream); },
       [=](int rank, size_t i) { return Input(i / chunk, rank * chunk + i % chunk); }},
      {"SendRecv", 1,
       [=](const Gpu &g) {
         CHECK(ncclSend(g.in, all, ncclFloat, (g.rank + 1) % ranks, g.comm, g.stream));
         return ncclRecv(g.out, all, ncclFloat, (g.rank + ranks - 1) % ranks, g.comm, g.stream);
       },
       [=](int rank, size_t i) { return Input((rank + ranks - 1) % ranks, i); }},
  };
}

std::vector<Gpu> OpenGpus(size_t floats) {
  int count = 0;
  const hipError_t status = hipGetDeviceCount(&count);
  if (status != hipSuccess || count == 0) {
    Fail(std::string("no GPU is visible, so nothing was tested (") + hipGetErrorString(status) +
         "); `rocbuild doctor` may say why");
  }
  std::vector<ncclComm_t> comms(count);
  CHECK(ncclCommInitAll(comms.data(), count, nullptr));
  std::vector<Gpu> gpus(count);
  for (int rank = 0; rank < count; rank++) {
    Gpu &gpu = gpus[rank];
    gpu.rank = rank;
    gpu.comm = comms[rank];
    CHECK(hipSetDevice(rank));
    CHECK(hipStreamCreate(&gpu.stream));
    CHECK(hipMalloc(reinterpret_cast<void **>(&gpu.in), floats * sizeof(float)));
    CHECK(hipMalloc(reinterpret_cast<void **>(&gpu.out), floats * sizeof(float)));
  }
  return gpus;
}

void Fill(const std::vector<Gpu> &gpus, size_t floats) {
  const std::vector<float> blank(floats, kUnwritten);
  std::vector<float> input(floats);
  for (const Gpu &gpu : gpus) {
    for (size_t i = 0; i < floats; i++) input[i] = Input(gpu.rank, i);
    CHECK(hipSetDevice(gpu.rank));
    CHECK(hipMemcpy(gpu.in, input.data(), floats * sizeof(float), hipMemcpyHostToDevice));
    CHECK(hipMemcpy(gpu.out, blank.data(), floats * sizeof(float), hipMemcpyHostToDevice));
  }
}

// Returns the seconds that one run takes.
double Run(const Collective &collective, const std::vector<Gpu> &gpus, int runs) {
  const auto start = std::chrono::steady_clock::now();
  for (int run = 0; run < runs; run++) {
    CHECK(ncclGroupStart());
    for (const Gpu &gpu : gpus) Check(collective.start(gpu), collective.name.c_str());
    CHECK(ncclGroupEnd());
  }
  for (const Gpu &gpu : gpus) CHECK(hipStreamSynchronize(gpu.stream));
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / runs;
}

// Describes the first wrong value, or returns nothing.
std::string FirstWrong(const Collective &collective, const std::vector<Gpu> &gpus, size_t floats) {
  std::vector<float> output(floats);
  for (const Gpu &gpu : gpus) {
    CHECK(hipSetDevice(gpu.rank));
    CHECK(hipMemcpy(output.data(), gpu.out, floats * sizeof(float), hipMemcpyDeviceToHost));
    for (size_t i = 0; i < floats; i++) {
      const float expected = collective.expected(gpu.rank, i);
      if (output[i] != expected) {
        char text[100];
        std::snprintf(text, sizeof text, "WRONG: GPU %d has %g at %zu, not %g", gpu.rank, output[i], i, expected);
        return text;
      }
    }
  }
  return "";
}

void OnTimeout(int) {
  const char text[] = "RCCL hangs; NCCL_DEBUG=INFO may say why\n";
  _exit(write(STDOUT_FILENO, text, sizeof text - 1) < 0 ? 2 : 1);
}

}  // namespace

int main(int argc, char **argv) {
  const std::vector<std::string> named(argv + 1, argv + argc);
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  std::signal(SIGALRM, OnTimeout);
  alarm(kTimeoutSeconds);

  const std::vector<Gpu> gpus = OpenGpus(kFloatsPerGpu[1]);
  const int ranks = static_cast<int>(gpus.size());
  std::printf("%d GPU%s\n", ranks, ranks == 1 ? ", so no link between GPUs is tested" : "s");
  std::printf("%-14s %10s %10s  %s\n", "collective", "bytes", "bus GB/s", "values");
  bool all_right = true;
  for (size_t size : kFloatsPerGpu) {
    const size_t chunk = size / ranks;
    const size_t floats = chunk * ranks;
    for (const Collective &collective : Collectives(ranks, chunk)) {
      if (!named.empty() && std::find(named.begin(), named.end(), collective.name) == named.end()) continue;
      alarm(kTimeoutSeconds);
      std::printf("%-14s %10zu ", collective.name.c_str(), floats * sizeof(float));
      Fill(gpus, floats);
      Run(collective, gpus, 1);
      const std::string wrong = FirstWrong(collective, gpus, floats);
      const double seconds = Run(collective, gpus, kTimedRuns);
      const double bandwidth = collective.bus_factor * floats * sizeof(float) / seconds / 1e9;
      std::printf("%10.2f  %s\n", bandwidth, wrong.empty() ? "right" : wrong.c_str());
      all_right = all_right && wrong.empty();
    }
  }
  for (const Gpu &gpu : gpus) CHECK(ncclCommDestroy(gpu.comm));
  return all_right ? 0 : 1;
}
