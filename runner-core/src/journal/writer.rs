//! Writes one daemon's records. Its writer marker exists only while they name every member that it has seen.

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
    /// The lineages that have a member which could not be written to their record.
    incomplete: HashSet<LineageId>,
}

impl Writer {
    /// Writes the marker. On a full disk it shares the file of one of the `earlier` writers' markers. If there is none,
    /// the marker is left for the first write that succeeds.
    pub fn open(journal: Journal, id: WriterId, earlier: &[WriterId]) -> Self {
        let writer = Self { journal, id, health: Mutex::default() };
        let mut health = locked(&writer.health);
        if writer.mark_if_complete(&mut health).is_err() {
            // A power cut may have emptied the marker of another boot.
            let mut sound = earlier.iter().filter(|other| other.boot == writer.id.boot);
            health.marked = sound.any(|other| writer.journal.share_marker(other, &writer.id).is_ok());
        }
        drop(health);
        writer
    }

    /// Writes a new record. A failure leaves the journal complete, as nothing will be started.
    pub fn create(&self, record: &Record) -> io::Result<()> {
        // The marker comes first, or the last of the disk's room could go to a record that nothing vouches for.
        self.mark_if_complete(&mut locked(&self.health))?;
        self.journal.write(&record.name().to_string(), record)
    }

    /// Writes a record again, and returns whether that worked. After a failure the file is older, and still true.
    pub fn update(&self, record: &Record) -> bool {
        let is_written = self.journal.rewrite(record).is_ok();
        if is_written {
            self.note_complete(record.id);
        }
        is_written
    }

    /// Withdraws the marker until this lineage's record, which lacks a member, is updated or retired.
    pub fn note_incomplete(&self, lineage: LineageId) {
        let mut health = locked(&self.health);
        health.incomplete.insert(lineage);
        if std::mem::take(&mut health.marked) {
            tracing::warn!(%lineage, "cannot add a member to a lineage record; withdrawing the writer marker");
            self.journal.remove(&self.id.marker());
        }
    }

    pub fn retire(&self, record: &Record) {
        self.journal.retire(&record.name());
        self.note_complete(record.id);
    }

    pub fn is_marked(&self) -> bool {
        locked(&self.health).marked
    }

    fn note_complete(&self, lineage: LineageId) {
        let mut health = locked(&self.health);
        health.incomplete.remove(&lineage);
        // The next write tries again.
        let _ = self.mark_if_complete(&mut health);
    }

    fn mark_if_complete(&self, health: &mut Health) -> io::Result<()> {
        if !health.marked && health.incomplete.is_empty() {
            self.journal.create()?;
            self.journal.write(&self.id.marker(), &Attestation::new(Vec::new()))?;
            health.marked = true;
        }
        Ok(())
    }
}
