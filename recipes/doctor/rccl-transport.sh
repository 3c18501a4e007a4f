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

# The names that this RCCL opens. NCCL_NET_PLUGIN is always a suffix. From 6.3 on, it may be a file's name too. From
# 7.1 on, with NCCL 2.27, it may be a list, and the default is NCCL's own name.
default=librccl-net.so ignored=libnccl-net.so suffix=${NCCL_NET_PLUGIN:-} file=
case ${VERSION:-} in
  '' | 5.* | 6.[012] | 6.[012].*) ;;
  6.* | 7.0 | 7.0.*) file=$suffix ;;
  7.[12] | 7.[12].*) default=libnccl-net.so ignored=librccl-net.so suffix=${suffix%%,*} file=$suffix ;;
  *) suffix=${suffix%%,*} file=$suffix ;;
esac

plugin=
case $suffix in
  none) ;;
  '')
    plugin=$(find_library "$default")
    ignored=$(find_library "$ignored")
    if [ -z "$plugin" ] && [ -n "$ignored" ]; then
      warn "not the plugin $ignored, since this RCCL opens only $default" \
        "link $default to it if it was built for RCCL, or set NCCL_NET_PLUGIN=none"
    fi
    ;;
  *)
    plugin=$(find_library ${file:+"$file"} "librccl-net-$suffix.so")
    [ -n "$plugin" ] || warn "not the plugin $NCCL_NET_PLUGIN: there is no ${file:+$file or }librccl-net-$suffix.so" \
      "correct or unset NCCL_NET_PLUGIN"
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
