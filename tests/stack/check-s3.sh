#!/bin/bash
# Pushes to and installs from a real S3 server, SeaweedFS. Run it in a network namespace of its own.
# Usage: check-s3.sh ROCBUILD ROOT, in an empty folder that has team.key and team.pub
set -euo pipefail
binary=$1 root=$2
ip link set lo up
export AWS_ACCESS_KEY_ID=tester AWS_SECRET_ACCESS_KEY=not-a-secret AWS_ENDPOINT_URL=http://127.0.0.1:8333
mkdir s3 s3-recipes
cat > s3.json <<END
{"identities": [{"name": "tester", "actions": ["Admin", "Read", "Write", "List"],
  "credentials": [{"accessKey": "$AWS_ACCESS_KEY_ID", "secretKey": "$AWS_SECRET_ACCESS_KEY"}]}]}
END
weed server -ip=127.0.0.1 -dir=s3 -master.volumeSizeLimitMB=256 -volume.max=32 -s3 -s3.config=s3.json > s3.log 2>&1 &
trap 'kill -KILL $!' EXIT
for attempt in $(seq 120); do
  if (: < /dev/tcp/127.0.0.1/8333) 2> /dev/null; then break; fi
  [ "$attempt" != 120 ] || { cat s3.log; exit 1; }
  sleep 1
done
echo 's3.bucket.create -name builds' | weed shell -master=127.0.0.1:9333

rocbuild() { "$binary" --sources debian --cache s3://builds/rocbuild --trust team.pub --recipes s3-recipes "$@"; }
rocbuild --root "$root" cache push rocr-runtime rocm-smi --key team.key
rocbuild --root from-s3 install rocr-runtime rocm-smi --no-build
rocbuild --root from-s3 verify

# An archive that is sent in parts.
cat > s3-recipes/large.toml <<'END'
package = { name = "large", summary = "Larger than one part", license = "MIT" }
versions.1 = {}
build = { system = "script", script = 'head -c 70M /dev/urandom > "$DESTDIR$PREFIX/large"' }
END
rocbuild --root large --toolchain host install large
rocbuild --root large --toolchain host cache push large --key team.key
rocbuild --root from-s3 --toolchain host install large --no-build

# Each of these must fail, and say why.
refused() { ! "${@:2}" 2> refusal && grep -F "$1" refusal; }
AWS_SECRET_ACCESS_KEY=wrong refused "403" rocbuild --root denied install rocm-smi --no-build
cat > s3-recipes/dice.toml <<'END'
package = { name = "dice", summary = "Never the same twice", license = "MIT" }
versions.1 = {}
build = { system = "script", script = 'head -c 16 /dev/urandom > "$DESTDIR$PREFIX/dice"' }
END
for player in one two; do "$binary" --root $player --recipes s3-recipes --toolchain host install dice; done
rocbuild --root one --toolchain host cache push dice --key team.key
refused "reproducibility failure" rocbuild --root two --toolchain host cache push dice --key team.key

rocbuild --root "$root" lock rocm-smi --lock-file s3.lock
rocbuild --root "$root" cache prune --keep s3.lock
rocbuild --root pruned install rocm-smi --no-build
refused "no cache has a good entry" rocbuild --root pruned --toolchain host install large --no-build
