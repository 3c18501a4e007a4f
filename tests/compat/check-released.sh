#!/bin/bash
# Makes a root, environments, a lock and a signed cache with the released commit, then uses them
# with the new binary. They hold this host's paths and compiler, so they cannot be stored files.
# Without RELEASED_ROCBUILD, it builds that from git's history. It needs bwrap, cc, git and jq.
# Usage: check-released.sh NEW_ROCBUILD [RELEASED_ROCBUILD]
set -euo pipefail
here=$(dirname "$(realpath "$0")")
new_binary=$(realpath -e "${1:?usage: check-released.sh NEW_ROCBUILD [RELEASED_ROCBUILD]}")
released_binary=${2:-$("$here/build-released.sh")}
released_binary=$(realpath -e "$released_binary")
work=$(realpath "$(mktemp -d)")
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
mkdir "$work/state"
cd "$work/state"

log=$work/log topic="making the state"
fail() { cat "$log" >&2; echo "FAILED: $topic: $1" >&2; exit 1; }
run() {
  env -i PATH="$PATH" HOME="$work" ROCBUILD_ROOT="$PWD/root" ROCBUILD_SYSFS="$work/no-gpus" \
    "$1" --recipes recipes "${@:2}" 2> "$log"
}
released() { run "$released_binary" "$@" || fail "the released rocbuild failed: $*"; }
new() { run "$new_binary" "$@" || fail "rocbuild failed: $*"; }
# expect TEXT COMMAND...
expect() {
  local actual
  actual=$("${@:2}") || fail "failed: ${*:2}"
  [ "$actual" = "$1" ] || fail "${*:2}: expected '$1', got '$actual'"
}
# refused MESSAGE ARGUMENT...
refused() {
  local status=0
  run "$new_binary" "${@:2}" > "$work/output" || status=$?
  [ "$status" = 1 ] || fail "expected exit status 1, got $status: ${*:2}"
  grep -qF -- "$1" "$log" "$work/output" || fail "expected '$1' from: ${*:2}"
}
# field FILTER ARGUMENT...
field() { new --json "${@:2}" | jq -c "$1"; }
# The new JSON may have more keys than the released one, but must have all its values.
same_json() {
  released --json "$@" > "$work/released.json"
  new --json "$@" > "$work/new.json"
  jq -e --slurpfile new "$work/new.json" '
    def keeps($new):
      if type == "object" then all(to_entries[]; .key as $key | ($new | has($key)) and (.value | keeps($new[$key])))
      elif type == "array" then length == ($new | length) and all(to_entries[]; .key as $at | .value | keeps($new[$at]))
      else . == $new end;
    keeps($new[0])' "$work/released.json" > /dev/null && return
  diff -u "$work/released.json" "$work/new.json" >&2 || true
  fail "the JSON changed: $*"
}
# Each topic starts from the state as the released binary left it, at the same path.
begin() {
  topic=$1
  echo "checking $topic"
  cd "$work"
  chmod -R u+w state
  rm -rf state
  cp -a saved state
  cd state
}

