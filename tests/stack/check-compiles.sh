#!/bin/bash
# In each of clang's ways to build C, C++ and HIP, a build's output must be that of clang alone, also from the cache.
# ROOT has the baseline's HIP, from Debian's sources.
# Usage: check-compiles.sh ROCBUILD ROOT
set -euo pipefail
work=$(mktemp -d)
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
mkdir "$work/recipes"
cat > "$work/recipes/ways.toml" <<'END'
package = { name = "ways", summary = "A fixture", license = "MIT" }
versions.1.sources = []
depends = { build = ["hipify"], run = ["hip"] }
gpu = {}
build.system = "script"
build.pure_tools = ["hipify-perl"]
build.script = '''
echo '#include "value.h"
__attribute__((global)) void set(int *to) { *to = VALUE; }' > kernel.hip
compile() {
  rm -f kernel.[do] kernel.so
  amdclang++ --offload-arch=gfx90a --offload-arch=gfx1100 -nogpuinc -include hip.h -O2 -fPIC "$@" $depfile -c kernel.hip
  amdclang++ --offload-arch=gfx90a --offload-arch=gfx1100 --hip-link -shared "$@" kernel.o -o kernel.so
  cat kernel.d kernel.o kernel.so | sha256sum
}
one_job() {
  rm -f one.[do]
  "$@" -MD -o one.o
  cat one.d one.o | sha256sum
}
translate() {
  rm -f kernel.cpp
  hipify-perl -quiet-warnings kernel.cu -o kernel.cpp
  cat kernel.cpp
}
alone() ( unset LD_PRELOAD COMPILER_PATH CC_PRINT_PROC_STAT; "$@" )
same() {
  expected=$(alone "$@") first=$("$@") again=$("$@")
  [ "$first" = "$expected" ] && [ "$again" = "$expected" ] || { echo "error: other bytes with $*"; exit 1; }
  echo "ok: the same bytes with $*"
}
compare() { same compile "$@"; }
echo 'struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, struct stream *);' > hip.h
echo '#define VALUE 1' > value.h
depfile=-MD
compare -g
compare -fgpu-rdc
compare --offload-new-driver
compare --offload-compress
compare -save-temps
printf '#include <stddef.h>\n#define VALUE 2\n' > value.h
depfile=-MMD
compare -g
# The driver would run each of these in its own process. Each step changes the result, but not the command.
mkdir first second
echo '#include <stdio.h>
#include <number.h>
#if __has_include(<more.h>)
int more;
#endif
const char *date = __DATE__;
int number = NUMBER;
__asm__(".incbin \"blob\"");' > plain.c
echo '-g -O2 -Ifirst -Isecond' > options
echo '#define NUMBER 1' > second/number.h
echo 1 > blob
for change in true 'echo "#define NUMBER 2" > first/number.h' 'touch first/more.h' 'echo 2 > blob' \
    'export SOURCE_DATE_EPOCH=1000000000'; do
  eval "$change"
  same one_job cc @options -c plain.c
done
same one_job c++ @options -x c++ -S plain.c
same one_job amdclang++ --offload-arch=gfx90a --offload-device-only -nogpuinc -include hip.h -S kernel.hip
(unset SOURCE_DATE_EPOCH; cc @options -c plain.c)
cc @options -c -x c-header second/number.h -o number.pch
same one_job cc @options -include-pch number.pch -c plain.c
for call in cudaMalloc cudaFree; do
  echo "$call(0);" > kernel.cu
  same translate
done
# CMake's checks have random names, and the second run must take them from the cache all the same.
echo 'cmake_minimum_required(VERSION 3.25)
project(checks CXX)
include(CheckCXXCompilerFlag)
check_cxx_compiler_flag("-xhip --offload-arch=gfx90a" KNOWN)
check_cxx_compiler_flag("-xhip --offload-arch=gfx9999" UNKNOWN)' > CMakeLists.txt
configure() {
  rm -rf checks
  CXX=hipcc cmake -G Ninja -B checks > /dev/null
  grep KNOWN: checks/CMakeCache.txt | xargs | grep -x 'KNOWN:INTERNAL=1 UNKNOWN:INTERNAL='
}
same configure
# The compiler's passes must run on jemalloc, and the driver, like the rest of the build, must not.
export MALLOC_CONF=stats_print:true
echo '#define VALUE 3' > value.h
amdclang++ --offload-arch=gfx90a -nogpuinc -include hip.h -c kernel.hip 2> said
grep -q 'jemalloc statistics' said
amdclang++ --version > said 2>&1
if grep -q 'jemalloc statistics' said; then exit 1; fi
unset MALLOC_CONF
echo 'ok: only the jobs of clang run on jemalloc'
echo '#error expected' > value.h
if amdclang++ --offload-arch=gfx90a --offload-arch=gfx1100 -nogpuinc -c kernel.hip 2> said; then exit 1; fi
grep -q 'value.h:1:2: error: expected' said
install -D kernel.so $DESTDIR$PREFIX/lib/libkernel.so
'''
END
# A root that is kept must build it again.
echo "build.env.RUN = '$work'" >> "$work/recipes/ways.toml"
rm -rf "$2/links/ways"
rocbuild=("$1" --root "$2" --sources debian --recipes "$work/recipes" --gpu "gfx90a,gfx1100")
"${rocbuild[@]}" install ways --prefix "$work/rocm"
"${rocbuild[@]}" log ways > "$work/log"
grep '^ok: ' "$work/log"
# Five of the comparisons of HIP can be cached. Each has three passes, and takes them from the cache the second time.
# Seven single jobs can be too. The compile that reads the clock adds one job, and the check of jemalloc two.
# CMake has six passes, which are all cached the second time.
for said in 'from the cache: 28 of 59 compiles' '12 of 23 bundles, 2 of 4 runs of pure tools' 'asks for the date' \
  'the option -include-pch is unknown'; do
  grep -F "$said" "$work/log" || { tail "$work/log"; exit 1; }
done
