//! The terminal, debugger, MCP and language server clients.
