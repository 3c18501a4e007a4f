#!/bin/sh
# Says how RCCL would reach other nodes. It takes the first of these that has a device: a plugin,
# verbs, sockets. NCCL_NET demands one of them instead.

say() { echo "$1"; exit 0; }
warn() { printf '%s\n' "$1" "$2"; exit 1; }

# Prints the first of the named libraries that the loader would find.
find_library() (
  IFS=:
  for name; do
    case $name in /*) [ -f "$name" ] && say "$name" ;; esac
    for folder in $LIBRARY_FOLDERS; do
      [ -f "$folder/$name" ] && say "$folder/$name"
    done
  done
)

case ${NCCL_NET_PLUGIN:-} in
  none) plugin= ;;
  # RCCL 7.2 looks for the second name.
  '') plugin=$(find_library librccl-net.so libnccl-net.so) ;;
  # Older releases take only a suffix, and newer ones a file's name too, or a list.
  *)
    first=${NCCL_NET_PLUGIN%%,*}
    plugin=$(find_library "librccl-net-$first.so" "libnccl-net-$first.so" "$first")
    [ -n "$plugin" ] || warn "not the plugin $NCCL_NET_PLUGIN, which is not found" "correct or unset NCCL_NET_PLUGIN"
    ;;
esac
get_plugin="install aws-ofi-nccl, or aws-ofi-rccl for an older RCCL"

case ${NCCL_NET:-} in
  '') ;;
  [Ss][Oo][Cc][Kk][Ee][Tt]) say "TCP sockets, as NCCL_NET asks" ;;
  [Ii][Bb]) plugin= ;;
  *) [ -n "$plugin" ] || warn "none: NCCL_NET asks for $NCCL_NET, and no plugin is found" "$get_plugin" ;;
esac
[ -z "$plugin" ] || say "the plugin $plugin, if it finds a device"

obstacle=
case $ADAPTERS in
  *InfiniBand* | *RoCE*)
    if [ "${NCCL_IB_DISABLE:-0}" != 0 ]; then
      obstacle="NCCL_IB_DISABLE is set" remedy="unset it"
    elif [ -z "$(find_library libibverbs.so libibverbs.so.1)" ]; then
      obstacle="libibverbs is missing" remedy="install rdma-core"
    else
      say "verbs, over InfiniBand or RoCE"
    fi
    ;;
  *Slingshot* | *RDMA*) obstacle="this network needs a plugin" remedy=$get_plugin ;;
esac

if [ -n "${NCCL_NET:-}" ]; then
  warn "none: NCCL_NET asks for verbs, but ${obstacle:-no such port is active}" "unset NCCL_NET"
fi
[ -z "$obstacle" ] || warn "TCP sockets, since $obstacle" "$remedy"
say "TCP sockets"
