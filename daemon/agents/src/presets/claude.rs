//! Claude Code, behind its ACP adapter.

use agent_client_protocol::v1::schema::Meta;
use serde_json::json;

use super::{Preset, Quirks};
use crate::protocol::Protocol;

pub(super) const PRESET: Preset = Preset {
    name: "claude",
    command: &["claude-agent-acp"],
    protocol: Protocol::Acp,
    mode: Some("default"),
    package: "@agentclientprotocol/claude-agent-acp",
    login: "claude /login",
    quirks: &Claude,
};

/// The tools that Claude is made to ask about. Its ask rules beat its allow rules and its modes, and yield to its deny
/// rules.
const ASKED_TOOLS: &[&str] =
    &["Bash", "PowerShell", "Monitor", "Edit", "Write", "NotebookEdit", "Read", "Grep", "Glob", "WebFetch", "mcp__*"];

struct Claude;

impl Quirks for Claude {
    fn conversation_meta(&self) -> Option<Meta> {
        // Left to itself, Claude runs a sandboxed command in spite of an ask rule for the whole tool.
        let settings = json!({"permissions": {"ask": ASKED_TOOLS}, "sandbox": {"autoAllowBashIfSandboxed": false}});
        Some(Meta::from_iter([("claudeCode".to_owned(), json!({"options": {"settings": settings}}))]))
    }
}
