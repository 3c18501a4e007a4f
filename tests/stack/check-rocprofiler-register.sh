#!/bin/bash
# Builds ROCR and HIP with rocprofiler-register on, against Debian's binary package as an external. That package needs
# glibc 2.38, so the result runs in a Debian root that this makes in WORK. Run it as root on Debian.
# Usage: check-rocprofiler-register.sh ROCBUILD ROOT WORK [OPTION...]
set -euo pipefail
source "$(dirname "$0")/../simulator/helpers.sh"
rocbuild=$(realpath "$1") root=$(realpath "$2") kept=$(realpath -m "$3")
shift 3
system=$kept/experimental-register external=$kept/rocprofiler-register prefix=$kept/hip-with-register

"$repository/tests/stack/debian-root.sh" "$system" experimental librocprofiler-register-0-dev
# The package gets a prefix of its own, since builds must not find the root's C library beside it.
mkdir -p "$external"
(cd "$system/usr" && cp -a --parents include/rocprofiler-register lib/*/librocprofiler-register.* \
  lib/*/cmake/rocprofiler-register "$external")
enter_work_folder "$kept"
# shellcheck disable=SC2016
version=$(dpkg-query --admindir "$system/var/lib/dpkg" --show --showformat '${Version}' librocprofiler-register-0)
cat > register.toml <<END
externals.rocprofiler-register = { prefix = "$external", version = "${version%%[+~-]*}" }
options.hip.rocprofiler-register = true
options.rocr-runtime.rocprofiler-register = true
END
"$rocbuild" --root "$root" --no-project --gpu gfx90a --profile ./register.toml "$@" install hip --prefix "$prefix"

for library in libhsa-runtime64 libamdhip64; do
  readelf --dynamic "$prefix/lib/$library.so" | grep -q 'NEEDED.*librocprofiler-register.so.0' ||
    fail "$library does not link rocprofiler-register"
done

rm -rf "$system/opt/hip"
cp -a "$prefix/." "$system/opt/hip"
cc -shared -fPIC -o "$system/opt/librocprofiler-sdk.so" "$repository/tests/stack/profiler.c"
cc -xc -o "$system/opt/count" - -L"$prefix/lib" -lamdhip64 -Wl,--allow-shlib-undefined,-rpath,/opt/hip/lib <<END
#include <stdio.h>
int hipGetDeviceCount(int *count);
int main(void) { int count = 0; return hipGetDeviceCount(&count) || printf("%d GPUs\n", count) < 0; }
END

simulate /opt/hip --root "$system" -- /opt/count || fail "HIP does not start"
expect "with no profiler, HIP finds the simulated GPUs" "2 GPUs" "$(cat output)"
# The simulator is itself a preloaded library.
# shellcheck disable=SC2016
simulate /opt/hip --root "$system" -- sh -c 'LD_PRELOAD="$LD_PRELOAD /opt/librocprofiler-sdk.so" /opt/count' ||
  fail "HIP does not start with a profiler"
expect "a profiler is handed the tables of both runtimes" "2 GPUs,table hip,table hsa" \
  "$(grep -v hip_compiler output | LC_ALL=C sort | paste -sd,)"
