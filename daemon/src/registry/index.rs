//! The sled index: a summary of each session at rest, so that listing them replays none.
//!
//! It is only ever a cache. A row counts while its journal's size and time are those in the row, and
//! whatever goes wrong with sled costs a replay and nothing else. sled itself runs in the
//! [`indexer`](super::indexer), so changes are gathered here and written together.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::process::Stdio;
use std::sync::Mutex;
use std::time::Duration;

use grinta_engine::Summary;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;
use tokio::sync::Notify;

use crate::id::SessionId;
use crate::layout::Layout;
use crate::{blocking, linux};

/// Rows of another version are ignored, and written again.
const VERSION: u32 = 1;
/// A change waits this long for others to join it. A crash meanwhile costs the next daemon a replay.
const WRITE_DELAY: Duration = Duration::from_secs(10);
/// An indexer that takes longer is killed, and the index is started again.
const INDEXER_PATIENCE: Duration = Duration::from_secs(60);

pub struct Index {
    layout: Layout,
    /// Each session's new row as JSON, or nothing where its row is to go.
    unwritten: Mutex<HashMap<SessionId, String>>,
    changed: Notify,
    /// Held while an indexer runs, so that changes are written in order.
    running: tokio::sync::Mutex<()>,
}

/// What the index holds of one session.
#[derive(Serialize, Deserialize)]
pub(super) struct Row {
    version: u32,
    stamp: Stamp,
    /// The length in bytes of the journal's whole records.
    pub len: u64,
    pub summary: Summary,
}

/// A journal's size, and its modification time in seconds and nanoseconds.
#[derive(PartialEq, Eq, Serialize, Deserialize)]
struct Stamp(u64, i64, i64);

impl Stamp {
    fn of(journal: &Metadata) -> Self {
        Self(journal.len(), journal.mtime(), journal.mtime_nsec())
    }
}

impl Row {
    /// Whether the row was made from the journal as it is now.
    pub fn describes(&self, journal: &Metadata) -> bool {
        self.version == VERSION && self.stamp == Stamp::of(journal)
    }
}

impl Index {
    pub fn new(layout: Layout) -> Self {
        Self { layout, unwritten: Mutex::default(), changed: Notify::new(), running: Default::default() }
    }

    /// Notes a session's summary. The metadata of its `journal` must have been read before the summary was made.
    pub fn put(&self, summary: &Summary, len: u64, journal: &Metadata) {
        let row = Row { version: VERSION, stamp: Stamp::of(journal), len, summary: summary.clone() };
        self.change(&SessionId::stored(&summary.id), serde_json::to_string(&row).expect("summaries are plain data"));
    }

    pub fn remove(&self, id: &SessionId) {
        self.change(id, String::new());
    }

    fn change(&self, id: &SessionId, row: String) {
        crate::lock(&self.unwritten).insert(id.clone(), row);
        self.changed.notify_one();
    }

    /// Writes changes as they gather, and never returns. It sleeps for as long as nothing changes.
    pub async fn keep_written(&self) {
        loop {
            self.changed.notified().await;
            tokio::time::sleep(WRITE_DELAY).await;
            self.write().await;
        }
    }

    /// Writes the changes so far.
    pub async fn write(&self) {
        let _running = self.running.lock().await;
        let unwritten = std::mem::take(&mut *crate::lock(&self.unwritten));
        if !unwritten.is_empty() {
            let lines: String = unwritten.into_iter().map(|(id, row)| format!("{id} {row}\n")).collect();
            self.run_indexer("write", &lines).await;
        }
    }

    pub(super) async fn read(&self) -> HashMap<SessionId, Row> {
        let _running = self.running.lock().await;
        self.run_indexer("read", "").await
    }

    /// Gives the rows that the indexer prints. If it fails, the index is deleted and there are none.
    async fn run_indexer(&self, task: &str, input: &str) -> HashMap<SessionId, Row> {
        let outcome = tokio::time::timeout(INDEXER_PATIENCE, self.try_indexer(task, input)).await;
        let error = match outcome {
            Ok(Ok(rows)) => return rows,
            // No process was to be had. The index is sound, and a row that missed its change no longer counts.
            Ok(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => return HashMap::new(),
            Ok(Err(error)) => error,
            Err(late) => late.into(),
        };
        tracing::warn!(%error, "the index is of no use, and will be made again from the journals");
        let index = self.layout.index();
        let _ = blocking::run(move || fs::remove_dir_all(index)).await;
        HashMap::new()
    }

    async fn try_indexer(&self, task: &str, input: &str) -> io::Result<HashMap<SessionId, Row>> {
        let mut command = Command::new(linux::OWN_PROGRAM);
        command.arg0("grintad").args(["index", task, "--state-dir"]).arg(self.layout.root());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
        let mut indexer = blocking::in_place(|| command.spawn())?;
        indexer.stdin.take().expect("stdin is piped").write_all(input.as_bytes()).await?;

        let mut lines = BufReader::new(indexer.stdout.take().expect("stdout is piped")).split(b'\n');
        let mut rows = HashMap::new();
        while let Some(line) = lines.next_segment().await? {
            if let Ok(row) = serde_json::from_slice::<Row>(&line) {
                rows.insert(SessionId::stored(&row.summary.id), row);
            }
        }

        let status = indexer.wait().await?;
        if status.success() { Ok(rows) } else { Err(io::Error::other(format!("its process ended with {status}"))) }
    }
}
