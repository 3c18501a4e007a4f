#!/bin/bash
# Builds, from Debian's sources, the recipes beyond the baseline stack whose status is "built".
# Usage: catalogue.sh ROCBUILD ROOT [PART...]
# Parts: libraries cpu-blas mpi variants gpu-blas installed-rocm; by default all but the last,
# which needs Debian 12's hipcc, libamdhip64-dev, rocm-cmake, librocm-smi-dev and liboam-dev.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
binary=$(realpath "$1") root=$(realpath "$2")
shift 2
[ $# -gt 0 ] || set -- libraries cpu-blas mpi variants gpu-blas
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Installs into an environment that is named by the first argument, and sets $prefix to it.
install() {
  prefix=$root/environments/$1
  "$binary" --root "$root" --sources debian --gpu gfx90a install --prefix "$prefix" "${@:2}"
}
loads() {
  cc -o "$work/load" "$here/load.c" -ldl
  test "$(env -i "$work/load" "$prefix/lib/librccl.so.1")" = 21304
}

for part; do
  case $part in
    libraries) install libraries fmt glog googletest numactl libdrm rocprim roctracer ;;
    cpu-blas) install blis blis ;;
    gpu-blas) install rocblas rocblas ;;
    mpi)
      install mpi openmpi ucx
      cc -I"$prefix/include" -o "$work/ranks" "$here/ranks.c" -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" -lmpi
      # The launcher uses loopback only where there is no other interface.
      ranks=$(bwrap --dev-bind / / --unshare-net env -i HOME="$work" \
        "$prefix/bin/mpirun" --allow-run-as-root --oversubscribe -n 2 \
        --mca pml ob1 --mca btl self,tcp --mca btl_tcp_if_include lo "$work/ranks")
      test "$ranks" = 2
      ;;
    variants)
      install rccl-partial rccl -o rccl.tests=true -o rccl.allreduce-only=true
      loads
      install rccl-static rccl -o rccl.static=true
      test "$(nm --defined-only "$prefix/lib/librccl.a" | grep -c ' ncclAllReduce$')" -ge 1
      ;;
    installed-rocm)
      install rccl-on-usr rccl --rocm /usr
      loads
      ;;
    *) echo "unknown part: $part" >&2; exit 2 ;;
  esac
  echo "ok: $part"
done
