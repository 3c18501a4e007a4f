#!/bin/sh
# Lists the drivers of the first libibverbs that is found. Each serves a kind of adapter.

describe() {
  [ -e "$1/libibverbs.so.1" ] || return 0
  providers=
  for file in "$1"/libibverbs/lib*-rdmav*.so; do
    [ -e "$file" ] || continue
    name=${file##*/lib}
    providers="${providers:+$providers, }${name%-rdmav*}"
  done
  echo "${providers:-none}, in $1"
  [ -n "$providers" ] && exit 0
  echo "install rdma-core's providers (ibverbs-providers on Debian)"
  exit 1
}

IFS=:
for folder in $LIBRARY_FOLDERS; do
  # An environment keeps its own copy apart, for UCX and libfabric.
  describe "$folder/rdma/lib"
  describe "$folder"
done
echo "none: there is no libibverbs"
