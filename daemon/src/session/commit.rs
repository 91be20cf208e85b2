//! Making decisions durable, telling everyone, and going on when the disk refuses.

use grinta_engine::{Effect, Event, Input};

use super::Actor;
use crate::error::{Error, Result};
use crate::journal::{Health, Record};
use crate::registry::{Status, View};

impl Actor {
    pub(super) fn commit(&mut self) {
        if self.removed {
            return self.after_commit.drain(..).for_each(|answer| answer(Ok(())));
        }
        // Dropping an effect that never started gives the engine another input.
        loop {
            self.judge_before_commit();
            self.flush();
            if !self.start_effects() {
                break;
            }
        }
        self.publish();
        let durable = self.disk_error.clone().map_or(Ok(()), |error| {
            Err(error.hint(
                "free some space: the request is held in memory, and takes effect then unless the daemon ends first",
            ))
        });
        self.after_commit.drain(..).for_each(|answer| answer(durable.clone()));
    }

    /// For a request that is refused, with nothing done, while the disk is.
    pub fn require_disk(&mut self) -> Result<()> {
        if self.disk_error.is_some() {
            self.flush();
        }
        self.disk_error.clone().map_or(Ok(()), Err)
    }

    pub(super) fn flush(&mut self) {
        while !self.journal.is_flushed() {
            let before = self.journal.health();
            let flushed = tokio::task::block_in_place(|| self.journal.flush());
            self.disk_error = match flushed {
                Ok(records) => {
                    records.iter().for_each(|record| self.committed(record));
                    // Before the feed, so that a follower that finds a gap can read it from the journal.
                    self.publish();
                    self.entry.feed.durable(records);
                    None
                }
                Err(error) => Some(Error::cannot_write(&self.daemon.layout.journal(self.entry.id()), &error)),
            };
            if self.journal.health() != before {
                self.health_changed(before);
            }
            if self.disk_error.is_some() {
                self.publish();
                return self.entry.feed.provisional(self.journal.backlog());
            }
        }
    }

    fn committed(&mut self, record: &Record) {
        self.notify(record);
        let event = &record.event;
        if let Event::CallFinished { action, .. } | Event::LateResult { action, .. } = event {
            self.calls.remove(action);
            self.context.launcher.acknowledge(*action);
        }
    }

    fn health_changed(&mut self, before: Health) {
        let health = self.journal.health();
        // First, so that a follower that joins in between is told.
        self.publish();
        self.entry.feed.health(health);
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
        if self.effects.iter().any(|effect| matches!(effect, Effect::RequestModel { .. })) {
            self.tell(Input::RequestDelayed);
        }
    }

    pub(super) fn publish(&mut self) {
        // First, so that whoever sees the end of a turn finds its lease free.
        self.release_if_done();
        let (seq, len, health) = (self.journal.seq(), self.journal.len(), self.journal.health());
        let view = View { summary: self.session.summary(), seq, len, health };
        if matches!(self.entry.status(), Status::Open(old) if *old == view) {
            return;
        }
        if view.summary.at_rest
            && self.journal.is_flushed()
            && let Ok(journal) = std::fs::metadata(self.daemon.layout.journal(self.entry.id()))
        {
            self.daemon.index.put(&view.summary, len, &journal);
        }
        self.entry.set_status(Status::Open(view.into()));
    }
}
