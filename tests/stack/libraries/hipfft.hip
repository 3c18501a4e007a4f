// Links a transform, and asks for the version, which comes from rocFFT.
#include <hipfft/hipfft.h>

hipfftResult transform(hipfftComplex *values, int length) {
  hipfftHandle plan;
  hipfftResult result = hipfftPlan1d(&plan, length, HIPFFT_C2C, 1);
  return result ? result : hipfftExecC2C(plan, values, values, HIPFFT_FORWARD);
}

int main() {
  int version = 0;
  return hipfftGetVersion(&version) || version <= 0;
}
