#!/bin/bash
# Stands in for clang's `lld` and `clang-offload-bundler`. In a -fgpu-rdc link, clang runs lld for
# one GPU target after another and then bundles the results. Here lld only joins a queue, and the
# bundler first works through it, in parallel and with a cache. Any other call passes through.
set -u
shopt -s nullglob

driver=$(readlink "/proc/$PPID/exe")
queue=$ROCBUILD_LINK_QUEUES/$PPID

# Clang looks beside itself, then on PATH.
real() {
  PATH=${driver%/*}:$PATH command -v "$1"
}

driver_has() {
  grep -qzxE -e "$1" "/proc/$PPID/cmdline"
}

# Prints the arguments with digests in place of inputs, whose names are random. Fails for a link
# that reads or writes files which it does not name.
describe() {
  while (($#)); do
    case $1 in
      -o) shift ;;
      -l* | --library* | @* | *save-temps* | *Map*) return 1 ;;
      -*=*) printf '%s\0' "$1"; if [[ -f ${1##*=} ]]; then sha256sum < "${1##*=}"; fi ;;
      *) if [[ -f $1 ]]; then sha256sum < "$1"; else printf '%s\0' "$1"; fi ;;
    esac
    shift
  done
}

# All the build's drivers together run at most $ROCBUILD_LINKS links. A slot names its holder.
in_turn() {
  local owner=$BASHPID number=0 slot holder status
  while slot=$ROCBUILD_LINK_QUEUES/slot-$((number++ % ROCBUILD_LINKS)); ! ln -s "$owner" "$slot" 2> /dev/null; do
    if holder=$(readlink "$slot") && [[ ! -e /proc/$holder ]]; then rm -f "$slot"; fi
    ((number % ROCBUILD_LINKS)) || sleep 0.2
  done
  "$@"
  status=$?
  rm -f "$slot"
  return $status
}

link() {
  local arguments index output entry
  mapfile -d '' arguments < "$1"
  for index in "${!arguments[@]}"; do
    if [[ ${arguments[index]} == -o ]]; then output=${arguments[index + 1]}; fi
  done
  if ! describe "${arguments[@]}" > "$1.inputs"; then
    in_turn "$lld" "${arguments[@]}"
    return
  fi
  entry=$(cat "$queue/linker" "$1.inputs" | sha256sum)
  entry=$ROCBUILD_LINK_CACHE/${entry%% *}
  if cp "$entry" "$output" 2> /dev/null; then
    touch -c "$entry"
    echo "rocbuild: took a device link from the cache"
    return
  fi
  in_turn "$lld" "${arguments[@]}" || return
  local partial
  partial=$(mktemp "$entry.XXXXXX") && cp "$output" "$partial" && mv "$partial" "$entry"
  return 0
}

work() {
  local job
  for job in "$queue"/*.job; do
    if [[ ! -e $queue/failed ]] && mv "$job" "$job.taken" 2> /dev/null; then
      if link "$job.taken"; then rm "$job.taken"; else touch "$queue/failed"; fi
    fi
  done
}

work_with_token() {
  local token
  exec 3<> "$ROCBUILD_JOBSERVER"
  while [[ ! -e $queue/failed ]] && compgen -G "$queue/*.job" > /dev/null; do
    if read -r -N 1 -t 0.2 -u 3 token; then
      work
      printf %s "$token" >&3
    fi
  done
}

run_queue() {
  local links=("$queue"/*.job) worker libraries
  lld=$(real lld)
  mapfile -t libraries < <(LD_TRACE_LOADED_OBJECTS=1 "$lld" 2> /dev/null | sed -n 's/.* => \(\/.*\) (.*/\1/p')
  cat "$lld" "${libraries[@]}" | sha256sum > "$queue/linker"
  for ((worker = 0; worker < ${#links[@]} && worker < ROCBUILD_LINKS; worker++)); do
    if ((worker < JOBS)); then
      work &
    elif [[ -v ROCBUILD_JOBSERVER ]]; then
      work_with_token &
    fi
  done
  wait
  links=("$queue"/*.job "$queue"/*.taken)
  rm -r "$queue"
  ((${#links[@]} == 0))
}

if [[ ${0##*/} == lld ]]; then
  if driver_has --hip-link && driver_has -fgpu-rdc && ! driver_has '--(cuda|offload)-device-only|--no-gpu-bundle-output'; then
    mkdir -p "$queue" && printf '%s\0' "$@" > "$queue/$$.job"
    exit
  fi
elif [[ -d $queue && " $* " != *" -unbundle "* ]]; then
  run_queue || exit
fi
exec "$(real "${0##*/}")" "$@"
