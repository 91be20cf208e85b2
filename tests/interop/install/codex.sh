#!/bin/sh
# Installs Codex.
set -eu

version=0.177.3
target="${GRINTA_INTEROP_DIR:-$HOME/.cache/grinta-interop}/codex"
[ "$(cat "$target/version" 2>/dev/null)" = "$version" ] && exit 0

rm -rf "$target"
mkdir -p "$target"
npm install --prefix "$target" --no-audit --no-fund --loglevel error "@openai/codex@$version"
echo "$version" > "$target/version"
