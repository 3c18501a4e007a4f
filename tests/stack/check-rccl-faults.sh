#!/bin/bash
# Provokes, on simulated GPUs, each fault that a patch of RCCL 5.4.3 fixes. A library built with allreduce-only will do.
# With --unpatched, each case must instead fail in its own way, which shows that the case can find its fault.
# Usage: check-rccl-faults.sh [--unpatched] PREFIX PROCESSOR [CASE...]
set -euo pipefail
source "$(dirname "$0")/../helpers.sh"
unpatched=false
if [ "$1" = --unpatched ]; then unpatched=true && shift; fi
prefix=$(realpath --no-symlinks "$1") processor=$2
shift 2
enter_work_folder /var/tmp
export AMD_COMGR_CACHE_DIR=$work/comgr NCCL_DEBUG=WARN NCCL_MAX_NCHANNELS=2
export RCCL_TEST_MAX_BYTES=262144 RCCL_TEST_REPEATS=4

# Each case is named after its patch. It runs on a processor where the fault can show.
case $processor in
  gfx90a)
    cases=(barrier-fence barrier-fence-groups last-work-race abort-all-waves ll128-index stream-list launch-order
      p2p-pairing refuse-capture fine-grain without-ipc shm-space)
    ;;
  gfx1030) cases=(barrier-reset ll-polling) ;;
  gfx1100) cases=(wave-size ll-polling bus-ids) ;;
  *) fail "no case is for $processor" ;;
esac
[ $# = 0 ] || cases=("$@")

# Takes the simulator's options, `--`, and a program with its arguments.
simulate() {
  local options=()
  while [ "$1" != -- ]; do options+=("$1") && shift; done
  local program=$2 source=$repository/tests/simulator/faults/$2.cpp
  [ "$program" != collectives ] || source=$repository/recipes/tests/collectives.cpp
  [ -x "$program" ] || g++ -std=c++17 -D__HIP_PLATFORM_AMD__ -I"$prefix/include" "$source" -o "$program" \
    -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" -lrccl -lamdhip64 || return
  "$repository/tests/simulator/run" "$prefix" --processor "$processor" "${options[@]}" -- "./$program" "${@:3}"
}

# A race shows only under some schedules.
simulate_seeds() {
  for seed in 1 2 3 4; do simulate --seed $seed "$@" || return; done
}

wrong='WRONG: GPU' hang='hang: kernels are running'

# Each function sets $symptom, a pattern for what the unpatched library's failure prints.
wave-size() {
  symptom=$hang
  NCCL_P2P_DISABLE=1 simulate -- collectives --partial sizes
}

barrier-fence() {
  symptom=$wrong
  NCCL_PROTO=Simple simulate_seeds --late-stores -- collectives --partial repeats
}

# A send and a receive each take half of a block, and so use the counting barrier.
barrier-fence-groups() {
  symptom=$wrong
  simulate_seeds --late-stores -- collectives --partial sparse
}

last-work-race() {
  symptom="$wrong|waves? [1-3].*: ended"
  simulate_seeds --gpus 3 -- all-to-all
}

# Without any patch, the fault of last-work-race may come first.
barrier-reset() {
  symptom="$wrong|$hang"
  # Small buffers give the send many steps, in which a wave that does not wait can run ahead.
  NCCL_P2P_DISABLE=1 NCCL_BUFFSIZE=32768 NCCL_ALGO=Tree NCCL_PROTO=LL simulate_seeds -- reduce-and-send
}

abort-all-waves() {
  symptom='wave 0: ended'
  NCCL_MAX_NCHANNELS=1 NCCL_PROTO=LL simulate -- aborted
}

# The simulator has no caches, so this reads the code.
# LL polls 16 bytes at a time, and `glc` takes a load past the cache.
ll-polling() {
  symptom='polls through the cache'
  objcopy --dump-section .hip_fatbin=fatbin "$prefix/lib/librccl.so.1" copy || return
  "$prefix/lib/llvm/bin/clang-offload-bundler" --unbundle --type=o --input=fatbin --output=code \
    --targets="hipv4-amdgcn-amd-amdhsa--$processor" || return
  local symbol
  symbol=$(nm code | grep -o '_Z.*runRingIf7FuncSumIfE7ProtoLLE.*' | head -n 1)
  "$prefix/lib/llvm/bin/llvm-objdump" --disassemble-symbols="$symbol" code > assembly || return
  grep -E '_load_(b128|dwordx4) ' assembly > loads || return
  grep -q glc loads || { echo "$symbol $symptom" && return 1; }
}

ll128-index() {
  symptom=$wrong
  RCCL_LL128_FORCE_ENABLE=1 NCCL_PROTO=LL128 simulate -- collectives --partial ragged
}

# The caller's thread spins, so only the program's own watchdog can see it.
stream-list() {
  symptom='two in one group +RCCL hangs'
  if $unpatched; then local -x RCCL_TEST_TIMEOUT=30; fi
  simulate -- collectives --partial streams
}

# Without any patch, the fault of stream-list comes first.
launch-order() {
  symptom="RCCL hangs|$wrong|$hang"
  if $unpatched; then local -x RCCL_TEST_TIMEOUT=30; fi
  # Streams that share a hardware queue would run in order anyway.
  GPU_MAX_HW_QUEUES=16 simulate_seeds -- mixed-streams
}

p2p-pairing() {
  symptom=$hang
  NCCL_MAX_P2P_NCHANNELS=2 simulate --gpus 8 -- crossed-sends
}

refuse-capture() {
  symptom='the capture was not refused'
  simulate -- captured
}

fine-grain() {
  symptom='share memory that is not coherent'
  simulate --link pcie -- collectives --partial repeats &&
    HSA_FORCE_FINE_GRAIN_PCIE=1 NCCL_DEBUG=INFO simulate --link pcie -- collectives --partial repeats > said &&
    grep 'via P2P' said
}

# One process keeps peer-to-peer, and several fall back to shared memory.
without-ipc() {
  symptom='hipIpcGetMemHandle failed'
  NCCL_DEBUG=INFO simulate --no-vendor-ipc -- collectives --partial repeats processes | tee said &&
    grep 'via P2P/direct' said && grep 'via SHM' said
}

shm-space() {
  symptom='ended with Bus error'
  NCCL_P2P_DISABLE=1 simulate --shm-mib 4 -- collectives --partial processes 2>&1 | tee said && return 1
  grep 'ended with status 1' said && grep 'cannot reserve .* in /dev/shm' said
}

bus-ids() {
  symptom='p2p.cc.*invalid device ordinal'
  HSA_FORCE_FINE_GRAIN_PCIE=1 simulate -- hidden-gpus
}

failures=0
for name in "${cases[@]}"; do
  declare -F "$name" > /dev/null || fail "there is no case named $name"
  passed=true
  "$name" > log 2>&1 || passed=false
  if ! $unpatched && $passed; then
    echo "ok: $name"
  elif $unpatched && ! $passed && seen=$(grep -E -m 1 "$symptom" log); then
    echo "ok: $name fails without its patch: $seen"
  else
    echo "FAILED: $name" >&2
    tail -n 30 log >&2
    failures=$((failures + 1))
  fi
done
[ $failures = 0 ]
