#!/bin/bash
# Checks the simulator on code that works on hardware: Debian's RCCL 7.2.4, on Debian's own runtime. If that computes
# a wrong value, hangs or faults, the simulator is to blame. Run it as root on Debian; WORK keeps the Debian root.
# Usage: check-simulator.sh WORK [PROCESSOR...]    The processors are gfx90a and gfx942 by default.
set -euo pipefail
source "$(dirname "$0")/../simulator/helpers.sh"
system=$(realpath -m "$1/experimental")
shift
[ $# != 0 ] || set -- gfx90a gfx942

"$repository/tests/stack/debian-root.sh" "$system" experimental
enter_work_folder "$system/srv"
inside=${work#"$system"}
cp "$repository"/recipes/tests/*.{cpp,h} .
bwrap --bind "$system" / --proc /proc --dev /dev --chdir "$inside" \
  g++ -std=c++17 -O1 -D__HIP_PLATFORM_AMD__ collectives.cpp -lrccl -lamdhip64 -o collectives

# check WHAT TRANSPORTS [OPTION...] -- [NAME=VALUE...]
# comgr keeps the unpacked library in the root's home, which saves each later process many seconds.
check() {
  expect_right "$processor: $1" "$2" /usr --root "$system" --processor "$processor" --host amd "${@:3}" \
    HOME=/root "$inside/collectives"
}

for processor; do
  check "2 GPUs, sharing by dma-buf" "xGMI P2P/IPC P2P/direct" --gpus 2 --no-vendor-ipc --
  check "3 GPUs, the Simple protocol, sharing by the vendor's calls" "xGMI P2P/IPC P2P/direct" --gpus 3 --seed 1 -- \
    HSA_ENABLE_IPC_MODE_LEGACY=1 "${simple_protocol[@]}"
  # Here a kernel may touch a peer's memory only if that is coherent.
  check "2 GPUs on PCIe" "PCIe P2P/IPC P2P/direct" --gpus 2 --link pcie --seed 2 -- "${simple_protocol[@]}"
  check "2 GPUs, through the host" "xGMI SHM" --gpus 2 --seed 3 -- NCCL_P2P_DISABLE=1
done
