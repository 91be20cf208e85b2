//! How each real agent is pointed at the scripted model server, and how its model calls tools.

use std::path::PathBuf;

use serde_json::json;

use crate::model::Reply;
use crate::{World, installed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    OpenCode,
    Codex,
}

impl Agent {
    /// Of its preset, its program and its installation.
    pub fn name(self) -> &'static str {
        match self {
            Self::OpenCode => "opencode",
            Self::Codex => "codex",
        }
    }

    /// The agent itself, without the Node launcher that npm puts on the path for Codex.
    pub fn native_program(self) -> PathBuf {
        let arch = std::env::consts::ARCH;
        let package = if arch == "x86_64" { "x64" } else { "arm64" };
        let path = match self {
            Self::OpenCode => "opencode/node_modules/.bin/opencode".to_owned(),
            Self::Codex => {
                format!("codex/node_modules/@openai/codex-linux-{package}/vendor/{arch}-unknown-linux-musl/bin/codex")
            }
        };
        installed(&path).canonicalize().unwrap()
    }

    /// Writes only the agent's own config: Grinta's preset must do the rest, such as making it ask.
    pub fn install(self, world: &World, url: &str) {
        let programs = installed(&format!("{}/node_modules/.bin", self.name()));
        // The caller's path has Node, which the Codex launcher needs.
        world.set_env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
        match self {
            Self::OpenCode => {
                for feature in ["MODELS_FETCH", "AUTOUPDATE", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"] {
                    world.set_env(&format!("OPENCODE_DISABLE_{feature}"), "1");
                }
                let provider = json!({
                    "npm": "@ai-sdk/openai-compatible",
                    "options": {"baseURL": url, "apiKey": "dummy"},
                    "models": {"mock": {"tool_call": true, "limit": {"context": 1_000_000, "output": 8192}}},
                });
                let config = json!({
                    "model": "mock/mock",
                    "share": "disabled",
                    "enabled_providers": ["mock"],
                    "provider": {"mock": provider},
                });
                world.write(world.home.join(".config/opencode/opencode.json"), config.to_string());
            }
            Self::Codex => {
                world.set_env("MOCK_API_KEY", "dummy");
                let config = format!(
                    r#"model = "mock"
                    model_provider = "mock"
                    approval_policy = "never"
                    sandbox_mode = "danger-full-access"
                    check_for_update_on_startup = false
                    analytics.enabled = false
                    features.plugins = false
                    [model_providers.mock]
                    name = "mock"
                    base_url = "{url}"
                    wire_api = "responses"
                    env_key = "MOCK_API_KEY""#
                );
                world.write(world.home.join(".codex/config.toml"), config);
            }
        }
    }

    pub fn shell(self, command: &str) -> Reply {
        match self {
            Self::OpenCode => Reply::call("bash", json!({"command": command, "description": "A command"})),
            // Codex goes on without a command after this long, and 30 s is the most that it accepts. Its default is a
            // login shell, which would cost it time that Grinta does not spend.
            Self::Codex => {
                Reply::call("exec_command", json!({"cmd": command, "yield_time_ms": 30_000, "login": false}))
            }
        }
    }

    /// Changes `new` to `edited` in the file `notes`.
    pub fn edit(self) -> Reply {
        match self {
            Self::OpenCode => {
                Reply::call("edit", json!({"filePath": "notes", "oldString": "new", "newString": "edited"}))
            }
            Self::Codex => self.shell(
                "apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: notes\n@@\n-new\n+edited\n*** End Patch\nEOF",
            ),
        }
    }
}
