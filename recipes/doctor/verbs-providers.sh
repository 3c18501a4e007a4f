#!/bin/sh
# Lists the drivers of the first libibverbs that the loader would find. Each serves a kind of adapter.

IFS=:
for folder in $LIBRARY_FOLDERS; do
  [ -e "$folder/libibverbs.so.1" ] || continue
  providers=
  for file in "$folder"/libibverbs/lib*-rdmav*.so; do
    [ -e "$file" ] || continue
    name=${file##*/lib}
    providers="${providers:+$providers, }${name%-rdmav*}"
  done
  echo "${providers:-none}, in $folder"
  [ -n "$providers" ] && exit 0
  echo "install rdma-core's providers (ibverbs-providers on Debian)"
  exit 1
done
echo "none: there is no libibverbs"
