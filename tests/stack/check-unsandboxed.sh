#!/bin/bash
# Builds as a user who is not root, on a host that refuses user namespaces. Run it as root.
# Usage: check-unsandboxed.sh ROCBUILD [PACKAGE [OPTION...]]    The package is rccl by default.
set -euo pipefail
here=$(realpath "$(dirname "$0")") package=${2:-rccl}
work=$(mktemp -d /var/tmp/unsandboxed.XXXXXX)
trap 'rm -rf "$work"' EXIT
install "$1" "$work/rocbuild"
cd "$work"
chown nobody .
chmod 755 .

# The limit on user namespaces is each namespace's own, so the machine's stays as it is.
mkfifo mapped
# shellcheck disable=SC2016 # the inner shell expands it
unshare --user sh -ec 'read -r _ < mapped; exec sh -ec "$0" sh "$@"' \
  'echo 0 > /proc/sys/user/max_user_namespaces; exec "$@"' \
  setpriv --reuid nobody --regid nogroup --clear-groups \
  env HOME="$work" PATH=/usr/local/bin:/usr/bin:/bin \
  ./rocbuild --root root --sources debian --gpu gfx90a install "$package" --prefix rocm "${@:3}" &
{
  echo '0 0 65536' > /proc/$!/uid_map
  echo '0 0 65536' > /proc/$!/gid_map
  echo
} > mapped
wait $!

levels=$(grep -ho '"isolation": *"[a-z]*"' root/store/*.json | sort -u)
[[ $levels = *landlock* || $levels = *environment* ]]
echo "ok: $package was built without namespaces:" "$levels"
[ "$package" != rccl ] || "$here/check-rccl.sh" "$work/rocm"
