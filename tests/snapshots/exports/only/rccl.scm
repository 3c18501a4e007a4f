(define-module (rocbuild rccl)
  #:use-module ((guix licenses) #:prefix license:)
  #:use-module (guix build-system cmake)
  #:use-module (guix amd-gpu)
  #:use-module (guix gexp)
  #:use-module (guix git-download)
  #:use-module (guix packages)
  #:use-module (gnu packages linux)
  #:use-module (gnu packages llvm)
  #:use-module (gnu packages perl)
  #:use-module (gnu packages pkg-config)
  #:use-module (gnu packages pretty-print)
  #:use-module (gnu packages python)
  #:use-module (gnu packages rocm)
  #:use-module (gnu packages rocm-tools)
  #:use-module (gnu packages xdisorg))

(define-public rccl
  (package
    (name "rccl")
    (version "7.1.1")
    (source
     (origin
       (method git-fetch)
       (uri (git-reference
              (url "https://github.com/ROCm/rccl")
              (commit (string-append "rocm-" version))))
       (file-name (git-file-name name version))
       (sha256
        (base32 "0k1k181az3hifripd99srvshq9bw9kj2p77z5nw7zmnydbfc7vny"))))
    (build-system cmake-build-system)
    (arguments
     (list
      #:tests? #f ;They need a GPU.
      #:build-type "Release"
      #:configure-flags
      #~(list
         "-DCMAKE_CXX_COMPILER:FILEPATH=hipcc"
         "-DFETCHCONTENT_FULLY_DISCONNECTED=ON"
         (string-append "-DGPU_TARGETS=" #$(current-amd-gpu-targets-string))
         (string-append "-DROCM_PATH="
                        #$(this-package-input "rocm-hip-runtime"))
         "-DHAVE_PARALLEL_JOBS=OFF"
         "-DFAULT_INJECTION=OFF"
         (string-append
          "-DEXPLICIT_ROCM_VERSION="
          #$(package-version (this-package-input "rocm-hip-runtime")))
         "-DENABLE_MSCCLPP=OFF"
         "-DROCTX=OFF"
         "-DENABLE_MSCCL_KERNEL=ON")
      #:phases
      #~(modify-phases %standard-phases
          (add-after 'unpack 'adapt-source
            (lambda _
              ;; Fix RCCL_LIBRARIES, which names no target, so that linking to
              ;; it fails.
              (substitute* "CMakeLists.txt"
                (("^( +TARGETS +)rccl(\r?\n?)$" _ group-1 group-2)
                 (string-append group-1 "roc::rccl" group-2)))
              ;; Open ROCr by its soname, since the link for developers may
              ;; not be found.
              (substitute* "src/misc/rocmwrap.cc"
                (("\"libhsa-runtime64\\.so\"") "\"libhsa-runtime64.so.1\""))
              ;; Open libibverbs by its path, or else RCCL falls back to TCP.
              (substitute* "src/misc/ibvsymbols.cc"
                (("\"libibverbs\\.so\\.1\"")
                 (string-append "\"" #$(this-package-input "rdma-core")
                                "/lib/libibverbs.so.1\"")))
              ;; Allow an empty ID, since the build has no /etc/os-release.
              (substitute* "CMakeLists.txt"
                (("\\$\\{HOST_OS_ID} STREQUAL") "HOST_OS_ID STREQUAL")))))))
    (native-inputs (list fmt-11
                         hipify
                         perl
                         pkg-config
                         python
                         rocm-cmake
                         rocm-core
                         rocm-toolchain))
    (inputs (list libdrm
                  rdma-core
                  rocm-hip-runtime
                  rocm-smi-lib
                  rocprofiler-register
                  rocr-runtime))
    (properties `((amd-gpu-targets . ,%default-amd-gpu-targets)))
    (home-page "https://github.com/ROCm/rccl")
    (synopsis "Collective communication between AMD GPUs")
    (description "RCCL implements all-reduce, all-gather, broadcast and the
other collectives of the NCCL API for AMD GPUs.  It connects the GPUs of one
machine over PCIe or xGMI, and machines over InfiniBand, RoCE or TCP.")
    (license
     (list
      ;; BSD-3-Clause: all that is not named below
      ;; MIT: what Microsoft contributed, and the files that say so
      ;; Apache-2.0: NVTX by LICENSE.txt, and the files that say so
      ;; Apache-2.0 WITH LLVM-exception: NVTX's headers in src/include/nvtx3
      license:bsd-3
      license:expat
      license:asl2.0))))
