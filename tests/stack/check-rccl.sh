#!/bin/bash
# Checks an installed baseline RCCL from outside, with the host's own tools. It needs no GPU.
# Usage: check-rccl.sh PREFIX [TARGET]
set -euo pipefail
prefix=$(realpath --no-symlinks "$1") target=${2:-gfx90a}
here=$(realpath "$(dirname "$0")")
library=$prefix/lib/librccl.so.1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

expect() {
  [[ $3 == "$2"* ]] || { echo "FAILED: $1: expected '$2', got '$3'" >&2; exit 1; }
  echo "ok: $1"
}
# Nothing of the caller's may help.
plainly() { env -i PATH=/usr/bin:/bin "$@"; }
quietly() { plainly "$@" > log 2>&1 || { cat log >&2; exit 1; }; }

nm --dynamic --defined-only --format=just-symbols "$library" > exported
grep -v '^#' "$here/rccl-5.4.3.symbols" > wanted
expect "every API symbol is exported" "$(wc -l < wanted)." "$(grep -cxFf exported wanted)."

objcopy --dump-section .hip_fatbin=fatbin "$library" copy
"$prefix/lib/llvm/bin/clang-offload-bundler" --list --type=o --input=fatbin > bundles
expect "it holds code for $target alone" "$target." "$(sed -n 's/.*-gfx/gfx/p' bundles | paste -sd,)."

plainly cc -o load "$here/load.c" -ldl
expect "it loads with no variable set" 21304 "$(env -i ./load "$library")"
expect "it loads after the host's libstdc++" 21304 "$(env -i ./load libstdc++.so.6 "$library")"

plainly g++ -D__HIP_PLATFORM_AMD__ -I"$prefix/include" -o host "$here/consumer/main.cpp" \
  -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" -lrccl
expect "the host's g++ links against it" "RCCL 21304" "$(env -i ./host)"

quietly cmake -S "$here/consumer" -B consumer -DCMAKE_PREFIX_PATH="$prefix" \
  -DCMAKE_CXX_COMPILER="$prefix/bin/hipcc" -DGPU_TARGETS="$target"
quietly cmake --build consumer
expect "find_package(rccl) works with hipcc" "RCCL 21304" "$(env -i consumer/consumer)"

quietly cmake -S "$here/consumer" -B by-gcc -DCMAKE_PREFIX_PATH="$prefix"
quietly cmake --build by-gcc
expect "with g++, the run path names no generation" "[$prefix/lib]" \
  "$(readelf --dynamic by-gcc/consumer | sed -n 's/.*Library r[a-z]*path: //p')"

mkdir by-variable
cat > by-variable/CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.21)
project(by_variable CXX)
find_package(rccl REQUIRED)
add_executable(consumer "$here/consumer/main.cpp")
target_link_libraries(consumer \${RCCL_LIBRARIES})
END
quietly cmake -S by-variable -B by-variable -DCMAKE_PREFIX_PATH="$prefix"
quietly cmake --build by-variable
expect "RCCL_LIBRARIES can be linked to" "RCCL 21304" "$(env -i by-variable/consumer)"

quietly cmake -S "$here/hip-language" -B hip -DCMAKE_PREFIX_PATH="$prefix" \
  -DCMAKE_HIP_COMPILER="$prefix/lib/llvm/bin/clang++" -DCMAKE_HIP_ARCHITECTURES="$target"
quietly cmake --build hip
expect "enable_language(HIP) works beside g++" "launch: hip" "$(env -i hip/hip_language)"

targets_of() {
  objcopy --dump-section .hip_fatbin=fatbin "$1" copy
  "$prefix/lib/llvm/bin/clang-offload-bundler" --list --type=o --input=fatbin | sed -n 's/.*-gfx/gfx/p' | paste -sd,
}
quietly "$prefix/bin/hipcc" -c "$here/hip-language/kernel.hip" -o kernel.o
expect "plain hipcc builds for the environment's target" "$target." "$(targets_of kernel.o)."

quietly env PATH="$prefix/bin:/usr/bin:/bin" cmake -S "$here/hip-language" -B default -DCMAKE_PREFIX_PATH="$prefix"
quietly cmake --build default
expect "so does CMake" "$target." "$(targets_of default/hip_language)."
