#!/bin/sh
# Installs the programs that the tests drive, where they are missing, and runs the tests.
set -eu
cd "$(dirname "$0")/.."

missing=
for need in bwrap:bubblewrap cmake:cmake ninja:ninja-build make:make cc:gcc c++:g++ git:git patch:patch fish:fish \
    /usr/bin/python3:python3 minisign:minisign openssl:openssl umoci:umoci docker-registry:docker-registry \
    /usr/share/lmod/lmod/libexec/lmod:lmod; do
  command -v "${need%:*}" > /dev/null || missing="$missing ${need#*:}"
done
for module in pip setuptools wheel; do
  /usr/bin/python3 -c "import $module" 2> /dev/null || missing="$missing python3-$module"
done
if [ -n "$missing" ]; then
  [ "$(id -u)" = 0 ] && as_root='env' || as_root='sudo'
  # A vendor's repository that is out of reach is no reason to stop.
  $as_root apt-get update || true
  # shellcheck disable=SC2086 # one word for each package
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $missing
fi

exec cargo test --locked "$@"
