#!/bin/bash
# Kills install, gc, repair and push before each of their renames, links and syncs, on an ext4 image.
# Each time it checks the disk as the kill left it, and a copy of the image, which is what a power cut
# would leave. Run it as root, on a kernel with loop devices.
# Usage: check-crashes.sh ROCBUILD
set -euo pipefail
source "$(dirname "$0")/../helpers.sh"
if [ "${1:-}" != --inside ]; then
  script=$(realpath "$0") binary=$(realpath "$1")
  enter_work_folder
  cc -o kill-at "$repository/tests/stack/kill-at.c"
  unshare --mount "$script" --inside "$binary" "$work"
  exit
fi
rocbuild=("$2" --root disk/root --recipes recipes --toolchain host)
cd "$3"
mkdir recipes disk top
show_logs() { cat log; echo "$verb, at call $point, after the $fault:"; }
run() { "${rocbuild[@]}" "$@" &> log || fail "$*"; }
# With so long a commit interval, only a sync gets anything into the image.
attach() { mount -o loop,commit=600,noauto_da_alloc "$1" disk; }

edition() {
  echo "$1" > top/edition
  tar --mtime=@0 -cf "$1.tar" top
  cat > recipes/base.toml <<END
package = { name = "base", summary = "A fixture", license = "MIT" }
versions.1.sources = [{ url = "file://$PWD/$1.tar", sha256 = "$(sha256sum "$1.tar" | cut -c-64)" }]
build = { system = "script", script = 'cp edition \$DESTDIR\$PREFIX; echo base > \$DESTDIR\$PREFIX/name' }
END
}
cat > recipes/app.toml <<'END'
package = { name = "app", summary = "A fixture", license = "MIT" }
versions.1.sources = []
depends.run = ["base"]
build.system = "script"
build.script = 'cd $DESTDIR$PREFIX; sha256sum $PREFIX/edition > sums; for n in $(seq 20); do mkdir $n; done'
END
install=(install app --prefix disk/p)
cache=(--cache disk/cache --trust rocbuild.pub)

verb=setup point=0 fault=start
truncate -s 16M clean.img
mkfs.ext4 -q clean.img
attach clean.img
run cache keygen
for number in 1 2; do
  edition $number
  run "${install[@]}"
done
umount disk

# `prepare_VERB` sets up the disk and `command`. `done_VERB` holds once that has reported success.
prepare_install() { edition 3; command=("${install[@]}"); }
done_install() { [ "$(cat disk/p/edition)" = 3 ]; }
prepare_gc() { command=(gc --keep 1 --caches); }
done_gc() { [ ! -e disk/.p.rocbuild/1.json ]; }
prepare_repair() {
  echo damage > disk/p/name
  stored=$("${rocbuild[@]}" path app)
  touch "$stored/stray"
  : > disk/.p.rocbuild/1.json
  command=(verify --repair)
}
done_repair() { [ "$(cat disk/p/name disk/.p.rocbuild/1/name)" = $'base\nbase' ] && "${rocbuild[@]}" verify &> log; }
prepare_push() { command=(cache push app "${cache[@]}"); }
done_push() { rm -rf fresh && "${rocbuild[@]}" --root fresh install app "${cache[@]}" --no-build &> log; }

check() {
  [ "$status" != 0 ] || "done_$verb" || fail "what was reported done is lost"
  sha256sum --check --quiet disk/p/sums &> log || fail "the environment is broken"
  [ "$verb" = repair ] || run verify
  run "${command[@]}"
  "done_$verb" || fail "the next run did not finish the work"
  [ "$verb" = gc ] || run rollback --prefix disk/p --to 1
  run gc
  run verify
  find disk/root disk/.p.rocbuild -name '*.discarded' -o -name '.rocbuild-partial-*' -o -name fresh > log
  [ ! -s log ] || fail "gc left litter"
  umount disk
}

for verb in install gc repair push; do
  point=0 status=137
  while [ $status = 137 ]; do
    point=$((point + 1)) fault=kill status=0
    edition 2
    cp clean.img live.img
    attach live.img
    "prepare_$verb"
    sync --file-system disk
    ./kill-at $point "${rocbuild[@]}" "${command[@]}" &> log || status=$?
    [ $status = 137 ] || [ $status = 0 ] || fail "exit status $status"
    cp live.img cut.img
    check
    fault="power cut"
    attach cut.img
    check
  done
  [ $point -gt 5 ] || fail "too few calls were seen"
  echo "ok: $verb recovers from a kill and a power cut at each of $((point - 1)) calls, and at its end"
done
