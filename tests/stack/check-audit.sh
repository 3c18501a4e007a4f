#!/bin/bash
# Audits Debian's own builds of librccl, and compares the reports with binutils and ldd. The
# packages are fetched with a private source list and unpacked, never installed.
# It needs apt set up for Debian, cc, binutils, GNU time and jq.
# Usage: check-audit.sh ROCBUILD
set -euo pipefail
source "$(dirname "$0")/../helpers.sh"
rocbuild=$(realpath "$1")
enter_work_folder

# shellcheck disable=SC2016 # apt fills these in
archive=$(apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' |
  awk '$2 ~ /-updates$/ && !found++ { print $1 }')
[ -n "$archive" ] || fail "apt is not set up for Debian"

# Unpacks librccl1 of suite $1 into a folder of that name, and checks its version against $2.
fetch() {
  local state=$work/apt-$1
  mkdir -p "$state"/{lists/partial,cache/archives/partial,empty}
  # An older keyring lacks newer suites' keys, and nothing that is fetched is run.
  echo "deb [trusted=yes arch=amd64 target=Packages] $archive $1 main" > "$state/sources.list"
  cat > "$state/apt.conf" << END
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
Dir::Etc::SourceList "$state/sources.list";
Dir::Etc::SourceParts "$state/empty";
Dir::State::Lists "$state/lists";
Dir::State::status "/dev/null";
Dir::Cache "$state/cache";
APT::Sandbox::User "$(id -un)";
END
  (cd "$state" && apt-get -c apt.conf update --error-on=any && apt-get -c apt.conf download librccl1) \
    > log 2>&1 || { cat log >&2; exit 1; }
  expect "$1 serves RCCL $2" "$2" "$(dpkg-deb --field "$state"/*.deb Version | cut -d- -f1)"
  dpkg-deb --extract "$state"/*.deb "$1"
}

# Audits suite $1's library into `report`. Its ROCm is not installed, so the status must be 1.
audit() {
  local status=0
  library=$1/usr/lib/x86_64-linux-gnu/librccl.so.1
  env -i /usr/bin/time --quiet --format %M --output kibibytes \
    "$rocbuild" --root root audit "$library" --json "${@:2}" > report 2> log || status=$?
  expect "$1: the exit status tells of problems" 1 "$status"
}
query() { jq --raw-output "$1" report | paste -sd' '; }
ids() { grep --text --only-matching 'amdhsa--gfx[0-9a-z:+-]*' | cut -d- -f3- | LC_ALL=C sort -u | paste -sd' '; }
# The first $1 bytes of the library's device code.
fatbin() {
  local offset
  offset=$(objdump --section-headers "$library" | awk '$2 == ".hip_fatbin" { print $6 }')
  dd if="$library" iflag=skip_bytes,count_bytes skip=$((16#$offset)) count="$1" status=none
}
common() {
  expect "$1: the oldest glibc is the newest that readelf shows" \
    "$(readelf --version-info "$library" | sed -n 's/.*Name: GLIBC_\([0-9.]\+\).*/\1/p' | sort -V | tail -1)" \
    "$(query .glibc)"
  expect "$1: the unresolved libraries are the real loader's" \
    "$(env -i /usr/bin/ldd "$library" 2> log | awk '/=> not found/ { print $1 }' | LC_ALL=C sort -u | paste -sd' ')" \
    "$(query '.libraries[] | select(.path == null) | .name')"
  expect "$1: it took $(cat kibibytes) KiB, which is within 100 MiB" 1 $(($(cat kibibytes) <= 100 * 1024))
}
gpu_problems() { query '.findings[] | select(.kind == "gpu" and .level == "problem") | .detail | split(" ")[-1]'; }

fetch trixie 5.4.3
audit trixie --gpu mi250x,mi300x,gfx906:xnack+
expect "trixie: ten targets" \
  "gfx1010 gfx1030 gfx1100 gfx1101 gfx1102 gfx803 gfx900 gfx906 gfx908 gfx90a" \
  "$(query '.gpu_targets[]')"
expect "trixie: they are those of the bundle's table" "$(fatbin 4096 | ids)" "$(query '.gpu_targets[]')"
expect "trixie: one of three GPUs has no code" gfx942 "$(gpu_problems)"
common trixie

fetch experimental 7.2.4
audit experimental --gpu mi250x,mi300x,gfx906:xnack+
expect "experimental: the bundle is compressed" CCOB "$(fatbin 4)"
expect "experimental: nine targets" \
  "gfx1030 gfx1100 gfx1101 gfx1200 gfx1201 gfx908 gfx90a gfx942 gfx950" "$(query '.gpu_targets[]')"
expect "experimental: one of three GPUs has no code" "gfx906:xnack+" "$(gpu_problems)"
common experimental

# A consumer that was built for the newer release, and is offered the older one.
echo 'void ncclAllReduce(), ncclCommSplit(); void f() { ncclAllReduce(); ncclCommSplit(); }' > consumer.c
cc -shared -fPIC -o consumer.so consumer.c "$library" -Wl,--disable-new-dtags,-rpath,"$work/${library%/*}"
newer=$work/$library
audit trixie --for consumer.so
expect "the consumer's RPATH wins" "$newer RPATH" "$(query '.consumer | .loads, .via')"
expect "the newer symbol is named" ncclCommSplit "$(query '.consumer.missing_symbols[]')"
