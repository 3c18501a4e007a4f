# Build for other GPUs with: --define 'gpu_targets gfx90a;gfx942'
%{!?gpu_targets:%global gpu_targets gfx90a}

%global toolchain clang
# Hardening is for the host's code only.
%global build_cxxflags %(echo '%{build_cxxflags}' | sed -E 's/-f(stack-protector|stack-clash|cf-protection)/-Xarch_host &/g')
%global _lto_cflags %{nil}

Name:           rccl
Version:        5.4.3
Release:        %autorelease
Summary:        Collective communication between AMD GPUs

License:        BSD-3-Clause
URL:            https://github.com/ROCm/rccl
Source0:        https://github.com/ROCm/rccl/archive/rocm-5.4.3.tar.gz#/rccl-rocm-5.4.3.tar.gz

ExclusiveArch:  x86_64

BuildRequires:  clang20
BuildRequires:  clang20-devel
BuildRequires:  cmake
BuildRequires:  compiler-rt20
BuildRequires:  elfutils-libelf-devel
BuildRequires:  gcc-c++
BuildRequires:  hipcc >= 7.0.2
BuildRequires:  libdrm-devel
BuildRequires:  libzstd-devel
BuildRequires:  lld20
BuildRequires:  lld20-devel
BuildRequires:  llvm20
BuildRequires:  llvm20-devel
BuildRequires:  ninja-build
BuildRequires:  numactl-devel
BuildRequires:  perl-interpreter
BuildRequires:  python3
BuildRequires:  rocm-cmake >= 6.4.3
BuildRequires:  rocm-comgr-devel >= 7.0.2
BuildRequires:  rocm-device-libs >= 7.0.2
BuildRequires:  rocm-hip-devel >= 6.4.3
BuildRequires:  rocm-runtime-devel >= 6.4.3
BuildRequires:  rocm-smi-devel >= 6.4.1
BuildRequires:  zlib-devel

Requires:       rocm-hip >= 6.4.3
Requires:       rocm-runtime >= 6.4.3
Requires:       rocm-smi >= 6.4.1

%description
Collective communication between AMD GPUs.

%package devel
Summary:        Development files for %{name}
Requires:       %{name}%{?_isa} = %{version}-%{release}
Requires:       rocm-hip-devel >= 6.4.3
Requires:       rocm-runtime-devel >= 6.4.3
Requires:       rocm-smi-devel >= 6.4.1

%description devel
The files for compiling and linking against %{name}.

%prep
%autosetup -p1 -n rccl-rocm-5.4.3

# HIP 6 renamed the field
sed -i -E 's|attr\.memoryType|attr.type|gw /dev/stdout' src/misc/argcheck.cc | grep -c ^

# HIP 6 dropped gcnArch. Tuning compares with its values, in which gfx90a is
# 910: the name's last digit is hexadecimal
sed -i -E 's|devProp\.gcnArch;|devProp.major * 100 + devProp.minor * 10 + strtol(devProp.gcnArchName + 3, NULL, 16) %% 16;|gw /dev/stdout' src/graph/xml.cc | grep -c ^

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
test -e %{buildroot}%{_libdir}/librccl.so
test -e %{buildroot}%{_includedir}/rccl/rccl.h
test -e %{buildroot}%{_libdir}/cmake/rccl/rccl-config.cmake

%files
%license LICENSE*
%{_libdir}/librccl.so.*
%{_docdir}/rccl*/

%files devel
%{_includedir}/rccl/
%{_libdir}/cmake/rccl/
%{_libdir}/librccl.so

%changelog
%autochangelog
