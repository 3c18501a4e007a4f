# shellcheck shell=bash
# Functions for the check scripts, which source this file.

repository=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")

# Debian's files come through apt alone. Set these to nothing to let the checks ask Debian's own servers too.
export ROCBUILD_DEBIAN_ARCHIVE=${ROCBUILD_DEBIAN_ARCHIVE-file:///nonexistent}
export ROCBUILD_DEBIAN_SNAPSHOTS=${ROCBUILD_DEBIAN_SNAPSHOTS-file:///nonexistent}

# Prints what led to a failure. A script that keeps logs redefines this.
show_logs() { :; }

fail() {
  show_logs >&2 || true
  echo "FAILED: $*" >&2
  exit 1
}

# assert_equal WHAT EXPECTED ACTUAL
assert_equal() { [ "$3" = "$2" ] || fail "$1: expected '$2', got '$3'"; }

# Like assert_equal, and reports success too.
expect() {
  assert_equal "$@"
  echo "ok: $1"
}

# enter_work_folder [PARENT]: makes the folder $work, changes to it, and has it deleted when the script ends.
enter_work_folder() {
  work=$(realpath "$(mktemp -d -p "${1:-${TMPDIR:-/tmp}}")")
  # Stores and environments are read-only.
  trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
  cd "$work" || exit
}

# expect_rccl_loads LIBRARY: builds ./load, and with it checks that the baseline's RCCL loads with no variable set.
expect_rccl_loads() {
  cc -o load "$repository/tests/stack/load.c" -ldl
  expect "$1 loads, with the API of NCCL 2.13.4" 21304 "$(env -i ./load "$1")"
}
