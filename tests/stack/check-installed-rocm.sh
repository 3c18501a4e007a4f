#!/bin/bash
# Builds RCCL 5.4.3 on a real installed ROCm, in a Debian root that it makes. Run it as root on Debian.
# `bookworm` has ROCm 5.2, and `experimental` has 7.2. Each takes about 20 minutes.
# Usage: check-installed-rocm.sh ROCBUILD WORK bookworm|experimental [OPTION...]
set -euo pipefail
rocbuild=$(realpath "$1") work=$(realpath -m "$2") suite=$3
shift 3
here=$(realpath "$(dirname "$0")")
system=$work/$suite

if [ ! -e "$system/ready" ]; then
  # shellcheck disable=SC2016
  archive=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sort -u | head -n 1)
  base=$suite lines=()
  [ "$suite" != experimental ] || base=sid lines=("deb [trusted=yes] $archive experimental main")
  packages="hipcc libamdhip64-dev librocm-smi-dev liboam-dev rocm-cmake cmake ninja-build g++ bubblewrap python3 mount"
  rm -rf "$system"
  mkdir -p "$work"
  mmdebstrap --quiet --variant=apt --aptopt='Acquire::Check-Valid-Until "false"' --skip=cleanup/apt/lists \
    --customize-hook="chroot \$1 apt-get install -qq --no-install-recommends -t $suite $packages > /dev/null" \
    "$base" "$system" "deb [trusted=yes] $archive $base main" "${lines[@]}"
  touch "$system/ready"
fi

# The sources are fetched outside, so that the root needs no network settings.
"$rocbuild" --root "$work/root" --toolchain host --sources debian --gpu gfx90a \
  mirror create rccl@5.4.3 --out "$system/srv/mirror"
install "$rocbuild" "$system/usr/local/bin/rocbuild"
cp "$here/load.c" "$system/srv"

# In a chroot the kernel refuses user namespaces, so the folder becomes the real root.
inside() {
  # shellcheck disable=SC2016
  unshare --mount --propagation private sh -ec '
    mount --bind "$0" "$0"
    cd "$0"
    for folder in proc dev sys; do mount --rbind "/$folder" "$folder"; done
    pivot_root . mnt
    umount --lazy /mnt
    cd /srv
    exec env -i HOME=/root PATH=/usr/local/bin:/usr/bin:/bin "$@"' "$system" "$@"
}

flags=(--rocm /usr --gpu gfx90a --sources debian --mirror /srv/mirror --offline)
inside rocbuild plan rccl@5.4.3 "${flags[@]}" "$@"
inside rocbuild install rccl@5.4.3 "${flags[@]}" --prefix /opt/rccl "$@"
inside cc -o load load.c -ldl
[ "$(inside ./load /opt/rccl/lib/librccl.so.1)" = 21304 ]
inside rocbuild audit /opt/rccl/lib/librccl.so.1 --gpu gfx90a
echo "ok: RCCL 5.4.3 builds and loads on the ROCm of Debian $suite"
