#!/bin/bash
# Puts RCCL 5.4.3 in a monorepo with 200 MB of other projects. A commit, a checkout and a patch of that repository must
# give the same library, and the commit must fetch under 10 MB. It builds RCCL three times, with all-reduce only.
# Usage: check-monorepo.sh ROCBUILD ROOT [FLAG...], where ROOT has the packages under RCCL, and each run gets the flags
set -euo pipefail
# shellcheck source=tests/helpers.sh
source "$(dirname "$0")/../helpers.sh"
binary=$(realpath "$1") root=$(realpath "$2") flags=("${@:3}")
enter_work_folder
rocbuild() { "$binary" "$@" --root "$root" --no-project --sources debian --gpu gfx90a "${flags[@]}"; }
git() { command git -C systems -c user.name=Check -c user.email=check@example.org -c core.compression=0 "$@"; }

archive=$(rocbuild fetch rccl --no-toolchain --json | jq -r '.sources[] | select(.name == "rccl").path')
mkdir -p systems/projects/rccl
tar -xf "$archive" --strip-components 1 --no-same-owner -C systems/projects/rccl
for project in $(seq 20); do
  mkdir "systems/projects/other-$project"
  head -c 10000000 /dev/urandom | split --bytes 50000 - "systems/projects/other-$project/"
done
git init --quiet --initial-branch develop
git add --all --force
git commit --quiet --message "Import the projects"
# The message is new in each run, so that a root which has seen this check builds again.
message="no error in $(git rev-parse --short HEAD)"
sed -i "s/\"no error\"/\"$message\"/" systems/projects/rccl/src/init.cc
echo changed > systems/projects/other-1/news
git add --all
git commit --quiet --message "Change two projects"
git format-patch -1 --stdout > change.patch

# build PREFIX FLAG...
build() {
  local started=$SECONDS built
  built=$(rocbuild install rccl -o rccl.allreduce-only=true --json --prefix "$@" | jq -c .built)
  expect "the $1 builds only RCCL ($((SECONDS - started)) s)" '["rccl"]' "$built"
}

# Git appends each pack that it receives to this file.
GIT_TRACE_PACKFILE=$work/received build commit --with-commit rccl=./systems#develop
received=$(stat --format %s received)
[ "$received" -lt 10000000 ] || fail "the commit fetched $received bytes"
echo "ok: the commit fetched $received bytes, of a repository of $(du -sm systems/.git | cut -f1) MiB"
build checkout --with-source rccl=systems
build patch --with-patch rccl=change.patch

grep --quiet "$message" commit/lib/librccl.so.1 || fail "the library lacks the change"
for other in checkout patch; do
  cmp {commit,"$other"}/lib/librccl.so.1 || fail "the $other gives another library than the commit"
done
expect_rccl_loads commit/lib/librccl.so.1
echo "ok: monorepo"
