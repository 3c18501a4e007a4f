#include <rccl/rccl.h>

#include <iostream>

// With no communicator the call must be refused, which shows that it was reached.
int main() {
  int version = 0;
  ncclGetVersion(&version);
  ncclResult_t result = ncclAllReduce(nullptr, nullptr, 0, ncclFloat, ncclSum, nullptr, nullptr);
  std::cout << "RCCL " << version << ": " << ncclGetErrorString(result) << '\n';
  return result == ncclSuccess;
}
