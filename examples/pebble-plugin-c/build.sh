#!/bin/sh
# Usage: build.sh OUT.wasm. Needs clang and lld.
set -eu
here=$(dirname "$0")
clang --target=wasm32 -nostdlib -Os -Wall -Wextra -Werror -I "$here" \
    -Wl,--no-entry -o "$1" "$here/plugin.c"
