#!/bin/bash
# Makes a root, environments, locks and a signed cache with a released binary, then uses them with the new binary.
# They hold this host's paths and compiler, so they cannot be stored files. It needs bwrap, cc, git and jq.
# LOCK_FORMAT is the format that the release writes. Projects came with format 2.
# Usage: check-stored.sh NEW_ROCBUILD RELEASED_ROCBUILD LOCK_FORMAT
set -euo pipefail
source "$(dirname "$0")/../helpers.sh"
[ $# = 3 ] || fail "usage: check-stored.sh NEW_ROCBUILD RELEASED_ROCBUILD LOCK_FORMAT"
new_binary=$(realpath -e "$1") released_binary=$(realpath -e "$2") lock_format=$3
enter_work_folder
mkdir "$work/state"
cd "$work/state"

log=$work/log topic="making the state"
show_logs() { cat "$log"; echo "$topic:"; }
run() {
  env -i PATH="$PATH" HOME="$work" ROCBUILD_ROOT="$PWD/root" ROCBUILD_SYSFS="$work/no-gpus" \
    "$1" --recipes recipes "${@:2}" 2> "$log"
}
released() { run "$released_binary" "$@" || fail "the released rocbuild failed: $*"; }
new() { run "$new_binary" "$@" || fail "rocbuild failed: $*"; }
# prints TEXT COMMAND...
prints() {
  local actual
  actual=$("${@:2}") || fail "failed: ${*:2}"
  assert_equal "${*:2}" "$1" "$actual"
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
  cp -r "$repository"/tests/compat/recipes/* recipes
  sed -i "s|@STATE@|$PWD|; s|@COMMIT@|$(git -C repo rev-parse HEAD)|; s|@SHA256@|$(sha256sum app.tar | cut -c-64)|" \
    recipes/*.toml
}

# Two environments, which differ in an option, a GPU and a patch.
write_project() {
  mkdir -p site/cache
  cp team.pub site/rocbuild.pub
  cp team.key site/rocbuild.key
  cat > site/rocbuild.toml <<'END'
packages = ["app"]
toolchain = "host"
caches = ["cache"]
trust = ["rocbuild.pub"]

[environments.stable]
gpu = ["mi250x"]

[environments.trial]
gpu = ["gfx1030"]
options.word.text = "trial"
override.word.patches = ["exclaim.patch"]
END
  sed 's/WORD/WORD "!"/' repo/word.c | diff -u --label a/word.c --label b/word.c repo/word.c - > site/exclaim.patch ||
    [ $? = 1 ]
}

site=(--project site/rocbuild.toml)
baseline=(--sources debian --gpu gfx90a --offline)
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
released lock rccl --lock-file baseline.lock "${baseline[@]}"
prints "format = $lock_format" grep '^format' rocbuild.lock
if [ "$lock_format" -ge 2 ]; then
  write_project
  released sync "${site[@]}"
  released cache push "${site[@]}"
fi
cp -a "$work/state" "$work/saved"

begin "reading the root and the environments"
new verify
for prefix in p back root/environments/default; do
  same_json list --kind installed --prefix $prefix
  same_json list --kind generations --prefix $prefix
  same_json env --prefix $prefix
  # A modulefile's commands have changed, so its name and its path are compared.
  prints "$(released --json module --prefix $prefix | jq .name)" field .name module --prefix $prefix
  prints true field ".text | contains(\"$PWD/$prefix\")" module --prefix $prefix
done
for verb in plan path provenance; do
  same_json $verb app "${host[@]}"
  same_json $verb app "${second[@]}"
done
same_json log app
prints '[1,2,3]' field 'map(.generation)' list --kind generations --prefix p
prints '["tool"]' field 'map(.name)' list --kind installed
prints "new second" new run --prefix p app
prints "new first" new run --prefix back app
prints "$PWD/p" new run --prefix p printenv APP_HOME

begin "installing without building"
prints '[[],3]' field '[.built, .generation]' install app --prefix p "${second[@]}"
prints '[[],1]' field '[.built, .generation]' install app --prefix fresh "${host[@]}"
prints "$PWD/fresh" cat fresh/share/where
prints "new first" fresh/bin/app
# The output of `word` stays the same, so `app` is found by the build key that was stored.
sed -i 's/^mkdir/true; mkdir/' recipes/word.toml
prints '["word"]' field .built install app --prefix fresh "${host[@]}"

begin "rollback and uninstall"
new rollback --prefix p
prints '["app","word"]' field 'map(.name)' list --kind installed --prefix p
new rollback --prefix p --to 1
prints "new first" p/bin/app
new rollback --prefix p --to 3
new uninstall app --prefix p
prints '["tool"]' field 'map(.name)' list --kind installed --prefix p
[ ! -e p/bin/app ] || fail "app is still there"
new verify

begin "the lock"
prints '[]' field .built install app --prefix fresh --locked
prints "new second" fresh/bin/app
refused word.options.text plan app --locked -o word.text=third
cmp rocbuild.lock "$work/saved/rocbuild.lock" || fail "the lock was rewritten"

begin "the signed cache"
rm -rf app.tar repo
prints '[[],["app","word"]]' field '[.built, (.downloaded | sort)]' \
  install app --root empty --prefix fresh --locked --no-build "${cache[@]}"
prints "new second" fresh/bin/app
new verify --root empty
prints '[[],3]' field '[.pushed, (.present | length)]' cache push app --locked --cache cache --key team.key
new cache keygen stranger > /dev/null
refused "not trusted" install app --root other --locked --no-build --cache cache --trust stranger.pub
# The released secret key still signs.
new cache push app --locked --cache second-cache --key team.key
new install app --root third --locked --no-build --cache second-cache --trust team.pub

begin "building the same bytes from the mirror"
rm -rf app.tar repo
prints '["app","tool","word"]' field '.built | sort' install app --root empty --locked --offline --mirror mirror
for package in app word; do
  output=$(released path $package --locked)
  prints "$PWD/empty/store/${output##*/}" new path $package --root empty --locked
done

begin "gc"
prints '[0,0]' field '[.outputs, .generations]' gc
new rollback --prefix p --to 1
prints "new first" p/bin/app
same_json gc --keep 1 --dry-run
# Only the generations that go hold the second `word`.
prints '[true,3]' field '[.outputs > 0, .generations]' gc --keep 1
new verify
prints "new first" p/bin/app
prints "new first" back/bin/app
prints '[]' field .built install app --prefix fresh "${host[@]}"

begin "repair"
chmod u+w p/share
rm -f p/share/where
refused "where is missing" verify
new verify --repair
prints "$PWD/p" cat p/share/where
# This needs a build, by the lock that the generation holds, from the root's own downloads.
rm -rf app.tar repo
library=$(released path word "${second[@]}")/lib/libword.so
chmod u+w "$library"
echo damage >> "$library"
refused "libword.so differs" verify
new verify --repair
new verify
prints "new second" p/bin/app

begin "the baseline's keys"
all_keys='.packages | map({(.name): .key}) | add'
# RCCL's key differs from that of a release that lacks its patches.
other_keys="$all_keys | del(.rccl)"
released plan rccl --json --locked --lock-file baseline.lock > baseline.json
prints 10 jq "$other_keys | length" baseline.json
prints "$(jq -c "$other_keys" baseline.json)" field "$other_keys" plan rccl "${baseline[@]}"
hip_key="$all_keys | .hip"
prints "$(jq -c "$hip_key" baseline.json)" field "$hip_key" plan hip --locked --lock-file baseline.lock

if [ "$lock_format" -ge 2 ]; then
  # This lock holds the release's own recipe of RCCL, which still gives that release's key.
  prints "$(jq -c "$all_keys" baseline.json)" field "$all_keys" plan --locked --lock-file baseline.lock
  if grep -qF '[[patches.rccl]]' baseline.lock; then
    if grep -qF 'faulty build of rccl' "$log"; then fail "the lock's patched RCCL is called faulty"; fi
    prints "$(jq -c "$all_keys" baseline.json)" field "$all_keys" plan rccl "${baseline[@]}"
  else
    grep -qF 'faulty build of rccl' "$log" || fail "there is no warning about the lock's faulty RCCL"
  fi

  begin "the recipes that a lock holds"
  sed -i 's/^replace = "new"/replace = "newer"/' recipes/word.toml
  prints '["app","tool","word"]' field '.built | sort' install --root empty --prefix fresh --locked
  prints "new second" fresh/bin/app

  begin "the project"
  prints '[[[],1],[[],1]]' field '[.environments[] | [.built, .generation]]' sync --locked "${site[@]}"
  prints '[[],[]]' field '[.environments[].built]' sync "${site[@]}"
  for name in stable trial; do
    cmp site/rocbuild.$name.lock "$work/saved/site/rocbuild.$name.lock" || fail "the lock of $name was rewritten"
    same_json env --env $name "${site[@]}"
  done
  prints "new first" new run --env stable "${site[@]}" app
  prints "new trial!" new run --env trial "${site[@]}" app

  begin "a fresh clone of the project, with its cache"
  chmod -R u+w site
  rm -rf app.tar repo site/env-* site/.env-*
  prints '[[],[]]' field '[.environments[].built]' sync --locked --root empty "${site[@]}"
  prints "new trial!" site/env-trial/bin/app
  new verify --root empty "${site[@]}"
fi

echo "ok: what the released commit stored works"
