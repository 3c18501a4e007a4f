#!/bin/bash
# Installs what .ci/release made, as users would. Then, with glibc 2.28 as the only libc, the wheel's
# binary installs RCCL from a signed cache and builds a kernel. ROOT has the baseline for gfx90a.
# Needs bwrap, Python with venv, jq, man, zsh and fish, and 5 GB beside ROOT.
# Usage: check-release.sh RELEASE ROOT
set -euo pipefail
source "$(dirname "$0")/../helpers.sh"
here=$(realpath "$(dirname "$0")")
release=$(realpath -e "$1") root=$(realpath -e "$2")
wheel=$(realpath -e "$release"/rocbuild-*-py3-none-manylinux_2_28_x86_64.whl)
sysroots=("$root"/toolchains/*/x86_64-conda-linux-gnu/sysroot)
sysroot=$(realpath -e "${sysroots[0]}")
enter_work_folder "$(dirname "$root")"

# Neither Rust nor the caller's settings may help.
plainly() { env -i PATH=/usr/bin:/bin HOME="$work" "$@"; }
on_old_glibc() {
  plainly bwrap --unshare-user --unshare-net --ro-bind "$sysroot/lib64" /lib64 --bind /proc /proc --dev /dev --tmpfs /tmp \
    --bind "$work" "$work" --chdir "$work" "$@"
}

echo "== The wheel installs with pip, pipx and uv"
(cd "$release" && sha256sum --check --strict SHA256SUMS)
version="rocbuild $(basename "$wheel" | cut -d- -f2)"
python3 -m venv installers
installers/bin/pip install --quiet --disable-pip-version-check pipx==1.21.8 uv==0.13.15
python3 -m venv venv
plainly venv/bin/pip install --quiet --disable-pip-version-check --no-index "$wheel"
# pipx downloads a pip of its own, so it needs the caller's settings.
PIPX_HOME=$work/pipx PIPX_BIN_DIR=$work/pipx/bin PIPX_MAN_DIR=$work/pipx/man installers/bin/pipx install --quiet "$wheel"
plainly UV_TOOL_BIN_DIR="$work/uv/bin" installers/bin/uv tool install --quiet --offline "$wheel"
for folder in venv pipx uv; do
  expect "$folder has the program" "$version" "$(plainly $folder/bin/rocbuild --version)"
done
binary=$work/venv/bin/rocbuild

echo "== The tarball has the same binary, man pages and completions"
mkdir local
tar -xf "$release"/rocbuild-*.tar.gz --strip-components 1 -C local
cmp "$binary" local/bin/rocbuild
test -s local/share/doc/rocbuild/README.md
for page in rocbuild rocbuild-install rocbuild-cache-push; do
  expect "man finds $page from PATH" "$work/local/share/man/man1/$page.1" \
    "$(plainly PATH="$work/local/bin:/usr/bin:/bin" man --where $page)"
done
# shellcheck disable=SC2016 # for the inner shell
expect "bash completes a verb" rollback "$(plainly bash -c '. local/share/bash-completion/completions/rocbuild
  COMP_WORDS=(rocbuild rollb) COMP_CWORD=1; _rocbuild rocbuild rollb rocbuild; echo "${COMPREPLY[*]}"')"
expect "fish completes a verb" rollback \
  "$(plainly PATH="$work/local/bin:/usr/bin:/bin" XDG_DATA_DIRS="$work/local/share" \
    fish -c 'complete -C "rocbuild rollb"' | cut -f1)"
# shellcheck disable=SC2016 # for the inner shell
expect "zsh finds its function" _rocbuild "$(plainly zsh -fc 'fpath+=($PWD/local/share/zsh/site-functions)
  autoload compinit; compinit -uD; autoload +X _rocbuild && echo $_comps[rocbuild]')"

echo "== On glibc 2.28, a signed cache fills an empty root"
expect "the libc is 2.28" 2.28 "$(on_old_glibc /lib64/libc.so.6 | sed -n '1s/.* version \(.*\)\.$/\1/p')"
expect "the binary runs on it" "$version" "$(on_old_glibc "$binary" --version)"
baseline=(--sources debian --gpu gfx90a --offline)
key=$(on_old_glibc "$binary" cache keygen team)
plainly "$binary" --root "$root" "${baseline[@]}" cache push rccl --cache cache --key team.key
cached=("$binary" --root root "${baseline[@]}" --cache cache --trust "$key" --json)
on_old_glibc "${cached[@]}" install rccl --no-build --prefix rocm > installed.json
expect "RCCL came from the cache" true "$(jq '.built == [] and any(.downloaded[]; . == "rccl")' installed.json)"
on_old_glibc "$binary" --root root verify
"$here/check-rccl.sh" rocm

echo "== On glibc 2.28, a build links device code through a copy of the binary"
mkdir recipes
cat > recipes/kernel.toml <<'END'
package = { name = "kernel", summary = "A fixture", license = "MIT" }
versions.1.sources = []
depends.run = ["hip"]
gpu = {}
build.system = "script"
build.script = '''
printf '#include <hip/hip_runtime.h>\n__global__ void set(int *to) { *to = 1; }\n' > kernel.hip
mkdir -p $DESTDIR$PREFIX/lib
hipcc --offload-arch=gfx90a -fgpu-rdc -fPIC -c kernel.hip -o kernel.o
hipcc --offload-arch=gfx90a -fgpu-rdc --hip-link -shared kernel.o -o $DESTDIR$PREFIX/lib/libkernel.so
# Only the copy writes here.
test -n "$(ls "$ROCBUILD_COMPILE_CACHE")"
'''
END
"${cached[@]}" --recipes recipes --mirror "$root/downloads" fetch kernel > fetched.json
on_old_glibc "${cached[@]}" --recipes recipes --isolation namespaces install kernel --prefix rocm > built.json
expect "only the kernel was built" '["kernel"]' "$(jq -c .built built.json)"
grep -qa amdgcn-amd-amdhsa--gfx90a rocm/lib/libkernel.so
echo "ok: release"
