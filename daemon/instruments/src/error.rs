//! Why a request failed, in words for the model.

/// A failed call. The text is shown to the model as it is.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The call was refused, or its program failed.
    #[error("{0}")]
    Failed(String),
    /// The program did not answer in time.
    #[error("{0}")]
    TimedOut(String),
}

impl Error {
    pub(crate) fn failed(message: impl Into<String>) -> Self {
        Self::Failed(message.into())
    }

    /// Changes the text and keeps the kind.
    pub(crate) fn reworded(self, reword: impl FnOnce(String) -> String) -> Self {
        match self {
            Self::Failed(message) => Self::Failed(reword(message)),
            Self::TimedOut(message) => Self::TimedOut(reword(message)),
        }
    }
}
