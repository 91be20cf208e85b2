//! Why the daemon turned a request down.

use std::fmt::Display;
use std::io;
use std::path::Path;

use grinta_engine::Rejection;
use grinta_engine::event::Problem;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub kind: Kind,
    /// One line that names the cause.
    pub message: String,
    /// The next step.
    pub hint: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Invalid,
    NotFound,
    NameTaken,
    WorkspaceBusy,
    WrongState,
    Forbidden,
    /// The disk refuses writes, or a queue is full.
    Exhausted,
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
        Self::new(Kind::Exhausted, format!("cannot write {}: {error}", path.display()))
            .hint("free some space there, or correct its permissions, and try again")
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
        self.hint.iter().try_for_each(|hint| write!(formatter, "\nhint: {hint}"))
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
