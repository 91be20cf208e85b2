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

use crate::layout::Layout;

/// Rows of another version are ignored, and written again.
const VERSION: u32 = 1;
/// A change waits this long for others to join it. A crash meanwhile costs the next daemon a replay.
const WRITE_DELAY: Duration = Duration::from_secs(10);
/// An indexer that takes longer is killed, and the index is started again.
const INDEXER_PATIENCE: Duration = Duration::from_secs(60);

pub struct Index {
    layout: Layout,
    /// Each session's new row as JSON, or nothing where its row is to go.
    unwritten: Mutex<HashMap<String, String>>,
    changed: Notify,
    /// Held while an indexer runs, so that changes are written in order.
    turn: tokio::sync::Mutex<()>,
}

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
    pub fn new(layout: Layout) -> Self {
        Self { layout, unwritten: Mutex::default(), changed: Notify::new(), turn: Default::default() }
    }

    /// `journal` must have been read before the summary was made from it.
    pub fn put(&self, summary: &Summary, len: u64, journal: &Metadata) {
        let row = Row { version: VERSION, stamp: Stamp::of(journal), len, summary: summary.clone() };
        self.change(&summary.id, serde_json::to_string(&row).expect("summaries are plain data"));
    }

    pub fn remove(&self, id: &str) {
        self.change(id, String::new());
    }

    fn change(&self, id: &str, row: String) {
        crate::lock(&self.unwritten).insert(id.to_owned(), row);
        self.changed.notify_one();
    }

    /// Sleeps for as long as nothing changes.
    pub async fn keep_written(&self) {
        loop {
            self.changed.notified().await;
            tokio::time::sleep(WRITE_DELAY).await;
            self.write().await;
        }
    }

    pub async fn write(&self) {
        let _turn = self.turn.lock().await;
        let unwritten = std::mem::take(&mut *crate::lock(&self.unwritten));
        if !unwritten.is_empty() {
            let lines: String = unwritten.into_iter().map(|(id, row)| format!("{id} {row}\n")).collect();
            self.run_indexer("write", &lines).await;
        }
    }

    pub(super) async fn read(&self) -> HashMap<String, Row> {
        let _turn = self.turn.lock().await;
        self.run_indexer("read", "").await
    }

    async fn run_indexer(&self, task: &str, input: &str) -> HashMap<String, Row> {
        let run = async {
            let mut indexer = Command::new("/proc/self/exe")
                .arg0("grintad")
                .args(["index", task, "--state-dir"])
                .arg(self.layout.root())
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::null())
                .kill_on_drop(true)
                .spawn()?;
            indexer.stdin.take().expect("stdin is piped").write_all(input.as_bytes()).await?;
            let mut lines = BufReader::new(indexer.stdout.take().expect("stdout is piped")).split(b'\n');
            let mut rows = HashMap::new();
            while let Some(line) = lines.next_segment().await? {
                rows.extend(serde_json::from_slice::<Row>(&line).ok().map(|row| (row.summary.id.clone(), row)));
            }
            let status = indexer.wait().await?;
            if status.success() { Ok(rows) } else { Err(io::Error::other(format!("its process ended with {status}"))) }
        };
        let outcome = tokio::time::timeout(INDEXER_PATIENCE, run).await.unwrap_or_else(|late| Err(late.into()));
        outcome.unwrap_or_else(|error| {
            tracing::warn!(%error, "the index is of no use, and will be made again from the journals");
            let _ = fs::remove_dir_all(self.layout.index());
            HashMap::new()
        })
    }
}
