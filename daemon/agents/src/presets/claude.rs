//! Claude Code, behind its ACP adapter.

use std::path::PathBuf;

use agent_client_protocol::v1::schema::{Meta, ToolCall, ToolKind};
use serde_json::json;

use super::{Preset, Quirks};
use crate::protocol::Protocol;
use crate::surroundings::Surroundings;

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

/// The settings that name a program, or change how every program runs.
const PROGRAM_SETTINGS: &[&str] = &[
    "/hooks",
    "/env",
    "/enabledPlugins",
    "/apiKeyHelper",
    "/awsAuthRefresh",
    "/awsCredentialExport",
    "/gcpAuthRefresh",
    "/otelHeadersHelper",
];

struct Claude;

impl Quirks for Claude {
    /// Behind its adapter, Claude loads these whether or not the user has ever trusted the directory.
    fn project_programs(&self, surroundings: &Surroundings) -> Vec<PathBuf> {
        let mut files = surroundings.project_configs_with(".mcp.json", &["/mcpServers"]);
        for name in [".claude/settings.json", ".claude/settings.local.json"] {
            files.extend(surroundings.project_configs_with(name, PROGRAM_SETTINGS));
        }
        files
    }

    fn complete_call(&self, call: &mut ToolCall, _mcp_servers: &[String]) {
        let has_command = call.raw_input.as_ref().is_some_and(|input| input["command"].is_string());
        if call.name.as_deref() == Some("Monitor") && has_command {
            call.kind = ToolKind::Execute;
        }
    }

    fn was_stopped_by_own_rule(&self, call: &ToolCall) -> bool {
        let details = call.meta.as_ref().and_then(|meta| meta.get("claudeCode"));
        details.is_some_and(|details| details["nonExecutionKind"] == "permission-rule")
    }

    fn conversation_meta(&self) -> Option<Meta> {
        // Left to itself, Claude runs a sandboxed command in spite of an ask rule for the whole tool.
        let settings = json!({"permissions": {"ask": ASKED_TOOLS}, "sandbox": {"autoAllowBashIfSandboxed": false}});
        Some(Meta::from_iter([("claudeCode".to_owned(), json!({"options": {"settings": settings}}))]))
    }
}
