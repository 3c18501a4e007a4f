%bcond test 0

%global rocm_release 7.2
%global rocm_patch 3
%global rocm_version %{rocm_release}.%{rocm_patch}

%global toolchain rocm
# Device code supports neither hardening nor LTO.
%global _lto_cflags %{nil}
%global build_cxxflags %(echo '%{build_cxxflags}' | sed -E 's/-f(stack-protector|stack-clash|cf-protection)/-Xarch_host &/g; s/-mtls-dialect=gnu2//')

Name:           rccl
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

# AMD supports ROCm on no other architecture.
ExclusiveArch:  x86_64

BuildRequires:  cmake
BuildRequires:  fmt-devel
BuildRequires:  fmt-static
BuildRequires:  gcc-c++
%if %{with test}
BuildRequires:  gmock-devel
BuildRequires:  gtest-devel
%endif
BuildRequires:  hipify
BuildRequires:  ninja-build
BuildRequires:  perl-interpreter
BuildRequires:  pkgconf-pkg-config
BuildRequires:  python3-devel
BuildRequires:  rocm-cmake
BuildRequires:  rocm-compilersupport-macros
BuildRequires:  rocm-core-devel
BuildRequires:  rocm-hip-devel
BuildRequires:  rocm-rpm-macros
BuildRequires:  rocm-runtime-devel
BuildRequires:  rocm-smi-devel
BuildRequires:  rocprofiler-register-devel

Requires:       %{name}-data = %{version}-%{release}
Recommends:     libibverbs.so.1()(64bit)
Provides:       bundled(nvtx) = 3

%description
RCCL implements all-reduce, all-gather, broadcast and the other collectives of
the NCCL API for AMD GPUs. It connects the GPUs of one machine over PCIe or
xGMI, and machines over InfiniBand, RoCE or TCP.

%package devel
Summary:        Development files for %{name}
Requires:       %{name}%{?_isa} = %{version}-%{release}
Requires:       rocm-hip-devel%{?_isa}

%description devel
The files for compiling and linking against %{name}.

%package data
Summary:        Data for %{name}
BuildArch:      noarch

%description data
The files that %{name} reads while it runs.

%if %{with test}
%package test
Summary:        Tests for %{name}
Requires:       %{name}%{?_isa} = %{version}-%{release}

%description test
The programs that test an installed %{name}.
%endif

%prep
%autosetup -p1 -n rccl-rocm-%{version}

# Fix RCCL_LIBRARIES, which names no target, so that linking to it fails
env LC_ALL=C.UTF-8 sed -i -E 's|^( +TARGETS +)rccl(\r?)$|\1roc::rccl\2|gw /dev/stdout' CMakeLists.txt | grep -c ^

%if %{with test}
# Include iomanip in the tests, since newer C++ libraries no longer bring it in
# with other headers
grep -qF '#include "TestBed.hpp"' test/common/TestBed.cpp
sed -i 's|#include "TestBed\.hpp"|#include <iomanip>\n#include "TestBed.hpp"|g' test/common/TestBed.cpp
%endif

# Open ROCr by its soname, since the link for developers may not be found
grep -qF '"libhsa-runtime64.so"' src/misc/rocmwrap.cc
sed -i 's|"libhsa-runtime64\.so"|"libhsa-runtime64.so.1"|g' src/misc/rocmwrap.cc

# Do not force the library folder, which is lib64 on Fedora
grep -qF 'set(CMAKE_INSTALL_LIBDIR' cmake/Dependencies.cmake
sed -i 's|set(CMAKE_INSTALL_LIBDIR|set(UNUSED_LIBDIR|g' cmake/Dependencies.cmake

# Find Fedora's rocm_version.h, which is at the top of the include folder:
# https://github.com/ROCm/rccl/issues/1649
grep -qF rocm-core/rocm_version.h src/include/hip_rocm_version_info.h
sed -i 's|rocm-core/rocm_version\.h|rocm_version.h|g' src/include/hip_rocm_version_info.h

%build
export CXX=hipcc
%cmake -G Ninja \
    -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_INSTALL_LIBDIR=%{_lib} \
    -DFETCHCONTENT_FULLY_DISCONNECTED=ON \
    -DGPU_TARGETS=%{rocm_gpu_list_rccl} \
    -DCMAKE_SKIP_RPATH=ON \
    -DROCM_PATH=%{_prefix} \
    -DHAVE_PARALLEL_JOBS=OFF \
    -DFAULT_INJECTION=OFF \
    -DEXPLICIT_ROCM_VERSION=%{rocm_version} \
%if %{with test}
    -DBUILD_TESTS=ON \
%endif
    -DENABLE_MSCCLPP=OFF \
    -DROCTX=OFF \
    -DENABLE_MSCCL_KERNEL=ON \
%if %{with test}
    -DCMAKE_POLICY_VERSION_MINIMUM=3.5 \
%endif
    %{nil}
%cmake_build

%install
%cmake_install
rm -rf %{buildroot}%{_docdir}/rccl*

%check
# Upstream's tests are not run. They need a GPU.

%files
%license LICENSE*
%license NOTICES.txt
%doc README.md
%doc CHANGELOG.md
%{_bindir}/rcclras
%{_libdir}/librccl.so.1{,.*}

%files devel
%{_includedir}/rccl/
%{_libdir}/cmake/rccl/
%{_libdir}/librccl.so

%files data
%license LICENSE*
%license NOTICES.txt
%{_datadir}/rccl/

%if %{with test}
%files test
%{_bindir}/*UnitTests*
%endif

%changelog
%autochangelog
