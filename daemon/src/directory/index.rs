//! The sled index: a summary of each session at rest, so that listing them replays none.
//!
//! It is only ever a cache. A row counts while its journal's size and time are those in the row, and
//! whatever goes wrong with sled costs a replay and nothing else.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::panic::catch_unwind;
use std::path::Path;
use std::sync::OnceLock;

use grinta_engine::Summary;
use serde::{Deserialize, Serialize};

/// Rows of another version are ignored, and written again.
const VERSION: u32 = 1;
/// sled's default of 1 GiB was seen to reach 247 MB. Rows are read once, at the start.
const CACHE_BYTES: u64 = 256 << 10;
/// Exists while sled reads its files. Found at the start, it says that reading them killed a daemon.
const OPENING: &str = "opening";

#[derive(Default)]
pub struct Index(OnceLock<sled::Db>);

#[derive(Serialize, Deserialize)]
pub(super) struct Row {
    version: u32,
    stamp: Stamp,
    pub len: u64,
    pub summary: Summary,
}

#[derive(PartialEq, Eq, Serialize, Deserialize)]
struct Stamp(u64, i64, i64);

impl Stamp {
    fn of(journal: &Metadata) -> Self {
        Self(journal.len(), journal.mtime(), journal.mtime_nsec())
    }
}

impl Row {
    pub fn describes(&self, journal: &Metadata) -> bool {
        self.version == VERSION && self.stamp == Stamp::of(journal)
    }
}

impl Index {
    /// Opens the index and reads every row. A damaged one is started again from nothing.
    pub(super) fn load(&self, path: &Path) -> HashMap<String, Row> {
        let fresh = || fs::remove_dir_all(path).map_err(|error| error.to_string()).and_then(|()| open(path));
        let opened = if path.join(OPENING).exists() { fresh() } else { open(path).or_else(|_| fresh()) };
        match opened {
            Ok((db, rows)) => {
                let _ = self.0.set(db);
                rows
            }
            Err(error) => {
                tracing::warn!(error, "the index cannot be opened, so sessions are listed from their journals");
                HashMap::new()
            }
        }
    }

    /// `journal` must have been read before the summary was made from it.
    pub fn put(&self, summary: &Summary, len: u64, journal: &Metadata) {
        let row = Row { version: VERSION, stamp: Stamp::of(journal), len, summary: summary.clone() };
        let row = serde_json::to_vec(&row).expect("summaries are plain data");
        let _ = self.0.get().map(|db| db.insert(&summary.id, row));
    }

    pub fn remove(&self, id: &str) {
        let _ = self.0.get().map(|db| db.remove(id));
    }

    pub fn flush(&self) {
        let _ = self.0.get().map(|db| db.flush());
    }
}

fn open(path: &Path) -> Result<(sled::Db, HashMap<String, Row>), String> {
    let read = || -> sled::Result<_> {
        fs::create_dir_all(path)?;
        fs::write(path.join(OPENING), "")?;
        // With no flusher thread, which would wake several times a second.
        let db = sled::Config::new().path(path).cache_capacity(CACHE_BYTES).flush_every_ms(None).open()?;
        let mut rows = HashMap::new();
        for row in db.iter().values() {
            rows.extend(serde_json::from_slice::<Row>(&row?).ok().map(|row| (row.summary.id.clone(), row)));
        }
        fs::remove_file(path.join(OPENING))?;
        Ok((db, rows))
    };
    catch_unwind(read).map_err(|_| "sled panicked".to_owned())?.map_err(|error| error.to_string())
}
