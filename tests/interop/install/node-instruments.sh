#!/bin/sh
# The reference MCP server, which speaks both transports, Pyright and TypeScript.
set -eu
target=${GRINTA_INTEROP_DIR:-$HOME/.cache/grinta-interop}/node-instruments
pins='@modelcontextprotocol/server-everything@2026.8.31 pyright@1.1.414 typescript@7.1.2'
[ "$(cat "$target/installed" 2>/dev/null)" = "$pins" ] && exit
rm -rf "$target"
mkdir -p "$target"
# shellcheck disable=SC2086 # One word for each pin.
npm install --prefix "$target" --silent --no-audit --no-fund --ignore-scripts $pins
echo "$pins" >"$target/installed"
