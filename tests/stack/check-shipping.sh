#!/bin/bash
# Takes a built baseline RCCL through a cache, S3, a mirror, pack and sbom, each judged by other tools.
# Needs weed, pyspdxtools, check-jsonschema, umoci and iproute2 on PATH.
# Usage: check-shipping.sh ROCBUILD ROOT PREFIX
set -euo pipefail
source "$(dirname "$0")/../helpers.sh"
here=$(realpath "$(dirname "$0")")
binary=$(realpath "$1") root=$(realpath "$2") prefix=$(realpath --no-symlinks "$3")
enter_work_folder "$(dirname "$root")"
rocbuild() { "$binary" --sources debian --gpu gfx90a "$@"; }
without_network() { unshare --map-root-user --net "$@"; }

echo "== A cache fills an empty root at a long path"
key=$(rocbuild cache keygen team)
rocbuild --root "$root" cache push rccl --cache cache --key team.key
long=$(printf '%s/%0200d' "$work" 0 | cut -c 1-200)
started=$EPOCHREALTIME
rocbuild --root "$long" install rccl --cache cache --trust "$key" --no-build --offline
awk -v from="$started" -v to="$EPOCHREALTIME" 'BEGIN { printf "the install from the cache took %.1f s\n", to - from }'
"$here/check-rccl.sh" "$long/environments/default"
rocbuild --root "$long" verify

echo "== The same through S3"
without_network "$here/check-s3.sh" "$binary" "$root"

echo "== A mirror builds with no network"
rocbuild --root "$root" mirror create hipcc --out mirror
without_network env PATH=/usr/bin:/bin "$binary" --root offline --sources debian --mirror mirror --offline install hipcc
for package in llvm rocm-device-libs hipcc; do
  rebuilt=$(rocbuild --root offline path $package)
  original=$(rocbuild --root "$root" path $package)
  test "${rebuilt##*/}" = "${original##*/}"
done

echo "== A tarball and an image hold a librccl that loads"
rocbuild --root "$root" pack --prefix "$prefix" --out rccl.tar.gz
tar xf rccl.tar.gz
expect_rccl_loads rccl/lib/librccl.so.1
test ! -e rccl/lib/llvm
rocbuild --root "$root" pack --prefix "$prefix" --format oci --out image.tar
mkdir image
tar xf image.tar -C image
umoci unpack --rootless --image image:latest bundle
cp load bundle/rootfs
test "$(bwrap --unshare-all --bind bundle/rootfs / --proc /proc /load /opt/rocm/lib/librccl.so.1)" = 21304

echo "== Validators"
rocbuild --root "$root" sbom rccl > baseline.spdx.json
"$binary" --root "$root" --sources upstream --profile rocm-7.2 --gpu mi300x sbom rochpl rccl-tests hpcg > apps.spdx.json
for bill in *.spdx.json; do pyspdxtools -i "$bill"; done
for kind in recipe profile; do
  rocbuild schema $kind > $kind.json
  check-jsonschema --schemafile $kind.json "$repository/${kind}s"/*.toml
done
echo "ok: shipping"
