//! Claude Code, behind its ACP adapter.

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

struct Claude;

impl Quirks for Claude {}
