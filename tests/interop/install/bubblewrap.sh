#!/bin/sh
# Bubblewrap, for the sandboxed_local profile.
set -eu
target=${GRINTA_INTEROP_DIR:-$HOME/.cache/grinta-interop}/bubblewrap
pins='bubblewrap=0.11.1'
[ "$(cat "$target/installed" 2>/dev/null)" = "$pins" ] && exit
rm -rf "$target"
micromamba create --quiet --yes --prefix "$target" --channel conda-forge "$pins"
echo "$pins" >"$target/installed"
