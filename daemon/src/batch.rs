//! The one session that the daemon of `grinta run --foreground` is there for.
//!
//! Invariant: that daemon starts, wakes and reaps no other session.

use crate::error::{Error, Kind, Result};
use crate::id::SessionId;
use crate::journal::first_spec;
use crate::layout::Layout;

/// What a foreground run was asked to do.
#[derive(Clone, Debug, clap::Args)]
pub struct Batch {
    /// The idempotency key of the session
    #[arg(long)]
    pub key: String,
    /// A hash of the task's prompt and directory
    #[arg(long)]
    pub digest: String,
}

impl Batch {
    pub fn session(&self) -> SessionId {
        SessionId::generate(Some(&self.key))
    }

    /// Fails if the key belongs to a session that was given another task. This blocks.
    pub fn require_same_task(&self, layout: &Layout) -> Result<()> {
        let id = self.session();
        // What is wrong with a journal that cannot be read is reported when the session is opened.
        let Ok(spec) = first_spec(&layout.journal(&id)) else { return Ok(()) };
        if spec.batch.as_ref() == Some(&self.digest) {
            return Ok(());
        }
        Err(Error::invalid(
            format!("the key {:?} belongs to session {id}, which was given another prompt or directory", self.key),
            "repeat that run exactly to continue it, or give this task a key of its own",
        ))
    }

    /// Makes the error for a request that would have any other session work.
    pub fn refusal(&self) -> Error {
        let message =
            format!("until it ends, a foreground run keeps this state directory for session {}", self.session());
        Error::new(Kind::WorkspaceBusy, message).hint("wait for it, or use another `--state-dir`")
    }
}
