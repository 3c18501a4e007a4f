#!/bin/bash
# In each of clang's ways to build HIP, a build's output must be that of clang alone, also from the cache.
# ROOT has the baseline's HIP, from Debian's sources.
# Usage: check-compiles.sh ROCBUILD ROOT
set -euo pipefail
work=$(mktemp -d)
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
mkdir "$work/recipes"
cat > "$work/recipes/ways.toml" <<'END'
package = { name = "ways", summary = "A fixture", license = "MIT" }
versions.1.sources = []
depends.run = ["hip"]
gpu = {}
build.system = "script"
build.script = '''
echo '#include "value.h"
__attribute__((global)) void set(int *to) { *to = VALUE; }' > kernel.hip
compile() {
  rm -f kernel.[do] kernel.so
  amdclang++ --offload-arch=gfx90a --offload-arch=gfx1100 -nogpuinc -include hip.h -O2 -fPIC "$@" $depfile -c kernel.hip
  amdclang++ --offload-arch=gfx90a --offload-arch=gfx1100 --hip-link -shared "$@" kernel.o -o kernel.so
  cat kernel.d kernel.o kernel.so | sha256sum
}
alone() ( unset LD_PRELOAD COMPILER_PATH; compile "$@" )
compare() {
  expected=$(alone "$@") first=$(compile "$@") again=$(compile "$@")
  [ "$first" = "$expected" ] && [ "$again" = "$expected" ] || { echo "error: other bytes with $*"; exit 1; }
  echo "ok: the same bytes with $*"
}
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
# Five of the comparisons can be cached. Each has three passes, and takes them from the cache the second time.
# The check of jemalloc adds two passes.
grep -F 'from the cache: 15 of 32 HIP compiles' "$work/log" || { tail "$work/log"; exit 1; }
