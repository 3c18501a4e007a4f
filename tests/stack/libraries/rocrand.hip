// Links a kernel that draws numbers, and draws some with the library's generator for the host.
#include <rocrand/rocrand.h>
#include <rocrand/rocrand_kernel.h>

__global__ void draw(float *numbers) {
  rocrand_state_philox4x32_10 state;
  rocrand_init(1, threadIdx.x, 0, &state);
  numbers[threadIdx.x] = rocrand_uniform(&state);
}

int main() {
  constexpr int count = 4096;
  static float numbers[count];
  rocrand_generator generator;
  if (rocrand_create_generator_host_blocking(&generator, ROCRAND_RNG_PSEUDO_PHILOX4_32_10)) return 1;
  if (rocrand_generate_uniform(generator, numbers, count)) return 2;
  float mean = 0;
  for (float number : numbers) mean += number / count;
  return mean > 0.45f && mean < 0.55f ? 0 : 3;
}
