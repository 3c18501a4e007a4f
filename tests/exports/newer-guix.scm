;;; A mock of the ROCm packages and GPU-target procedures that Guix gained after 1.5.

(define-module (newer-guix)
  #:use-module (gnu packages base)
  #:use-module (guix packages)
  #:export (%default-amd-gpu-targets current-amd-gpu-targets current-amd-gpu-targets-string))

(define %default-amd-gpu-targets '("gfx906" "gfx90a"))

(define-syntax-rule (current-amd-gpu-targets)
  (assq-ref (package-properties this-package) 'amd-gpu-targets))

(define-syntax-rule (current-amd-gpu-targets-string)
  (string-join (current-amd-gpu-targets) ";"))

(define-syntax-rule (define-mocks variable ...)
  (begin
    (define-public variable
      (package (inherit hello) (name (symbol->string 'variable))))
    ...))

(define-mocks amd-smi clang-rocm hipcub hipify openmpi-rocm rccl rocblas rocm-cmake rocm-comgr rocm-core rocm-device-libs
  rocm-hip-runtime rocm-hipcc rocm-smi-lib rocm-toolchain rocminfo rocprim rocprofiler-register rocr-runtime
  rocrand rocthrust roctracer)
