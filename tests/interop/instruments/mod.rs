//! The terminal, debugger, MCP and language server tools on real programs.
