#!/bin/bash
# A host with no apt plans only tested packages, and gets their files from Debian's pool or else from its snapshot service.
# Both are replaced on loopback. ROOT has fetched the baseline's sources through apt.
# Usage: check-sources.sh ROCBUILD ROOT
set -euo pipefail
source "$(dirname "$0")/../helpers.sh"
rocbuild=$(realpath "$1") root=$(realpath "$2")
enter_work_folder

python3 "$repository/tests/stack/debian_services.py" "$root" served
python3 -u -m http.server --bind 127.0.0.1 --directory served 0 > address 2> requests &
server=$!
trap 'kill $server; chmod -R u+w "$work"; rm -rf "$work"' EXIT
until url=$(grep -o 'http://[0-9.:]*' address); do
  kill -0 $server
  sleep 0.1
done

# without_apt ARCHIVE ARGUMENT...: each archive has a root of its own.
without_apt() {
  env -i PATH=/nonexistent ROCBUILD_DEBIAN_ARCHIVE="$url/$1" ROCBUILD_DEBIAN_SNAPSHOTS="$url/snapshots" \
    "$rocbuild" --root "$1" --gpu gfx90a --json "${@:2}"
}
served() { grep -c "GET /$1.* 200 " requests || true; }

expect "no package is untested" 0 "$(without_apt debian plan rccl | jq '[.packages[] | select(.status == "untested")] | length')"
count=$(without_apt debian fetch rccl --no-toolchain | jq '[.sources[].path] | unique | length')
[ "$count" -gt 0 ] || fail "nothing was fetched"
expect "all $count files come from the pool" "$count 0" "$(served debian/pool/) $(served snapshots/)"
without_apt emptied fetch rccl --no-toolchain > /dev/null 2> notes || fail "$(cat notes)"
expect "where the pool answers 404, all come from the snapshot service" "$count" "$(served snapshots/file/)"
