//! Why an agent cannot be used. Starting it again would not help, so none of these costs an attempt.

use grinta_engine::event::Problem;
use grinta_policy::Masker;
use runner_core::{Exit, SpawnError};

use crate::config::{Launch, Protocol};
use crate::lines::LINE_BYTES;
use crate::{opencode, text};

/// How much of a line that makes no sense is quoted.
const QUOTED_BYTES: usize = 200;
/// How much of an agent's own error message is quoted.
const MESSAGE_BYTES: usize = 2_000;
/// How much of the end of its stderr is shown.
const STDERR_LINES: usize = 12;
const STDERR_BYTES: usize = 2_000;

#[derive(Debug)]
pub(crate) enum Failure {
    Spawn(SpawnError),
    /// During the handshake, by itself.
    Exited(Exit),
    Silent,
    /// OpenCode did not say what its user has denied.
    Permissions,
    Noise(String),
    Oversized,
    /// With the agent's own words on how to log in.
    Login(String),
    Version(String),
    Mode {
        wanted: String,
        offered: Vec<String>,
    },
    Refused {
        method: String,
        message: String,
    },
    /// Its model would not answer.
    Declined,
    /// Most often an error from its model.
    Turn(String),
}

impl Failure {
    pub fn explain(self, launch: &Launch, stderr: &[u8], masker: &Masker) -> Problem {
        let name = &launch.name;
        let quote = |said: &str| text::head(&masker.mask(said), MESSAGE_BYTES);
        let command = text::command_line(&launch.command);
        let by_hand = format!("run `{command}` in the workspace to see what it needs");
        let protocol = match launch.protocol {
            Protocol::Acp => "ACP",
            Protocol::Codex => "the Codex app-server protocol",
        };
        let (cause, hint) = match self {
            Self::Spawn(SpawnError::NotFound { program }) => {
                (format!("cannot be started: `{program}` was not found"), launch.install_hint())
            }
            Self::Spawn(error) => (format!("cannot be started: {error}"), by_hand),
            Self::Exited(exit) => (format!("ended before it was ready ({exit})"), by_hand),
            Self::Silent => (
                format!("did not finish its handshake within {} s", launch.start_timeout_seconds),
                format!("check that `{command}` speaks {protocol}, or raise agents.{name}.start_timeout_seconds"),
            ),
            Self::Permissions => (
                "did not tell its permission rules".to_owned(),
                format!(
                    "see what `opencode debug config` says in the workspace, or set {} yourself",
                    opencode::VARIABLE
                ),
            ),
            Self::Noise(line) => (
                format!("wrote something other than {protocol} to stdout: {:?}", {
                    text::head(masker.mask(&line).trim_end(), QUOTED_BYTES)
                }),
                format!("check that `{command}` speaks it, and that no wrapper or shell profile prints to stdout"),
            ),
            Self::Oversized => (
                format!("wrote a line of more than {} MiB", LINE_BYTES >> 20),
                "send it a message that asks for less output at a time".to_owned(),
            ),
            Self::Login(how) => (
                format!("needs a login: {}", quote(&how)),
                match launch.login_command() {
                    Some(login) => format!("log in with `{login}`, then try again"),
                    None => "log in with the agent's own command, then try again".to_owned(),
                },
            ),
            Self::Version(detail) => {
                (format!("speaks an unsupported version of {protocol}: {}", quote(&detail)), launch.install_hint())
            }
            Self::Mode { wanted, offered } => (
                format!("has no mode `{wanted}`"),
                match offered.is_empty() {
                    true => format!("it has no modes, so remove agents.{name}.mode"),
                    false => format!("set agents.{name}.mode to one of {}", quote(&offered.join(", "))),
                },
            ),
            Self::Refused { method, message } => (format!("refused `{method}`: {}", quote(&message)), by_hand),
            Self::Declined => ("stopped, because its model refused to answer".to_owned(), "reword the task".to_owned()),
            Self::Turn(message) => {
                (format!("failed: {}", quote(&message)), "once the cause is gone, use `grinta retry`".to_owned())
            }
        };
        let message = format!("{}{}", masker.mask(&format!("agent `{name}` {cause}")), last_words(stderr, masker));
        Problem { message, hint: Some(masker.mask(&hint).into_owned()) }
    }
}

/// The end of an agent's stderr, to follow a sentence about it.
pub(crate) fn last_words(stderr: &[u8], masker: &Masker) -> String {
    let stderr = String::from_utf8_lossy(stderr);
    let masked = masker.mask(&stderr);
    let mut lines: Vec<_> = masked.lines().rev().filter(|line| !line.trim().is_empty()).take(STDERR_LINES).collect();
    if lines.is_empty() {
        return String::new();
    }
    lines.reverse();
    format!("\nits stderr ends with:\n  {}", text::tail(&lines.join("\n  "), STDERR_BYTES))
}
