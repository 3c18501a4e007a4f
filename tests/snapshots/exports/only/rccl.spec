%global toolchain rocm
# Device code supports neither hardening nor LTO.
%global build_cxxflags %(echo '%{build_cxxflags}' | sed -E 's/-f(stack-protector|stack-clash|cf-protection)/-Xarch_host &/g; s/-mtls-dialect=gnu2//')
%global _lto_cflags %{nil}

Name:           rccl
Version:        7.2.3
Release:        %autorelease
Summary:        Collective communication between AMD GPUs

License:        BSD-3-Clause AND MIT AND Apache-2.0
URL:            https://github.com/ROCm/rccl
Source0:        %{url}/archive/rocm-%{version}.tar.gz#/rccl-rocm-%{version}.tar.gz

ExclusiveArch:  x86_64

BuildRequires:  cmake
BuildRequires:  fmt-devel
BuildRequires:  gcc-c++
BuildRequires:  hipify
BuildRequires:  ninja-build
BuildRequires:  perl-interpreter
BuildRequires:  pkgconf-pkg-config
BuildRequires:  python3
BuildRequires:  rocm-cmake
BuildRequires:  rocm-compilersupport-macros
BuildRequires:  rocm-core-devel
BuildRequires:  rocm-hip-devel
BuildRequires:  rocm-rpm-macros
BuildRequires:  rocm-runtime-devel
BuildRequires:  rocm-smi-devel
BuildRequires:  rocprofiler-register-devel

%description
RCCL implements all-reduce, all-gather, broadcast and the other collectives of
the NCCL API for AMD GPUs. It connects the GPUs of one machine over PCIe or
xGMI, and machines over InfiniBand, RoCE or TCP.

%package devel
Summary:        Development files for %{name}
Requires:       %{name}%{?_isa} = %{version}-%{release}
Requires:       rocm-hip-devel
Requires:       rocm-runtime-devel
Requires:       rocm-smi-devel
Requires:       rocprofiler-register-devel

%description devel
The files for compiling and linking against %{name}.

%prep
%autosetup -p1 -n rccl-rocm-%{version}

# ${RCCL_LIBRARIES} names no target, so linking to it fails
env LC_ALL=C.UTF-8 sed -i -E 's|^( +TARGETS +)rccl(\r?)$|\1roc::rccl\2|gw /dev/stdout' CMakeLists.txt | grep -c ^

# Without /etc/os-release, the ID is empty
grep -qF '${HOST_OS_ID} STREQUAL' CMakeLists.txt
sed -i 's|\${HOST_OS_ID} STREQUAL|HOST_OS_ID STREQUAL|g' CMakeLists.txt

# It forces lib, where Fedora has lib64
grep -qF 'set(CMAKE_INSTALL_LIBDIR' cmake/Dependencies.cmake
sed -i 's|set(CMAKE_INSTALL_LIBDIR|set(UNUSED_LIBDIR|g' cmake/Dependencies.cmake

# Fedora's rocm-core has the header at the top of the include folder
grep -qF rocm-core/rocm_version.h src/include/hip_rocm_version_info.h
sed -i 's|rocm-core/rocm_version\.h|rocm_version.h|g' src/include/hip_rocm_version_info.h

%build
export CXX=hipcc
%cmake -G Ninja \
    -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_INSTALL_LIBDIR=%{_lib} \
    -DFETCHCONTENT_FULLY_DISCONNECTED=ON \
    -DGPU_TARGETS=%{rocm_gpu_list_rccl} \
    -DAMDGPU_TARGETS=%{rocm_gpu_list_rccl} \
    -DCMAKE_SKIP_RPATH=ON \
    -DROCM_PATH=%{_prefix} \
    -DBUILD_FILE_REORG_BACKWARD_COMPATIBILITY=OFF \
    -DROCM_SYMLINK_LIBS=OFF \
    -DHAVE_BFD=OFF \
    -DDEBIAN=OFF \
    -DENABLE_MSCCLPP=OFF \
    -DROCTX=OFF \
    -DHAVE_PARALLEL_JOBS=OFF \
    -DFAULT_INJECTION=OFF \
    -DEXPLICIT_ROCM_VERSION=7.2.2.0 \
    -DENABLE_MSCCL_KERNEL=ON
%cmake_build

%install
%cmake_install

%check
# Upstream's tests are not run. They need a GPU.

%files
%license LICENSE*
%{_libdir}/librccl.so.1{,.*}
%{_datadir}/rccl/
%{_bindir}/rcclras
%{_docdir}/rccl*/

%files devel
%{_includedir}/rccl/
%{_libdir}/cmake/rccl/
%{_libdir}/librccl.so

%changelog
%autochangelog
