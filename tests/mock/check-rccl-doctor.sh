#!/bin/bash
# Runs RCCL's scripts for `rocbuild doctor` on mock machines. It takes about a second.
set -euo pipefail
scripts=$(realpath "$(dirname "$0")/../../recipes/doctor")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
nodes=sys/class/kfd/kfd/topology/nodes

put() { mkdir -p "${1%/*}" && printf '%s\n' "${@:2}" > "$1"; }

# Takes VERSION:HIVE:FIRMWARE for each GPU. The machine has AMD's own driver, and a large /dev/shm.
machine() {
  rm -rf sys proc
  put sys/module/amdgpu/version 6.12.12
  put proc/sys/kernel/osrelease 6.8.0-44-generic
  put proc/self/mounts 'tmpfs /dev/shm tmpfs rw,nosuid 0 0'
  put $nodes/0/properties 'gfx_target_version 0'
  local node=1 gpu version hive firmware
  for gpu; do
    IFS=: read -r version hive firmware <<< "$gpu"
    put $nodes/$node/properties "gfx_target_version $version" "hive_id $hive" "fw_version $firmware" \
      "unique_id 1800000000000000000$node"
    node=$((node + 1))
  done
}

# Takes a script, a pattern for its status and output, and its variables.
expect() {
  local said status=ok
  said=$(env -i PATH=/absent SYSFS="$work/sys" LIBRARY_FOLDERS="$work/lib" ADAPTERS=IP VERSION=5.4.3 VERSION_HIP=6.4.3 \
    "${@:3}" /bin/sh "$scripts/rccl-$1.sh" 2>&1) || status=warning
  # shellcheck disable=SC2053 # It is a pattern.
  [[ "$status: $said" == $2 ]] || { echo "FAILED: line ${BASH_LINENO[0]}: got '$status: $said'" >&2; exit 1; }
}
fine='ok: none needed'

expect settings "$fine"
machine 90010:7:78 90010:7:78
expect settings "$fine" GPU_TARGETS='gfx908;gfx90a:xnack-'
echo "ok: a machine with no GPU, or with AMD's driver and xGMI, needs nothing"

rm sys/module/amdgpu/version
expect settings 'warning: processes may fall back*set HSA_ENABLE_IPC_MODE_LEGACY=0'
expect settings 'warning: processes may fail to connect*' VERSION=6.4.1
expect settings "$fine" HSA_ENABLE_IPC_MODE_LEGACY=0
expect settings "$fine" ROCR_VISIBLE_DEVICES=1
put proc/sys/kernel/osrelease 6.1.0-18-amd64
expect settings 'warning: *KFD 1.12*amdgpu-dkms*' HSA_ENABLE_IPC_MODE_LEGACY=0
echo "ok: a distribution's driver needs a variable, and KFD 1.12"

machine 100300:0:1 100300:0:1
expect settings 'warning: GPUs without xGMI*set HSA_FORCE_FINE_GRAIN_PCIE=1*'
expect settings "$fine" HSA_FORCE_FINE_GRAIN_PCIE=1
expect settings "$fine" VERSION=5.7.1
echo "ok: an old RCCL needs a variable for peer-to-peer over PCIe"

machine 90402:7:176
expect settings 'warning: *gfx942 with firmware 176, older than 177*HSA_NO_SCRATCH_RECLAIM=1' VERSION=7.0.2
expect settings "$fine" VERSION=7.0.2 HSA_NO_SCRATCH_RECLAIM=1
expect settings "$fine" VERSION=6.4.1
machine 90500:7:24
expect settings "$fine" VERSION=7.1.1 VERSION_HIP=6.4.2
expect settings 'warning: *gfx950 with HIP 6.4.1,*' VERSION=7.1.1 VERSION_HIP=6.4.1
echo "ok: RCCL 7 needs a variable with old firmware or an old HIP"

machine 90010:7:78
expect settings 'warning: from ROCm 7.13 on*gfx90a*HSA_NO_SCRATCH_RECLAIM=1' VERSION=10.1.0 VERSION_HIP=10.1.0
expect settings "$fine" VERSION=10.1.0 VERSION_HIP=10.1.0 HSA_NO_SCRATCH_RECLAIM=1
expect settings "$fine" VERSION=7.2.4 VERSION_HIP=7.2.4
echo "ok: gfx90a needs that variable for speed from ROCm 7.13 on"

machine 100306:0:1 90010:7:78 90010:7:78
expect settings 'warning: it has no code for GPU 0 (gfx1036)*set ROCR_VISIBLE_DEVICES=1,2' GPU_TARGETS=gfx90a
expect settings "$fine" GPU_TARGETS=gfx90a ROCR_VISIBLE_DEVICES=2,1
expect settings 'warning: *GPU 1 (gfx1036)*set HIP_VISIBLE_DEVICES=0' \
  GPU_TARGETS=gfx90a ROCR_VISIBLE_DEVICES=2,0 HIP_VISIBLE_DEVICES=0,1
expect settings 'warning: *set ROCR_VISIBLE_DEVICES=GPU-f9ccd8a1c5080003' \
  GPU_TARGETS=gfx90a ROCR_VISIBLE_DEVICES=0,GPU-f9ccd8a1c5080003
expect settings 'warning: *--gpu auto*' GPU_TARGETS=gfx908
rm $nodes/1/properties
expect settings "$fine" GPU_TARGETS=gfx90a
echo "ok: a GPU that the build left out is to be hidden"

put proc/self/mounts 'tmpfs /dev/shm tmpfs rw 0 0' 'shm /dev/shm tmpfs rw,size=65536k,inode64 0 0'
expect settings 'warning: /dev/shm has only 64 MiB*--shm-size=256m*'
put proc/self/mounts 'shm /dev/shm tmpfs rw,size=262144k 0 0'
expect settings "$fine"
echo "ok: a small /dev/shm is named"

put lib/libnccl-net.so ''
expect transport 'warning: not the plugin */libnccl-net.so, since this RCCL opens only librccl-net.so*'
expect transport 'ok: the plugin */libnccl-net.so*' VERSION=7.2.4
expect transport 'ok: TCP sockets' NCCL_NET_PLUGIN=none
mv lib/libnccl-net.so lib/librccl-net.so
expect transport 'ok: the plugin */librccl-net.so*'
expect transport 'ok: the plugin */librccl-net.so*' VERSION=7.0.2
expect transport 'warning: not the plugin */librccl-net.so,*' VERSION=7.2.4
expect transport 'warning: not the plugin /*' NCCL_NET_PLUGIN="$work/lib/librccl-net.so"
expect transport 'ok: the plugin */librccl-net.so*' NCCL_NET_PLUGIN="$work/lib/librccl-net.so" VERSION=6.4.1
put lib/libnccl-net-ofi.so ''
expect transport 'warning: not the plugin ofi: there is no librccl-net-ofi.so*' NCCL_NET_PLUGIN=ofi
expect transport 'warning: not the plugin ofi*' NCCL_NET_PLUGIN=ofi VERSION=7.2.4
put lib/librccl-net-ofi.so ''
expect transport 'ok: the plugin */librccl-net-ofi.so*' NCCL_NET_PLUGIN=ofi
expect transport 'warning: not the plugin ofi,other*' NCCL_NET_PLUGIN=ofi,other
expect transport 'ok: the plugin */librccl-net-ofi.so*' NCCL_NET_PLUGIN=ofi,other VERSION=7.2.4
echo "ok: only a plugin that this RCCL opens is named"
