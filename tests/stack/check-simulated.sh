#!/bin/bash
# Runs `rocbuild test` on simulated GPUs, with late stores, and confirms from RCCL's log which transports it used.
# --short runs a few of the cases. The processor is gfx90a by default. It needs cargo and bubblewrap, and no GPU.
# Usage: check-simulated.sh [--short] ROCBUILD PREFIX [PROCESSOR...]
set -euo pipefail
source "$(dirname "$0")/../simulator/helpers.sh"
short=false
if [ "${1:-}" = --short ]; then short=true && shift; fi
rocbuild=$(realpath "$1") prefix=$(realpath --no-symlinks "$2")
shift 2
[ $# != 0 ] || set -- gfx90a
enter_work_folder /var/tmp
export AMD_COMGR_CACHE_DIR=$work/comgr
test_command=("$rocbuild" test --prefix "$prefix")
llvm=$prefix/lib/llvm/bin
# NCCL 2.13 is RCCL 5.4.
is_rccl_5_4() { grep -q '^#define NCCL_MINOR 13$' "$prefix/include/rccl/rccl.h"; }

# check WHAT TRANSPORTS [OPTION...] -- [NAME=VALUE...]
check() {
  expect_right "$processor: $1" "$2" "$prefix" --processor "$processor" --seed $((seed++)) --host amd "${@:3}" \
    "${test_command[@]}"
}

# Copies librccl to ./changed, with one addition of floats in a ring's LL reduction made a subtraction.
change_one_instruction() {
  local library=changed/librccl.so.1 start symbol address text_address text_offset byte
  mkdir -p changed
  install -m 644 "$prefix/lib/librccl.so.1" $library
  # The library holds a code object for each target. Its ELF header names the ABI of AMDGPU's HSA.
  LC_ALL=C grep -obUaP '\x7fELF\x02\x01\x01\x40' $library | cut -d: -f1 > starts
  while read -r start; do
    tail -c +$((start + 1)) $library > code
    "$llvm/llvm-readelf" --file-header --section-headers code > headers
    ! grep -q "Flags:.* $processor\b" headers || break
  done < starts
  symbol=$("$llvm/llvm-nm" --just-symbol-name code | sed -n /runRingIf7FuncSumIfE7ProtoLLE/p | sed -n 1p)
  [ -n "$symbol" ] || fail "librccl has no ring that sums floats with LL"
  "$llvm/llvm-objdump" --disassemble-symbols="$symbol" code > listing
  address=$(awk '$1 == "v_add_f32_e32" { sub(/.*\/\/ /, ""); sub(/:.*/, ""); print; exit }' listing)
  [ -n "$address" ] || fail "$symbol has no v_add_f32 to change"
  read -r text_address text_offset _ < <(sed -n 's/.* \.text  *PROGBITS//p' headers)
  # On every processor v_sub_f32 is the next opcode, which begins at the second bit of the instruction's last byte.
  local at=$((start + 16#$text_offset + 16#$address - 16#$text_address + 3))
  byte=$(od --address-radix=n --format=u1 --skip-bytes=$at --read-bytes=1 $library)
  printf %b "\\x$(printf %x $((byte + 2)))" | dd of=$library bs=1 seek=$at conv=notrunc status=none
}

check_that_a_wrong_library_fails() {
  change_one_instruction
  # `test` lets no variable hide the environment's library, so the changed copy is mounted over it.
  local changed=(bwrap --dev-bind / / --ro-bind "$work/changed/librccl.so.1" "$(realpath "$prefix/lib/librccl.so.1")")
  # A ring has a step that only three or more GPUs take.
  if simulate "$prefix" --processor "$processor" --gpus 3 -- NCCL_ALGO=Ring NCCL_PROTO=LL RCCL_TEST_MAX_BYTES=16384 \
    RCCL_TEST_REPEATS=1 "${changed[@]}" "${test_command[@]}"; then
    fail "$processor: the test passes with a changed instruction"
  fi
  grep -q WRONG output || fail "$processor: with a changed instruction, the test fails for another reason"
  echo "ok: $processor: one changed instruction makes the test fail"
}

peer_to_peer="P2P/IPC P2P/direct"
# Without this, a GPU that has no xGMI has no coherent memory either.
coherent_pcie=HSA_FORCE_FINE_GRAIN_PCIE=1
dma_buf=HSA_ENABLE_IPC_MODE_LEGACY=0
vendor_ipc=HSA_ENABLE_IPC_MODE_LEGACY=1
seed=0

for processor; do
  # Radeons have no xGMI, so their first cases are on PCIe too.
  if [[ $processor = gfx9* ]]; then link=xGMI; else link=PCIe; fi

  check "3 GPUs, the Simple protocol" "$link $peer_to_peer" --gpus 3 -- \
    $coherent_pcie $vendor_ipc "${simple_protocol[@]}"
  check "2 GPUs, through the host" "$link SHM" --gpus 2 --no-vendor-ipc -- NCCL_P2P_DISABLE=1 $dma_buf
  if is_rccl_5_4; then
    check_that_a_wrong_library_fails
  else
    echo "not run: a changed instruction, and what only RCCL 5.4's patches provide for"
  fi
  ! $short || continue

  check "2 GPUs" "$link $peer_to_peer" --gpus 2 -- $coherent_pcie $vendor_ipc
  check "8 GPUs, sharing by dma-buf" "$link $peer_to_peer" --gpus 8 --no-vendor-ipc -- $coherent_pcie $dma_buf
  check "2 GPUs on PCIe, the Simple protocol, sharing by dma-buf" "PCIe $peer_to_peer" \
    --gpus 2 --link pcie --no-vendor-ipc -- $coherent_pcie $dma_buf "${simple_protocol[@]}"
  check "3 GPUs on PCIe" "PCIe $peer_to_peer" --gpus 3 --link pcie -- $coherent_pcie $vendor_ipc
  check "8 GPUs on PCIe, the Simple protocol" "PCIe $peer_to_peer" --gpus 8 --link pcie -- \
    $coherent_pcie $vendor_ipc "${simple_protocol[@]}"
  check "3 GPUs, through the host, the Simple protocol" "$link SHM" --gpus 3 -- \
    NCCL_P2P_DISABLE=1 "${simple_protocol[@]}"
  check "8 GPUs, through an Intel host" "$link SHM" --gpus 8 --host intel -- NCCL_P2P_DISABLE=1
  is_rccl_5_4 || continue

  check "3 GPUs, with no way to share between processes" "$link P2P/direct SHM" --gpus 3 --no-vendor-ipc -- \
    $coherent_pcie $vendor_ipc
  check "2 GPUs on PCIe with no coherent memory, after a GPU that has no code" "PCIe SHM" \
    --gpus 2 --link pcie --other-gpu gfx1036 --
done
