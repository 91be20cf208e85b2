//! Reads from a journal which calls may have had writes in memory when the machine went down.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, SystemTime};

use grinta_engine::event::REBOOT_TOPIC;
use grinta_engine::{Assessment, CallId, CallStatus, Event};
use grinta_policy::text;
use serde::{Deserialize, Serialize};

use crate::clock;
use crate::journal::{self, Digest, Record};

/// A longer title is cut in a report.
const TITLE_CHARS: usize = 60;
/// By default Linux writes dirty pages back after 30 s. An older write is taken to be on disk.
const WRITEBACK: Duration = Duration::from_secs(60);
/// A change this soon after the session's last work is taken to be its own. A later one may be a person's, in a boot in
/// which no daemon ran.
const OWN_WRITES: Duration = Duration::from_secs(15);
/// The clock that stamps files lags the journal's by up to this.
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// The calls of a session's last turn that were not read-only.
#[derive(Serialize, Deserialize)]
pub struct Writes {
    calls: BTreeMap<CallId, Write>,
    /// The labels of the calls that have been requested and have not started.
    requested: BTreeMap<CallId, String>,
    /// When the session last showed that it was at work. Recovery does not count, since it follows the cut.
    last_work: SystemTime,
    /// When its processes were told to stop or were proved gone, if it has started none since.
    halted: Option<SystemTime>,
}

#[derive(Serialize, Deserialize)]
struct Write {
    label: String,
    started: SystemTime,
    /// `None` while its outcome is unknown.
    finished: Option<SystemTime>,
    /// Whether a checkpoint was taken after it.
    is_checkpointed: bool,
}

impl Default for Writes {
    fn default() -> Self {
        Self { calls: BTreeMap::new(), requested: BTreeMap::new(), last_work: SystemTime::UNIX_EPOCH, halted: None }
    }
}

impl Digest for Writes {
    fn name(&self) -> &'static str {
        "writes"
    }

    fn apply(&mut self, record: Record) {
        self.note_event(&record.event, clock::system_time(record.time));
    }

    fn save(&mut self) -> serde_json::Result<Vec<u8>> {
        // Nothing is ever asked about a call that is both checkpointed and long past.
        let since = self.last_work - WRITEBACK;
        self.calls.retain(|_, write| !write.is_checkpointed || write.finished.is_none_or(|finished| finished >= since));
        serde_json::to_vec(self)
    }

    fn restore(&mut self, body: &[u8]) -> serde_json::Result<()> {
        *self = serde_json::from_slice(body)?;
        Ok(())
    }
}

impl Writes {
    /// Reads a session's journal up to the event `last_seq`, and the time of its heartbeat.
    pub fn read(journal: &Path, last_seq: u64, heartbeat: &Path) -> io::Result<Self> {
        let mut writes = Self::default();
        journal::read_up_to(journal, last_seq, &mut writes)?;
        if let Ok(beat) = heartbeat.metadata().and_then(|file| file.modified()) {
            writes.last_work = writes.last_work.max(beat);
        }
        Ok(writes)
    }

    fn note_event(&mut self, event: &Event, time: SystemTime) {
        match event {
            Event::Suspended | Event::ProofObtained { .. } => self.halted = self.halted.or(Some(time)),
            Event::TurnStarted { .. } | Event::Resumed { .. } | Event::CallStarted { .. } => self.halted = None,
            _ => {}
        }
        match event {
            Event::TurnStarted { .. } => self.calls.clear(),
            Event::Notice { topic, .. } if topic == REBOOT_TOPIC => return self.calls.clear(),
            Event::CallRequested { action, tool, assessment } if !assessment.is_read_only() => {
                self.requested.insert(*action, label(*action, tool, assessment));
            }
            Event::CallStarted { action } => {
                if let Some(label) = self.requested.remove(action) {
                    self.calls.insert(*action, Write { label, started: time, finished: None, is_checkpointed: false });
                }
            }
            Event::CallFinished { action, result, .. } => {
                self.requested.remove(action);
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
        self.last_work = self.last_work.max(time);
    }

    /// Takes note of a checkpoint that was begun at `time`. None is begun in the middle of a call that writes.
    pub fn note_checkpoint(&mut self, time: SystemTime) {
        for write in self.calls.values_mut() {
            // The journal's times are cut to whole milliseconds.
            write.is_checkpointed |= write.started + Duration::from_millis(1) <= time;
        }
    }

    /// Returns the span in which the session may have made writes that no checkpoint holds, and that were not yet on
    /// disk. A free writer is a job, a plain command or an agent, which writes at any time.
    pub fn last_writes(&self, had_free_writer: bool) -> Option<Range<SystemTime>> {
        let cut = self.last_work + OWN_WRITES;
        let open_end = self.halted.map_or(cut, |halted| cut.min(halted - CLOCK_TICK));
        let unsaved = self.calls.values().filter(|write| !write.is_checkpointed);
        let ends = unsaved.map(|write| write.finished.unwrap_or(open_end));
        let end = ends.chain(had_free_writer.then_some(open_end)).max()?;
        Some(self.last_work - WRITEBACK..end)
    }

    /// Names the calls that finished shortly before the last work, and that a checkpoint did or did not follow.
    pub fn recently_finished(&self, is_checkpointed: bool) -> Vec<String> {
        let since = self.last_work - WRITEBACK;
        let recent = self.calls.values().filter(|write| write.finished.is_some_and(|finished| finished >= since));
        recent.filter(|write| write.is_checkpointed == is_checkpointed).map(|write| write.label.clone()).collect()
    }
}

fn label(call: CallId, tool: &str, assessment: &Assessment) -> String {
    let title = assessment.title.lines().next().unwrap_or_default();
    format!("call {call} ({tool}: {})", text::first_chars(title, TITLE_CHARS))
}
