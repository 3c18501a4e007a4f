#!/bin/bash
# Builds RCCL 5.4.3, all-reduce only, on the baseline's ROCm in the layout of AMD's pip SDK.
# Usage: check-pip-sdk.sh ROCBUILD ROOT [OPTION...]
set -euo pipefail
source "$(dirname "$0")/../helpers.sh"
program=$(realpath "$1") root=$(realpath "$2")
shift 2
enter_work_folder
"$repository/tests/stack/pip-sdk.sh" "$program" "$root" venv "$@"
# The build has a root of its own, since its key holds the paths of this virtual environment.
rocbuild=("$program" --root "$work/root" --no-project --gpu gfx90a "$@")
request=(rccl@5.4.3 -o rccl.allreduce-only=true)

! "${rocbuild[@]}" plan "${request[@]}" --rocm venv 2> refusal || fail "an SDK that is not unpacked was accepted"
# shellcheck disable=SC2016
eval "$(sed -n 's/.*hint: run `\(.*\)`$/\1/p' refusal)"
[ -d "$(echo venv/lib/python*/site-packages/_rocm_sdk_devel)" ] || fail "the hint unpacked nothing: $(cat refusal)"
echo "ok: the hint unpacks the development tree"

# shellcheck disable=SC1091
source venv/bin/activate
expect "only RCCL is built" '["rccl"]' \
  "$("${rocbuild[@]}" install "${request[@]}" --rocm auto --prefix rccl --json | jq -c .built)"
expect_rccl_loads rccl/lib/librccl.so.1
env -i ldd rccl/lib/librccl.so.1 | grep -q "libamdhip64.* => $work/venv/" || fail "it does not load the SDK's HIP"
"${rocbuild[@]}" audit rccl/lib/librccl.so.1
expect "the environment's own path names the same build" '[]' \
  "$("${rocbuild[@]}" install "${request[@]}" --rocm venv --prefix rccl --json | jq -c .built)"
