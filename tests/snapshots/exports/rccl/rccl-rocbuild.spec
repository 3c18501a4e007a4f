%bcond test 0

%global rocm_release 5.4
%global rocm_patch 3
%global rocm_version %{rocm_release}.%{rocm_patch}

# Build for other GPUs with: --define 'gpu_targets gfx90a;gfx942'
%{!?gpu_targets:%global gpu_targets gfx90a}

%global toolchain clang
# Device code supports neither hardening nor LTO.
%global _lto_cflags %{nil}
%global build_cxxflags %(echo '%{build_cxxflags}' | sed -E 's/-f(stack-protector|stack-clash|cf-protection)/-Xarch_host &/g; s/-mtls-dialect=gnu2//')

Name:           rccl-rocbuild
Version:        %{rocm_version}
Release:        %autorelease
Summary:        Collective communication between AMD GPUs

# BSD-3-Clause: all that is not named below
# MIT: what Microsoft contributed, and the files that say so
# Apache-2.0: NVTX by LICENSE.txt, and the files that say so
# Apache-2.0 WITH LLVM-exception: NVTX's headers in src/include/nvtx3
License:        BSD-3-Clause AND MIT AND Apache-2.0 AND Apache-2.0 WITH LLVM-exception
URL:            https://github.com/ROCm/rccl
Source0:        %{url}/archive/rocm-%{version}.tar.gz#/rccl-rocm-%{version}.tar.gz
# Collectives hang on gfx11, whose waves have 32 threads and not 64
# Upstream status: not sent
Patch0:         rccl-wave-size.patch
# A peer can be told that data has arrived before it has, which gives wrong
# values
# Upstream status: not sent
Patch1:         rccl-barrier-fence.patch
# A slow wave can leave the kernel one work item early, which gives wrong
# values or a hang
# Upstream status: not sent
Patch2:         rccl-last-work-race.patch
# With 32-thread waves, a group that mixes a collective with sends breaks the
# barriers
# Upstream status: not sent
Patch3:         rccl-barrier-reset.patch
# After ncclCommAbort only the first wave leaves the kernel, and the others can
# wait for it for ever
# Upstream status: not sent
Patch4:         rccl-abort-all-waves.patch
# A long wait writes to the trace even when it is off, and the kernels do not
# compile without the trace
# Upstream status: not sent
Patch5:         rccl-trace-off.patch
# On gfx10 and gfx11, small messages are polled through a cache, which can hang
# Upstream status: not sent
Patch6:         rccl-ll-polling.patch
# LL128 gives wrong values for ragged or misaligned buffers of types under 8
# bytes
# Upstream status: not sent
Patch7:         rccl-ll128-index.patch
# A second stream in one group hangs the caller
# Upstream status: not sent
Patch8:         rccl-stream-list.patch
# Two kernels of one communicator can overlap if a group has several streams
# Upstream status: not sent
Patch9:         rccl-launch-order.patch
# A sparse all-to-all-v can deadlock when ranks outnumber channels
# Upstream status: not sent
Patch10:        rccl-p2p-pairing.patch
# Capture in a HIP graph succeeds, but the graph later runs a wrong operation
# or hangs
# Upstream status: not sent
Patch11:        rccl-refuse-capture.patch
# On PCIe, peers and network adapters share GPU memory that is not coherent
# Upstream status: not sent
Patch12:        rccl-fine-grain.patch
# Initialisation fails with a distribution's own kernel driver, even within one
# process
# Upstream status: not sent
Patch13:        rccl-without-ipc.patch
# A full /dev/shm ends the program with SIGBUS
# Upstream status: not sent
Patch14:        rccl-shm-space.patch
# With hidden or reordered GPUs, as under Slurm, links and registers are looked
# up for the wrong GPU
# Upstream status: not sent
Patch15:        rccl-bus-ids.patch
# If rocm-smi fails to start, a GPU's number is read before it is set
# Upstream status: not sent
Patch16:        rccl-smi-index.patch
# ${RCCL_LIBRARIES} names no target, so linking to it fails
# Upstream status: not sent
Patch17:        rccl-cmake-libraries.patch

# AMD supports ROCm on no other architecture.
ExclusiveArch:  x86_64

BuildRequires:  clang
BuildRequires:  cmake
BuildRequires:  gcc-c++
%if %{with test}
BuildRequires:  gmock-devel
BuildRequires:  gtest-devel
%endif
BuildRequires:  ninja-build
BuildRequires:  perl-interpreter
BuildRequires:  pkgconf-pkg-config
BuildRequires:  python3-devel
BuildRequires:  rocm-cmake-rocbuild >= 6.4.3
BuildRequires:  rocm-hip-rocbuild-devel >= 6.4.3
BuildRequires:  rocm-runtime-rocbuild-devel >= 6.4.3
BuildRequires:  rocm-smi-rocbuild-devel >= 6.4.1

