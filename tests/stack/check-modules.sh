#!/bin/bash
# Loads an environment's modulefile with the real Lmod and Environment Modules, and compiles a kernel under each.
# PREFIX is an environment with hipcc. Needs Debian, with lmod and tcl installed.
# Usage: check-modules.sh ROCBUILD ROOT PREFIX
set -euo pipefail
source "$(dirname "$0")/../helpers.sh"
rocbuild=("$(realpath "$1")" --root "$(realpath "$2")") prefix=$(realpath --no-symlinks "$3")
enter_work_folder

# Debian's package conflicts with Lmod's, so it is only unpacked.
apt-get -qq -o APT::Sandbox::User="$(id -un)" download environment-modules
dpkg --extract environment-modules_*.deb unpacked
declare -A commands=(
  [lua]=/usr/share/lmod/lmod/libexec/lmod
  [tcl]="tclsh $work/unpacked/usr/lib/x86_64-linux-gnu/modulecmd.tcl"
)

printf '#include <hip/hip_runtime.h>\n__global__ void k() {}\nint main() { k<<<1, 1>>>(); }\n' > kernel.hip
"${rocbuild[@]}" env --prefix "$prefix" > env.sh
for format in lua tcl; do
  "${rocbuild[@]}" module --prefix "$prefix" --format $format --out modules/$format
  # shellcheck disable=SC2016 # for the inner shell
  env -i PATH=/usr/bin:/bin HOME="$work" MODULEPATH="$work/modules/$format" bash -ec '
    show() { sed -E "s/^export ([A-Z_]+)=.*/\1/" env.sh | xargs printenv; }
    (. ./env.sh; show > expected)
    test -s expected
    eval "$($0 bash load rocm)"
    show | diff expected -
    hipcc --offload-arch=gfx90a -o kernel kernel.hip
    eval "$($0 bash unload rocm)"
    [ "$PATH" = /usr/bin:/bin ]' "${commands[$format]}"
  echo "ok: the $format modulefile sets the variables of 'env'"
done
