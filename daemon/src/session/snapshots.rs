//! Keeps a long session's snapshots close behind its journal, and audits the part of the journal that an opening skipped.
//!
//! Invariant: both happen beside the actor, and no step waits for either.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use grinta_engine::Session;

use super::handle::Request;
use super::{Actor, Handle};
use crate::checkpoints::{Catalogue, Writes};
use crate::error::{Error, Kind};
use crate::id::SessionId;
use crate::journal::{self, Digest, LONG_JOURNAL_BYTES, Position, SNAPSHOT_INTERVAL_BYTES};
use crate::{blocking, descriptors};

/// An audit begins this long after the opening, so that it does not slow whatever the session was opened for.
const AUDIT_DELAY: Duration = Duration::from_secs(1);

/// What an actor knows of its session's snapshots.
pub(super) struct SnapshotState {
    /// The length of the journal at which they are next looked at. No length is enough while that is being done.
    next_look: Arc<AtomicU64>,
    /// Whether the actor's session came from one.
    is_origin: bool,
    /// Whether the journal has turned out not to be what that one was made from.
    is_disproved: bool,
}

impl Default for SnapshotState {
    fn default() -> Self {
        Self { next_look: AtomicU64::new(LONG_JOURNAL_BYTES).into(), is_origin: false, is_disproved: false }
    }
}

impl Actor {
    /// Has the snapshots that are due written in the background.
    pub(super) fn refresh_snapshots(&self) {
        let len = self.journal.len();
        if len < self.snapshots.next_look.load(Ordering::Relaxed) {
            return;
        }
        let next_look = self.snapshots.next_look.clone();
        next_look.store(u64::MAX, Ordering::Relaxed);

        let id = self.handle.id().clone();
        let path = self.handle.shared.layout.journal(&id);
        let seq = self.journal.seq();
        runner_core::task::spawn(blocking::run(move || {
            let pause = match refresh_all(&path, &id, seq, len) {
                Ok(()) => SNAPSHOT_INTERVAL_BYTES,
                Err(error) => {
                    tracing::warn!(session = id.as_str(), %error, "SNAPSHOT_FAILED: the session will open more slowly");
                    // Each try may read the whole journal, so the next waits until that has doubled.
                    len
                }
            };
            next_look.store(len + pause, Ordering::Relaxed);
        }));
    }

    /// Takes note that the opening did not read `skipped`, and has that audited unless this daemon has done so.
    pub(super) fn audit_later(&mut self, skipped: Position) {
        self.span.in_scope(|| tracing::info!(seq = skipped.seq, "OPENED_FROM_SNAPSHOT"));
        self.snapshots.is_origin = true;
        if !self.handle.entry().is_audited.swap(true, Ordering::Relaxed) {
            let handle = self.handle.clone();
            runner_core::task::spawn(async move {
                let _ = handle.shared.shutdown.until_begun(audit(&handle, skipped)).await;
            });
        }
    }

    /// Gives the fault with which the session must now be opened again, if an audit has found one. A merge or a rewind
    /// that is under way comes to its end first.
    pub(super) fn fault_of_audit(&self) -> Option<Error> {
        let may_reopen = self.merging.is_none() && self.rewinding.is_none() && !self.handle.shared.shutdown.has_begun();
        (self.snapshots.is_disproved && may_reopen).then(|| {
            let id = self.handle.id();
            Error::new(Kind::Unreadable, "earlier events in the journal could not be read back as they were written")
                .hint(format!("see them with `grinta events {id}`, then go on with `grinta retry {id}`"))
        })
    }
}

fn refresh_all(path: &Path, id: &SessionId, seq: u64, len: u64) -> std::io::Result<()> {
    let digests: [&mut dyn Digest; 3] = [&mut None::<Session>, &mut Catalogue::empty(id), &mut Writes::default()];
    digests.into_iter().try_for_each(|digest| journal::refresh_snapshot(path, seq, len, digest))
}

/// If the skipped part has changed, has the session opened again from its whole journal, which deals with any damage.
async fn audit(handle: &Handle, skipped: Position) {
    let path = handle.shared.layout.journal(handle.id());
    loop {
        tokio::time::sleep(AUDIT_DELAY).await;
        match journal::is_unchanged(&path, skipped).await {
            Ok(true) => return tracing::info!(session = handle.id().as_str(), bytes = skipped.len, "JOURNAL_AUDITED"),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return,
            Err(error) if descriptors::is_shortage(&error) => {}
            Ok(false) | Err(_) => break,
        }
    }

    tracing::error!(session = handle.id().as_str(), "JOURNAL_CHANGED: it is read again from its start");
    blocking::run(move || journal::distrust(&path)).await;
    // A snapshot that was being made just now may yet be saved, and an opening from that one needs its own audit.
    handle.entry().is_audited.store(false, Ordering::Relaxed);
    handle.post(Request::Call(Box::new(|actor| actor.snapshots.is_disproved = actor.snapshots.is_origin)));
}
