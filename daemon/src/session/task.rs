//! The task that owns a session, from its opening until it is idle or gone.
//!
//! Invariant: a panic costs that session its turn, and nothing else.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use tracing::Instrument;

use super::handle::{Inbox, Mailbox};
use super::removal::{self, RemovalRequest};
use super::{Actor, Handle, recovery};
use crate::error::{Error, Result};
use crate::registry::Status;

/// What a session's task does next. Each stage gives the one that follows.
pub(super) enum Stage {
    /// Finish or undo a creation or removal that an earlier daemon left half done, if there is one.
    Recover,
    /// Open the session from its journal. With a `fault`, its turn fails instead of going on.
    Open {
        fault: Option<Error>,
    },
    Run(Box<Actor>),
    /// Remove the session. If that is refused, its `actor` goes on.
    Remove {
        request: RemovalRequest,
        actor: Option<Box<Actor>>,
    },
    /// The mailbox has been given up, or the daemon is shutting down.
    End,
}

pub(super) fn start(handle: Handle, mailbox: Mailbox, inbox: Inbox, stage: Stage) {
    let shared = handle.shared.clone();
    runner_core::task::spawn(shared.tasks.track_future(own(handle, mailbox, inbox, stage)));
}

async fn own(handle: Handle, mailbox: Mailbox, mut inbox: Inbox, mut stage: Stage) {
    let session = handle.id().as_str();
    let mut has_panicked = false;
    let error = loop {
        stage = match AssertUnwindSafe(advance(&handle, &mailbox, &mut inbox, stage)).catch_unwind().await {
            Ok(Ok(Stage::End)) => return,
            Ok(Ok(next)) => next,
            Ok(Err(error)) => break error,
            Err(_) if has_panicked => break Error::panicked(),
            Err(_) => {
                tracing::error!(session, "SESSION_PANICKED: it is opened again from its journal");
                has_panicked = true;
                Stage::Open { fault: Some(Error::panicked()) }
            }
        };
    };

    handle.entry().set_status(Status::Unreadable(error.clone()));
    handle.close_mailbox();
    drop(inbox);
    tracing::error!(session, error = error.message, "SESSION_UNREADABLE");
    // It still holds its workspace until its processes are gone.
    if recovery::reap_until_proved(&handle).await.is_ok() && !handle.is_awake() {
        handle.shared.leases.clear(handle.id());
    }
}

async fn advance(handle: &Handle, mailbox: &Mailbox, inbox: &mut Inbox, stage: Stage) -> Result<Stage> {
    match stage {
        Stage::Recover => removal::resume(handle).await,
        Stage::Open { fault } => recovery::open(handle, mailbox, fault).await,
        Stage::Run(actor) => {
            let span = actor.span.clone();
            actor.run(inbox).instrument(span).await
        }
        Stage::Remove { request, actor } => Ok(removal::serve(handle, request, actor, inbox).await),
        Stage::End => Ok(Stage::End),
    }
}

/// Lets a test cause a panic: at a call whose arguments hold `GRINTA_PANIC_ON`, a space and `place`.
/// Release builds hold none of this.
pub(super) fn panic_if_provoked(place: &str, arguments: &str) {
    if cfg!(debug_assertions)
        && let Ok(word) = std::env::var("GRINTA_PANIC_ON")
    {
        assert!(!arguments.contains(&format!("{word} {place}")), "provoked in the {place}");
    }
}
