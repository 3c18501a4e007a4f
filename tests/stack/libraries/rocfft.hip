// Links a transform, and describes one, which needs no GPU.
#include <rocfft/rocfft.h>

rocfft_status transform(void *values, size_t length) {
  rocfft_plan plan;
  if (rocfft_setup()) return rocfft_status_failure;
  rocfft_status status = rocfft_plan_create(&plan, rocfft_placement_inplace, rocfft_transform_type_complex_forward,
                                            rocfft_precision_single, 1, &length, 1, nullptr);
  return status ? status : rocfft_execute(plan, &values, nullptr, nullptr);
}

int main() {
  rocfft_plan_description description;
  return rocfft_plan_description_create(&description) ||
         rocfft_plan_description_set_scale_factor(description, 0.5) ||
         rocfft_plan_description_destroy(description);
}
