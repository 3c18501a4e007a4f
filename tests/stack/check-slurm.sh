#!/bin/bash
# Drives `install --slurm` on a real Slurm of one node. Run it as root on Debian 12.
# Usage: check-slurm.sh ROCBUILD
#
# Slurm is unpacked over /usr in namespaces of its own, whose daemons end with the script. An sbatch left on the
# machine's PATH would make rocbuild take the machine for a login node.
set -euo pipefail
source "$(dirname "$0")/../helpers.sh"

if [ "${1:-}" != --inside ]; then
  [ $# = 1 ] || { echo "usage: check-slurm.sh ROCBUILD" >&2; exit 2; }
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  chmod 755 "$work"
  install -D "$1" "$work/bin/rocbuild"
  mkdir -p "$work"/{debs/partial,tree/usr/gates}
  get() { DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600 --no-install-recommends --no-upgrade "$@"; }
  get_all() {
    get install bubblewrap gcc libc6-dev iproute2 jq &&
      get -o Dir::Cache::archives="$work/debs" install --download-only slurmctld slurmd slurm-client munge
  }
  get_all || { get update || true; get_all; }
  find "$work/debs" -name '*.deb' -exec dpkg --extract {} "$work/tree" \;
  mkdir -p "$work/tree/usr/sbin"
  for daemon in slurmctld slurmd slurmstepd; do ln -s $daemon-wlm "$work/tree/usr/sbin/$daemon"; done
  setpriv --pdeathsig KILL unshare --net --uts --pid --mount-proc --kill-child bash "$0" --inside "$work"
  exit
fi

# Process 1 gets only the signals that it handles.
trap 'exit 1' HUP INT TERM
work=$2
cd "$work"
step() { printf '\n== %s (at %d s)\n' "$1" $SECONDS; }
show_logs() { tail -n 20 "$work"/home/*.err "$work"/slurm/*.log; }
same() { assert_equal "line ${BASH_LINENO[0]}" "$2" "$1"; }
eventually() {
  for _ in $(seq 600); do
    if "$@"; then return; fi
    sleep 0.1
  done
  fail "gave up waiting for: $*"
}

step "Start Slurm"
mkdir -p slurm/{state,spool} gates home/{recipes,login-only}
mount -t overlay overlay -o "lowerdir=$work/tree/usr:/usr" /usr
# A sandbox sees /usr, so a file there can let a build go on.
mount --bind gates /usr/gates
ip link set lo up
# With 127.0.0.1 alone, getaddrinfo finds no address.
ip address add 127.0.0.2/8 dev lo
hostname localhost
export PATH=/usr/sbin:/usr/bin:/sbin:/bin SLURM_CONF=$work/slurm/slurm.conf
cat > "$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$work/slurm/munge.sock
SlurmUser=root
StateSaveLocation=$work/slurm/state
SlurmdSpoolDir=$work/slurm/spool
SlurmctldPidFile=$work/slurm/slurmctld.pid
SlurmdPidFile=$work/slurm/slurmd.pid
ProctrackType=proctrack/linuxproc
MailProg=/bin/true
MessageTimeout=4
MinJobAge=3600
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=3000
PartitionName=main Nodes=localhost Default=YES State=UP
PartitionName=closed Nodes=localhost State=DOWN
END
(umask 077; head -c 1024 /dev/urandom > slurm/munge.key)
munged --foreground --key-file="$work/slurm/munge.key" --socket="$work/slurm/munge.sock" \
  --pid-file="$work/slurm/munge.pid" --seed-file="$work/slurm/munge.seed" 2> slurm/munge.log &
eventually test -S slurm/munge.sock
start_controller() { slurmctld -D 2>> "$work/slurm/slurmctld.log" & controller=$!; }
start_controller
unshare --mount sh -c 'mount -t tmpfs tmpfs home/login-only && exec slurmd -D' 2> slurm/slurmd.log &
is_idle() { [ "$(sinfo --noheader --partition=main --format=%T 2> /dev/null)" = idle ]; }
eventually is_idle

# recipe NAME 'DEPENDENCIES' [SCRIPT [MORE]]: installs a file of its name, if it sees those of its dependencies.
recipe() {
  local needs='' checks='' name
  for name in $2; do needs+="'$name', " checks+="test -f \$PREFIX/$name; "; done
  cat > "recipes/$1.toml" <<END
package = { name = "$1", summary = "A fixture", license = "MIT" }
versions.1 = { sources = [${source:-}] }
depends.run = [$needs]
build.system = "script"
build.script = '''
$checks
${3:-}
echo $1 >> \$DESTDIR\$PREFIX/$1
'''
${4:-}
END
}
gate() { echo "until test -e /usr/gates/$1; do sleep 0.1; done"; }

as_user=(setpriv --reuid nobody --regid nogroup --clear-groups env HOME="$work/home" ROCBUILD_SYSFS="$work/no-gpus")
rocbuild=("${as_user[@]}" "$work/bin/rocbuild" --recipes recipes --toolchain host)

# start NAME ARGS...: an install in a process group of its own, writing NAME.json and NAME.err. Its process is $pid.
start() {
  run=$1
  : > "$run.err"
  # Under nohup, the install would inherit a hangup that is ignored.
  setsid env --default-signal=HUP "${rocbuild[@]}" --root "$root" --json install --slurm --prefix "$run" "${@:2}" \
    > "$run.json" 2> "$run.err" &
  pid=$!
}
has_ended() { ! kill -0 "$1" 2> /dev/null; }
ends_with() {
  local status=0
  eventually has_ended $pid
  wait $pid || status=$?
  cat "$run.err"
  same "exit status $status" "exit status $1"
}
has_said() { grep -qE -- "$1" "$run.err"; }
said() { for pattern; do has_said "$pattern" || fail "$run did not say: $pattern"; done; }
# field PACKAGE FORMAT: a field of squeue for each job that the package has had, oldest first.
field() { squeue --noheader --states=all --sort=i --format="%j $2" | sed -n "s/^rocbuild-$1-[0-9a-f]* //p" | paste -sd ' '; }
states_are() { [ "$(field "$1" %T)" = "$2" ]; }
is_empty() { [ -z "$(squeue --noheader)" ]; }

cd home
# Each of these means something to the shell or to sbatch.
root="$PWD/the 'root' %j \$(false)"
chown -R nobody .

step "A diamond goes through in order, with its sources fetched beforehand"
mkdir mirror
echo 'from the mirror' > greeting
tar -cf mirror/base.tar --transform 's,^,top/,' greeting
# shellcheck disable=SC2016 # the build expands it
source="{ url = 'http://127.0.0.1:1/base.tar', sha256 = '$(sha256sum mirror/base.tar | cut -c-64)' }" \
  recipe base '' "$(gate base)"'; cp greeting $DESTDIR$PREFIX'
recipe left base
recipe right base
recipe top 'left right'
start diamond top -j1 --mirror mirror --sbatch=--time=7 "--sbatch=--comment=it's \$HOME"
eventually has_said 'is building base'
same "$(field left %E)" "afterok:$(field base %i)(unfulfilled)"
for below in left right; do [[ $(field top %E) = *afterok:$(field $below %i)\(* ]] || fail "top does not wait for $below"; done
same "$(field top '%T %c %m %l %k')" "PENDING 1 2G 7:00 it's \$HOME"
touch ../gates/base
ends_with 0
same "$(jq -c '.built | sort' diamond.json)" '["base","left","right","top"]'
same "$(cat diamond/{greeting,top} | paste -sd ' ')" 'from the mirror top'

step "Nothing is submitted for what is built"
start diamond top
ends_with 0
same "$(jq -c .built diamond.json) $(field top %T)" '[] COMPLETED'

step "Jobs get the options, profiles and lock, and what a cache has needs no job"
# shellcheck disable=SC2016 # the build expands it
recipe tuned top 'echo "$OPTION_A,$OPTION_B" > $DESTDIR$PREFIX/options' "options = { a.default = '', b.default = '' }"
echo "options.tuned.a = 'profile'" > site.toml
choices=(--profile site.toml --option "tuned.b=it's \$HOME")
"${rocbuild[@]}" cache keygen team
"${rocbuild[@]}" --root "$root" cache push top --cache cache --key team.key
root=$PWD/back\\slash%j start cached tuned "${choices[@]}" --cache cache --trust team.pub
ends_with 0
same "$(jq -c '[.built, (.downloaded | length)]' cached.json) $(cat cached/options)" "[[\"tuned\"],4] profile,it's \$HOME"
"${rocbuild[@]}" --root "$root" lock tuned "${choices[@]}"
start locked tuned --locked
ends_with 0
same "$(jq -c .built locked.json) $(cat locked/options)" "[\"tuned\"] profile,it's \$HOME"

step "A matrix of two GPU sets builds each shared package once, with requests that fit the node"
recipe shared ''
# shellcheck disable=SC2016 # the build expands it
recipe device shared '
id=hipv4-amdgcn-amd-amdhsa--$GPU_TARGETS
cat > fatbin.s <<END
.section .hip_fatbin,"a"
s: .ascii "__CLANG_OFFLOAD_BUNDLE__"; .quad 1, c - s, 4, ${#id}; .ascii "$id"
c: .ascii "code"
END
$CC -shared -o $DESTDIR$PREFIX/libdevice.so fatbin.s' '[gpu]'
start matrix device
ends_with 1
said 'Slurm login node'
start matrix device --matrix mi300x --matrix gfx1100
ends_with 0
same "$(field shared '%T %c %m')" 'COMPLETED 2 0'
same "$(field device %T)" 'COMPLETED COMPLETED'
same "$(jq -c '[.environments[].built]' matrix.json)" '[["shared","device"],["device"]]'
for target in gfx942 gfx1100; do
  same "$(grep -ao 'gfx[0-9]*' matrix-$target/libdevice.so)" $target
done
test matrix-gfx942/shared -ef matrix-gfx1100/shared || fail "the sets do not share a file"

step "A failed job shows its log and takes only its dependants with it"
recipe broken '' 'echo "broken.c:1: error: out of cheese"; exit 3'
recipe above broken
recipe aside ''
start failure above aside -j1
ends_with 1
said 'ended as FAILED without building broken' 'error: out of cheese' 'failed: broken' 'cancelled for that: above'
same "$(field above %T) $(field aside %T)" 'CANCELLED COMPLETED'
test ! -e failure || fail "a failed install made its prefix"
recipe broken ''
start failure above aside -j1 --sbatch=--mem-per-cpu=100M
ends_with 0
same "$(jq -c .built failure.json) $(field broken %m)" '["broken","above"] 2G 100M'

step "Ctrl-C cancels the jobs, and no others"
other=$("${as_user[@]}" sbatch --parsable --hold --mem=1 --wrap true)
recipe endless '' "$(gate never)"
recipe unreached endless
start interrupt unreached -j1
eventually has_said 'is building endless'
kill -INT -- -$pid
ends_with 1
said 'jobs were cancelled'
eventually states_are endless CANCELLED
same "$(field unreached %T) $(squeue --noheader --format=%i)" "CANCELLED $other"
scancel "$other"

step "The jobs outlive the terminal; the same command reattaches, and outlasts a restart of the controller"
recipe slow '' "$(gate slow)"
recipe later slow
start reattach later -j1
eventually has_said 'is building slow'
kill -HUP -- -$pid
ends_with 129
start reattach later -j1
eventually has_said 'is building slow'
kill $controller
eventually has_said 'trying again'
start_controller
touch ../gates/slow
ends_with 0
said "reattached to job $(field slow %i): slow" "reattached to job $(field later %i): later"
same "$(field slow %T) $(field later %T) $(cat reattach/later)" 'COMPLETED COMPLETED later'

step "A job that waits for a lost one is replaced"
recipe lost ''
recipe orphan lost
start replace orphan -j1 --sbatch=--partition=closed
eventually has_said 'is waiting: PartitionDown'
kill -HUP -- -$pid
ends_with 129
scancel "$(field lost %i)"
start replace orphan -j1
ends_with 0
same "$(field orphan %T)" 'CANCELLED COMPLETED'

step "A request that no node meets is explained"
start large unreached -j64
eventually has_said 'hint: the partition cannot meet'
kill -INT -- -$pid
ends_with 1

step "A refusal by sbatch, or a root that the node lacks, is explained and leaves no job"
start refused unreached --sbatch=--partition=absent
ends_with 1
said 'cannot submit the job for endless' 'invalid partition'
mkdir site
cat > site/sbatch <<'END'
#!/bin/sh
case $* in *unreached*) echo 'over the quota' >&2; exit 1;; esac
exec /usr/bin/sbatch "$@"
END
chmod +x site/sbatch
PATH=$PWD/site:$PATH start refused unreached
ends_with 1
said 'cannot submit the job for unreached' 'over the quota'
eventually states_are endless 'CANCELLED CANCELLED CANCELLED'
root=$PWD/login-only/root start unshared aside -j1
ends_with 1
said 'must share the root'
eventually is_empty

step "All passed"
