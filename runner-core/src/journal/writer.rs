//! Writes one daemon's records. Its writer marker exists only while all its records are up to date.

use std::collections::HashSet;
use std::io;
use std::sync::Mutex;

use super::{Attestation, Journal, LineageId, Record, WriterId};
use crate::locked;

pub(crate) struct Writer {
    pub journal: Journal,
    pub id: WriterId,
    health: Mutex<Health>,
}

#[derive(Default)]
struct Health {
    /// The writer marker is on disk.
    marked: bool,
    /// The records whose last write failed.
    stale: HashSet<LineageId>,
}

impl Writer {
    /// Writes the marker. On a full disk that is left for the first write that succeeds.
    pub fn open(journal: Journal, id: WriterId) -> Self {
        let writer = Self { journal, id, health: Mutex::default() };
        writer.mark_if_complete(&mut locked(&writer.health));
        writer
    }

    /// Writes a new record. A failure leaves the journal complete, as nothing will be started.
    pub fn create(&self, record: &Record) -> io::Result<()> {
        self.journal.write(&record.name().to_string(), record)?;
        self.mark_if_complete(&mut locked(&self.health));
        Ok(())
    }

    /// Writes a record again, and returns whether that worked. A failure withdraws the marker.
    pub fn update(&self, record: &Record) -> bool {
        let written = self.journal.write(&record.name().to_string(), record);
        let mut health = locked(&self.health);
        match &written {
            Ok(()) => {
                health.stale.remove(&record.id);
                self.mark_if_complete(&mut health);
            }
            Err(error) => {
                health.stale.insert(record.id);
                if std::mem::take(&mut health.marked) {
                    tracing::warn!(%error, "cannot update a lineage record; withdrawing the writer marker");
                    self.journal.remove(&self.id.marker());
                }
            }
        }
        written.is_ok()
    }

    pub fn retire(&self, record: &Record) {
        self.journal.retire(&record.name());
        let mut health = locked(&self.health);
        health.stale.remove(&record.id);
        self.mark_if_complete(&mut health);
    }

    pub fn is_marked(&self) -> bool {
        locked(&self.health).marked
    }

    fn mark_if_complete(&self, health: &mut Health) {
        if !health.marked && health.stale.is_empty() {
            let marker = Attestation::new(Vec::new());
            let written = self.journal.create().and_then(|()| self.journal.write(&self.id.marker(), &marker));
            health.marked = written.is_ok();
        }
    }
}
