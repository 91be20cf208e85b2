//! Why an agent cannot be used. Starting it again would not help, so none of these costs an attempt.

use grinta_engine::event::Problem;
use grinta_policy::Masker;
use grinta_policy::text::{head, tail};
use runner_core::{Exit, SpawnError};

use crate::config::Launch;
use crate::protocol::Protocol;
use crate::rpc::Fault;
use crate::text;

/// How much of a line that makes no sense is quoted.
const QUOTED_BYTES: usize = 200;

/// How much of an agent's own error message is quoted.
pub(crate) const MESSAGE_BYTES: usize = 2_000;

/// How many lines from the end of an agent's stderr are shown.
const STDERR_LINES: usize = 12;

/// How much of those lines is shown.
const STDERR_BYTES: usize = 2_000;

/// Something that ends an agent's run, and fails the turn.
#[derive(Debug)]
pub(crate) enum Failure {
    /// The agent's program could not be started.
    Spawn(SpawnError),
    /// The agent exited by itself during the handshake.
    Exited(Exit),
    /// The agent did not finish its handshake in time. `noise` is its first line that was no message, as it is shown.
    Silent { noise: Option<String> },
    /// The agent could not be set up to ask before it acts. `cause` follows the agent's name in a sentence.
    Unprepared { cause: String, hint: String },
    /// The agent wrote a line that is longer than the limit.
    Oversized { limit_bytes: usize },
    /// The agent needs a login. These are its own words on how to log in.
    Login(String),
    /// The agent speaks a version of the protocol that Grinta does not.
    Version(String),
    /// The agent does not have the mode that the config names.
    Mode { wanted: String, offered: Vec<String> },
    /// The agent has no mode in which it only reads.
    NoPlanMode,
    /// The agent would not take the model that the user chose, and said this.
    Model { wanted: String, offered: Vec<String>, message: String },
    /// The agent answered one of Grinta's requests with an error.
    Refused { method: String, message: String },
    /// The agent's model would not answer.
    Declined,
    /// The agent ended the prompt with this error, most often one from its model.
    Turn(Fault),
}

impl Failure {
    /// Words the failure for the user, masked, with the end of the agent's stderr and a next step.
    pub fn explain(self, launch: &Launch, stderr: &[u8], masker: &Masker) -> Problem {
        let name = &launch.name;
        let quote = |said: &str| head(&masker.mask(said), MESSAGE_BYTES).into_owned();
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
            Self::Silent { noise: Some(line) } => (
                format!("did not finish its handshake, and wrote something other than {protocol} to stdout: {line}"),
                format!("check that `{command}` speaks it"),
            ),
            Self::Silent { noise: None } => (
                format!("did not finish its handshake within {} s", launch.start_timeout_seconds),
                format!("check that `{command}` speaks {protocol}, or raise agents.{name}.start_timeout_seconds"),
            ),
            Self::Unprepared { cause, hint } => (cause, hint),
            Self::Oversized { limit_bytes } => (
                format!("wrote a line of more than {} MiB", limit_bytes >> 20),
                "send it a message that asks for less output at a time".to_owned(),
            ),
            Self::Login(how) => {
                let hint = match launch.login_command() {
                    Some(login) => format!("log in with `{login}`, then try again"),
                    None => "log in with the agent's own command, then try again".to_owned(),
                };
                (format!("needs a login: {}", quote(&how)), hint)
            }
            Self::Version(detail) => {
                (format!("speaks an unsupported version of {protocol}: {}", quote(&detail)), launch.install_hint())
            }
            Self::Mode { wanted, offered } => {
                let hint = if offered.is_empty() {
                    format!("it has no modes, so remove agents.{name}.mode")
                } else {
                    format!("set agents.{name}.mode to one of {}", quote(&offered.join(", ")))
                };
                (format!("has no mode `{wanted}`"), hint)
            }
            Self::NoPlanMode => ("has no mode in which it only reads".to_owned(), "use `--mode agent`".to_owned()),
            Self::Model { wanted, offered, message } => {
                let hint = if offered.is_empty() {
                    "it lists no models, so start without --model and choose one in its own config".to_owned()
                } else {
                    format!("choose one of {} with `grinta set --model`", quote(&offered.join(", ")))
                };
                (format!("does not take the model `{wanted}`: {}", quote(&message)), hint)
            }
            Self::Refused { method, message } => (format!("refused `{method}`: {}", quote(&message)), by_hand),
            Self::Declined => ("stopped, because its model refused to answer".to_owned(), "reword the task".to_owned()),
            Self::Turn(error) => (
                format!("failed: {}", quote(&error.describe())),
                "once the cause is gone, use `grinta retry`".to_owned(),
            ),
        };

        let message = format!("{}{}", masker.mask(&format!("agent `{name}` {cause}")), stderr_note(stderr, masker));
        Problem { message, hint: Some(masker.mask(&hint).into_owned()) }
    }
}

/// Returns the masked start of a line that is no message, in quotes.
pub(crate) fn quote_noise(line: &[u8], masker: &Masker) -> String {
    format!("{:?}", head(masker.mask(&String::from_utf8_lossy(line)).trim_end(), QUOTED_BYTES))
}

/// Returns the masked end of an agent's stderr, worded to follow a sentence about the agent. It is empty if there is
/// none.
pub(crate) fn stderr_note(stderr: &[u8], masker: &Masker) -> String {
    let stderr = String::from_utf8_lossy(stderr);
    let masked = masker.mask(&stderr);
    let mut lines: Vec<_> = masked.lines().rev().filter(|line| !line.trim().is_empty()).take(STDERR_LINES).collect();
    if lines.is_empty() {
        return String::new();
    }
    lines.reverse();
    format!("\nits stderr ends with:\n  {}", tail(&lines.join("\n  "), STDERR_BYTES))
}
