#!/bin/sh
# A GDB that speaks DAP (14 or later), and the shell and editor that the terminal is tested with.
set -eu
target=${GRINTA_INTEROP_DIR:-$HOME/.cache/grinta-interop}/native-instruments
pins='gdb=18.1 zsh=5.9 nano=8'
[ "$(cat "$target/installed" 2>/dev/null)" = "$pins" ] && exit
rm -rf "$target"
# shellcheck disable=SC2086 # One word for each pin.
micromamba create --quiet --yes --prefix "$target" --channel conda-forge $pins
echo "$pins" >"$target/installed"
