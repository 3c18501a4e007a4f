#!/bin/sh
# Lists the providers of libfabric that find a device here.

if ! command -v fi_info > /dev/null; then
  echo "none: no libfabric is installed or declared as an external"
  exit 0
fi

providers=
for word in $(fi_info 2> /dev/null | sed -n 's/^provider: //p' | sort -u); do
  providers="${providers:+$providers, }$word"
done
if [ -z "$providers" ]; then
  echo "none finds a device"
  echo "\`FI_LOG_LEVEL=info fi_info\` says why"
  exit 1
fi
echo "$providers"
