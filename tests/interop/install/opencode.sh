#!/bin/sh
# Installs OpenCode.
set -eu

version=1.19.5
target="${GRINTA_INTEROP_DIR:-$HOME/.cache/grinta-interop}/opencode"
[ "$(cat "$target/version" 2>/dev/null)" = "$version" ] && exit 0

rm -rf "$target"
mkdir -p "$target"
npm install --prefix "$target" --no-audit --no-fund --loglevel error "opencode-ai@$version"
echo "$version" > "$target/version"
