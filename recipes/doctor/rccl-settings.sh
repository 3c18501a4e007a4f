#!/bin/sh
# Says which variables, driver or space RCCL needs on this machine. It uses only the shell's own commands.

set -u
proc=${SYSFS%/*}/proc
findings='' remedies=''

# Takes a finding and its remedy.
note() {
  findings="${findings:+$findings; }$1"
  remedies="$remedies
$2"
}

# Whether version $1 is older than $2, in its first three numbers. One that is no number, such as a branch, is not.
is_older() (
  case $1 in [0-9]*) ;; *) exit 1 ;; esac
  IFS=.
  # shellcheck disable=SC2086 # Split at the dots.
  set -- ${1%%[!0-9.]*} 0 0 : $2 0 0
  first=$(($1 * 1000000 + $2 * 1000 + $3))
  while [ "$1" != : ]; do shift; done
  [ "$first" -lt $(($2 * 1000000 + $3 * 1000 + $4)) ]
)

# Prints a line for each GPU that this process may use: its UUID, processor, xGMI hive and firmware.
list_gpus() {
  node=0
  while [ -d "$SYSFS/class/kfd/kfd/topology/nodes/$node" ]; do
    version=0 id=0 hive=0 firmware=0
    # A scheduler or container hides the GPUs of others by making them unreadable.
    {
      while read -r name value; do
        case $name in
          gfx_target_version) version=$value ;;
          unique_id) id=$value ;;
          hive_id) hive=$value ;;
          fw_version) firmware=$value ;;
        esac
      done < "$SYSFS/class/kfd/kfd/topology/nodes/$node/properties"
    } 2> /dev/null
    node=$((node + 1))
    [ "$version" = 0 ] || printf 'GPU-%016x gfx%d%x%x %s %s\n' "$id" \
      $((version / 10000)) $((version / 100 % 100)) $((version % 100)) "$hive" "$firmware"
  done
}

# Keeps the lines of $gpus that a list of positions and UUIDs names. Each starts with its entry, in place of the UUID,
# in $named.
choose() {
  chosen='' named='' rest=$1,
  while [ -n "$rest" ]; do
    entry=${rest%%,*} rest=${rest#*,} position=0 found=
    while read -r uuid details; do
      case $entry in
        "$position") found=$details ;;
        GPU-*) case $uuid in "$entry"*) found=$details ;; esac ;;
      esac
      [ -z "$found" ] || break
      position=$((position + 1))
    done << END
$gpus
END
    # The runtime ignores the rest of the list.
    [ -n "$found" ] || break
    chosen="${chosen:+$chosen
}$uuid $found"
    named="${named:+$named
}$entry $found"
  done
  gpus=$chosen
}

# With a generic target, or a GPU that passes for another, the names alone do not tell.
has_code_for() {
  [ -n "${GPU_TARGETS:-}" ] && [ -z "${HSA_OVERRIDE_GFX_VERSION:-}" ] || return 0
  case ";$GPU_TARGETS;" in *generic* | *";$1;"* | *";$1:"*) return 0 ;; esac
  return 1
}

gpus=$(list_gpus)
every=$(position=0; echo "$gpus" | while read -r _; do printf '%d,' $position; position=$((position + 1)); done)
list=ROCR_VISIBLE_DEVICES
choose "${ROCR_VISIBLE_DEVICES-$every}"
if [ -n "${HIP_VISIBLE_DEVICES:-}" ]; then
  list=HIP_VISIBLE_DEVICES
  choose "$HIP_VISIBLE_DEVICES"
elif [ -n "${CUDA_VISIBLE_DEVICES:-}" ]; then
  list=CUDA_VISIBLE_DEVICES
  choose "$CUDA_VISIBLE_DEVICES"
fi

count=0 on_pcie=0 kept='' left_out='' slowed='' reclaims_scratch='' old_firmware=''
while read -r entry processor hive firmware; do
  [ -n "$entry" ] || continue
  if ! has_code_for "$processor"; then
    left_out="${left_out:+$left_out, }$entry ($processor)"
    continue
  fi
  kept="${kept:+$kept,}$entry" count=$((count + 1))
  [ "$hive" != 0 ] || on_pcie=$((on_pcie + 1))
  [ "$processor" != gfx90a ] || slowed=$processor
  case $processor in gfx942) needed=177 ;; gfx950) needed=24 ;; *) continue ;; esac
  reclaims_scratch=$processor
  [ "$firmware" -ge "$needed" ] || old_firmware="firmware $firmware, older than $needed"
done << END
$named
END

if [ -n "$left_out" ] && [ -n "$kept" ]; then
  note "it has no code for GPU $left_out, and HIP loads none for the GPUs after such a one" "set $list=$kept"
elif [ -n "$left_out" ]; then
  note "it has no code for GPU $left_out" "install it again with \`--gpu auto\`"
fi

if [ -n "$reclaims_scratch" ] && ! is_older "${VERSION:-0}" 7 && [ "${HSA_NO_SCRATCH_RECLAIM:-}" != 1 ]; then
  obstacle=$old_firmware
  # 6.4.2 is the release whose HIP calls itself 6.4.43484.
  ! is_older "${VERSION_HIP:-}" 6.4.2 || obstacle="HIP $VERSION_HIP, older than 6.4.2"
  [ -z "$obstacle" ] || note "it may refuse to start on $reclaims_scratch with $obstacle" "set HSA_NO_SCRATCH_RECLAIM=1"
fi

if [ -n "$slowed" ] && ! is_older "${VERSION_HIP:-0}" 7.13 && [ "${HSA_NO_SCRATCH_RECLAIM:-}" != 1 ]; then
  note "from ROCm 7.13 on, the runtime frees scratch memory after each kernel, which slows it on $slowed" \
    "set HSA_NO_SCRATCH_RECLAIM=1"
fi

# The rest is about links between GPUs.
if [ $count -ge 2 ]; then
  has_peer_to_peer=yes
  if is_older "${VERSION:-0}" 5.7 && [ $on_pcie -gt 0 ] && [ "${HSA_FORCE_FINE_GRAIN_PCIE:-}" != 1 ]; then
    note "GPUs without xGMI exchange data through host memory, which is slower" \
      "set HSA_FORCE_FINE_GRAIN_PCIE=1 if they have large BARs, and check the result with \`rocbuild test\`"
    [ $on_pcie -lt $count ] || has_peer_to_peer=
  fi

  # Only AMD's DKMS driver states a version. The runtime's other way to share memory needs KFD 1.12.
  if [ -n "$has_peer_to_peer" ] && [ ! -e "$SYSFS/module/amdgpu/version" ]; then
    if is_older "${VERSION:-0}" 5.7; then harm="fall back to host memory"; else harm="fail to connect"; fi
    kernel=
    { read -r kernel < "$proc/sys/kernel/osrelease"; } 2> /dev/null
    if is_older "$kernel" 6.4; then
      note "processes may $harm, since sharing GPU memory needs KFD 1.12, which came with Linux 6.4" \
        "install AMD's amdgpu-dkms, or use a kernel with KFD 1.12 and set HSA_ENABLE_IPC_MODE_LEGACY=0"
    elif [ "${HSA_ENABLE_IPC_MODE_LEGACY:-}" != 0 ]; then
      note "processes may $harm, since this is not AMD's DKMS driver" "set HSA_ENABLE_IPC_MODE_LEGACY=0"
    fi
  fi

  # The last mount hides the others. One that states no size has half of the memory.
  shm_kib=
  {
    while read -r _ place _ options _; do
      [ "$place" = /dev/shm ] || continue
      case $options in *size=*) shm_kib=${options#*size=} shm_kib=${shm_kib%%k*} ;; *) shm_kib= ;; esac
    done < "$proc/self/mounts"
  } 2> /dev/null
  # A connection through host memory takes about 5 MiB, and a GPU can have dozens.
  if [ -n "$shm_kib" ] && [ "$shm_kib" -lt $((count * 128 * 1024)) ]; then
    note "/dev/shm has only $((shm_kib / 1024)) MiB" \
      "give it $((count * 128)) MiB or more, as with \`docker run --shm-size=$((count * 128))m\`"
  fi
fi

echo "${findings:-none needed}$remedies"
[ -z "$findings" ]
