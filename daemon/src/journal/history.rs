//! The durable part of a journal, a piece at a time. Between two pieces no file is open, so a client that stops
//! reading holds none.

use std::io;
use std::ops::Range;
use std::path::PathBuf;

use tokio::sync::Semaphore;

use super::read::Reader;
use super::{Record, distrust};
use crate::blocking;
use crate::error::{Error, Kind, Result};

/// A piece ends with the event that reaches this size.
const READ_BYTES: u64 = 128 << 10;

/// Further reads wait, so that clients leave the blocking threads to sessions.
static READS: Semaphore = Semaphore::const_new(4);

pub struct History {
    path: PathBuf,
    unread: Range<u64>,
    len: u64,
}

impl History {
    /// Prepares to read the events whose `seq` is `wanted`, which all lie in the first `len` bytes.
    pub fn new(path: PathBuf, wanted: Range<u64>, len: u64) -> Self {
        Self { path, unread: wanted, len }
    }

    /// Reads the next piece. It has no records once all have been read.
    pub async fn read(&mut self) -> Result<Vec<Record>> {
        if self.unread.is_empty() {
            return Ok(Vec::new());
        }
        let path = self.path.clone();
        let from = self.unread.start;
        let len = self.len;
        let permit = READS.acquire().await;
        let read = blocking::run(move || {
            let _permit = permit;
            let read = Reader::open(&path, from, len)?.read(len, READ_BYTES);
            if read.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::InvalidData) {
                distrust(&path);
            }
            read
        });
        let mut records = read.await.map_err(|error| {
            let failure = Error::new(Kind::Unreadable, format!("cannot read {}: {error}", self.path.display()));
            if crate::descriptors::is_shortage(&error) {
                Error { kind: Kind::Exhausted, ..failure }
                    .hint("stop some sessions, or start the daemon under a higher `ulimit -Hn`")
            } else {
                failure.hint("`grinta daemon restart` opens what is whole, and moves the rest to lost_events")
            }
        })?;
        records.retain(|record| self.unread.contains(&record.seq));
        self.unread.start = records.last().map_or(self.unread.end, |record| record.seq + 1);
        Ok(records)
    }
}
