#!/bin/bash
# Loads an environment's modulefile with the real Lmod and Environment Modules, with another ROCm on
# LD_LIBRARY_PATH. Under each it compiles a kernel and opens HIP by name, and then it unloads the module.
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
hip=$(basename "$prefix"/lib/libamdhip64.so.?)
mkdir other
echo 'int other;' | cc -xc -shared -Wl,-soname,"$hip" -o "other/$hip" -
echo 'int other;' | cc -xc -shared -Wl,-soname,libdrm.so.2 -o other/libdrm.so.2 -
"${rocbuild[@]}" env --prefix "$prefix" > env.sh

# Usage: check COMMAND FOLDER
check() {
  # shellcheck disable=SC2016 # for the inner shell
  env -i PATH=/usr/bin:/bin HOME="$work" MODULEPATH="$work/modules/$2" ROCM_PATH=/site LD_LIBRARY_PATH="$work/other" \
    bash -ec '
    show() { sed -E "s/^export ([A-Z_]+)=.*/\1/" env.sh | xargs -n 1 printenv || true; }
    show > before
    (. ./env.sh; show > expected)
    commands=$($0 bash load rocm 2> warnings)
    eval "$commands"
    grep -q "other, on LD_LIBRARY_PATH, hides .*: libdrm.so.2" <(tr "\n" " " < warnings)
    show | diff expected -
    rm other/libdrm.so.2
    hipcc --offload-arch=gfx90a -o kernel kernel.hip
    python3 -c "import ctypes; ctypes.CDLL(\"$1\").hipInit"
    cp "other/$1" other/libdrm.so.2
    eval "$($0 bash unload rocm)"
    show | diff before -
    ! env | grep ^ROCBUILD_' "$1" "$hip"
}

for format in lua tcl; do
  "${rocbuild[@]}" module --prefix "$prefix" --format $format --out modules/$format
  check "${commands[$format]}" $format
  echo "ok: the $format modulefile sets the variables of 'env', and gives the earlier ones back"
done

# Under another name, pushenv is missing, as it is in Modules before 5.1.
cp -r modules/tcl modules/older
sed -i s/pushenv/older_pushenv/ modules/older/rocm/*
check "${commands[tcl]}" older
echo "ok: so does the tcl modulefile without pushenv"
