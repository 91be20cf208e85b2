//! How each real agent is pointed at the scripted model server, and how its model calls tools.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::model::{Reply, Request};
use crate::{World, installed};

/// A real third-party agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    /// Claude Code, behind its ACP adapter.
    Claude,
    /// Codex.
    Codex,
    /// Gemini CLI.
    Gemini,
    /// OpenCode.
    OpenCode,
}

impl Agent {
    /// Every agent, for a test to loop over.
    pub const ALL: [Self; 4] = [Self::Claude, Self::Codex, Self::Gemini, Self::OpenCode];

    /// Returns the name of its preset and its installation.
    pub fn name(self) -> &'static str {
        match self {
            Self::OpenCode => "opencode",
            Self::Codex => "codex",
            Self::Claude => "claude",
            Self::Gemini => "gemini",
        }
    }

    /// Returns the agent itself, without the launcher of Codex or the adapter of Claude Code.
    pub fn native_program(self) -> PathBuf {
        let arch = std::env::consts::ARCH;
        let package = if arch == "x86_64" { "x64" } else { "arm64" };
        let path = match self {
            Self::OpenCode => "opencode/node_modules/.bin/opencode".to_owned(),
            Self::Gemini => "gemini/node_modules/.bin/gemini".to_owned(),
            Self::Claude => format!("claude/node_modules/@anthropic-ai/claude-agent-sdk-linux-{package}/claude"),
            Self::Codex => {
                format!("codex/node_modules/@openai/codex-linux-{package}/vendor/{arch}-unknown-linux-musl/bin/codex")
            }
        };
        installed(&path).canonicalize().unwrap()
    }

    /// Writes only the agent's own config: Grinta's preset must do the rest, such as making it ask.
    pub fn install(self, world: &World, url: &str) {
        let programs = installed(&format!("{}/node_modules/.bin", self.name()));
        // The caller's path has a Node that is new enough for all but Claude's adapter.
        let node = (self == Self::Claude).then(|| installed("claude/node/bin"));
        let callers = std::env::var_os("PATH").unwrap();
        let path = [programs].into_iter().chain(node).chain(std::env::split_paths(&callers));
        world.set_env("PATH", std::env::join_paths(path).unwrap());
        let origin = url.trim_end_matches("/v1");
        match self {
            Self::Claude => {
                world.set_env("ANTHROPIC_BASE_URL", origin);
                world.set_env("ANTHROPIC_API_KEY", "dummy");
                world.set_env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
            }
            Self::Gemini => {
                world.set_env("GOOGLE_GEMINI_BASE_URL", origin);
                world.set_env("GEMINI_API_KEY", "dummy");
                // With a model named, it makes no request to choose one.
                world.set_env("GEMINI_MODEL", "gemini-2.5-pro");
            }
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

    /// Returns whether the agent makes this request for itself, such as for a title, and not as a step of the task.
    pub fn is_aside(self, request: &Request) -> bool {
        let suggests = request.user_messages().last().is_some_and(|message| message.contains("[SUGGESTION MODE"));
        request.tools().is_empty() || (self == Self::Claude && suggests)
    }

    /// Returns a reply that runs a shell command.
    pub fn shell(self, command: &str) -> Reply {
        match self {
            Self::Claude => Reply::call("Bash", json!({"command": command, "description": "A command"})),
            Self::Gemini => Reply::call("run_shell_command", json!({"command": command, "description": "A command"})),
            Self::OpenCode => Reply::call("bash", json!({"command": command, "description": "A command"})),
            // Codex goes on without a command after this long, and 30 s is the most that it accepts. Its default is a
            // login shell, which would cost it time that Grinta does not spend.
            Self::Codex => {
                Reply::call("exec_command", json!({"cmd": command, "yield_time_ms": 30_000, "login": false}))
            }
        }
    }

    /// Returns a reply that creates a file with this one line.
    pub fn create(self, path: &Path, line: &str) -> Reply {
        let content = format!("{line}\n");
        match self {
            Self::Claude => Reply::call("Write", json!({"file_path": path, "content": content})),
            Self::Codex => self.patch(&format!("*** Add File: {}\n+{line}", path.display())),
            Self::Gemini => Reply::call("write_file", json!({"file_path": path, "content": content})),
            Self::OpenCode => Reply::call("write", json!({"filePath": path, "content": content})),
        }
    }

    /// Returns a reply that changes the line `old` to `new`, in a file that the agent has read or written.
    pub fn edit(self, path: &Path, old: &str, new: &str) -> Reply {
        match self {
            Self::Claude => Reply::call("Edit", json!({"file_path": path, "old_string": old, "new_string": new})),
            Self::Codex => self.patch(&format!("*** Update File: {}\n@@\n-{old}\n+{new}", path.display())),
            Self::Gemini => {
                let edit = json!({"file_path": path, "instruction": "An edit", "old_string": old, "new_string": new});
                Reply::call("replace", edit)
            }
            Self::OpenCode => Reply::call("edit", json!({"filePath": path, "oldString": old, "newString": new})),
        }
    }

    /// Returns a reply that reads a file, or `None` for Codex, which reads with commands.
    pub fn read(self, path: &Path) -> Option<Reply> {
        match self {
            Self::Claude => Some(Reply::call("Read", json!({"file_path": path}))),
            Self::Codex => None,
            Self::Gemini => Some(Reply::call("read_file", json!({"file_path": path}))),
            Self::OpenCode => Some(Reply::call("read", json!({"filePath": path}))),
        }
    }

    /// Returns a reply that searches for a word, in the workspace or for Codex in its file `notes`.
    pub fn search(self, word: &str) -> Reply {
        match self {
            Self::Claude => Reply::call("Grep", json!({"pattern": word})),
            Self::Codex => self.shell(&format!("grep {word} notes")),
            Self::Gemini => Reply::call("grep_search", json!({"pattern": word})),
            Self::OpenCode => Reply::call("grep", json!({"pattern": word})),
        }
    }

    /// Returns a reply that calls a tool of an MCP server.
    pub fn mcp(self, server: &str, tool: &str, arguments: Value) -> Reply {
        let name = match self {
            Self::Claude => format!("mcp__{server}__{tool}"),
            Self::Codex => format!("mcp__{server}/{}", tool.replace('-', "_")),
            Self::Gemini => format!("mcp_{server}_{tool}"),
            Self::OpenCode => format!("{server}_{tool}"),
        };
        Reply::call(&name, arguments)
    }

    /// Returns a reply that applies a patch, which is how Codex edits.
    fn patch(self, body: &str) -> Reply {
        self.shell(&format!("apply_patch <<'EOF'\n*** Begin Patch\n{body}\n*** End Patch\nEOF"))
    }
}
