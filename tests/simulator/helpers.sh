# shellcheck shell=bash
# Functions for the checks that run RCCL's test program on simulated GPUs. They write in the current folder.
source "$(dirname "${BASH_SOURCE[0]}")/../helpers.sh"

# Sizes that an interpreter can bear. The caller's own values win.
export RCCL_TEST_MAX_BYTES=${RCCL_TEST_MAX_BYTES:-65536} RCCL_TEST_REPEATS=${RCCL_TEST_REPEATS:-2}
export NCCL_MAX_NCHANNELS=${NCCL_MAX_NCHANNELS:-2}

# At those sizes RCCL would use only the LL protocol, and would never come round in its buffers.
# shellcheck disable=SC2034
simple_protocol=(NCCL_PROTO=Simple NCCL_BUFFSIZE=32768)

show_logs() {
  [ -e log ] || return 0
  cat output
  grep -v -e 'NCCL INFO' -e '^$' log | tail -n 200
}

# simulate PREFIX [OPTION...] -- [NAME=VALUE...] COMMAND...: runs the command with late stores, and returns its status.
# Its output goes to ./output, and RCCL's log and the simulator's messages to ./log.
simulate() {
  local options=()
  while [ "$1" != -- ]; do options+=("$1") && shift; done
  # RCCL opens its log anew in each process, which would empty a file, so the log goes through a pipe.
  # RCCL 7 does not start on gfx942 without HSA_NO_SCRATCH_RECLAIM, unless the firmware is newer than the simulator's.
  "$repository/tests/simulator/run" "${options[@]}" --late-stores -- \
    env NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,GRAPH NCCL_DEBUG_FILE=/dev/stderr HSA_NO_SCRATCH_RECLAIM=1 "${@:2}" \
    2>&1 > output | cat > log
  return "${PIPESTATUS[0]}"
}

# What the last run's log shows: whether RCCL saw xGMI or PCIe, and then each transport that it connected.
# P2P/direct is peer-to-peer within a process, P2P/IPC is that between processes, and SHM is through the host.
transports() {
  if grep -qF '+ XGMI[' log; then printf xGMI; else printf PCIe; fi
  grep -oE ' via (P2P/[A-Za-z]+|[A-Z]+)' log | LC_ALL=C sort -u | sed 's/^ via//' | tr -d '\n'
}

# expect_right WHAT TRANSPORTS PREFIX [OPTION...] -- [NAME=VALUE...] COMMAND...
expect_right() {
  local start=$SECONDS
  simulate "${@:3}" || fail "$1: the test ended with status $?"
  grep -q '^processes ' output || fail "$1: the test did not run one process for each GPU"
  assert_equal "$1: the link and the transports" "$2" "$(transports)"
  echo "ok: $1 ($2; $((SECONDS - start)) s)"
}
