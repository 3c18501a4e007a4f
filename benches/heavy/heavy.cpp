// Many instances of an unrolled kernel, as in ROCm's libraries: the device passes take nearly all the time.
#include <hip/hip_runtime.h>
#include <utility>

template <int Seed> __global__ void mix(float *values) {
  float sum = values[threadIdx.x];
#pragma unroll
  for (int i = 0; i < 96; i++) {
    sum = sum > values[i] ? sum / values[i + Seed] : expf(sum) * (i + Seed);
    values[i * Seed + threadIdx.x] = sum;
  }
}

template <int... Seeds> void launch(float *values, std::integer_sequence<int, Seeds...>) {
  (mix<Seeds><<<1, 64>>>(values), ...);
}

void heavy(float *values) { launch(values, std::make_integer_sequence<int, 200>()); }
