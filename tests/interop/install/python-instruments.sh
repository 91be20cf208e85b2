#!/bin/sh
# A debug adapter, a language server and an MCP server.
exec "$(dirname "$0")/pinned" pip python-instruments \
  debugpy==1.8.23 python-lsp-server==1.15.0 pyflakes==4.1.0 mcp-server-git==2026.10.19
