//! One tool call, from the model's request to its result.
//!
//! Invariant: what a call is comes from its [`Assessment`]. Nothing here or in the guards knows a tool by name.

use std::sync::Arc;

use grinta_policy::text::head;
use grinta_policy::{Decision, Level};
use serde::{Deserialize, Serialize};

use crate::Timestamp;
use crate::conversation::{OWN_WORDS, ToolCall};
use crate::picture::Picture;

/// A longer title is cut in a call's label.
const LABEL_TITLE_BYTES: usize = 60;

/// The number of a call within its session, from 1. Providers' own ids repeat, so they identify nothing.
///
/// In the journal and the API, the field that holds it is named `action`.
pub type CallId = u64;

/// What sort of work a call does, whatever its tool is called.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallKind {
    /// It runs a program. Unless it is [`CallRole::Interactive`], its title is a shell command.
    Execute,
    /// It reads the files in its paths.
    Read,
    /// It looks for text, symbols or files.
    Search,
    /// It creates, changes or deletes the files in its paths.
    Edit,
    /// It gets something from the network.
    Fetch,
    /// It speaks to the user, and the engine answers it itself.
    Dialogue,
    /// It is none of the above, or only its tool knows what it does.
    #[default]
    Other,
}

/// What sets a call apart from the others of its kind, where the engine must treat it differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallRole {
    /// It is a dialogue call that sets the plan.
    Plan,
    /// It is a dialogue call that asks the user a question.
    Question,
    /// It manages background jobs, and reports on the one with this number, if any.
    Job(Option<CallId>),
    /// It drives a program that stays running, such as a terminal or a debugger.
    Interactive,
    /// It lists the names of files, and shows nothing of what they hold.
    Listing,
    /// It is an edit that only creates files, so there is nothing that the model could have read first.
    Creation,
}

/// What the host found out about a call before it runs: what it is, and what policy says to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assessment {
    /// The sort of work that the call does.
    #[serde(default)]
    pub kind: CallKind,
    /// What sets the call apart within its kind, if anything does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<CallRole>,
    /// The call's whole command, path or pattern, with secrets masked.
    pub title: String,
    /// The files that the call reads or edits. Those inside the workspace are relative to it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    /// How much harm the call could do.
    pub level: Level,
    /// Whether the call runs, needs approval or is refused.
    pub decision: Decision,
    /// Why policy decided so.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<String>,
    /// The key that "allow for this session" remembers. Without one, that answer is refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grant: Option<String>,
    /// A unified diff of the edit, for the person who is asked to approve it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preview: Option<String>,
    /// Whether the call needs approval when no checkpoint could undo it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub destructive: bool,
    /// How long the call may run before it is cancelled.
    pub timeout_ms: u64,
}

impl Assessment {
    /// Makes an assessment of the kind [`CallKind::Other`], with no reasons, grant or time to run.
    pub fn new(title: impl Into<String>, level: Level, decision: Decision) -> Self {
        Self {
            kind: CallKind::Other,
            role: None,
            title: title.into(),
            paths: Vec::new(),
            level,
            decision,
            reasons: Vec::new(),
            grant: None,
            preview: None,
            destructive: false,
            timeout_ms: 0,
        }
    }

    /// Makes the stand-in that is journalled for a call that is closed before it was judged.
    pub(crate) fn unjudged() -> Self {
        let reasons = vec!["it was malformed, or its step was cut short".to_owned()];
        Self { reasons, ..Self::new("", Level::ReadOnly, Decision::Refuse) }
    }

    /// Whether the call can change nothing, and so may run beside others and without a checkpoint.
    pub fn is_read_only(&self) -> bool {
        self.level == Level::ReadOnly
    }

    /// Returns the shell command that the call runs, if it runs one.
    pub fn command(&self) -> Option<&str> {
        (self.kind == CallKind::Execute && self.role.is_none()).then_some(&self.title)
    }
}

/// A person's answer to a request for approval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// This one call may run.
    Once,
    /// This call may run, and so may later ones with the same [`Assessment::grant`].
    Session,
    /// The call may not run.
    Deny,
}

/// How a call ended, and what the model is told of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "crate::legacy::StoredResult")]
pub struct CallResult {
    /// Whether the call ran, and with what success.
    pub status: CallStatus,
    /// The text that the model reads.
    pub output: Arc<str>,
    /// The exit code of the command, if the call ran one to its end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// A unified diff of what an edit changed, for display.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// Whether a language server found errors in what an edit wrote.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub diagnosed: bool,
    /// For a call that was cut short, the byte of `output` at which the call's own output begins.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partial_output_at: Option<usize>,
    /// What a guard tells the model after the output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
    /// The files that changed while a command ran, for display.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<Box<crate::FileChanges>>,
    /// The pictures that the model is shown after the output.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pictures: Vec<Picture>,
}

