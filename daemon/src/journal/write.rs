//! Appending to a journal, and going on when the disk refuses. An event is durable once a flush has returned it.

use std::io;

use grinta_engine::{Event, Timestamp};

use super::disk::{Disk, JournalFile};
use super::{Record, Replayed, Tail};

/// Past this much that is not on disk, the session pauses.
const BACKLOG_BYTES: usize = 8 << 20;
/// After this many failed flushes in a row, the journal counts as failed and not as degraded.
const FAILURES_UNTIL_FAILED: u32 = 3;

/// Whether a journal can be written, from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Health {
    #[default]
    Ok,
    Degraded,
    Failed,
}

impl Health {
    /// The word that `show` and `health` warn with.
    pub fn warning(self) -> Option<&'static str> {
        match self {
            Self::Ok => None,
            Self::Degraded => Some("persistence_degraded"),
            Self::Failed => Some("persistence_failed"),
        }
    }
}

pub struct Journal<D = JournalFile> {
    disk: D,
    len: u64,
    seq: u64,
    /// The records that are not durable yet.
    backlog: Vec<Record>,
    /// The lines of `backlog`.
    encoded: Vec<u8>,
    failures: u32,
    /// Unreadable bytes follow `len`, and must be set aside before they are overwritten.
    unsaved_tail: bool,
    /// The file may be longer than what the next write covers.
    overhang: bool,
}

impl<D: Disk> Journal<D> {
    pub fn empty(disk: D) -> Self {
        Self {
            disk,
            len: 0,
            seq: 0,
            backlog: Vec::new(),
            encoded: Vec::new(),
            failures: 0,
            unsaved_tail: false,
            overhang: false,
        }
    }

    /// Goes on after the last good record of a journal that has been replayed.
    pub fn resume(disk: D, replayed: &Replayed) -> Self {
        let tail = replayed.tail != Tail::None;
        Self { len: replayed.len, seq: replayed.session.seq(), unsaved_tail: tail, overhang: tail, ..Self::empty(disk) }
    }

    /// Adds an event to the backlog. It is not durable before [`Self::flush`].
    pub fn append(&mut self, event: Event, time: Timestamp) {
        let record = Record { seq: self.seq + self.backlog.len() as u64 + 1, time, event };
        record.encode(&mut self.encoded);
        self.backlog.push(record);
    }

    /// Writes the backlog under one sync, and gives the records that are now durable.
    pub fn flush(&mut self) -> io::Result<Vec<Record>> {
        if let Err(error) = self.write() {
            self.failures = self.failures.saturating_add(1);
            if !self.overhang {
                // Were we killed now, the next daemon would read these bytes from the page cache and
                // take them for durable.
                let _ = self.disk.truncate(self.len);
            }
            return Err(error);
        }
        self.len += self.encoded.len() as u64;
        self.seq += self.backlog.len() as u64;
        self.encoded = Vec::new();
        self.failures = 0;
        self.overhang = false;
        Ok(std::mem::take(&mut self.backlog))
    }

    /// Always writes the whole backlog. After a failed sync the kernel may have dropped the dirty
    /// pages, so a second sync that succeeds would prove nothing.
    fn write(&mut self) -> io::Result<()> {
        if self.unsaved_tail {
            self.disk.set_aside(self.len)?;
            self.unsaved_tail = false;
        }
        // Before the cut: a file that was only cut would hide that it had been damaged.
        self.disk.write_at(&self.encoded, self.len)?;
        if self.overhang {
            self.disk.truncate(self.len + self.encoded.len() as u64)?;
        }
        self.disk.sync()
    }

    /// Whether [`Self::flush`] has nothing to do.
    pub fn is_flushed(&self) -> bool {
        self.backlog.is_empty() && !self.overhang
    }

    pub fn is_backlog_full(&self) -> bool {
        self.failures > 0 && self.encoded.len() > BACKLOG_BYTES
    }

    pub fn backlog(&self) -> &[Record] {
        &self.backlog
    }

    pub fn health(&self) -> Health {
        match self.failures {
            0 => Health::Ok,
            FAILURES_UNTIL_FAILED.. => Health::Failed,
            _ => Health::Degraded,
        }
    }

    /// How many flushes in a row have failed.
    pub fn failures(&self) -> u32 {
        self.failures
    }

    /// The length in bytes of the durable part.
    pub fn len(&self) -> u64 {
        self.len
    }

    /// The `seq` of the last durable record.
    pub fn seq(&self) -> u64 {
        self.seq
    }
}

impl Journal {
    /// Whether the journal's file has been deleted, moved, replaced or cut short.
    pub fn is_lost(&self) -> bool {
        self.disk.is_lost() || self.disk.is_shorter_than(self.len)
    }

    /// Saves the backlog in `lost_events/`, as the last resort when the journal will not take it.
    pub fn abandon_backlog(&self) -> io::Result<()> {
        self.disk.keep_lost("unwritten", self.encoded.as_slice())
    }
}
