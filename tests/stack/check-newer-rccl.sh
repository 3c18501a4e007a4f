#!/bin/bash
# Tries on the built baseline what RCCL 6.4 and 7 ask of it, for the GPUs that need them.
# Usage: check-newer-rccl.sh ROCBUILD ROOT
set -euo pipefail
source "$(dirname "$0")/../helpers.sh"
here=$(realpath "$(dirname "$0")")
rocbuild=$(realpath "$1") root=$(realpath "$2")
prefix=$root/environments/like-rccl
targets=(gfx942 gfx1100 gfx1201)
enter_work_folder

tar --sort=name --mtime=@0 --owner=0 --group=0 -cf source.tar -C "$here/newer-rccl" source
# The options against long branches are taken from the recipe, to show that this LLVM accepts them.
link_flag=$("$rocbuild" --root "$root" --no-project show rccl@7.1.1 | grep -o -- '-DCMAKE_SHARED.*branch.*')
cat > like-rccl.toml <<END
package = { name = "like-rccl", summary = "Built as RCCL 6.4 is", license = "MIT" }
versions.1.sources = [{ url = "file://$work/source.tar", sha256 = "$(sha256sum < source.tar | cut -d' ' -f1)" }]
depends = { build = ["hipify"], run = ["hip", "comgr"] }
build = { system = "cmake", compiler = "hipcc", flags = ["$link_flag"] }
gpu = {}
END
"$rocbuild" --root "$root" --recipes . --sources debian install like-rccl --gpu "${targets[*]}" --prefix "$prefix"

objcopy --dump-section .hip_fatbin=bundle "$prefix/lib/liblike_rccl.so" copy
[ "$(head -c 4 bundle)" = CCOB ]
for target in "${targets[@]}"; do
  [ "$("$prefix/bin/unpack" bundle "$target")" = "amdgcn-amd-amdhsa--$target" ]
  echo "ok: comgr unpacks compressed code for $target"
done
