#!/bin/sh
# The official conformance suite of the Model Context Protocol. It runs on the Node 22 that claude.sh installs.
set -eu
sh "$(dirname "$0")/claude.sh"
PATH=${GRINTA_INTEROP_DIR:-$HOME/.cache/grinta-interop}/claude/node/bin:$PATH
exec "$(dirname "$0")/pinned" npm mcp-conformance --ignore-scripts @modelcontextprotocol/conformance@0.2.0-alpha.12
