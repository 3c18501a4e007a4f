// Links a kernel that draws numbers, and one of the library's generators, whose tables the host can read.
#include <rocrand/rocrand.h>
#include <rocrand/rocrand_kernel.h>

__global__ void draw(float *numbers) {
  rocrand_state_philox4x32_10 state;
  rocrand_init(1, threadIdx.x, 0, &state);
  numbers[threadIdx.x] = rocrand_uniform(&state);
}

rocrand_status fill(float *numbers, size_t count) {
  rocrand_generator generator;
  rocrand_status status = rocrand_create_generator(&generator, ROCRAND_RNG_QUASI_SOBOL32);
  return status ? status : rocrand_generate_uniform(generator, numbers, count);
}

int main() {
  const unsigned int *vectors;
  if (rocrand_get_direction_vectors32(&vectors, ROCRAND_DIRECTION_VECTORS_32_JOEKUO6)) return 1;
  // The first dimension of a Sobol sequence starts with a half and a quarter.
  return vectors[0] == 1u << 31 && vectors[1] == 1u << 30 ? 0 : 2;
}