write_fixtures() {
  mkdir recipes top
  cat > top/app.c <<'END'
#include <stdio.h>
const char *word(void);
int main(void) { puts(word()); }
END
  tar -cf app.tar top
  git init -q repo
  echo 'const char *word(void) { return "old " WORD; }' > repo/word.c
  git -C repo add .
  git -C repo -c user.name=A -c user.email=a@example.org -c commit.gpgsign=false commit -qm first
  cp -r "$here"/recipes/* recipes
  sed -i "s|@STATE@|$PWD|; s|@COMMIT@|$(git -C repo rev-parse HEAD)|; s|@SHA256@|$(sha256sum app.tar | cut -c-64)|" \
    recipes/*.toml
}

host=(--toolchain host --gpu gfx90a)
second=("${host[@]}" -o word.text=second)
cache=(--cache cache --trust team.pub)
write_fixtures
released install app --prefix p "${host[@]}"
released install app --prefix p "${second[@]}"
released install tool --prefix p "${host[@]}"
released install tool "${host[@]}"
released install app --prefix back "${host[@]}"
released install app --prefix back "${second[@]}"
released rollback --prefix back
released lock app "${second[@]}"
released cache keygen team > /dev/null
released cache push app --cache cache --key team.key "${second[@]}"
released mirror create app --out mirror "${host[@]}"
cp -a "$work/state" "$work/saved"

begin "reading the root and the environments"
new verify
for prefix in p back root/environments/default; do
  same_json list --kind installed --prefix $prefix
  same_json list --kind generations --prefix $prefix
  same_json env --prefix $prefix
  same_json module --prefix $prefix
done
for verb in plan path provenance; do
  same_json $verb app "${host[@]}"
  same_json $verb app "${second[@]}"
done
same_json log app
expect '[1,2,3]' field 'map(.generation)' list --kind generations --prefix p
expect '["tool"]' field 'map(.name)' list --kind installed
expect "new second" new run --prefix p app
expect "new first" new run --prefix back app
expect "$PWD/p" new run --prefix p printenv APP_HOME

begin "installing without building"
expect '[[],3]' field '[.built, .generation]' install app --prefix p "${second[@]}"
expect '[[],1]' field '[.built, .generation]' install app --prefix fresh "${host[@]}"
expect "$PWD/fresh" cat fresh/share/where
expect "new first" fresh/bin/app
# The output of `word` stays the same, so `app` is found by the build key that was stored.
sed -i 's/^mkdir/true; mkdir/' recipes/word.toml
expect '["word"]' field .built install app --prefix fresh "${host[@]}"

begin "rollback and uninstall"
new rollback --prefix p
expect '["app","word"]' field 'map(.name)' list --kind installed --prefix p
new rollback --prefix p --to 1
expect "new first" p/bin/app
new rollback --prefix p --to 3
new uninstall app --prefix p
expect '["tool"]' field 'map(.name)' list --kind installed --prefix p
[ ! -e p/bin/app ] || fail "app is still there"
new verify

begin "the lock"
expect '[]' field .built install app --prefix fresh --locked
expect "new second" fresh/bin/app
refused word.options.text plan app --locked -o word.text=third
cmp rocbuild.lock "$work/saved/rocbuild.lock" || fail "the lock was rewritten"

begin "the signed cache"
rm -rf app.tar repo
expect '[[],["app","word"]]' field '[.built, (.downloaded | sort)]' \
  install app --root empty --prefix fresh --locked --no-build "${cache[@]}"
expect "new second" fresh/bin/app
new verify --root empty
expect '[[],3]' field '[.pushed, (.present | length)]' cache push app --locked --cache cache --key team.key
new cache keygen stranger > /dev/null
refused "not trusted" install app --root other --locked --no-build --cache cache --trust stranger.pub
# The released secret key still signs.
new cache push app --locked --cache second-cache --key team.key
new install app --root third --locked --no-build --cache second-cache --trust team.pub

begin "building the same bytes from the mirror"
rm -rf app.tar repo
expect '["app","tool","word"]' field '.built | sort' install app --root empty --locked --offline --mirror mirror
for package in app word; do
  output=$(released path $package --locked)
  expect "$PWD/empty/store/${output##*/}" new path $package --root empty --locked
done

begin "gc"
expect '[0,0]' field '[.outputs, .generations]' gc
new rollback --prefix p --to 1
expect "new first" p/bin/app
same_json gc --keep 1 --dry-run
# Only the generations that go hold the second `word`.
expect '[true,3]' field '[.outputs > 0, .generations]' gc --keep 1
new verify
expect "new first" p/bin/app
expect "new first" back/bin/app
expect '[]' field .built install app --prefix fresh "${host[@]}"

begin "repair"
chmod u+w p/share
rm -f p/share/where
refused "where is missing" verify
new verify --repair
expect "$PWD/p" cat p/share/where
# This needs a build, by the lock that the generation holds, from the root's own downloads.
rm -rf app.tar repo
library=$(released path word "${second[@]}")/lib/libword.so
chmod u+w "$library"
echo damage >> "$library"
refused "libword.so differs" verify
new verify --repair
new verify
expect "new second" p/bin/app

"$here/check-flags.sh" "$new_binary" "$released_binary"
echo "ok: what the released commit stored works"
