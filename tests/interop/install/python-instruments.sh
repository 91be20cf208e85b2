#!/bin/sh
# A virtual environment with a debug adapter, a language server and an MCP server.
set -eu
target=${GRINTA_INTEROP_DIR:-$HOME/.cache/grinta-interop}/python-instruments
pins='debugpy==1.8.23 python-lsp-server==1.15.0 pyflakes==4.1.0 mcp-server-git==2026.10.19'
[ "$(cat "$target/installed" 2>/dev/null)" = "$pins" ] && exit
rm -rf "$target"
python3 -m venv "$target"
# shellcheck disable=SC2086 # One word for each pin.
"$target/bin/pip" install --quiet --disable-pip-version-check $pins
echo "$pins" >"$target/installed"
