#!/bin/bash
# Runs the sh blocks of docs/guides as written, with no network, and looks up the messages that they quote in src/.
# ROOT has the baseline for gfx90a from Debian's sources; the guides get a root of their own, filled from it.
# Needs Debian, user namespaces, cc, git, jq, Python's venv, Lmod, and 4 GB in TMPDIR or else beside ROOT.
# Usage: check-guides.sh ROCBUILD ROOT [--long]
#
# Comments on the lines right above a block say how to treat it:
#   <!-- not run: REASON -->   Only its syntax and rocbuild's flags are checked.
#   <!-- long: REASON -->      The same, unless --long is given.
#   <!-- prints: TEXT -->      Its output must hold TEXT.
#   <!-- file: NAME -->        It is saved as NAME.
set -euo pipefail
source "$(dirname "$0")/../helpers.sh"
[[ $# = 2 || ($# = 3 && $3 = --long) ]] || fail "usage: check-guides.sh ROCBUILD ROOT [--long]"
guides=$repository/docs/guides
binary=$(realpath -e "$1") root=$(realpath -e "$2") long=${3:-}
lmod=/usr/share/lmod/lmod/init/bash
[ -e $lmod ] || fail "Lmod is not installed"
enter_work_folder "${TMPDIR:-$(dirname "$root")}"
home=$work/home
own_root=$home/.local/share/rocbuild

as_reader() {
  unshare --map-current-user --net env -i HOME="$home" PATH="$work/bin:/usr/local/bin:/usr/bin:/bin" LC_ALL=C.UTF-8 \
    ROCBUILD_SYSFS="$work/sys" "$@"
}

# A machine with an MI250X, whose root has all that a first install would download and build.
prepare_machine() {
  local node=sys/class/kfd/kfd/topology/nodes/1
  mkdir -p bin "$node" "$own_root"
  ln -s "$binary" bin/rocbuild
  printf 'simd_count 440\ngfx_target_version 90010\n' > $node/properties
  printf '[user]\nname = Guide\nemail = guide@example.org\n' > "$home/.gitconfig"
  cp -a --reflink=auto "$root"/{rocbuild.json,store,records,downloads} "$own_root"
  mkdir "$own_root/toolchains"
  ln -s "$root"/toolchains/* "$own_root/toolchains"
  if [ -d "$root/links" ]; then cp -r --reflink=auto "$root/links" "$own_root"; fi
}

# Each of these makes what its guide takes for granted, and prints what the guide's shell starts with.

# A copy of the first install serves as an installed ROCm, since `--rocm auto` passes over rocbuild's own environments.
prepare_gpu_and_rocm() {
  cp -al "$home/rocm/." "$home/installed-rocm"
  printf 'export ROCM_PATH=%q\n' "$home/installed-rocm"
}

# The mock is laid out like PyTorch's wheel, with copies of the first install's HIP and RCCL.
prepare_pytorch_and_jax() {
  /usr/bin/python3 -m venv "$home/venv"
  "$home/venv/bin/python" "$repository/tests/stack/frameworks/mock.py" bundled "$home/rocm"
  cp "$repository/tests/stack/frameworks/fix.patch" .
  echo 'import torch; print("RCCL says:", torch.message())' > train.py
  [ "$(as_reader "$home/venv/bin/python" train.py)" = "RCCL says: no error" ] || fail "the mock wheel"
}

# The release, a commit that ~/my-test refuses, and one more.
prepare_patch_and_bisect() {
  local archive
  archive=$(as_reader rocbuild fetch rccl --json | jq -r '.sources[] | select(.name == "rccl").path')
  mkdir rccl
  tar -xf "$archive" --strip-components 1 --no-same-owner -C rccl
  as_reader sh -ec 'cd rccl
    git init --quiet --initial-branch work && git add --all --force && git commit --quiet -m "RCCL 5.4.3"
    git tag rocm-5.4.3
    sed -i "s/\"invalid usage/\"broken usage/" src/init.cc && git commit --quiet -am "Break a message"
    echo >> README.md && git commit --quiet -am "Add a line"'
  # shellcheck disable=SC2016 # for the test's shell
  printf '#!/bin/sh\ngrep -q "invalid usage" "$ROCM_PATH/lib/librccl.so.1"\n' > "$home/my-test"
  chmod +x "$home/my-test"
}

prepare_cluster() {
  ln -s "$own_root" root
  echo "source $lmod"
}

# rocbuild refuses an unknown verb or flag before it gets to --help.
check_without_running() {
  local words
  bash -n "$1"
  sed -nE 's/ (-- |#|\|\|).*//; s/^(srun [^ ]+ | *)rocbuild //p' "$1" | tr -d "'" | while read -ra words; do
    as_reader rocbuild "${words[@]}" --help > /dev/null
  done
}

# Prints a script that runs a guide's blocks in one shell, as a reader would.
script_of() {
  local guide=$1 line number=0 block='' language place
  local -A marks=()
  while IFS= read -r line; do
    number=$((number + 1))
    if [[ -z $block && $line =~ ^\<!--\ (not\ run|long|prints|file):\ (.+)\ --\>$ ]]; then
      marks[${BASH_REMATCH[1]}]=${BASH_REMATCH[2]}
    elif [[ -z $block && $line =~ ^\`\`\`(.*)$ ]]; then
      language=${BASH_REMATCH[1]} place=$guide.md:$number block=$work/$guide-$number
      : > "$block"
    elif [ -z "$block" ]; then
      [[ ${#marks[@]} = 0 && $line != *'<!--'* && $line != *'```'* ]] || fail "$guide.md:$number: a stray mark or fence"
    elif [ "$line" != '```' ]; then
      printf '%s\n' "$line" >> "$block"
    else
      if [ -z "$long" ] && [ -n "${marks[long]:-}" ]; then marks[not run]="${marks[long]}; pass --long"; fi
      if [ -n "${marks[file]:-}" ]; then
        printf 'cp %q %q\n' "$block" "${marks[file]}"
      elif [ "$language" != sh ]; then
        fail "$place is neither sh nor a file"
      elif [ -n "${marks[not run]:-}" ]; then
        check_without_running "$block"
        printf 'echo %q\n' "$place: not run: ${marks[not run]}"
      else
        printf 'echo %q > %q\n' "$place" "$work/log"
        printf 'source %q >> %q 2>&1\n' "$block" "$work/log"
        if [ -n "${marks[prints]:-}" ]; then
          printf 'grep -qF -- %q %q || { echo %q; exit 1; }\n' "${marks[prints]}" "$work/log" \
            "$place did not print: ${marks[prints]}"
        fi
        printf 'echo %q\n' "$place: ok"
      fi
      block='' marks=()
    fi
  done < "$guides/$guide.md"
  [ -z "$block" ] || fail "$place is not closed"
}

# A message is code in the first column of a table headed Message. `…` matches any text within one string of the source.
check_messages() {
  local message pattern count=0
  find "$repository/src" -name '*.rs' -exec sed -s '/^mod tests {/,$d; /^ *\/\//d' {} + > printed
  awk -F '|' '!/^\|/ { inside = 0 } inside && $2 !~ /^-+$/ { print $2 } $2 == " Message " { inside = 1 }' \
    "$guides"/*.md > cells
  # shellcheck disable=SC2016 # Markdown's backquotes
  if grep -vE '^ `[^`]+` $' cells; then fail "those cells are not one message each"; fi
  while read -r message; do
    pattern=$(sed 's/`//g; s/[][\\.*^$]/\\&/g; s/^… //; s/ …$//; s/…/[^"]*/g' <<< "$message")
    grep -q -- "\"[^\"]*$pattern" printed || fail "the source does not print $message"
    count=$((count + 1))
  done < cells
  [ $count -gt 0 ] || fail "no guide quotes a message"
  echo "ok: the source has all $count messages"
}

check_messages
prepare_machine > /dev/null
# The others use what the first one installs.
mapfile -t others < <(basename --suffix .md "$guides"/*.md | grep -vx first-install)
for guide in first-install "${others[@]}"; do
  mkdir "$work/$guide" && cd "$work/$guide"
  prepare=prepare_${guide//-/_}
  {
    if declare -F "$prepare" > /dev/null; then "$prepare"; fi
    echo 'set -eo pipefail'
    script_of "$guide"
  } > "$work/script"
  as_reader bash "$work/script" < /dev/null || { tail -n 60 "$work/log" >&2 && fail "$(head -n 1 "$work/log")"; }
done
echo "ok: guides"
