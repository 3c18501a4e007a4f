#!/bin/bash
# Makes a Debian root with Debian's own ROCm in FOLDER, unless it is there already. Run it as root on Debian.
# `bookworm` has ROCm 5.2. `experimental` has 7.2, and Debian's build of RCCL too.
# If packages are named, the root has only those.
# Usage: debian-root.sh FOLDER bookworm|experimental [PACKAGE...]
set -euo pipefail
system=$(realpath -m "$1") suite=$2
shift 2
[ ! -e "$system/ready" ] || exit 0

# shellcheck disable=SC2016
archive=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sort -u | head -n 1)
packages="hipcc libamdhip64-dev librocm-smi-dev liboam-dev rocm-cmake cmake ninja-build g++ patch"
packages+=" bubblewrap python3 mount"
base=$suite lines=()
if [ "$suite" = experimental ]; then
  base=sid lines=("deb [trusted=yes] $archive experimental main")
  packages+=" librccl1 librccl-dev"
fi
[ $# = 0 ] || packages=$*

# mmdebstrap refuses a folder that is not empty, so what an interrupted run left is kept under another name.
rm -rf "$system.partial"
mkdir -p "$(dirname "$system")"
mmdebstrap --quiet --variant=apt --aptopt='Acquire::Check-Valid-Until "false"' --skip=cleanup/apt/lists \
  --customize-hook="chroot \$1 apt-get install -qq --no-install-recommends -t $suite $packages > /dev/null" \
  "$base" "$system.partial" "deb [trusted=yes] $archive $base main" "${lines[@]}"
touch "$system.partial/ready"
mv --no-target-directory "$system.partial" "$system"
