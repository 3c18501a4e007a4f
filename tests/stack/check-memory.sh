#!/bin/bash
# Under a real cgroup limit that kills a plain parallel build, rocbuild must finish. Run it as root.
# Usage: check-memory.sh ROCBUILD
set -euo pipefail
binary=$(realpath "$1") work=$(mktemp -d)
cd "$work"
own=$(sed -n 's/^[0-9]*:memory://p' /proc/self/cgroup)
if [ -n "$own" ]; then
  group=/sys/fs/cgroup/memory$own/rocbuild-$$ limit=memory.limit_in_bytes swap=memory.swappiness
else
  group=/sys/fs/cgroup/rocbuild-$$ limit=memory.max swap=memory.swap.max
fi
mkdir "$group"
trap 'rmdir "$group"; rm -rf "$work"' EXIT
echo 400M > "$group/$limit"
echo 0 > "$group/$swap"
limited() (echo $BASHPID > "$group/cgroup.procs" && exec "$@")

# One small step, then four that take 250 MB each.
mkdir top recipes
cat > top/CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.16)
project(greedy NONE)
add_custom_command(OUTPUT small COMMAND sh -c "echo once >> small" VERBATIM)
foreach(name a b c d)
  add_custom_command(OUTPUT ${name} DEPENDS small VERBATIM
    COMMAND /usr/bin/python3 -c "held = b'x' * 250_000_000; import time; time.sleep(1.5); open('${name}', 'w')")
endforeach()
add_custom_target(objects ALL DEPENDS a b c d)
install(FILES ${CMAKE_BINARY_DIR}/small DESTINATION .)
END
tar -cf greedy.tar top
cat > recipes/greedy.toml <<END
package = { name = "greedy", summary = "A fixture", license = "MIT" }
versions.1.sources = [{ url = "file://$work/greedy.tar", sha256 = "$(sha256sum greedy.tar | cut -c-64)" }]
build.system = "cmake"
END

cmake -S top -B plain -G Ninja > log
if limited ninja -C plain -j4 > log; then echo "FAILED: the limit does not stop a plain build" >&2; exit 1; fi
echo "ok: plain Ninja at -j4 is killed"

install() { limited "$binary" --root root --recipes recipes --toolchain host install greedy -j4 --prefix p 2>&1 | tee log; }
install
grep -q 'ran out of memory' log
test "$(cat p/small)" = once
echo "ok: rocbuild goes on with fewer jobs, and keeps what was finished"
echo 'build.env.AGAIN = "yes"' >> recipes/greedy.toml
install
test "$(grep -c 'to fit in memory' log) $(grep -c 'ran out of memory' log)" = '1 0'
echo "ok: the next build fits from the start"
