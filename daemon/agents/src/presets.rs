//! The agents that Grinta can start with no config. This is the only list of them: clients get it through the API.

use crate::protocol::Protocol;

/// How to start one well-known agent so that it asks before it acts.
pub(crate) struct Preset {
    /// The name that `--agent` takes.
    pub name: &'static str,
    /// The program and its arguments.
    pub command: &'static [&'static str],
    pub protocol: Protocol,
    /// The ACP mode in which the agent asks before it acts, if one must be set.
    pub mode: Option<&'static str>,
    /// The npm package that installs the program.
    pub package: &'static str,
    /// The command by which the user logs in.
    pub login: &'static str,
}

pub(crate) const PRESETS: &[Preset] = &[
    Preset {
        name: "claude",
        command: &["claude-agent-acp"],
        protocol: Protocol::Acp,
        mode: Some("default"),
        package: "@agentclientprotocol/claude-agent-acp",
        login: "claude /login",
    },
    Preset {
        name: "codex",
        command: &["codex", "app-server"],
        protocol: Protocol::Codex,
        mode: None,
        package: "@openai/codex",
        login: "codex login",
    },
    Preset {
        name: "gemini",
        command: &["gemini", "--acp", "--approval-mode", "default"],
        protocol: Protocol::Acp,
        mode: None,
        package: "@google/gemini-cli",
        login: "gemini",
    },
    Preset {
        name: "opencode",
        command: &["opencode", "acp"],
        protocol: Protocol::Acp,
        mode: None,
        package: "opencode-ai",
        login: "opencode auth login",
    },
];

pub(crate) fn find(name: &str) -> Option<&'static Preset> {
    PRESETS.iter().find(|preset| preset.name == name)
}
