//! How a command fails: a cause, a next step and an exit code.

use std::fmt;

use grinta_proto::v1::{Outcome, Problem};
use tokio::signal::unix::SignalKind;
use tonic::{Code, Status};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The exit code of `grinta`. Scripts rely on the named ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit(pub u8);

impl Exit {
    pub const OK: Self = Self(0);
    pub const FAILED: Self = Self(1);
    /// The command line or the configuration is wrong.
    pub const USAGE: Self = Self(2);
    /// The session waits for an approval, an answer or a retry.
    pub const NEEDS_PERSON: Self = Self(3);
    /// The session's processes cannot be proved gone.
    pub const QUARANTINED: Self = Self(4);
    /// Another session holds the workspace.
    pub const BUSY: Self = Self(5);
    pub const TIMED_OUT: Self = Self(124);
    pub const INTERRUPTED: Self = Self(130);

    /// Returns the code by which a shell reports a death by this signal.
    pub fn of_signal(signal: SignalKind) -> Self {
        Self(128 + signal.as_raw_value() as u8)
    }

    pub fn success_if(ok: bool) -> Self {
        if ok { Self::OK } else { Self::FAILED }
    }
}

impl From<()> for Exit {
    fn from((): ()) -> Self {
        Self::OK
    }
}

impl From<Outcome> for Exit {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Finished => Self::OK,
            Outcome::Failed | Outcome::Stopped | Outcome::Working | Outcome::Unspecified => Self::FAILED,
            Outcome::Interrupted => Self::INTERRUPTED,
            Outcome::NeedsPerson => Self::NEEDS_PERSON,
            Outcome::Quarantined => Self::QUARANTINED,
        }
    }
}

/// Why a command failed, and what to do next. Its text may come from anywhere, so it is escaped when it is shown.
#[derive(Clone, Debug)]
pub struct Error {
    /// The cause. It is empty for a failure that prints nothing, such as a closed pipe.
    pub message: String,
    /// The next step for the user.
    pub hint: Option<String>,
    pub exit: Exit,
}

impl Error {
    /// Makes an error that exits with 1. A last line of the form `hint: ...` becomes the hint, since that is how the
    /// API's status messages carry one.
    pub fn new(message: impl fmt::Display) -> Self {
        let text = message.to_string();
        let (message, hint) = match text.rsplit_once("\nhint: ") {
            Some((message, hint)) => (message.to_owned(), Some(hint.to_owned())),
            None => (text, None),
        };
        Self { message, hint, exit: Exit::FAILED }
    }

    /// Makes an error for a wrong command line or configuration, which exits with 2.
    pub fn usage(message: impl fmt::Display) -> Self {
        Self::new(message).exit(Exit::USAGE)
    }

    /// Makes an error that ends the command with `exit` and prints nothing.
    pub fn silent(exit: Exit) -> Self {
        Self::new("").exit(exit)
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn exit(self, exit: Exit) -> Self {
        Self { exit, ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)?;
        if let Some(hint) = &self.hint {
            write!(formatter, "\nhint: {hint}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self { message: problem.message, hint: problem.hint, exit: Exit::FAILED }
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        if is_transport_failure(&status) {
            if let Some(host) = crate::remote::host() {
                let cause = host.trouble().map(|trouble| format!(": {}", trouble.message)).unwrap_or_default();
                return Self::new(format!("the link to {} was lost before the daemon answered{cause}", host.name))
                    .hint("it may have done what was asked, so look before you run the command again");
            }
            return Self::new("the daemon went away before it answered")
                .hint("run the command again; `grinta daemon status` names the daemon's log");
        }
        match status.code() {
            Code::InvalidArgument | Code::NotFound | Code::AlreadyExists => Self::usage(status.message()),
            Code::Aborted => Self::new(status.message()).exit(Exit::BUSY),
            Code::Unimplemented if status.message().is_empty() => {
                Self::new("the running daemon does not know this request").hint("run `grinta daemon restart`")
            }
            _ => Self::new(status.message()),
        }
    }
}

/// Returns whether a request failed on its way, and not at the daemon. Only such a status has a source.
pub fn is_transport_failure(status: &Status) -> bool {
    std::error::Error::source(status).is_some()
}

/// Returns whether a request failed because the daemon is gone or going, so that the next daemon may be asked.
pub fn daemon_is_gone(status: &Status) -> bool {
    status.code() == Code::Unavailable || is_transport_failure(status)
}
