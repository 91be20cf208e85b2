//! A project's existing set-up: its instructions, config, MCP servers, Claude's rules and virtual environment.

mod claude_rules;
mod config;
mod instructions;
mod nested;
mod python;
mod reports;
mod servers;

use grinta_harness::model::Reply;
use grinta_harness::{Output, World};
use serde_json::json;

const MCP_SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/instruments/mcp.sh");

/// Runs a session of one reply with these flags, and returns its system prompt and what the client printed.
fn system_prompt(world: &World, flags: &[&str]) -> (String, Output) {
    let model = world.script([Reply::text("done")]);
    let output = world.grinta(["run", "task"]).args(flags).ok();
    (model.request(0).system().to_owned(), output)
}

/// Returns the policy's decision about a command in `directory`.
fn decision(world: &World, directory: &str, command: &str) -> String {
    let verdict = world.grinta(["risk", "--autonomy", "full", "-C", directory, command]).json();
    verdict["decision"].as_str().unwrap().to_owned()
}

fn read(path: &str) -> Reply {
    Reply::call("read_file", json!({"path": path}))
}

/// Returns `text` as editors save it: with a byte order mark, with CRLF, and in both kinds of UTF-16.
fn encodings(text: &str) -> [Vec<u8>; 3] {
    let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let little = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    [text.into_bytes(), little, big]
}
