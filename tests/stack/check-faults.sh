#!/bin/bash
# Kills rocbuild at random moments, then runs it on a disk that fills, across fetch, build, install,
# push and gc. After each run the store must be intact, the environment must work, and the same
# command must succeed. It needs user namespaces, for a small file system of its own.
# Usage: check-faults.sh ROCBUILD [RUNS]
set -euo pipefail
source "$(dirname "$0")/../helpers.sh"
if [ "${1:-}" != --inside ]; then
  script=$(realpath "$0") binary=$(realpath "$1")
  enter_work_folder
  unshare --map-root-user --mount "$script" --inside "$binary" "${2:-200}" "$work"
  exit
fi
binary=$2 runs=$3
cd "$4"
mkdir recipes disk
mount -t tmpfs -o size=16m tmpfs disk
RANDOM=1
rocbuild=("$binary" --root disk/root --recipes recipes --toolchain host)
show_logs() { cat log; echo "$fault $run, ${command[*]}:"; }

# A new edition of two packages, so that every verb has work.
new_edition() {
  edition=$((edition + 1))
  rm -rf top && mkdir top
  for part in 1 2 3 4; do head -c 30000 /dev/urandom > top/part$part; done
  echo "$edition" > top/edition
  tar -cf "$edition.tar" top
  cat > recipes/base.toml <<END
package = { name = "base", summary = "A fixture", license = "MIT" }
versions.1.sources = [{ url = "file://$PWD/$edition.tar", sha256 = "$(sha256sum "$edition.tar" | cut -c-64)" }]
build = { system = "script", script = 'cp * \$DESTDIR\$PREFIX' }
END
}
cat > recipes/app.toml <<'END'
package = { name = "app", summary = "A fixture", license = "MIT" }
versions.1.sources = []
depends.run = ["base"]
build.system = "script"
build.script = 'cd $PREFIX; sha256sum $PREFIX/part? $PREFIX/edition > $DESTDIR$PREFIX/sums'
END
install=(install app --prefix disk/p)
edition=0
new_edition
"${rocbuild[@]}" "${install[@]}" 2> log
"${rocbuild[@]}" cache keygen team &> log

# Sets `command` to the run's, after whatever must come before it.
prepare() {
  verb=$((run % 5))
  case $verb in
    0) new_edition; command=(fetch app) ;;
    1) command=("${install[@]}") ;;
    2) rm -rf disk/cache; command=(cache push app --cache disk/cache --key team.key) ;;
    3) command=(install base --prefix "disk/$fault-$run") ;;
    4) rm -f disk/{kill,full}-*; command=(gc --keep 1 --caches) ;;
  esac
}

is_tidy() { ! compgen -G "disk/root/scratch/*" > /dev/null; }

check() {
  "${rocbuild[@]}" verify &> log || fail "verify"
  sha256sum --check --quiet disk/p/sums &> log || fail "the environment is broken"
  "${rocbuild[@]}" "${command[@]}" &> log || fail "the next run"
  if [ $verb = 2 ]; then
    "${rocbuild[@]}" --root fresh install app --cache disk/cache --trust team.pub --no-build &> log || fail "the cache is broken"
    rm -rf fresh
  fi
  is_tidy || fail "litter in scratch"
}

# The kill comes within a window for each verb, which shrinks when the run ends first.
fault=kill hits=0 windows=(50000 200000 100000 50000 50000)
for ((run = 0; hits < runs || run % 5; run++)); do
  prepare
  "${rocbuild[@]}" "${command[@]}" &> log &
  sleep "$((RANDOM * windows[verb] / 32768))e-6"
  kill -KILL $! 2> /dev/null || true
  status=0
  wait $! 2> /dev/null || status=$?
  case $status in
    137) hits=$((hits + 1)) windows[verb]=$((windows[verb] * 21 / 20)) ;;
    0) windows[verb]=$((windows[verb] * 4 / 5)) ;;
    *) fail "exit status $status" ;;
  esac
  check
done
echo "ok: $hits runs were killed, of $run"

fault=full hits=0 pages=(36 110 40 3 1)
for ((run = 0; hits < runs || run % 5; run++)); do
  prepare
  fallocate --length $((($(stat --file-system --format %a disk) - RANDOM % pages[verb]) * 4096)) disk/filler
  status=0
  "${rocbuild[@]}" "${command[@]}" &> log || status=$?
  rm disk/filler
  if [ $status != 0 ]; then
    [ $status = 1 ] || fail "exit status $status"
    grep -qE 'No space left|disk is full' log || fail "the cause is not named"
    is_tidy || fail "the failed run left litter"
    hits=$((hits + 1))
  fi
  check
done
echo "ok: $hits runs met a full disk, of $run"
