#!/bin/bash
# Builds the released commit from git's history, and prints the path of its binary.
# It shares the checkout's target folder, so the dependencies that both have are compiled once.
set -euo pipefail
commit=caf84d4b6259f0c2e282a11df2787aaeee919b90
cd "$(dirname "$0")/../.."
target=$(cargo metadata --locked --no-deps --format-version 1 | jq -r .target_directory)
source=$target/released-$commit

if [ ! -d "$source" ]; then
  if ! git cat-file -e "$commit^{commit}"; then
    echo "this clone lacks the released commit; run 'git fetch --unshallow'" >&2
    exit 1
  fi
  rm -rf "$source.part"
  mkdir -p "$source.part"
  git archive "$commit" | tar -x -C "$source.part"
  # Under another name, its artifacts do not replace the checkout's.
  sed -i 's/^name = "rocbuild"$/name = "rocbuild-released"/' "$source.part"/Cargo.{toml,lock}
  printf '\n[lib]\nname = "rocbuild"\n\n[workspace]\n' >> "$source.part/Cargo.toml"
  mv "$source.part" "$source"
fi
cargo build --locked --manifest-path "$source/Cargo.toml" --target-dir "$target" --bin rocbuild-released
echo "$target/debug/rocbuild-released"
