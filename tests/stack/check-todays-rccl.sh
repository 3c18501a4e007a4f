#!/bin/bash
# Runs the recipes of RCCL 7.13 to 10.2, with their probes, flags and checks, on a stand-in for their source. The ROCm
# is the baseline's, in the layout of AMD's pip SDK, with later numbers and stand-ins for the libraries it lacks.
# Usage: check-todays-rccl.sh ROCBUILD ROOT [OPTION...]
set -euo pipefail
source "$(dirname "$0")/../helpers.sh"
program=$(realpath "$1") root=$(realpath "$2")
shift 2
enter_work_folder
"$repository/tests/stack/pip-sdk.sh" "$program" "$root" venv "$@"
venv/bin/rocm-sdk init
sdk=$(echo "$work"/venv/lib/python*/site-packages/_rocm_sdk_devel)
options=("$@")
cp -r "$repository/tests/stack/todays-rccl" source
mkdir source/makefiles
cc -o load "$repository/tests/stack/load.c" -ldl

# stand_in LIBRARY HEADER
stand_in() {
  mkdir -p "$sdk/include/${2%/*}"
  echo "int ${1//-/_}(void);" > "$sdk/include/$2"
  echo "int ${1//-/_}(void) { return 0; }" | cc -xc -shared -fPIC -Wl,-soname,"lib$1.so" -o "$sdk/lib/lib$1.so" -
}
stand_in amd_smi amd_smi/amdsmi.h
stand_in rocm-core rocm-core/rocm_version.h
stand_in roctx64 roctracer/roctx.h
stand_in roctracer64 roctracer/roctracer.h
stand_in rocprofiler-register rocprofiler-register/rocprofiler-register.h

# release ROCM NCCL: renumbers the SDK and the source.
release() {
  echo "$1" > "$sdk/.info/version"
  # shellcheck disable=SC2086
  printf 'NCCL_MAJOR := %s\nNCCL_MINOR := %s\nNCCL_PATCH := %s\n' ${2//./ } > source/makefiles/version.mk
}

install_rccl() {
  "$program" --root "$work/root" --no-project "${options[@]}" install rccl --rocm venv --with-source rccl=source \
    --prefix rccl "$@"
}

# expect_refused WHAT REMEDY OPTION...
expect_refused() {
  ! install_rccl "${@:3}" 2> refusal || fail "$1 was built"
  grep -q "hint: .*$2" refusal || fail "$1: $(cat refusal)"
  echo "ok: a probe stops $1"
}

release 10.1.0 2.30.7
expect_refused "a ROCm whose hipconfig gives a low number" "hipconfig -v" --gpu gfx1151
sed -i 's/^HIP_VERSION_MAJOR=.*/HIP_VERSION_MAJOR=7/' "$sdk/share/hip/version"
expect_refused "a target that the compiler lacks" "cannot compile" --gpu gfx1250
expect_refused "a target with a feature" "device-linker=false" --gpu gfx90a:xnack-
install_rccl --gpu gfx90a:xnack- -o rccl.device-linker=false
mv "$sdk/include/roctracer" .
expect_refused "a ROCm without ROCTX's header" "roctracer" --gpu gfx1151
mv roctracer "$sdk/include"

for numbers in "7.13.0 2.28.3 71300" "7.14.0 2.30.4 71400" "10.0.0 2.30.4 100000" "10.1.0 2.30.7 100100" \
  "10.2.0 2.32.3 100200"; do
  read -r rocm nccl number <<< "$numbers"
  release "$rocm" "$nccl"
  [ "$rocm" != 10.2.0 ] || { mkdir -p source/external && touch source/external/fmt; }
  install_rccl --gpu gfx942,gfx1151
  expect "the recipe of $rocm builds, and passes ROCm's number on" "$number" "$(env -i ./load rccl/lib/librccl.so.1)"
  grep -q 'RCCL_LIBRARIES *roc::rccl' rccl/lib/cmake/rccl/rccl-config.cmake || fail "RCCL_LIBRARIES names no target"
done
