#!/bin/sh
# Installs the ACP adapter for Claude Code, which brings its own `claude`, and the Node that it needs.
set -eu

node=22.22.3
version=0.101.0
target="${GRINTA_INTEROP_DIR:-$HOME/.cache/grinta-interop}/claude"
[ "$(cat "$target/version" 2>/dev/null)" = "$version $node" ] && exit 0

rm -rf "$target"
mkdir -p "$target"
micromamba create --quiet --yes --prefix "$target/node" --channel conda-forge "nodejs=$node"
PATH="$target/node/bin:$PATH" npm install --prefix "$target" --no-audit --no-fund --loglevel error \
  "@agentclientprotocol/claude-agent-acp@$version"
echo "$version $node" > "$target/version"
