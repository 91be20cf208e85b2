//! What can happen to a session, and why a request can be turned down.

use std::sync::Arc;

use crate::agent::Report;
use crate::conversation::{ModelFailure, Reply};
use crate::event::{Problem, ProcessName, Refusal, Rewind, Runner, Snapshot};
use crate::{Answer, Assessment, CallId, CallResult, Settings};

#[derive(Clone, Debug)]
pub enum Input {
    /// Time has passed. See [`crate::Session::next_wake`].
    Tick,

    /// A message whose key is known changes nothing.
    Send {
        text: Arc<str>,
        key: Option<String>,
        preempt: bool,
    },
    Answer {
        /// `None` means whichever request is open.
        action: Option<CallId>,
        answer: Answer,
        message: String,
    },
    Interrupt,
    /// Cancels one running call: this one, or else the one that started last.
    Cancel(Option<CallId>),
    Stop,
    Retry {
        force: bool,
    },
    Configure(Settings),
    /// Summarize the conversation before the next step.
    Compact,
    Notice {
        topic: &'static str,
        text: String,
        to_model: bool,
    },
    /// A fault of the daemon's own.
    Failed(Problem),
    /// The end of the journal could not be read, so calls that look unstarted may have run.
    Damaged(Problem),

    /// The request that was asked for has not been sent yet, so what is queued can still join it.
    RequestDelayed,
    ModelAnswered {
        request: u64,
        answer: Result<Reply, ModelFailure>,
    },
    Agent {
        run: u64,
        report: Report,
    },
    Command(crate::CommandNews),
    /// The answer to [`crate::Effect::Judge`]. An error is what to tell the model about a malformed call.
    Judged {
        judgement: u64,
        verdict: Result<Assessment, String>,
    },
    CallReturned {
        action: CallId,
        result: CallResult,
    },
    JobStarted {
        job: CallId,
        command: String,
    },
    JobEnded {
        job: CallId,
        exit_code: Option<i32>,
    },
    Checkpointed(Result<Snapshot, String>),
    /// The present, saved so that the rewind that follows can be undone.
    Rewinding(Snapshot),
    /// The files, if any, are restored already.
    Rewound(Rewind),

    /// The first input after replay.
    Restarted {
        /// What keepers held for the calls that were running.
        held: Vec<(CallId, Held)>,
        /// An earlier daemon left lineage records of this session.
        has_processes: bool,
    },
    Lost {
        runner: Runner,
        detail: String,
    },
    /// Stop the processes of a session between turns, and leave its state as it is.
    Sweep,
    /// The answer to [`crate::Effect::Reap`].
    Reaped(Result<Vec<ProcessName>, Refusal>),
    /// One tree could not be proved gone when it was stopped.
    Unproved(Refusal),
    /// The daemon is shutting down. See [`crate::Session::is_quiet`].
    Suspend,
    /// Like `Suspend`, for a daemon that is being replaced. See [`crate::Session::is_handing_over`].
    HandOver,
    /// The call has let go of its keeper.
    CallDetached(CallId),
    /// In place of `Restarted`: every started call, and these jobs, now run under this daemon.
    Adopted {
        jobs: Vec<CallId>,
    },
}

#[derive(Clone, Debug)]
pub enum Held {
    /// It ended while no daemon ran.
    Finished(CallResult),
    /// Its output so far.
    Partial(String),
}

/// A rejected input changes nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    #[error("{0} messages are waiting already\nhint: let the session read them first")]
    QueueFull(usize),
    #[error("no approval is open: it was answered already, or an interrupt made it void")]
    NoApproval,
    #[error("request {asked} is not open, but request {open} is\nhint: look at it with `grinta show`")]
    OtherApproval { asked: CallId, open: CallId },
    #[error("this action cannot be allowed for the whole session\nhint: approve it once")]
    NotGrantable,
    #[error("there is nothing to retry\nhint: give it more work with `grinta send`")]
    NothingToRetry,
    #[error(
        "this session is a plain command, which takes no messages and is never run twice\nhint: type into it with `grinta attach`, or start another with `grinta exec`"
    )]
    PlainCommand,
    #[error("a turn is in progress\nhint: end it first with `grinta interrupt`")]
    Busy,
    #[error("there is no conversation to compact")]
    NothingToCompact,
    #[error("no such call is running\nhint: to end the whole turn, run `grinta interrupt` without `--call`")]
    NotRunning,
    #[error(
        "a third-party agent runs its calls itself, so none can be cancelled alone\nhint: end the turn with `grinta interrupt`"
    )]
    AgentsCall,
    #[error(
        "a third-party agent keeps its own conversation, so Grinta cannot compact it\nhint: most do so by themselves"
    )]
    AgentsContext,
}
