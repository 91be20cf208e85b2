//! The task that an actor lives in. A panic costs that session its turn, and nothing else.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use tokio::sync::mpsc;
use tracing::Instrument;

use super::mailbox::{Inbox, Mailbox, slot};
use super::{Actor, recovery};
use crate::daemon::Daemon;
use crate::error::Error;
use crate::registry::{Entry, Status};

/// Starts an actor from the session's journal.
pub(super) fn start(daemon: &Arc<Daemon>, entry: &Arc<Entry>) -> Mailbox {
    let (mailbox, inbox) = mpsc::unbounded_channel();
    daemon.actors.spawn(reside(daemon.clone(), entry.clone(), mailbox.clone(), inbox, None));
    mailbox
}

pub(super) async fn reside(
    daemon: Arc<Daemon>,
    entry: Arc<Entry>,
    mailbox: Mailbox,
    mut inbox: Inbox,
    mut newborn: Option<Box<Actor>>,
) {
    let mut fault = None;
    let error = loop {
        let life = async {
            let actor = match newborn.take() {
                Some(actor) => actor,
                None => recovery::open(&daemon, &entry, &mailbox, fault.clone()).await?,
            };
            let span = actor.span.clone();
            actor.run(&mut inbox).instrument(span).await;
            Ok(())
        };
        match AssertUnwindSafe(life).catch_unwind().await {
            Ok(Ok(())) => return,
            Ok(Err(error)) => break error,
            Err(_) if fault.is_some() => break Error::panicked(),
            Err(_) => fault = Some(Error::panicked()),
        }
        tracing::error!(session = entry.id(), "SESSION_PANICKED: it is opened again from its journal");
    };
    if !matches!(entry.status(), Status::Removed) {
        tracing::error!(session = entry.id(), error = error.message, "SESSION_UNREADABLE");
        entry.set_status(Status::Unreadable(error));
    }
    *slot(&entry) = None;
    drop(inbox);
    recovery::reap_without_session(daemon, entry.id().to_owned()).await;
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
