#!/bin/bash
# Builds, from Debian's sources, the recipes beyond the baseline stack whose status is "built".
# Usage: catalogue.sh ROCBUILD ROOT [PART...]
# Parts: libraries cpu-blas mpi verbs fabric network-mpi cray variants gpu-libraries gpu-blas installed-rocm; by default
# all but the last, which needs Debian 12's hipcc, libamdhip64-dev, rocm-cmake, librocm-smi-dev and liboam-dev.
set -euo pipefail
source "$(dirname "$0")/../helpers.sh"
here=$(realpath "$(dirname "$0")")
binary=$(realpath "$1") root=$(realpath "$2")
shift 2
[ $# -gt 0 ] || set -- libraries cpu-blas mpi verbs fabric network-mpi cray variants gpu-libraries gpu-blas
enter_work_folder

# Installs into an environment that is named by the first argument, and sets $prefix to it.
install() {
  prefix=$root/environments/$1
  "$binary" --root "$root" --sources debian --gpu "${gpu:-gfx90a}" install --prefix "$prefix" "${@:2}"
}
# Fails unless the last output that was kept has a line that matches.
saw() { grep -qE -- "$1" "$work/output" || { cat "$work/output" >&2 && fail "no line matches: $1"; }; }
# Open MPI's launcher uses loopback only where there is no other interface.
on_loopback() { timeout 300 bwrap --dev-bind / / --unshare-net --die-with-parent env -i HOME="$work" "$@"; }
two_ranks() {
  cc -I"$prefix/include" -o "$work/ranks" "$here/ranks.c" -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" -lmpi
  on_loopback "$prefix/bin/mpirun" --allow-run-as-root --oversubscribe -n 2 "$@" "$work/ranks" \
    >"$work/sum" 2>"$work/output" || { cat "$work/output" >&2 && fail "mpirun $*"; }
  test "$(cat "$work/sum")" = 2 || fail "the ranks do not add up"
}

# libibverbs lists an adapter only once it has loaded its provider. It reads the mock only if the kernel has no RDMA.
verbs() {
  local class=$work/sys/class
  install verbs rdma-core
  test ! -e "$prefix/lib/libibverbs.so.1" || fail "RCCL would not open the host's libibverbs"
  mkdir -p "$class"/{infiniband/rxe0,infiniband_verbs/uverbs0}
  echo 6 >"$class/infiniband_verbs/abi_version"
  echo 1 >"$class/infiniband_verbs/uverbs0/abi_version"
  echo 231:192 >"$class/infiniband_verbs/uverbs0/dev"
  echo rxe0 >"$class/infiniband_verbs/uverbs0/ibdev"
  echo 0123:4567:89ab:cdef >"$class/infiniband/rxe0/node_guid"
  bwrap --bind / / --dev /dev --dir /dev/infiniband/uverbs0 --unshare-net \
    env -i SYSFS_PATH="$work/sys" "$prefix/lib/rdma/bin/ibv_devices" >"$work/output" 2>&1
  saw 'rxe0\s+0123456789abcdef'
  ! grep Warning "$work/output" || fail "a provider does not load"
}

fabric() {
  install fabric libfabric
  # shellcheck disable=SC2016
  on_loopback sh -ec '"$@" & server=$!
    until grep -q ":B9E8 .* 0A " /proc/net/tcp; do kill -0 $server; sleep 0.1; done
    "$@" 127.0.0.1
    wait $server' sh "$prefix/bin/fi_pingpong" -p tcp -e rdm -c -I 10 -S 4096 >"$work/output"
  saw '^4k +10 +=10 '
  readelf -d "$prefix/lib/libfabric.so.1" >"$work/output"
  saw 'NEEDED.*libibverbs' && saw 'NEEDED.*libhsa-runtime64'
}

network_mpi() {
  # Collectives that go through the chosen layer, and no other way between the ranks.
  local only=(--mca coll "basic,libnbc,self" --mca btl self --mca pml_base_verbose 10)
  install network-mpi openmpi --profile network
  two_ranks "${only[@]}" --mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any -x UCX_TLS=tcp,self
  saw 'component ucx selected'
  two_ranks "${only[@]}" --mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include 'tcp;ofi_rxm' \
    --mca opal_common_ofi_verbose 100
  saw 'component cm selected' && saw 'mtl:ofi:provider: tcp;ofi_rxm'
  on_loopback "$prefix/bin/ucx_info" -b >"$work/output"
  saw 'HAVE_TL_RC +1' && saw 'HAVE_MLX5_DV +1'
}

# The example's folders and the site's ROCm are mocks, so this only plans.
cray() {
  local name rocm=$work/rocm plan=("$binary" --root "$root" --profile "$work/cray.toml" --rocm "$work/rocm" plan --json)
  mkdir -p "$rocm"/{.info,bin,lib,amdgcn/bitcode}
  touch "$rocm"/{bin/{clang,hipcc},lib/lib{amdhip64,hsa-runtime64,rccl}.so,amdgcn/bitcode/ocml.bc}
  echo 6.4.1 >"$rocm/.info/version"
  sed "s|\"/opt/cray|\"$work/opt/cray|g" "$here/../../docs/examples/cray.toml" >"$work/cray.toml"
  grep -o "\"$work/[^\"]*" "$work/cray.toml" | while read -r name; do mkdir -p "${name#\"}"/{include,lib}; done
  "${plan[@]}" rccl-tests aws-ofi-nccl | python3 -c 'import json, sys
for package in json.load(sys.stdin)["packages"]: print(package["name"], package["action"], *package["dependencies"])' >"$work/output"
  saw '^libfabric external' && saw '^cray-mpich external'
  saw '^aws-ofi-nccl build .*libfabric' && saw '^rccl-tests build .*cray-mpich'
  ! grep -E '^(openmpi|ucx|rdma-core) ' "$work/output" || fail "it would build a network stack of its own"
  "${plan[@]}" aws-ofi-rccl >/dev/null
  echo 7.2.3 >"$rocm/.info/version"
  ! "${plan[@]}" aws-ofi-rccl >"$work/output" 2>&1 || fail "aws-ofi-rccl plans with RCCL 7"
  saw 'use aws-ofi-nccl'
}

# Each program has work for a GPU, which is only linked, and a main that needs none.
gpu_libraries() {
  local name link
  gpu=gfx942 install gpu-libraries rocrand hipcub rocthrust rocfft hipfft
  for name in rocrand hipcub rocthrust rocfft hipfft; do
    case $name in hipcub | rocthrust) link=() ;; *) link=("-l$name") ;; esac
    env -i PATH=/usr/bin:/bin "$prefix/bin/hipcc" --offload-arch=gfx942 -std=c++17 -O1 -Wno-deprecated -o "$work/$name" \
      "$here/libraries/$name.hip" -I"$prefix/include" -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" "${link[@]}"
    env -i "$work/$name" || fail "$name's program exits with $?"
  done
}

for part; do
  case $part in
    libraries) install libraries fmt glog googletest numactl libdrm libmnl rocprim roctracer ;;
    cpu-blas) install blis blis ;;
    gpu-blas) install rocblas rocblas ;;
    mpi)
      install mpi openmpi ucx
      two_ranks --mca pml ob1 --mca btl self,tcp --mca btl_tcp_if_include lo
      ;;
    verbs | fabric | network-mpi | cray | gpu-libraries) "${part//-/_}" ;;
    variants)
      install rccl-partial rccl -o rccl.tests=true -o rccl.allreduce-only=true
      expect_rccl_loads "$prefix/lib/librccl.so.1"
      install rccl-static rccl -o rccl.static=true
      test "$(nm --defined-only "$prefix/lib/librccl.a" | grep -c ' ncclAllReduce$')" -ge 1
      ;;
    installed-rocm)
      install rccl-on-usr rccl --rocm /usr
      expect_rccl_loads "$prefix/lib/librccl.so.1"
      ;;
    *) echo "unknown part: $part" >&2; exit 2 ;;
  esac
  echo "ok: $part"
done