Requires:       rocm-hip-rocbuild%{?_isa} >= 6.4.3
Requires:       rocm-runtime-rocbuild%{?_isa} >= 6.4.3
Requires:       rocm-smi-rocbuild%{?_isa} >= 6.4.1
Recommends:     libibverbs.so.1()(64bit)
Conflicts:      rccl

%description
RCCL implements all-reduce, all-gather, broadcast and the other collectives of
the NCCL API for AMD GPUs. It connects the GPUs of one machine over PCIe or
xGMI, and machines over InfiniBand, RoCE or TCP.

%package devel
Summary:        Development files for %{name}
Requires:       %{name}%{?_isa} = %{version}-%{release}
Requires:       rocm-hip-rocbuild-devel%{?_isa} >= 6.4.3

%description devel
The files for compiling and linking against %{name}.

%if %{with test}
%package test
Summary:        Tests for %{name}
Requires:       %{name}%{?_isa} = %{version}-%{release}

%description test
The programs that test an installed %{name}.
%endif

%prep
%autosetup -p1 -n rccl-rocm-%{version}

# Use the new name of memoryType, which HIP 6 renamed
grep -qF attr.memoryType src/misc/argcheck.cc
sed -i 's|attr\.memoryType|attr.type|g' src/misc/argcheck.cc

# Compute gcnArch, which HIP 6 dropped. Tuning compares with its values, in
# which gfx90a is 910: the name's last digit is hexadecimal
grep -qF 'devProp.gcnArch;' src/graph/xml.cc
sed -i 's|devProp\.gcnArch;|devProp.major * 100 + devProp.minor * 10 + strtol(devProp.gcnArchName + 3, NULL, 16) %% 16;|g' src/graph/xml.cc

%build
export HIP_PATH=%{_prefix}
export DEVICE_LIB_PATH=%{_prefix}/amdgcn/bitcode
export HIP_CLANG_PATH=%{_libdir}/llvm20/bin
export HIP_DEVICE_LIB_PATH=%{_prefix}/amdgcn/bitcode
export HIP_PLATFORM=amd
export HSA_PATH=%{_prefix}
export CXX=hipcc
export ROCM_PATH=%{_prefix}
%cmake -G Ninja \
    -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_INSTALL_LIBDIR=%{_lib} \
    -DFETCHCONTENT_FULLY_DISCONNECTED=ON \
    "-DAMDGPU_TARGETS=%{gpu_targets}" \
    -DROCM_PATH=%{_prefix} \
    -DBUILD_FILE_REORG_BACKWARD_COMPATIBILITY=OFF \
    -DROCM_SYMLINK_LIBS=OFF \
    -DHAVE_BFD=OFF \
    -DDEBIAN=OFF \
%if %{with test}
    -DBUILD_TESTS=ON \
    -DCMAKE_POLICY_VERSION_MINIMUM=3.5 \
    -DCHRPATH=unused \
%endif
    %{nil}
%cmake_build

%install
%cmake_install
rm -rf %{buildroot}%{_docdir}/rccl*

%check
# Upstream's tests are not run. They need a GPU.
%if %{with test}
export HIP_PATH=%{_prefix}
export DEVICE_LIB_PATH=%{_prefix}/amdgcn/bitcode
export HIP_CLANG_PATH=%{_libdir}/llvm20/bin
export HIP_DEVICE_LIB_PATH=%{_prefix}/amdgcn/bitcode
export HIP_PLATFORM=amd
export HSA_PATH=%{_prefix}
export CXX=hipcc
export ROCM_PATH=%{_prefix}
export GPU_TARGETS="%{gpu_targets}"
export PREFIX=%{buildroot}%{_prefix}
export PATH=%{buildroot}%{_bindir}"${PATH:+:$PATH}"
export LD_LIBRARY_PATH=%{buildroot}%{_libdir}"${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
export HOME="$(mktemp -d -p "$PWD")"
cd "$PREFIX"
(
UnitTests --gtest_list_tests
)
%endif

%files
%license LICENSE*
%license NOTICES.txt
%doc README.md
%doc CHANGELOG.md
%{_libdir}/librccl.so.1{,.*}

%files devel
%{_includedir}/rccl/
%{_libdir}/cmake/rccl/
%{_libdir}/librccl.so

%if %{with test}
%files test
%{_bindir}/*UnitTests*
%endif

%changelog
%autochangelog
