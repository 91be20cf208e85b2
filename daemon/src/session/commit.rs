//! Making decisions durable, telling everyone, and going on when the disk refuses.
//!
//! Invariant: a request is answered, and an effect that writes is started, only after its events have been synced to
//! the file that the next daemon will read.

use std::path::PathBuf;

use grinta_engine::{Effect, Event, Input};

use super::Actor;
use crate::blocking;
use crate::error::{Error, Kind, Result};
use crate::journal::{Health, Record};
use crate::registry::{Status, View};

impl Actor {
    /// Writes what has been decided, starts its effects, and answers those who wait.
    pub(super) fn commit(&mut self) {
        // Dropping an effect that never started gives the engine another input.
        loop {
            self.judge_before_commit();
            self.flush();
            if self.loss.is_some() {
                return;
            }
            self.settle_reboot();
            if !self.start_effects() {
                break;
            }
        }
        self.context.launcher.release_keepers();
        self.keep_heartbeat();
        self.publish();

        let hint = "free some space: the request is held in memory, and takes effect then unless the daemon ends first";
        for answer in self.after_commit.drain(..) {
            answer(self.disk_error.clone().map_or(Ok(()), |error| Err(error.hint(hint))));
        }
    }

    /// Fails while the disk refuses the journal, so that a request can be refused with nothing done.
    pub(super) fn require_disk(&mut self) -> Result<()> {
        if self.disk_error.is_some() {
            self.flush();
        }
        self.loss.clone().or(self.disk_error.clone()).map_or(Ok(()), Err)
    }

    /// Fails if the journal has been deleted, moved or replaced, which is the end of the actor. This blocks.
    pub(super) fn require_journal(&mut self) -> Result<()> {
        if self.loss.is_none() && self.journal.is_lost() {
            let message =
                format!("{} was deleted or replaced while the session was open", self.journal_path().display());
            let hint = format!(
                "put it back and restart the daemon, or drop the session with `grinta rm {}`",
                self.handle.id()
            );
            self.loss = Some(Error::new(Kind::Unreadable, message).hint(hint));
        }
        self.loss.clone().map_or(Ok(()), Err)
    }

    fn journal_path(&self) -> PathBuf {
        self.handle.shared.layout.journal(self.handle.id())
    }

    /// Writes and syncs the backlog, and tells followers of it whether or not the disk takes it.
    pub(super) fn flush(&mut self) {
        while !self.journal.is_flushed() && self.loss.is_none() {
            let before = self.journal.health();
            self.disk_error = match blocking::in_place(|| self.journal.flush()) {
                Ok(records) => {
                    for record in &records {
                        self.committed(record);
                    }
                    // A request to the model need not wait for this. The end of a turn must, to find the lease free.
                    if !self.has_unsent_request() {
                        self.context.launcher.release_keepers();
                    }
                    // Before the feed, so that a follower that finds a gap can read it from the journal.
                    self.publish();
                    self.handle.entry().feed.durable(records);
                    None
                }
                Err(_) if blocking::in_place(|| self.require_journal()).is_err() => return,
                Err(error) => Some(Error::cannot_write(&self.journal_path(), &error)),
            };
            if self.journal.health() != before {
                self.health_changed(before);
            }
            if self.disk_error.is_some() {
                self.publish();
                self.handle.entry().feed.provisional(self.journal.backlog());
                return;
            }
        }
    }

    /// Does what had to wait until `record` was durable.
    fn committed(&mut self, record: &Record) {
        self.notify(record);
        if let Event::CallFinished { action, .. } | Event::LateResult { action, .. } = &record.event {
            self.calls.remove(action);
            self.context.launcher.note_journalled(*action);
        }
    }

    fn has_unsent_request(&self) -> bool {
        self.effects.iter().any(|effect| matches!(effect, Effect::RequestModel { .. }))
    }

    fn health_changed(&mut self, before: Health) {
        let health = self.journal.health();
        // First, so that a follower that joins in between is told.
        self.publish();
        self.handle.entry().feed.health(health);
        let error = self.disk_error.as_ref().map(|error| error.message.as_str());
        match health {
            Health::Ok => tracing::info!("PERSISTENCE_RESTORED"),
            Health::Degraded => tracing::warn!(error, "PERSISTENCE_DEGRADED"),
            Health::Failed => tracing::error!(error, failures = self.journal.failures(), "PERSISTENCE_FAILED"),
        }
        let text = match (before, health) {
            (_, Health::Ok) => "Persistence is ok again: the session's journal is being written.",
            (Health::Ok, _) => "Persistence is degraded: the journal cannot be written, so calls that write will wait.",
            (Health::Degraded | Health::Failed, _) => return,
        };
        self.tell(Input::Notice { topic: "persistence", text: text.to_owned(), to_model: self.session.in_turn() });
        // The cause is for the user, who can remove it.
        if let Some(cause) = self.disk_error.as_ref().map(ToString::to_string) {
            self.tell(Input::Notice { topic: "persistence", text: cause, to_model: false });
        }
        if self.has_unsent_request() {
            self.tell(Input::RequestDelayed);
        }
    }

    /// Shows everyone how the session stands, if that has changed.
    pub(super) fn publish(&mut self) {
        // First, so that whoever sees the end of a turn finds its lease free.
        self.release_if_done();
        let journal = &self.journal;
        if journal.is_flushed() {
            self.has_stored_place = self.session.holds_place();
        }
        let view = View {
            has_stored_place: self.has_stored_place,
            summary: self.session.summary(),
            seq: journal.seq(),
            len: journal.len(),
            health: journal.health(),
            rewind: self.rewinding.as_ref().map(|rewinding| rewinding.state.clone()),
        };
        if matches!(self.handle.entry().status(), Status::Open(old) if *old == view) {
            return;
        }
        if self.has_no_work()
            && journal.is_flushed()
            && let Ok(metadata) = blocking::in_place(|| std::fs::metadata(self.journal_path()))
        {
            self.handle.shared.registry.index.put(&view.summary, view.len, &metadata);
        }
        self.handle.entry().set_status(Status::Open(view.into()));
        if self.session.wants_place() {
            self.handle.shared.queue.news.notify_one();
        }
    }
}
