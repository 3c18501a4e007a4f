# Build for other GPUs with: --define 'gpu_targets gfx90a;gfx942'
%{!?gpu_targets:%global gpu_targets gfx90a}

%global toolchain clang
# Device code supports neither hardening nor LTO.
%global build_cxxflags %(echo '%{build_cxxflags}' | sed -E 's/-f(stack-protector|stack-clash|cf-protection)/-Xarch_host &/g; s/-mtls-dialect=gnu2//')
%global _lto_cflags %{nil}

Name:           rccl-rocbuild
Version:        5.4.3
Release:        %autorelease
Summary:        Collective communication between AMD GPUs

License:        BSD-3-Clause AND MIT AND Apache-2.0
URL:            https://github.com/ROCm/rccl
Source0:        %{url}/archive/rocm-%{version}.tar.gz#/rccl-rocm-%{version}.tar.gz

ExclusiveArch:  x86_64

BuildRequires:  clang
BuildRequires:  cmake
BuildRequires:  gcc-c++
BuildRequires:  ninja-build
BuildRequires:  perl-interpreter
BuildRequires:  pkgconf-pkg-config
BuildRequires:  python3
BuildRequires:  rocm-cmake-rocbuild >= 6.4.3
BuildRequires:  rocm-hip-rocbuild-devel >= 6.4.3
BuildRequires:  rocm-runtime-rocbuild-devel >= 6.4.3
BuildRequires:  rocm-smi-rocbuild-devel >= 6.4.1

Requires:       rocm-hip-rocbuild >= 6.4.3
Requires:       rocm-runtime-rocbuild >= 6.4.3
Requires:       rocm-smi-rocbuild >= 6.4.1
Conflicts:      rccl

%description
RCCL implements all-reduce, all-gather, broadcast and the other collectives of
the NCCL API for AMD GPUs. It connects the GPUs of one machine over PCIe or
xGMI, and machines over InfiniBand, RoCE or TCP.

%package devel
Summary:        Development files for %{name}
Requires:       %{name}%{?_isa} = %{version}-%{release}
Requires:       rocm-hip-rocbuild-devel >= 6.4.3
Requires:       rocm-runtime-rocbuild-devel >= 6.4.3
Requires:       rocm-smi-rocbuild-devel >= 6.4.1

%description devel
The files for compiling and linking against %{name}.

%prep
%autosetup -p1 -n rccl-rocm-%{version}

# HIP 6 renamed the field
grep -qF attr.memoryType src/misc/argcheck.cc
sed -i 's|attr\.memoryType|attr.type|g' src/misc/argcheck.cc

# HIP 6 dropped gcnArch. Tuning compares with its values, in which gfx90a is
# 910: the name's last digit is hexadecimal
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
    "-DGPU_TARGETS=%{gpu_targets}" \
    "-DAMDGPU_TARGETS=%{gpu_targets}" \
    -DROCM_PATH=%{_prefix} \
    -DBUILD_FILE_REORG_BACKWARD_COMPATIBILITY=OFF \
    -DROCM_SYMLINK_LIBS=OFF \
    -DHAVE_BFD=OFF \
    -DDEBIAN=OFF
%cmake_build

%install
%cmake_install

%check
# Upstream's tests are not run. They need a GPU.

%files
%license LICENSE*
%{_libdir}/librccl.so.1{,.*}
%{_docdir}/rccl*/

%files devel
%{_includedir}/rccl/
%{_libdir}/cmake/rccl/
%{_libdir}/librccl.so

%changelog
%autochangelog
