#!/bin/sh
# Installs Gemini CLI.
set -eu

version=0.72.0
target="${GRINTA_INTEROP_DIR:-$HOME/.cache/grinta-interop}/gemini"
[ "$(cat "$target/version" 2>/dev/null)" = "$version" ] && exit 0

rm -rf "$target"
mkdir -p "$target"
npm install --prefix "$target" --no-audit --no-fund --loglevel error "@google/gemini-cli@$version"
echo "$version" > "$target/version"
