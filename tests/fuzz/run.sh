#!/bin/bash
# Fuzzes each of rocbuild's own parsers. It needs `cargo install --locked cargo-fuzz`, cc and Python.
# Usage: run.sh [SECONDS_FOR_EACH]
set -euo pipefail
cd "$(dirname "$0")"
cp ../../Cargo.lock .
mkdir -p corpus/{words,document,binary,archive}
sed -n 's/.*when = "\([^"]*\)".*/\1/p' ../../recipes/*.toml | sort -u | split -l 1 - corpus/words/when-
printf 'gfx90a:sramecc-:xnack+;mi300x' > corpus/words/targets
printf '{dep:hip}/{{prefix}}/{gpu_targets:,}' > corpus/words/template
for name in fmt glog numactl hpcg; do
  sed "s/^name = \"$name\"/name = \"fmt\"/" ../../recipes/$name.toml > corpus/document/$name
done
cp ../../profiles/baseline.toml corpus/document
echo 'int puts(const char *); int f(void) { return puts(""); }' |
  cc -shared -fPIC -s -Wl,-rpath,/x,-soname,x,-z,noseparate-code -x c -o corpus/binary/library -
printf '__CLANG_OFFLOAD_BUNDLE__\1\0\0\0\0\0\0\0\127\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0\37\0\0\0\0\0\0\0hipv4-amdgcn-amd-amdhsa--gfx90ax' > corpus/binary/bundle
printf 'CCOB\3\0\1\0' > corpus/binary/compressed
tar -b 1 -cf corpus/archive/tar targets/words.rs
python3 -m zipfile -c corpus/archive/zip targets

for target in words document binary archive; do
  cargo fuzz run --fuzz-dir . --dev --sanitizer none $target -- -max_total_time="${1:-60}" -timeout=20 -max_len=16384
done
