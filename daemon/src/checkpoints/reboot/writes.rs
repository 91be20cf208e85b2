//! Reads from a journal which calls may have had writes in memory when the machine went down.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, SystemTime};

use grinta_engine::{Assessment, CallId, CallStatus, Event};
use grinta_policy::text;

use crate::clock;
use crate::journal::Reader;

/// The journal is read in pieces of about this size.
const READ_BYTES: u64 = 1 << 20;
/// A longer title is cut in a report.
const TITLE_CHARS: usize = 60;
/// By default Linux writes dirty pages back after 30 s. An older write is taken to be on disk.
const WRITEBACK: Duration = Duration::from_secs(60);
/// A change this soon after the session's last work is taken to be its own. A later one may be a person's, in a boot in
/// which no daemon ran.
const OWN_WRITES: Duration = Duration::from_secs(15);

/// The calls of a session's last turn that were not read-only.
pub struct Writes {
    calls: BTreeMap<CallId, Write>,
    /// When the session last showed that it was at work. Recovery does not count, since it follows the cut.
    last_work: SystemTime,
}

struct Write {
    label: String,
    started: SystemTime,
    /// `None` while its outcome is unknown.
    finished: Option<SystemTime>,
    /// Whether a checkpoint was taken after it.
    is_checkpointed: bool,
}

impl Writes {
    pub fn read(journal: &Path, bytes: u64) -> io::Result<Self> {
        let mut writes = Self { calls: BTreeMap::new(), last_work: SystemTime::UNIX_EPOCH };
        let mut labels = HashMap::new();
        let mut reader = Reader::open(journal, 1, bytes)?;
        loop {
            let records = reader.read(bytes, READ_BYTES)?;
            if records.is_empty() {
                return Ok(writes);
            }
            for record in records {
                writes.apply(&record.event, clock::system_time(record.time), &mut labels);
            }
        }
    }

    /// `labels` holds the calls that have been requested and have not started.
    fn apply(&mut self, event: &Event, time: SystemTime, labels: &mut HashMap<CallId, String>) {
        match event {
            Event::TurnStarted { .. } => self.calls.clear(),
            Event::Notice { topic, .. } if topic == "reboot" => return self.calls.clear(),
            Event::CallRequested { action, tool, assessment } if !assessment.is_read_only() => {
                labels.insert(*action, label(*action, tool, assessment));
            }
            Event::CallStarted { action } => {
                if let Some(label) = labels.remove(action) {
                    self.calls.insert(*action, Write { label, started: time, finished: None, is_checkpointed: false });
                }
            }
            Event::CallFinished { action, result, .. } => {
                labels.remove(action);
                if matches!(result.status, CallStatus::Interrupted | CallStatus::NotStarted) {
                    return;
                }
                if let Some(write) = self.calls.get_mut(action) {
                    write.finished = Some(time);
                }
            }
            Event::CheckpointTaken(_) => {
                for write in self.calls.values_mut().rev().take_while(|write| !write.is_checkpointed) {
                    write.is_checkpointed = true;
                }
            }
            Event::ModelReplied(_) | Event::JobStarted { .. } => {}
            _ => return,
        }
        self.last_work = time;
    }

    /// Takes note of a checkpoint that was begun at `time`. None is begun in the middle of a call that writes.
    pub fn note_checkpoint(&mut self, time: SystemTime) {
        for write in self.calls.values_mut() {
            // The journal's times are cut to whole milliseconds.
            write.is_checkpointed |= write.started + Duration::from_millis(1) <= time;
        }
    }

    /// Says whether a call that writes has started since the last checkpoint.
    pub fn any_after_checkpoint(&self) -> bool {
        self.calls.values().any(|write| !write.is_checkpointed)
    }

    /// Returns the span in which the session may have made writes that were not yet on disk.
    pub fn last_moments(&self) -> Range<SystemTime> {
        self.last_work - WRITEBACK..self.last_work + OWN_WRITES
    }

    /// Names the calls that finished in those last moments, and that a checkpoint did or did not follow.
    pub fn recently_finished(&self, is_checkpointed: bool) -> Vec<String> {
        let since = self.last_moments().start;
        let recent = self.calls.values().filter(|write| write.finished.is_some_and(|finished| finished >= since));
        recent.filter(|write| write.is_checkpointed == is_checkpointed).map(|write| write.label.clone()).collect()
    }
}

fn label(call: CallId, tool: &str, assessment: &Assessment) -> String {
    let title = assessment.title.lines().next().unwrap_or_default();
    format!("call {call} ({tool}: {})", text::first_chars(title, TITLE_CHARS))
}
