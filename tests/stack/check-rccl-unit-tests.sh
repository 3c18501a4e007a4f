#!/bin/bash
# Runs RCCL 5.4.3's own unit tests on two simulated gfx90a, with late stores. PREFIX is built with -o rccl.tests=true.
# Usage: check-rccl-unit-tests.sh PREFIX [GTEST_FILTER]
set -euo pipefail
source "$(dirname "$0")/../simulator/helpers.sh"
prefix=$(realpath --no-symlinks "$1") filter=${2:-*}
enter_work_folder /var/tmp
export AMD_COMGR_CACHE_DIR=$work/comgr

simulate "$prefix" --processor gfx90a --gpus 2 -- NCCL_DEBUG=WARN "$prefix/bin/UnitTests" --gtest_filter="$filter" ||
  fail "the unit tests ended with status $?"

# A test passes without doing anything if a UT_* variable leaves out all its cases. Each case that runs prints its name.
idle=$(awk '/\[ RUN +\]/ { cases = 0 } /\[ INFO +\] (SP|MP) / { cases++ } /\[ +OK \]/ && !cases { print $4 }' output)
assert_equal "every test ran a case" "" "$idle"
passed=$(sed -n 's/^\[  PASSED  \] \([1-9][0-9]*\) test.*/\1/p' output)
[ -n "$passed" ] || fail "no test matches $filter"
echo "ok: $passed of RCCL's unit tests pass, in one process and in a process for each GPU ($SECONDS s)"
