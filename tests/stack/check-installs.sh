#!/bin/bash
# Installs rocbuild in each way that users can: from `cargo package`'s archive, from a git URL and from a wheel. Each
# copy then runs away from any source, and installs RCCL from a signed cache. The git URL gives the last commit.
# ROOT has the baseline for gfx90a from Debian's sources. Needs Rust, cc, git, jq, Python with venv, and 3 GB beside ROOT.
# Usage: check-installs.sh [--debug] ROOT [WHEEL]
#
# The builds share CARGO_TARGET_DIR, by default the checkout's target folder, so the dependencies are compiled once.
# --debug uses Cargo's dev profile, which is quicker. WHEEL is a wheel to use, such as that of .ci/release.
set -euo pipefail
source "$(dirname "$0")/../helpers.sh"
profile=release
if [ "${1:-}" = --debug ]; then profile=dev && shift; fi
[[ $# = [12] ]] || fail "usage: check-installs.sh [--debug] ROOT [WHEEL]"
root=$(realpath -e "$1") wheel=${2:+$(realpath -e "$2")}
CARGO_TARGET_DIR=$(realpath --canonicalize-missing "${CARGO_TARGET_DIR:-$repository/target}")
export CARGO_TARGET_DIR
manifest=(--manifest-path "$repository/Cargo.toml")
version=$(cargo metadata --locked --no-deps --format-version 1 "${manifest[@]}" | jq -r '.packages[0].version')
enter_work_folder "$(dirname "$root")"

# Each of these installs the program as NAME/bin/rocbuild, and deletes the source that it made.
from_archive() {
  cargo package --locked --no-verify --allow-dirty "${manifest[@]}"
  tar -xf "$CARGO_TARGET_DIR/package/rocbuild-$version.crate"
  cargo install --locked --profile $profile --root archive --path "rocbuild-$version"
  rm -r "rocbuild-$version"
}

from_git() {
  git clone --quiet --bare "$repository" rocbuild.git
  cargo install --locked --profile $profile --root git --git "file://$work/rocbuild.git" rocbuild
  rm -rf rocbuild.git
}

from_wheel() {
  if [ -z "$wheel" ]; then
    python3 -m venv maturin
    maturin/bin/pip install --quiet --disable-pip-version-check maturin==1.17.1
    maturin/bin/maturin build "${manifest[@]}" --profile $profile --compatibility linux --out "$work/dist"
    wheel=$(realpath -e dist/*.whl)
  fi
  python3 -m venv wheel
  wheel/bin/pip install --quiet --disable-pip-version-check --no-index "$wheel"
}

# The checkout is hidden, so the recipes, patches and profiles must be inside the binary. There is no network either.
rocbuild() {
  env -i PATH=/usr/bin:/bin HOME="$work" bwrap --dev-bind / / --unshare-net --tmpfs "$repository" \
    --bind "$root" "$root" --bind "$work" "$work" "$work/$way/bin/rocbuild" "$@"
}
baseline=(--sources debian --gpu gfx90a --offline --cache cache)

for way in archive git wheel; do
  echo "== From the $way"
  "from_$way"
  expect "$way: the version" "rocbuild $version" "$(rocbuild --version)"
  if [ ! -e cache ]; then
    rocbuild cache keygen team
    rocbuild --root "$root" "${baseline[@]}" cache push rccl --key team.key
  fi
  rocbuild --root "$way/root" "${baseline[@]}" --trust team.pub install rccl --no-build --prefix "$way/rocm" --json > report
  expect "$way: RCCL came from the cache" true "$(jq '.built == [] and any(.downloaded[]; . == "rccl")' report)"
  expect_rccl_loads "$way/rocm/lib/librccl.so.1"
  chmod -R u+w "$way"
  rm -rf "$way"
done
echo "ok: installs"
