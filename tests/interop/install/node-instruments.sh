#!/bin/sh
# The reference MCP server, which speaks both transports, Pyright and TypeScript.
exec "$(dirname "$0")/pinned" npm node-instruments --ignore-scripts \
  @modelcontextprotocol/server-everything@2026.8.31 pyright@1.1.414 typescript@7.1.2
