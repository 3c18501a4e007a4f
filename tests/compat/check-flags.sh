#!/bin/bash
# Checks that the new binary accepts every verb, flag and listed value in the released one's help.
# Each command ends in --help, so it is parsed and never run.
# Usage: check-flags.sh NEW_ROCBUILD RELEASED_ROCBUILD
set -euo pipefail
source "$(dirname "$0")/../helpers.sh"
new=$1 released=$2
verbs=0 flags=0

accepts() {
  "$new" "$@" --help > /dev/null || fail "no longer accepted: rocbuild $*"
}

# A valid value for a flag, by the name that the help gives it.
sample() {
  case $1 in
    LIST) echo gfx90a ;;
    N | VERSION) echo 1 ;;
    AGE) echo 90d ;;
    OPTION) echo --time=5 ;;
    PKG.NAME=VALUE) echo a.b=c ;;
    COMMIT) printf '%040d' 0 ;;
    PKG=COMMIT) printf 'a=%040d' 0 ;;
    PKG=* | KEY=VALUE) echo a=b ;;
    COMMIT=SHA256) printf '%040d=%064d' 0 0 ;;
    *) echo a ;;
  esac
}

# The short help, with one line for each entry.
help_of() { COLUMNS=1000 "$released" "$@" -h < /dev/null 2>&1; }

check_verb() {
  local help line value short long name values subcommand words=()
  local flag='^ +((-[a-zA-Z]), )?(--[a-z-]+)( <([^>]+)>|\[=<([^>]+)>\])?'
  local listed='\[possible values: ([^]]+)\]'
  help=$(help_of "$@")
  while IFS= read -r line; do
    values=
    if [[ $line =~ $listed ]]; then values=${BASH_REMATCH[1]//,/}; fi
    if [[ ! $line =~ $flag ]]; then
      # A positional argument, if it lists values.
      for value in $values; do accepts "$@" "$value"; done
      continue
    fi
    short=${BASH_REMATCH[2]} long=${BASH_REMATCH[3]} name=${BASH_REMATCH[5]}
    flags=$((flags + 1))
    if [ -n "${BASH_REMATCH[6]}" ]; then
      accepts "$@" "$long"
      accepts "$@" "$long=$(sample "${BASH_REMATCH[6]}")"
    elif [ -n "$name" ]; then
      for value in ${values:-$(sample "$name")}; do
        words+=("$long" "$value")
        if [ -n "$short" ]; then words+=("$short" "$value"); fi
      done
    elif [ "$long" = --help ] || [ "$long" = --version ]; then
      # These end the parsing, so they would hide the flags after them.
      accepts "$@" "$long"
      accepts "$@" "$short"
    else
      words+=("$long" ${short:+"$short"})
    fi
  done <<< "$help"
  accepts "$@" "${words[@]}"
  verbs=$((verbs + 1))
  # A subcommand is an indented word under any heading, or is in a list after the name of its group.
  while read -r subcommand; do
    if [ "$subcommand" != help ]; then check_verb "$@" "$subcommand"; fi
  done < <(sed -nE 's/^  ([a-z][a-z-]*)  .*/\1/p; /^  [A-Z][a-z ]*  [a-z, ]+$/ { s/.*  //; s/, /\n/g; p }' <<< "$help")
}

check_verb
if [ "$verbs" -lt 30 ] || [ "$flags" -lt 600 ]; then
  fail "only $verbs verbs and $flags flags were found in the released help"
fi
echo "ok: $verbs commands accept their $flags released flags"
