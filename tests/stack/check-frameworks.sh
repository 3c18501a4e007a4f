#!/bin/bash
# Patches the baseline's RCCL, packs it as a wheel, and installs that under mocks of PyTorch's two layouts and under
# AMD's real Python bindings. The mocks' own HIP and RCCL are copies of the baseline's. Then Python does an all-reduce
# on simulated GPUs. --short takes one installer for each layout, and simulates once.
# ROOT has the baseline for gfx90a from Debian's sources. Needs cc, cargo, bubblewrap, Python's venv, and PyPI.
# Usage: check-frameworks.sh [--short] ROCBUILD ROOT
set -euo pipefail
source "$(dirname "$0")/../simulator/helpers.sh"
short=false
if [ "${1:-}" = --short ]; then short=true && shift; fi
binary=$(realpath -e "$1") root=$(realpath -e "$2") fixtures=$repository/tests/stack/frameworks
enter_work_folder "$(dirname "$root")"
export AMD_COMGR_CACHE_DIR=$work/comgr XDG_CACHE_HOME=$work/cache
rocbuild() { "$binary" --root "$root" --no-project --offline --sources debian --gpu gfx90a "$@"; }

rocbuild install rccl --prefix plain
rocbuild install rccl --with-patch "rccl=$fixtures/fix.patch" --prefix patched
wheel=$(rocbuild pack --prefix patched --format wheel --only rccl --out dist)
if ! $short; then
  cmp "$wheel" "$(rocbuild pack --prefix patched --format wheel --only rccl --out again)"
  [ "$(rocbuild pack --prefix plain --format wheel --only rccl --out dist)" != "$wheel" ] || fail "two builds, one name"
  echo "ok: the wheel is reproducible, and another build's has another version"
fi
/usr/bin/python3 -m venv tools
tools/bin/pip install --quiet uv==0.14.0
tools/bin/pip install --quiet --target bindings rocm-bindings-systems==10.0.0.0.1.2

# Prints RCCL's words for success, and then the folder of each librccl and libamdhip64 that is mapped.
cat > probe.py << 'END'
import os, sys
if sys.argv[1] == "bindings":
    from rocm.bindings import rccl
    words = rccl.ncclGetErrorString(rccl.ncclResult_t.ncclSuccess)
    message = str(words[-1] if isinstance(words, tuple) else words)
else:
    import torch
    message = torch.message()
with open("/proc/self/maps") as maps:
    files = [line.split()[-1] for line in maps if " r-xp " in line]
copies = [file for name in ("librccl", "libamdhip64") for file in files if os.path.basename(file).startswith(name)]
print(message, *(os.path.dirname(file).replace(sys.argv[2], "").split("site-packages/")[-1] for file in copies), sep=", ")
END
probe() { env -i "${@:2}" venv/bin/python -W error probe.py "$1" "$work/" || echo "status $?"; }
# uv leaves its own .lock.
files() { find venv \( -name __pycache__ -o -name .lock \) -prune -o -type f -print0 | sort -z | xargs -0 cksum; }
with() {
  case $1 in
    pip) tools/bin/pip --python venv/bin/python --quiet --no-input "$2" "${@:3}" ;;
    uv) tools/bin/uv pip "$2" --quiet --python venv/bin/python --offline "${@:3}" ;;
  esac
}
uninstall() { if [ "$1" = pip ]; then with pip uninstall --yes rocbuild-rccl; else with uv uninstall rocbuild-rccl; fi; }

# check LAYOUT FOLDER_OF_ITS_RCCL FOLDER_OF_ITS_HIP INSTALLER...
check() {
  local layout=$1 theirs="no error, $2, $3" ours="no error at all, rocbuild_rccl/tree/lib, $3" installer before
  rm -rf venv
  /usr/bin/python3 -m venv --without-pip venv
  venv/bin/python "$fixtures/mock.py" "$layout" plain
  cp -r bindings/rocm venv/lib/python*/site-packages
  expect "$layout: by itself" "$theirs" "$(probe torch)"
  ! rocbuild audit patched/lib/librccl.so.1 --for venv > report 2>&1 || fail "$layout: audit passes the wrong copy"
  expect "$layout: run --for" "no error at all, .patched.rocbuild/1/lib, $3" \
    "$(rocbuild run --prefix patched --for venv -- venv/bin/python probe.py torch "$work/" || echo "status $?")"
  before=$(files)
  for installer in "${@:4}"; do
    with "$installer" install --no-index "$wheel"
    expect "$layout, $installer: the framework" "$ours" "$(probe torch)"
    expect "$layout, $installer: AMD's bindings" "$ours" "$(probe bindings)"
    rocbuild audit patched/lib/librccl.so.1 --for venv > report || fail "$(cat report)"
    if ! $short || [ "$layout" = bundled ]; then
      simulate plain --gpus 3 -- venv/bin/python "$fixtures/all_reduce.py" || fail "$layout: the all-reduce"
      expect "$layout, $installer: all-reduce" "right sums on 3 GPUs: no error at all" "$(tail -n 1 output)"
    fi
    uninstall "$installer"
    expect "$layout, $installer: uninstalling gives the framework its own" "$theirs" "$(probe torch)"
    expect "$layout, $installer: and leaves each file as it was" "" "$(diff <(echo "$before") <(files))"
  done
}

if $short; then
  check bundled torch/lib torch/lib pip
  check sdk _rocm_sdk_libraries/lib _rocm_sdk_core/lib uv
else
  check bundled torch/lib torch/lib pip uv
  check sdk _rocm_sdk_libraries/lib _rocm_sdk_core/lib pip uv
fi

# With no framework beside them, the bindings open the libraries of ROCM_PATH by path.
rm -r venv/lib/python*/site-packages/{torch,rocm_sdk,_rocm_sdk_*}
with uv install --no-index "$wheel"
expect "AMD's bindings on an installed ROCm" "no error at all, rocbuild_rccl/tree/lib, .plain.rocbuild/1/lib" \
  "$(probe bindings ROCM_PATH="$work/plain")"
echo "ok: frameworks"
