#include <amd_smi/amdsmi.h>
#include <rocm-core/rocm_version.h>
#include <roctracer/roctx.h>

/* Reports the number of the ROCm that the build was told of, in place of NCCL's. */
int ncclGetVersion(int *version) {
  *version = ROCM_NUMBER;
  return amd_smi() + rocm_core() + roctx64();
}
