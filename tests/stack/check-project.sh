#!/bin/bash
# Takes a project with two environments, one with a patched RCCL, through a cache and into an image.
# It rebuilds RCCL once, and needs podman and apptainer on PATH.
# Usage: check-project.sh ROCBUILD ROOT WORK, where ROOT has the baseline for gfx90a
set -euo pipefail
here=$(realpath "$(dirname "$0")")
binary=$(realpath "$1") root=$(realpath "$2")
mkdir -p "$3"
cd "$3"
rocbuild() { "$binary" "$@"; }

cat > rocbuild.toml <<END
packages = ["rccl"]
gpu = ["mi250x"]
sources = "debian"
root = "$root"
caches = ["cache"]
trust = ["rocbuild.pub"]

[environments.stable]

[environments.trial]
override.rccl.patches = ["greeting.patch"]
END
[ -e rocbuild.key ] || rocbuild cache keygen
mkdir -p cache a/src b/src
rocbuild --no-project --root "$root" --sources debian --gpu gfx90a shell rccl -- cat src/init.cc > a/src/init.cc
sed 's/return "no error";/return "no error, says the patch";/' a/src/init.cc > b/src/init.cc
diff -u --label a/src/init.cc --label b/src/init.cc {a,b}/src/init.cc > greeting.patch || [ $? = 1 ]
is_patched() { grep -c 'says the patch' "$1/lib/librccl.so.1"; }

echo "== A patch rebuilds only RCCL, and can be seen and undone"
rocbuild install rccl --prefix mine
rocbuild install rccl --prefix mine --with-patch rccl=greeting.patch --json | jq -e '.built - ["rccl"] == []'
is_patched mine
rocbuild diff mine@1 mine | grep -F 'rccl: patch greeting.patch added'
rocbuild rollback --prefix mine
if is_patched mine; then exit 1; fi

echo "== The file is all that the verbs need"
rocbuild lock
rocbuild sync
rocbuild module
rocbuild cache push
rocbuild sync --root empty --json | jq -e '[.environments[].built] == [[], []]'
is_patched env-trial
"$here/check-rccl.sh" env-stable

echo "== podman loads the image, and Apptainer runs a program in it"
rocbuild pack --env trial --format oci --tag site.example/rccl:trial --out image.tar
podman() { command podman --root "$PWD/podman" --runroot /run/rocbuild-podman --storage-driver vfs "$@"; }
podman load --input image.tar
podman image exists site.example/rccl:trial
cc -o load "$here/load.c" -ldl
apptainer build --force --sandbox image oci-archive:image.tar
cp load image
test "$(apptainer exec --userns --contain image /load /opt/rocm/lib/librccl.so.1)" = 21304
echo "ok: project"
