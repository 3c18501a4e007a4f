#!/bin/bash
# Fuzzes each of rocbuild's own parsers. It needs `cargo install --locked cargo-fuzz`, cc and Python.
# Usage: fuzz.sh [SECONDS_FOR_EACH [TARGET...]]
set -euo pipefail
targets=(words document binary archive)
seconds=${1:-60}
[ $# -le 1 ] || targets=("${@:2}")

# The fuzzer's crate is all boilerplate, so it is generated.
mkdir -p "$(dirname "$0")/../target/fuzz/targets"
cd "$(dirname "$0")/../target/fuzz"
cat > Cargo.toml <<END
package = { name = "rocbuild-fuzz", version = "0.0.0", edition = "2024", metadata = { cargo-fuzz = true } }
dependencies = { libfuzzer-sys = "0.4", rocbuild = { path = "../.." } }
END
for target in "${targets[@]}"; do
  printf '[[bin]]\nname = "%s"\npath = "targets/%s.rs"\n' "$target" "$target" >> Cargo.toml
  echo "#![no_main] libfuzzer_sys::fuzz_target!(|data: &[u8]| rocbuild::testing::fuzzing::$target(data));" > "targets/$target.rs"
done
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
tar -b 1 -cf corpus/archive/tar targets
gzip -c corpus/archive/tar > corpus/archive/gzip
xz -c corpus/archive/tar > corpus/archive/xz
xz -c --format=lzma corpus/archive/tar > corpus/archive/lzma
ar rc corpus/binary/static corpus/binary/{bundle,library}
python3 -m zipfile -c corpus/archive/zip targets

cargo fuzz build --fuzz-dir . --sanitizer none --codegen-units 16
printf '%s\n' "${targets[@]}" | xargs -P "$(nproc)" -I TARGET cargo fuzz run --fuzz-dir . --sanitizer none \
  --codegen-units 16 TARGET -- -max_total_time="$seconds" -timeout=20 -max_len=16384 -rss_limit_mb=4096 -print_final_stats=1
