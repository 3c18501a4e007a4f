#!/bin/bash
# Builds a released commit from git's history, with its own Cargo.lock, and prints the path of its binary.
# It shares the checkout's target folder, so a dependency that both build in the same way is compiled once.
# Usage: build-released.sh COMMIT
set -euo pipefail
source "$(dirname "$0")/../helpers.sh"
commit=$1 name=rocbuild-${1:0:7}
cd "$repository"
target=$(cargo metadata --locked --no-deps --format-version 1 | jq -r .target_directory)
source=$target/released/$name

if [ ! -d "$source" ]; then
  git cat-file -e "$commit^{commit}" || fail "this clone lacks the released commit; run 'git fetch --unshallow'"
  rm -rf "$source.part"
  mkdir -p "$source.part"
  git archive "$commit" | tar -x -C "$source.part"
  # Under another name, the release's artifacts do not replace the checkout's.
  sed -i "s/^name = \"rocbuild\"$/name = \"$name\"/" "$source.part"/Cargo.{toml,lock}
  # Cargo shares a dependency only between equal profiles, so the release takes the checkout's. In both manifests the
  # profiles come last.
  sed -i '/^\[profile\./,$d' "$source.part/Cargo.toml"
  {
    printf '[lib]\nname = "rocbuild"\n\n[workspace]\n\n'
    sed -n '/^\[profile\./,$p' Cargo.toml
  } >> "$source.part/Cargo.toml"
  mv "$source.part" "$source"
fi
# Cargo looks for .cargo/config.toml from the current folder up. So a release's own compiler flags, which would make
# Cargo compile every dependency again, do not apply here.
cargo build --locked --manifest-path "$source/Cargo.toml" --target-dir "$target" --bin "$name"
echo "$target/debug/$name"
