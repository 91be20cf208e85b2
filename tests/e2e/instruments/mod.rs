//! The terminal, debugger, MCP and language server tools, on `sh` and small fakes written in it.

mod debugger;
mod lsp;
mod mcp;
mod secrets;
mod terminal;

const MCP_SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/instruments/mcp.sh");
const FRAMED_SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/instruments/framed.sh");