impl CallResult {
    /// Makes a result that has only a status and text.
    pub fn new(status: CallStatus, output: impl Into<Arc<str>>) -> Self {
        Self {
            status,
            output: output.into(),
            exit_code: None,
            diff: None,
            diagnosed: false,
            partial_output_at: None,
            advice: None,
            files: None,
            pictures: Vec::new(),
        }
    }

    /// Returns the output as the model reads it, with a guard's advice.
    pub fn text_for_model(&self) -> Arc<str> {
        match &self.advice {
            Some(advice) => format!("{}\n{OWN_WORDS}{advice}", self.output).into(),
            None => self.output.clone(),
        }
    }

    /// Returns what a call had written when it was cut short, without Grinta's explanation.
    pub fn partial_output(&self) -> Option<&str> {
        self.output.get(self.partial_output_at?..)
    }

    /// Returns the line of the output that only repeats the exit code for the model, if there is one.
    pub fn exit_line(&self) -> Option<String> {
        let line = format!("[exit code {}]", self.exit_code?);
        self.output.contains(&line).then_some(line)
    }
}

/// Whether a call ran, and with what success.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallStatus {
    /// The call ran and succeeded.
    Ok,
    /// The call ran and failed, or was malformed.
    Failed,
    /// Policy, a guard or a person kept the call from running.
    Refused,
    /// The call ran out of time and was stopped.
    TimedOut,
    /// The call's outcome is unknown. A cancelled tool returns this with its output so far.
    Interrupted,
    /// The call's step ended before the call began.
    NotStarted,
}

/// Why a call was closed before its own end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ClearReason {
    /// The call ran out of time.
    Timeout,
    /// The user interrupted the turn.
    Interrupt,
    /// The session was stopped, or its turn failed.
    Stop,
    /// The user sent a message that was not to wait.
    Preempted,
    /// The user cancelled this call alone, and the turn goes on.
    Cancelled,
    /// The daemon is shutting down.
    Shutdown,
    /// The daemon or the call's keeper died.
    RunnerLost,
    /// The third-party agent's process died.
    AgentLost,
    /// Another process of the session could not be proved gone.
    Quarantine,
    /// The journal's record of the call could not be read.
    JournalDamaged,
    /// The third-party agent went on while its task had no place in the queue.
    NoPlace,
}

impl ClearReason {
    /// Returns the words that follow "because" in what the model is told.
    pub(crate) fn cause(self) -> &'static str {
        match self {
            Self::Timeout => "it ran out of time",
            Self::Interrupt => "the user interrupted the turn",
            Self::Stop => "the session was stopped",
            Self::Preempted => "the user sent a new message",
            Self::Cancelled => "the user cancelled it",
            Self::Shutdown => "the supervisor was shut down",
            Self::RunnerLost => "the process that supervised it died",
            Self::AgentLost => "the agent's process was lost",
            Self::JournalDamaged => "the record of it was damaged",
            Self::NoPlace => "the task had to wait for its place in the queue",
            Self::Quarantine => "another process of this session could not be stopped",
        }
    }
}

/// A call that has no result yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenCall {
    /// The call as the model wrote it, with secrets masked.
    pub call: ToolCall,
    /// What the host found out about it. This is `None` until its turn in the reply's order has come.
    pub assessment: Option<Assessment>,
    /// How far the call has come.
    pub stage: Stage,
    /// Whether a checkpoint stands before the call.
    pub(crate) cover: Cover,
}

/// How far an open call has come.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    /// The model has asked for the call, and nothing else has happened.
    Proposed,
    /// The call waits for a person's approval.
    Asked,
    /// A person has allowed the call, which has not started yet.
    Approved,
    /// A person has refused the call, and the model has not been told yet.
    Denied {
        /// What the person said, which may be empty.
        message: String,
    },
    /// The call is running, or may have been when a daemon died.
    Started {
        /// When it started.
        at: Timestamp,
    },
}

/// Whether a checkpoint stands before a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Cover {
    Untried,
    Taken,
    Failed,
}

impl OpenCall {
    pub(crate) fn new(call: ToolCall) -> Self {
        Self { call, assessment: None, stage: Stage::Proposed, cover: Cover::Untried }
    }

    /// Returns when the call times out, if it has started.
    pub(crate) fn deadline(&self) -> Option<Timestamp> {
        let Stage::Started { at } = self.stage else { return None };
        Some(at.saturating_add_unsigned(self.assessment.as_ref()?.timeout_ms))
    }

    /// Returns what the call is for people to read: its tool, and the start of its title.
    pub(crate) fn label(&self) -> String {
        let title = self.assessment.as_ref().and_then(|assessment| assessment.title.lines().next());
        match title {
            Some(title) => format!("{} {}", self.call.name, head(title, LABEL_TITLE_BYTES)),
            None => self.call.name.clone(),
        }
    }

    /// Whether a checkpoint was taken just before the call.
    pub fn has_checkpoint(&self) -> bool {
        self.cover == Cover::Taken
    }

    /// Whether the call is running, or may have been when a daemon died.
    pub fn is_started(&self) -> bool {
        matches!(self.stage, Stage::Started { .. })
    }
}
