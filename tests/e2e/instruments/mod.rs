//! The terminal, debugger, MCP and language server tools, on `sh` and small fakes written in it.
