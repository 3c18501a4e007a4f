#!/bin/bash
# Lays the baseline's ROCm out in a new virtual environment, as AMD's pip SDK is before `rocm-sdk init`.
# Usage: pip-sdk.sh ROCBUILD ROOT VENV [OPTION...]
set -euo pipefail
source "$(dirname "$0")/../helpers.sh"
rocbuild=$(realpath "$1") root=$(realpath "$2") venv=$(realpath -m "$3")
shift 3

python3 -m venv --without-pip "$venv"
cd "$venv"/lib/python*/site-packages
site=$PWD
# The environment's text files then name the place where the development tree will be.
"$rocbuild" --root "$root" --no-project --gpu gfx90a "$@" install hip rocm-smi rocm-cmake hipify \
  --prefix "$site/_rocm_sdk_devel"
mkdir staging _rocm_sdk_core rocm_sdk_devel rocm_sdk_core-6.4.3.dist-info
cp -a _rocm_sdk_devel/. staging/_rocm_sdk_devel
chmod -R u+w .
rm -r _rocm_sdk_devel .[!.]*

# The runtime's wheel has the programs and the versioned libraries. The development tree links to each of them.
cd staging/_rocm_sdk_devel
cp -r --parents .info "$site/_rocm_sdk_core"
find bin lib -type f \( -perm -u+x -o -name '*.so.*' \) | while read -r file; do
  mkdir -p "$site/_rocm_sdk_core/${file%/*}"
  mv "$file" "$site/_rocm_sdk_core/$file"
  ln -s "$(sed 's|[^/]*/|../|g; s|[^/]*$||' <<< "_rocm_sdk_devel/$file")_rocm_sdk_core/$file" "$file"
done
# A folder that is wholly the runtime's is one link.
mv amdgcn "$site/_rocm_sdk_core"
ln -s ../_rocm_sdk_core/amdgcn .
cd "$site"
tar -cf rocm_sdk_devel/_devel.tar -C staging _rocm_sdk_devel
rm -r staging

# As AMD's command does, this turns the links to the runtime's files into hard links, and deletes the archive last.
cat > "$venv/bin/rocm-sdk" <<'END'
#!/bin/bash
set -euo pipefail
[ "$*" = init ]
cd "${0%/*}"/../lib/python*/site-packages
tar -xf rocm_sdk_devel/_devel.tar
find _rocm_sdk_devel -lname '*/_rocm_sdk_core/*' -xtype f \
  -exec sh -c 'ln -f "$(realpath "$0")" "$0.new" && mv "$0.new" "$0"' {} \;
rm rocm_sdk_devel/_devel.tar
END
chmod +x "$venv/bin/rocm-sdk"
