(define-module (rocbuild rccl)
  #:use-module ((guix licenses) #:prefix license:)
  #:use-module (guix build-system cmake)
  #:use-module (guix download)
  #:use-module (guix gexp)
  #:use-module (guix git-download)
  #:use-module (guix packages)
  #:use-module (guix utils)
  #:use-module ((gnu packages) #:select (search-patches))
  #:use-module ((gnu packages compression) #:select (zlib zstd))
  #:use-module ((gnu packages elf) #:select (elfutils))
  #:use-module ((gnu packages gl) #:select (mesa))
  #:use-module ((gnu packages linux) #:select (numactl rdma-core))
  #:use-module
  ((gnu packages llvm) #:select (clang-20 clang-toolchain-20 lld-20 llvm-20))
  #:use-module ((gnu packages perl) #:select (perl))
  #:use-module ((gnu packages pkg-config) #:select (pkg-config))
  #:use-module ((gnu packages python) #:select (python))
  #:use-module ((gnu packages rocm) #:select (rocm-cmake rocr-runtime))
  #:use-module ((gnu packages xdisorg) #:select (libdrm))
  #:use-module ((gnu packages xorg) #:select (libx11)))

(define (gpu-targets package separator)
  (string-join (assq-ref (package-properties package) 'amd-gpu-targets)
               separator))

(define %hip-origin
  (origin
    (method url-fetch)
    (uri "https://github.com/ROCm/HIP/archive/rocm-6.4.3.tar.gz")
    (file-name "HIP-rocm-6.4.3.tar.gz")
    (sha256 (base32 "0gcdf4by787niaxqcj41cfws5kip68bv1lyi6m6z0n4jr9cj9vrx"))))

(define %llvm-project-origin
  (origin
    (method url-fetch)
    (uri "https://github.com/ROCm/llvm-project/archive/rocm-7.0.2.tar.gz")
    (file-name "llvm-project-rocm-7.0.2.tar.gz")
    (sha256 (base32 "0qyp25mfhvm1kqmv50121bhcgxcgmqn2nr7aw0xhrgdya2kjyqgx"))))

(define-public rocm-device-libs
  (package
    (name "rocm-device-libs-rocbuild")
    (version "7.0.2")
    (source %llvm-project-origin)
    (build-system cmake-build-system)
    (arguments
     (list
      #:tests? #f ;The build leaves them out.
      #:build-type "Release"
      #:configure-flags
      #~(list "-DFETCHCONTENT_FULLY_DISCONNECTED=ON"
              (string-append "-DCMAKE_PREFIX_PATH=" #$clang-toolchain-20)
              "-DBUILD_TESTING=OFF")
      #:phases
      #~(modify-phases %standard-phases
          (add-after 'unpack 'enter-source
            (lambda _
              (chdir "amd/device-libs")))
          (add-after 'patch-shebangs 'check-installation
            (lambda _
              (with-directory-excursion #$output
                (for-each
                 stat
                 (list "amdgcn/bitcode/ocml.bc"
                       "lib/cmake/AMDDeviceLibs/AMDDeviceLibsConfig.cmake"))))))))
    (native-inputs
     (list clang-20 clang-toolchain-20 lld-20 llvm-20 rocm-cmake))
    (supported-systems '("x86_64-linux"))
    (home-page "https://github.com/ROCm/llvm-project")
    (synopsis "Bitcode libraries that clang links into AMD GPU code")
    (description "Bitcode libraries that clang links into AMD GPU code.")
    (license license:ncsa)))

(define-public rocm-hipcc
  (package
    (name "rocm-hipcc-rocbuild")
    (version "7.0.2")
    (source %llvm-project-origin)
    (build-system cmake-build-system)
    (arguments
     (list
      #:tests? #f ;There is no test suite to run.
      #:build-type "Release"
      #:configure-flags
      #~(list "-DFETCHCONTENT_FULLY_DISCONNECTED=ON"
              "-DHIPCC_BACKWARD_COMPATIBILITY=OFF")
      #:phases
      #~(modify-phases %standard-phases
          (add-after 'unpack 'enter-source
            (lambda _
              (chdir "amd/hipcc")))
          (add-after 'patch-shebangs 'check-installation
            (lambda _
              (with-directory-excursion #$output
                (for-each stat (list "bin/hipcc" "bin/hipconfig"))))))))
    (propagated-inputs
     (list clang-20 clang-toolchain-20 lld-20 llvm-20 rocm-device-libs))
    (supported-systems '("x86_64-linux"))
    (home-page "https://github.com/ROCm/llvm-project")
    (synopsis "Compiler driver for HIP")
    (description "Compiler driver for HIP.")
    (license license:expat)))

(define-public rocm-comgr
  (package
    (name "rocm-comgr-rocbuild")
    (version "7.0.2")
    (source %llvm-project-origin)
    (build-system cmake-build-system)
    (arguments
     (list
      #:tests? #f ;They need HIP, which needs this package.
      #:build-type "Release"
      #:configure-flags
      #~(list "-DFETCHCONTENT_FULLY_DISCONNECTED=ON"
              (string-append "-DCMAKE_PREFIX_PATH=" #$clang-toolchain-20)
              "-DBUILD_TESTING=OFF"
              "-DCOMGR_DISABLE_SPIRV=ON")
      #:phases
      #~(modify-phases %standard-phases
          (add-after 'unpack 'enter-source
            (lambda _
              (chdir "amd/comgr")))
          (add-after 'enter-source 'adapt-source
            (lambda _
              ;; Link LLVM's archives: libLLVM.so would bring the compiler and
              ;; a new libstdc++ into every HIP process.
              (substitute* "CMakeLists.txt"
                (("set\\(LLVM_LIBS LLVM \\$\\{SPIRV_DYNAMIC_LIB}\\)")
                 "llvm_map_components_to_libnames(LLVM_LIBS \
${LLVM_TARGETS_TO_BUILD}
    Coverage FrontendDriver FrontendHLSL FrontendOpenMP LTO Option Passes \
Symbolize WindowsDriver)
  foreach(library IN LISTS CLANG_EXPORTED_TARGETS LLD_EXPORTED_TARGETS)
    if(TARGET ${library})
      get_property(needs TARGET ${library} PROPERTY INTERFACE_LINK_LIBRARIES)
      list(REMOVE_ITEM needs LLVM)
      set_property(TARGET ${library} PROPERTY INTERFACE_LINK_LIBRARIES \
${needs} ${LLVM_LIBS})
    endif()
  endforeach()"))
              ;; Stock LLVM 20 has no commit(); the stream's destructor
              ;; commits.
              (substitute* "src/comgr-cache.cpp"
                (("ErrorHandler\\(CFS->commit\\(\\), \"when commiting file \
stream\"\\);")
                 ""))
              ;; The constant is private in stock LLVM 20.
              (substitute* "src/comgr-cache-bundler-command.cpp"
                (("CompressedOffloadBundle::V3HeaderSize") "32"))))
          (add-after 'patch-shebangs 'check-installation
            (lambda _
              (with-directory-excursion #$output
                (for-each
                 stat
                 (list "lib/libamd_comgr.so" "include/amd_comgr/amd_comgr.h"))))))))
    (native-inputs (list clang-20
                         clang-toolchain-20
                         lld-20
                         llvm-20
                         python
                         rocm-cmake
                         rocm-device-libs))
    (propagated-inputs (list elfutils libdrm numactl zlib `(,zstd "lib")))
    (supported-systems '("x86_64-linux"))
    (home-page "https://github.com/ROCm/llvm-project")
    (synopsis "Compiles and inspects AMD GPU code objects at run time")
    (description "Comgr is the code object manager, through which HIP
compiles, links and inspects GPU code while a program runs.")
    (license license:ncsa)))

(define-public rocm-smi-lib
  (package
    (name "rocm-smi-lib-rocbuild")
    (version "6.4.1")
    (source
     (origin
       (method git-fetch)
       (uri (git-reference
              (url "https://github.com/ROCm/rocm_smi_lib")
              (commit (string-append "rocm-" version))))
       (file-name (git-file-name name version))
       (sha256
        (base32 "18r0hkdji4nhppkadv5g0brnspgyg6f4r3pix4s80927b0ql1j5a"))))
    (build-system cmake-build-system)
    (arguments
     (list
      #:tests? #f ;They need a GPU.
      #:build-type "Release"
      #:configure-flags #~(list "-DFETCHCONTENT_FULLY_DISCONNECTED=ON")
      #:phases
      #~(modify-phases %standard-phases
          (add-after 'unpack 'adapt-source
            (lambda _
              ;; Keep LDFLAGS, which hold the run path through which it opens
              ;; libdrm_amdgpu.
              (substitute* "CMakeLists.txt"
                (("set \\(CMAKE_SHARED_LINKER_FLAGS \"-Wl,--build-id=sha1\"\\)")
                 "string(APPEND CMAKE_SHARED_LINKER_FLAGS \" \
-Wl,--build-id=sha1\")"))
              ;; Strip liboam by its real name, since llvm-strip replaces a
              ;; symbolic link with a second copy.
              (substitute* "oam/CMakeLists.txt"
                (("\\$\\{CMAKE_STRIP} lib\\$\\{OAM_TARGET}\\.so\\)")
                 "${CMAKE_STRIP} $<TARGET_FILE:${OAM_TARGET}>)"))))
          (add-after 'patch-shebangs 'check-installation
            (lambda _
              (with-directory-excursion #$output
                (for-each
                 stat
                 (list "lib/librocm_smi64.so"
                       "include/rocm_smi/rocm_smi.h"
                       "bin/rocm-smi"))))))))
    (native-inputs (list pkg-config))
    (inputs (list python))
    (propagated-inputs (list libdrm))
    (supported-systems '("x86_64-linux"))
    (home-page "https://github.com/ROCm/rocm_smi_lib")
    (synopsis "Library and command that report on AMD GPUs")
    (description "ROCm SMI is a C library and a command that read and set the
clocks, power, temperature and links of AMD GPUs.")
    (license
     (list
      ;; MIT: all that is not named below
      ;; NCSA: most of the library's sources and headers, which say so
      license:expat
      license:ncsa))))

(define-public rocm-hip-runtime
  (package
    (name "rocm-hip-runtime-rocbuild")
    (version "6.4.3")
    (source
     (origin
       (method git-fetch)
       (uri (git-reference
              (url "https://github.com/ROCm/clr")
              (commit (string-append "rocm-" version))))
       (file-name (git-file-name name version))
       (sha256
        (base32 "00zr1fw84nifn2b2zd4wxf00f1171hjmz1lypzzmydsk5yw01q0c"))))
    (build-system cmake-build-system)
    (arguments
     (list
      #:tests? #f ;They are a project of their own, and need a GPU.
      #:build-type "Release"
      #:configure-flags
      #~(list
         "-DFETCHCONTENT_FULLY_DISCONNECTED=ON"
         "-DCLR_BUILD_HIP=ON"
         "-DHIP_PLATFORM=amd"
         (string-append "-DHIP_COMMON_DIR=" (getenv "NIX_BUILD_TOP")
                        "/source/hip")
         (string-append "-DHIPCC_BIN_DIR="
                        #$(this-package-input "rocm-hipcc-rocbuild") "/bin")
         (string-append "-DHIP_LLVM_ROOT=" #$clang-toolchain-20)
         (string-append "-DROCM_PATH=" #$clang-toolchain-20)
         "-DCMAKE_DISABLE_FIND_PACKAGE_Git=ON"
         "-DUSE_PROF_API=OFF"
         "-DHIP_ENABLE_ROCPROFILER_REGISTER=OFF")
      #:phases
      #~(modify-phases %standard-phases
          (add-after 'unpack 'unpack-sources
            (lambda _
              (invoke
               "sh"
               "-ec"
               "mkdir -p hip\ntar -xf \"$0\" -C hip --strip-components=1"
               #$%hip-origin)))
          (add-after 'unpack-sources 'adapt-source
            (lambda _
              ;; Do not copy hipcc, which has its own package, and lacks these
              ;; Perl scripts from 7 on.
              (substitute* "hipamd/CMakeLists.txt"
                (("if \\(NOT \\$\\{HIPCC_BIN_DIR} STREQUAL \"\"\\)")
                 "if (FALSE)"))
              ;; Allow undefined versioned symbols, since the version script
              ;; lists some, which LLD rejects.
              (substitute* "hipamd/src/CMakeLists.txt"
                (("-Wl,--version-script=")
                 "-Wl,--undefined-version,--version-script="))
              ;; Use a fixed temporary folder, since its name, with a process
              ;; id, ends up in the library.
              (substitute* "hipamd/src/hip_embed_pch.sh"
                (("\\$tmpdir/hip_pch\\.\\$\\$") "$PWD/hip_pch.tmp"))))
          (add-after 'adapt-source 'set-variables
            (lambda _
              (setenv "PREFIX" #$output)
              (setenv "JOBS" (number->string (parallel-job-count)))
              (setenv "CC" #$(cc-for-target))
              (setenv "CXX" #$(cxx-for-target))
              (mkdir-p #$output)))
          (add-after 'install 'finish
            (lambda _
              (with-directory-excursion (string-append
                                         (getenv "NIX_BUILD_TOP")
                                         "/source")
                (invoke
                 "sh"
                 "-ec"
                 (string-append "mkdir \"$DESTDIR$PREFIX/.info\" && echo "
                                #$version
                                " > \"$DESTDIR$PREFIX/.info/version\""))
                (invoke
                 "sh"
                 "-ec"
                 (string-append "mkdir -p \"$PREFIX/bin\" && ln -s "
                                #$(this-package-input "rocm-hipcc-rocbuild")
                                "/bin/hipcc "
                                #$(this-package-input "rocm-hipcc-rocbuild")
                                "/bin/hipconfig \"$PREFIX/bin\"")))))
          (add-after 'patch-shebangs 'check-installation
            (lambda _
              (with-directory-excursion #$output
                (for-each
                 stat
                 (list "lib/libamdhip64.so"
                       "include/hip/hip_runtime.h"
                       "lib/cmake/hip-lang/hip-lang-config.cmake")))
              (setenv "PREFIX" #$output)
              (setenv "PATH" (string-append #$output "/bin:" (getenv "PATH")))
              (setenv "HOME" (getenv "NIX_BUILD_TOP"))
              (setenv "HIP_PATH" #$output)
              (setenv "ROCM_PATH" #$output)
              (setenv "DEVICE_LIB_PATH"
                      (string-append #$rocm-device-libs "/amdgcn/bitcode"))
              (setenv "HIP_CLANG_PATH"
                      (string-append #$clang-toolchain-20 "/bin"))
              (setenv "HIP_DEVICE_LIB_PATH"
                      (string-append #$rocm-device-libs "/amdgcn/bitcode"))
              (setenv "HIP_PLATFORM" "amd")
              (setenv "HSA_PATH" #$rocr-runtime)
              (with-directory-excursion #$output
                (invoke
                 "sh"
                 "-ec"
                 "cd \"$HOME\"
echo '#include <hip/hip_runtime.h>
__global__ void kernel() {}
int main() { kernel<<<1, 1>>>(); }' > check.hip
hipcc --offload-arch=gfx90a -o check check.hip
")))))))
    (native-inputs
     (list clang-20 clang-toolchain-20 lld-20 llvm-20 pkg-config python))
    (inputs (list libx11 mesa perl))
    (propagated-inputs (list elfutils
                             libdrm
                             numactl
                             rocm-comgr
                             rocm-hipcc
                             rocr-runtime
                             zlib
                             `(,zstd "lib")))
    (supported-systems '("x86_64-linux"))
    (home-page "https://github.com/ROCm/clr")
    (synopsis "HIP runtime and headers for AMD GPUs")
    (description "HIP is a C++ dialect and runtime API for GPU kernels, close
to CUDA.  This is its runtime for AMD GPUs.")
    (license
     (list
      ;; MIT: all that is not named below
      ;; Apache-2.0: the OpenCL headers in opencl/khronos
      ;; MIT-Khronos-old: rocclr/include/GL/glxext.h
      license:expat
      license:asl2.0))))

(define-public rccl
  (package
    (name "rccl-rocbuild")
    (version "5.4.3")
    (source
     (origin
       (method git-fetch)
       (uri (git-reference
              (url "https://github.com/ROCm/rccl")
              (commit (string-append "rocm-" version))))
       (file-name (git-file-name name version))
       (sha256
        (base32 "1kis9q27ynrrjdzzrikmwb9bq71n49fwa9i7am0938yc4dmg6145"))
       (patches
        (search-patches
         ;; Collectives hang on gfx11, whose waves have 32 threads and not 64.
         "rocbuild/patches/rccl-rocbuild-wave-size.patch"
         ;; A peer can be told that data has arrived before it has, which
         ;; gives wrong values.
         "rocbuild/patches/rccl-rocbuild-barrier-fence.patch"
         ;; A slow wave can leave the kernel one work item early, which gives
         ;; wrong values or a hang.
         "rocbuild/patches/rccl-rocbuild-last-work-race.patch"
         ;; With 32-thread waves, a group that mixes a collective with sends
         ;; breaks the barriers.
         "rocbuild/patches/rccl-rocbuild-barrier-reset.patch"
         ;; After ncclCommAbort only the first wave leaves the kernel, and the
         ;; others can wait for it for ever.
         "rocbuild/patches/rccl-rocbuild-abort-all-waves.patch"
         ;; A long wait writes to the trace even when it is off, and the
         ;; kernels do not compile without the trace.
         "rocbuild/patches/rccl-rocbuild-trace-off.patch"
         ;; On gfx10 and gfx11, small messages are polled through a cache,
         ;; which can hang.
         "rocbuild/patches/rccl-rocbuild-ll-polling.patch"
         ;; LL128 gives wrong values for ragged or misaligned buffers of types
         ;; under 8 bytes.
         "rocbuild/patches/rccl-rocbuild-ll128-index.patch"
         ;; A second stream in one group hangs the caller.
         "rocbuild/patches/rccl-rocbuild-stream-list.patch"
         ;; Two kernels of one communicator can overlap if a group has several
         ;; streams.
         "rocbuild/patches/rccl-rocbuild-launch-order.patch"
         ;; A sparse all-to-all-v can deadlock when ranks outnumber channels.
         "rocbuild/patches/rccl-rocbuild-p2p-pairing.patch"
         ;; Capture in a HIP graph succeeds, but the graph later runs a wrong
         ;; operation or hangs.
         "rocbuild/patches/rccl-rocbuild-refuse-capture.patch"
         ;; On PCIe, peers and network adapters share GPU memory that is not
         ;; coherent.
         "rocbuild/patches/rccl-rocbuild-fine-grain.patch"
         ;; Initialisation fails with a distribution's own kernel driver, even
         ;; within one process.
         "rocbuild/patches/rccl-rocbuild-without-ipc.patch"
         ;; A full /dev/shm ends the program with SIGBUS.
         "rocbuild/patches/rccl-rocbuild-shm-space.patch"
         ;; With hidden or reordered GPUs, as under Slurm, links and registers
         ;; are looked up for the wrong GPU.
         "rocbuild/patches/rccl-rocbuild-bus-ids.patch"
         ;; If rocm-smi fails to start, a GPU's number is read before it is
         ;; set.
         "rocbuild/patches/rccl-rocbuild-smi-index.patch"
         ;; ${RCCL_LIBRARIES} names no target, so linking to it fails.
         "rocbuild/patches/rccl-rocbuild-cmake-libraries.patch"))))
    (build-system cmake-build-system)
    (arguments
     (list
      #:tests? #f ;They need a GPU.
      #:build-type "Release"
      #:configure-flags
      #~(list
         "-DCMAKE_CXX_COMPILER:FILEPATH=hipcc"
         "-DFETCHCONTENT_FULLY_DISCONNECTED=ON"
         (string-append "-DAMDGPU_TARGETS=" #$(gpu-targets this-package ";"))
         (string-append "-DROCM_PATH="
                        #$(this-package-input "rocm-hip-runtime-rocbuild"))
         "-DBUILD_FILE_REORG_BACKWARD_COMPATIBILITY=OFF"
         "-DROCM_SYMLINK_LIBS=OFF"
         "-DHAVE_BFD=OFF")
      #:phases
      #~(modify-phases %standard-phases
          (add-after 'unpack 'adapt-source
            (lambda _
              ;; Use the new name of memoryType, which HIP 6 renamed.
              (substitute* "src/misc/argcheck.cc"
                (("attr\\.memoryType") "attr.type"))
              ;; Compute gcnArch, which HIP 6 dropped. Tuning compares with
              ;; its values, in which gfx90a is 910: the name's last digit is
              ;; hexadecimal.
              (substitute* "src/graph/xml.cc"
                (("devProp\\.gcnArch;")
                 "devProp.major * 100 + devProp.minor * 10 + \
strtol(devProp.gcnArchName + 3, NULL, 16) % 16;"))
              ;; Open ROCr by its soname, since the link for developers may
              ;; not be found.
              (substitute* "src/misc/rocmwrap.cc"
                (("\"libhsa-runtime64\\.so\"") "\"libhsa-runtime64.so.1\""))
              ;; Open libibverbs by its path, or else RCCL falls back to TCP.
              (substitute* "src/misc/ibvwrap.cc"
                (("\"libibverbs\\.so\\.1\"")
                 (string-append "\"" #$rdma-core "/lib/libibverbs.so.1\"")))))
          (add-after 'adapt-source 'set-variables
            (lambda _
              (setenv "HIP_PATH"
                      #$(this-package-input "rocm-hip-runtime-rocbuild"))
              (setenv "DEVICE_LIB_PATH"
                      (string-append #$rocm-device-libs "/amdgcn/bitcode"))
              (setenv "HIP_CLANG_PATH"
                      (string-append #$clang-toolchain-20 "/bin"))
              (setenv "HIP_DEVICE_LIB_PATH"
                      (string-append #$rocm-device-libs "/amdgcn/bitcode"))
              (setenv "HIP_PLATFORM" "amd")
              (setenv "HSA_PATH" #$rocr-runtime)
              (setenv "ROCM_PATH"
                      #$(this-package-input "rocm-hip-runtime-rocbuild"))))
          (add-after 'patch-shebangs 'check-installation
            (lambda _
              (with-directory-excursion #$output
                (for-each
                 stat
                 (list "lib/librccl.so"
                       "include/rccl/rccl.h"
                       "lib/cmake/rccl/rccl-config.cmake"))))))))
    (native-inputs (list perl pkg-config python rocm-cmake))
    (inputs (list rdma-core rocm-hip-runtime rocm-smi-lib rocr-runtime))
    (supported-systems '("x86_64-linux"))
    (properties '((amd-gpu-targets . ("gfx90a"))))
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
