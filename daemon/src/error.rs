//! Why the daemon turned a request down. Every error names its cause, and most name the next step.

use std::fmt::Display;
use std::io;
use std::path::Path;

use grinta_engine::Rejection;
use grinta_engine::event::Problem;

/// A name that matches no session is quoted up to this length.
const QUOTED_NAME_CHARS: usize = 80;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub kind: Kind,
    /// One line that names the cause.
    pub message: String,
    /// The next step.
    pub hint: Option<String>,
}

/// What sort of error it is. This decides the gRPC status, and so the client's exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The request is wrong in itself.
    Invalid,
    NotFound,
    NameTaken,
    /// Another session holds the lease, or this one is being rewound.
    WorkspaceBusy,
    /// The request does not fit how the session or its workspace stands now.
    WrongState,
    /// The caller is another user, or a process of a session.
    Forbidden,
    /// The disk refuses writes, or a queue is full.
    Exhausted,
    /// Stored data is damaged, gone, or from a newer version.
    Unreadable,
    ShuttingDown,
    Internal,
}

impl Error {
    pub fn new(kind: Kind, message: impl Display) -> Self {
        Self { kind, message: message.to_string(), hint: None }
    }

    pub fn invalid(message: impl Display, hint: impl Display) -> Self {
        Self::new(Kind::Invalid, message).hint(hint)
    }

    pub fn cannot_write(path: &Path, error: &io::Error) -> Self {
        let hint = if error.kind() == io::ErrorKind::FileTooLarge {
            "the daemon may be under `ulimit -f`; run `grinta daemon restart` from a shell without it"
        } else {
            "free some space there, or correct its permissions, and try again"
        };
        Self::new(Kind::Exhausted, format!("cannot write {}: {error}", path.display())).hint(hint)
    }

    /// Says that no session has this id or name.
    pub fn no_session(session: &str) -> Self {
        let session = grinta_policy::text::first_chars(session, QUOTED_NAME_CHARS);
        Self::new(Kind::NotFound, format!("there is no session {session:?}")).hint("list the sessions with `grinta ls`")
    }

    pub fn shutting_down() -> Self {
        Self::new(Kind::ShuttingDown, "the daemon is shutting down").hint("try again in a moment")
    }

    pub fn panicked() -> Self {
        Self::new(Kind::Internal, "the daemon hit a bug")
            .hint("the details are in logs/grintad.log in the state directory")
    }

    #[must_use]
    pub fn hint(self, hint: impl Display) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.message)?;
        if let Some(hint) = &self.hint {
            write!(formatter, "\nhint: {hint}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {}

impl From<Rejection> for Error {
    fn from(rejection: Rejection) -> Self {
        let kind = if matches!(rejection, Rejection::QueueFull(_)) { Kind::Exhausted } else { Kind::WrongState };
        Self::new(kind, rejection)
    }
}

impl From<grinta_models::SetupError> for Error {
    fn from(error: grinta_models::SetupError) -> Self {
        Self::invalid(error.message, error.hint)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self { message: error.message, hint: error.hint }
    }
}
