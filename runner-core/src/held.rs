//! What a keeper holds for a daemon that was not there. Asking takes nothing away from it.

use std::time::Instant;

use rustix::process::Signal;

use crate::host::Host;
use crate::journal::{Journal, KeptExit, LineageId, Record};
use crate::link::{ANSWER_PATIENCE, Link};
use crate::process::Process;
use crate::spawn::Exit;
use crate::wire::Root;

/// The result of an inherited lineage, as its keeper or a receipt holds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Held {
    /// The lineage that this is the result of.
    pub id: LineageId,
    /// The label that the lineage was started with.
    pub label: String,
    /// What became of the lineage's root.
    pub fate: Fate,
    /// The output up to the root's exit, or up to now. It is `None` when the keeper is gone, and the output with it.
    pub output: Option<Captured>,
}

/// What became of a lineage's root.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// The payload never ran.
    NeverStarted,
    /// The root still runs.
    Running,
    /// The root ended by itself, in this way.
    Exited(Exit),
    /// The keeper is gone and left no status, or a reaper ended the root.
    Unknown,
}

/// Output with its middle left out. When nothing was dropped, it is all in `head`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Captured {
    /// The output before the gap.
    pub head: Vec<u8>,
    /// How many bytes are missing between `head` and `tail`.
    pub dropped: u64,
    /// The output after the gap.
    pub tail: Vec<u8>,
}

impl Captured {
    fn push(&mut self, offset: u64, bytes: &[u8]) {
        let head_end = self.head.len() as u64;
        if offset > head_end + self.dropped + self.tail.len() as u64 {
            self.dropped = offset - head_end;
            self.tail.clear();
        }
        let part = if self.dropped == 0 { &mut self.head } else { &mut self.tail };
        part.extend_from_slice(bytes);
    }
}

impl From<&KeptExit> for Held {
    fn from(kept: &KeptExit) -> Self {
        Self { id: kept.lineage, label: kept.label.clone(), fate: Fate::Exited(kept.exit), output: None }
    }
}

/// Continues the keeper, in case its payload has stopped it.
pub(crate) fn wake(host: &Host, record: &Record) {
    if host.shares_pids_with(&record.host)
        && let Ok(Some(keeper)) = Process::find(record.keeper)
    {
        let _ = keeper.signal(Signal::CONT);
    }
}

/// Notes on disk that a root that has no result yet is about to be signalled. If the note cannot be written, only a
/// second crash would report the signal as the command's status.
pub(crate) fn note_interruption(journal: &Journal, record: &Record, fate: Fate) {
    if fate == Fate::Running && !record.interrupted {
        let _ = journal.rewrite(&Record { interrupted: true, ..record.clone() });
    }
}

/// Asks a lineage's keeper what it holds. A keeper that does not answer gives [`Fate::Unknown`].
pub(crate) fn ask(journal: &Journal, record: &Record, with_output: bool) -> Held {
    let mut pieces = Vec::new();
    let deadline = Instant::now() + ANSWER_PATIENCE;
    let status = Link::open(journal, record.id, with_output)
        .and_then(|mut link| link.status(deadline, |offset, bytes| pieces.push((offset, bytes))));
    let id = record.id;
    let label = record.label.clone();
    let Ok(Some(status)) = status else {
        return Held { id, label, fate: Fate::Unknown, output: None };
    };
    let (fate, end) = match status.root {
        Root::NeverStarted | Root::Failed(_) => (Fate::NeverStarted, 0),
        Root::Running { .. } => (Fate::Running, u64::MAX),
        Root::Exited { offset, .. } if record.interrupted => (Fate::Unknown, offset),
        Root::Exited { exit, offset, .. } => (Fate::Exited(exit), offset),
    };
    // No piece straddles the exit, because the keeper pins its backlog there.
    let mut output = Captured::default();
    for (offset, bytes) in pieces.iter().filter(|(offset, _)| *offset < end) {
        output.push(*offset, bytes);
    }
    Held { id, label, fate, output: Some(output) }
}
