#!/bin/bash
# Builds RCCL 5.4.3 on a real installed ROCm, in a Debian root that it makes in WORK. Run it as root on Debian.
# `bookworm` has ROCm 5.2, and `experimental` has 7.2, on which the result also runs on simulated GPUs.
# It builds under Landlock and then with namespaces, or only at the level given. On 7.2, each link takes 30 CPU minutes.
# Usage: check-installed-rocm.sh ROCBUILD WORK bookworm|experimental [landlock|namespaces] [OPTION...]
set -euo pipefail
source "$(dirname "$0")/../simulator/helpers.sh"
rocbuild=$(realpath "$1") kept=$(realpath -m "$2") suite=$3
shift 3
levels=(landlock namespaces)
if [[ ${1:-} = landlock || ${1:-} = namespaces ]]; then levels=("$1") && shift; fi
system=$(realpath -m "$kept/$suite")

"$repository/tests/stack/debian-root.sh" "$system" "$suite"
# The sources are fetched outside, so that the root needs no network settings.
"$rocbuild" --root "$kept/root" --toolchain host --sources debian --gpu gfx90a \
  mirror create rccl@5.4.3 --out "$system/srv/mirror"
install "$rocbuild" "$system/usr/local/bin/rocbuild"
cp "$repository/tests/stack/load.c" "$system/srv"
enter_work_folder "$kept"

environment=(env -i HOME=/root PATH=/usr/local/bin:/usr/bin:/bin)

# In a chroot the kernel refuses user namespaces, so the folder becomes the real root.
with_namespaces() {
  # shellcheck disable=SC2016
  unshare --mount --propagation private sh -ec '
    mount --bind "$0" "$0"
    cd "$0"
    for folder in proc dev sys; do mount --rbind "/$folder" "$folder"; done
    pivot_root . mnt
    umount --lazy /mnt
    cd /srv
    exec "$@"' "$system" "${environment[@]}" "$@"
}

# As in Docker, parts of this /proc are covered, and so the kernel lets no sandbox inside mount its own.
with_landlock() {
  bwrap --bind "$system" / --proc /proc --dev /dev --ro-bind /sys /sys --chdir /srv --die-with-parent \
    "${environment[@]}" "$@"
}

for level in "${levels[@]}"; do
  # Each level has a root of its own, since an output of a stronger level would be reused.
  root=/srv/root-$level prefix=/opt/rccl-$level
  flags=(--root "$root" --rocm /usr --gpu gfx90a --sources debian --mirror /srv/mirror --offline "$@")
  "with_$level" rocbuild plan rccl@5.4.3 "${flags[@]}"
  "with_$level" rocbuild install rccl@5.4.3 "${flags[@]}" --prefix "$prefix"
  expect "RCCL 5.4.3 builds on the ROCm of Debian $suite, at the level $level" "$level" \
    "$(sed -n 's/.*"isolation": *"\([a-z]*\)".*/\1/p' "$system$root"/store/*.json | sort -u)"
  "with_$level" cc -o load load.c -ldl
  expect "it loads" 21304 "$("with_$level" ./load "$prefix/lib/librccl.so.1")"
  "with_$level" rocbuild audit "$prefix/lib/librccl.so.1" --gpu gfx90a

  if [ "$suite" = experimental ]; then
    expect_right "it computes right values on 2 simulated GPUs" "xGMI P2P/IPC P2P/direct" /usr --root "$system" -- \
      HOME=/root "${simple_protocol[@]}" /usr/local/bin/rocbuild --root "$root" test --prefix "$prefix"
    grep -q 'RCCL version 2\.13\.4' log output || fail "the test ran Debian's own RCCL"
  else
    echo "not run: the simulator's driver is not made for the runtime of Debian $suite"
  fi
done
