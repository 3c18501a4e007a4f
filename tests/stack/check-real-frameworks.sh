#!/bin/bash
# Compares what rocbuild says of real JAX and CuPy wheels with what the real loader says, and plans each command that it
# suggests. They need libraries that the baseline lacks, so none of them can be run.
# ROOT has the baseline for gfx90a from Debian's sources. Needs jq, Python's venv, PyPI, and 2 GB beside ROOT.
# Usage: check-real-frameworks.sh ROCBUILD ROOT
set -euo pipefail
source "$(dirname "$0")/../helpers.sh"
binary=$(realpath -e "$1") root=$(realpath -e "$2")
enter_work_folder "$(dirname "$root")"
options=(--root "$root" --no-project --offline --sources debian --gpu gfx90a)
rocbuild() { "$binary" "${options[@]}" "$@"; }
words() { LC_ALL=C sort -u | paste -sd' '; }
rocbuild install rccl --prefix rocm
wheel=$(rocbuild pack --prefix rocm --format wheel --only rccl --out dist)
/usr/bin/python3 -m venv tools

# The hint in ./errors names an install. It must plan, with the consumer's needs met.
expect_hint_plans() {
  local command
  # shellcheck disable=SC2016 # the hint's backquotes
  read -ra command < <(sed -n 's/.*`rocbuild install \([^`]*\)`.*/\1/p' errors) || fail "$1: no command in: $(cat errors)"
  # The wheel cannot know of this script's options.
  [[ ${command[*]} = *--root* ]] || command+=(--root "$root" --no-project --sources debian)
  "$binary" plan "${command[@]}" --offline > planned 2> warnings || fail "$1: $(cat warnings)"
  echo "ok: $1: its command plans $(awk '$2 == "hip" || $2 == "rccl" { print $2, $3 }' planned | paste -sd' ')"
}

# check REQUIREMENT MODULE FILE_THAT_LINKS_TO_RCCL REFUSAL
check() {
  local name=${1%==*} site user
  rm -rf venv
  /usr/bin/python3 -m venv --without-pip venv
  tools/bin/pip --python venv/bin/python install --quiet --no-deps --no-compile "$1"
  site=$(echo "$work"/venv/lib/python*/site-packages)
  user=$(compgen -G "$site/$3")

  LD_LIBRARY_PATH=$work/rocm/lib ldd -r "$user" > loader 2>&1 || true
  ! LD_LIBRARY_PATH=$work/rocm/lib rocbuild audit rocm/lib/librccl.so.1 --for venv --json > report 2> errors ||
    fail "$name: audit passes it"
  ! LD_LIBRARY_PATH=$work/rocm/lib venv/bin/python -c 'import ctypes, sys; ctypes.CDLL(sys.argv[1])' "$user" 2> errors ||
    fail "$name: the loader takes it"
  expect "$name: the libraries that are not found are the loader's" \
    "$(awk '/=> not found/ { print $1 }' loader | words)" \
    "$(jq -r '.libraries[] | select(.path == null).name' report | words)"
  expect "$name: the symbols that RCCL lacks are the loader's" \
    "$(awk '/^undefined symbol: nccl/ { print $3 }' loader | words)" \
    "$(jq -r '.consumers[].missing_symbols[]' report | words)"

  ! rocbuild run --prefix rocm --for venv -- true 2> errors || fail "$name: run --for takes it"
  grep -qF "$4" errors || fail "$name: run --for says: $(cat errors)"
  expect_hint_plans "$name: run --for"
  # What the plan says is lacking must be lacking to the loader too, and must include MIOpen if the loader misses that.
  find "$site" -name '*.so' -exec ldd {} + 2> /dev/null | awk '/=> not found/ { print $1 }' | sort -u > not-found
  sed -n 's/.* also needs \(.*\), which .*/\1/p' warnings | tr -s ', ' '\n' | sort -u > lacking
  [ -s lacking ] || fail "$name: the plan names nothing that is lacking"
  expect "$name: all that the plan calls lacking is" "" "$(comm -13 not-found lacking)"
  expect "$name: MIOpen is named if it is needed" "$(grep -c MIOpen not-found)" "$(grep -c MIOpen lacking)"

  tools/bin/pip --python venv/bin/python install --quiet --no-index "$wheel"
  ! LD_LIBRARY_PATH=$work/rocm/lib venv/bin/python -c "import $2" 2> errors || fail "$name: the wheel takes it"
  grep -qF "$4" errors || fail "$name: the wheel says: $(cat errors)"
  expect_hint_plans "$name: the wheel"
}

check jax-rocm60-pjrt==0.5.0 jax_plugins.xla_rocm60 'jax_plugins/*/xla_rocm_plugin.so' \
  "lacks ncclCommDeregister, ncclCommInitRankConfig, ncclCommRegister, ncclCommSplit,"
check jax-rocm7-pjrt==0.12.0 jax_plugins.xla_rocm7 'jax_plugins/*/xla_rocm_plugin.so' "needs libamdhip64.so.7"
check cupy-rocm-7-0==14.2.0 cupy 'cupy_backends/cuda/libs/nccl.*.so' "needs libamdhip64.so.7"
echo "ok: real frameworks"
