#!/bin/bash
# Builds the spec of RCCL 5.4.3 with rpmbuild, and runs the packaged library's all-reduce on simulated GPUs.
# Debian's ROCm 7.2 stands in for Fedora's, in a root that this makes in WORK, and Fedora's macros are mocks.
# Run it as root on Debian. Only the all-reduce is built, for gfx90a.
# Usage: check-rpm.sh ROCBUILD WORK
set -euo pipefail
source "$(dirname "$0")/../simulator/helpers.sh"
rocbuild=$(realpath "$1") kept=$(realpath -m "$2")
system=$kept/experimental-rpm

"$repository/tests/stack/debian-root.sh" "$system" experimental \
  hipcc libamdhip64-dev librocm-smi-dev liboam-dev rocm-cmake cmake ninja-build g++ patch python3 rpm file
rm -rf "$system/srv/rpm"
# On Debian, RCCL would install two more files, which the spec has no reason to know.
"$rocbuild" --root "$kept/root" export rpm rccl@5.4.3 --only --sources debian --with-sources --gpu gfx90a \
  --option rccl.allreduce-only=true --with-flag rccl=-DDEBIAN=OFF --out "$system/srv/rpm"
cp -r "$repository/tests/exports/fedora.macros" "$repository/recipes/tests" "$system/srv/rpm"
enter_work_folder "$kept"

in_system() {
  bwrap --unshare-net --bind "$system" / --proc /proc --dev /dev --chdir /srv/rpm --die-with-parent \
    env -i HOME=/root PATH=/usr/bin "$@"
}

# The mocks of Fedora's flags lack -g, so there is no debugging information to package.
in_system rpmbuild --load fedora.macros --nodeps --define '_topdir /srv/rpm/top' --define '_sourcedir /srv/rpm' \
  --define 'debug_package %{nil}' -ba rccl.spec
for name in rccl rccl-devel; do
  in_system bash -ec "rpm2archive - < top/RPMS/x86_64/$name-5.4.3-1.x86_64.rpm | tar -xz"
done
for file in share/licenses/rccl/LICENSE.txt share/doc/rccl/README.md; do
  [ -s "$system/srv/rpm/usr/$file" ] || fail "the package lacks $file"
done
in_system hipcc -std=c++17 -O1 --offload-arch=gfx90a tests/collectives.cpp -Iusr/include -Lusr/lib64 \
  -Wl,-rpath,/srv/rpm/usr/lib64 -lrccl -o collectives

expect_right "the packaged library computes right values on 2 simulated GPUs" "xGMI P2P/IPC P2P/direct" \
  /usr --root "$system" -- HOME=/root "${simple_protocol[@]}" /srv/rpm/collectives --partial
grep -q 'RCCL version 2\.13\.4' log output || fail "the test ran another RCCL"
cat output
