#!/bin/bash
# Builds each earlier release, and checks that what it stores, and the flags that it has, work with the new binary.
# Usage: check-released.sh NEW_ROCBUILD
set -euo pipefail
here=$(dirname "$0")

# Each release's commit, and the format of the locks that it writes.
releases=(
  caf84d4b6259f0c2e282a11df2787aaeee919b90:1
  ad5c1fc799d62b625d65af362f2518e41bb8270f:2
  57f7ce12f2919ee42214e3dea2ac96f924999aa8:2
)
for release in "${releases[@]}"; do
  echo "== The release ${release:0:7}"
  binary=$("$here/build-released.sh" "${release%:*}")
  "$here/check-stored.sh" "$1" "$binary" "${release#*:}"
  "$here/check-flags.sh" "$1" "$binary"
done
