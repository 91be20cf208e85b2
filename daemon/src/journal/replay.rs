//! From a journal back to a session. The journal is only read, so damage is never made worse by looking.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::sync::Arc;

use grinta_engine::{Event, Session, Spec};
use serde::{Deserialize, Serialize};

use super::digest::{self, Digest, Reading};
use super::record::{Fault, Record};
use crate::error::{Error, Kind};
use crate::id::SessionId;
use crate::layout::Layout;

/// A session as its journal has it.
pub struct Replayed {
    pub session: Session,
    /// Where the last good record ends.
    pub len: u64,
    pub tail: Tail,
    /// The part of the journal that was not read, because a snapshot stood in for it.
    pub skipped: Option<Position>,
}

/// A place in a journal, between two records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    /// How many records come before it.
    pub seq: u64,
    /// How many bytes come before it.
    pub len: u64,
    /// The CRC-32 of those bytes.
    pub crc: u32,
}

/// What follows the last good record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tail {
    None,
    /// A write that was cut short, so nothing in it was acknowledged or acted on.
    Torn,
    /// Records that were whole once. The session may have done more than the good part says.
    Damaged,
}

/// Why a journal gives no session.
#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    /// The daemon died while it created the session, which it had not acknowledged.
    #[error("it holds no event")]
    Empty,
    #[error("its first event is damaged")]
    Damaged,
    #[error("it was written by a newer version of Grinta")]
    Newer,
    /// A line has a good checksum and is no record, so a bug or a hand edit wrote it.
    #[error("its line {line} is not a valid event: {cause}")]
    Malformed { line: u64, cause: String },
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl ReplayError {
    /// Whether the session was never acknowledged, or its journal has been deleted.
    pub fn means_no_session(&self) -> bool {
        match self {
            Self::Empty => true,
            Self::Io(error) => error.kind() == io::ErrorKind::NotFound,
            Self::Damaged | Self::Newer | Self::Malformed { .. } => false,
        }
    }

    /// Words this for the user of the session `id`.
    pub fn explain(&self, layout: &Layout, id: &SessionId) -> Error {
        let hint = match self {
            Self::Newer => "upgrade Grinta; the file has not been touched".to_owned(),
            Self::Empty | Self::Damaged | Self::Malformed { .. } | Self::Io(_) => format!(
                "restore the file from a backup and restart the daemon, or drop the session with `grinta rm {id}`"
            ),
        };
        Error::new(Kind::Unreadable, format!("cannot read {}: {self}", layout.journal(id).display())).hint(hint)
    }
}

/// Reads the session from `journal`, which is the file at `path`, starting at its latest snapshot if it has one.
pub fn load(journal: &File, path: &Path) -> Result<Replayed, ReplayError> {
    let mut session = None;
    let Reading { end, tail, skipped, .. } = digest::read(journal, path, u64::MAX, &mut session)?;
    Ok(Replayed { skipped, ..Replayed::new(session, end, tail)? })
}

/// Reads what the session was created to be, from the first event of the journal at `path`.
pub fn first_spec(path: &Path) -> Result<Arc<Spec>, ReplayError> {
    Ok(replay(BufReader::new(File::open(path)?), 1)?.session.spec().clone())
}

/// Replays the events up to `last_seq`, from the first.
pub(super) fn replay(mut journal: impl BufRead, last_seq: u64) -> Result<Replayed, ReplayError> {
    let mut session = None;
    let mut end = Position::default();
    let tail = read_on(&mut journal, &mut end, last_seq, &mut session)?;
    Replayed::new(session, end, tail)
}

impl Replayed {
    fn new(session: Option<Session>, end: Position, tail: Tail) -> Result<Self, ReplayError> {
        match (session, tail) {
            (Some(session), _) => Ok(Self { session, len: end.len, tail, skipped: None }),
            (None, Tail::None | Tail::Torn) => Err(ReplayError::Empty),
            (None, Tail::Damaged) => Err(ReplayError::Damaged),
        }
    }
}

/// Gives `digest` the records from `position` up to `last_seq`, and moves `position` past them. `journal` starts there.
pub(super) fn read_on(
    journal: &mut dyn BufRead,
    position: &mut Position,
    last_seq: u64,
    digest: &mut dyn Digest,
) -> Result<Tail, ReplayError> {
    let mut line = Vec::new();
    loop {
        line.clear();
        if position.seq >= last_seq || journal.read_until(b'\n', &mut line)? == 0 {
            return Ok(Tail::None);
        }
        let seq = position.seq + 1;
        let is_in_place =
            |record: &Record| record.seq == seq && (seq > 1 || matches!(record.event, Event::SessionCreated(_)));
        match Record::decode(&line) {
            Ok(record) if is_in_place(&record) && record.is_plausible() => digest.apply(record),
            Err(Fault::Newer) => return Err(ReplayError::Newer),
            Err(Fault::Malformed(cause)) => return Err(ReplayError::Malformed { line: seq, cause }),
            Err(Fault::Checksum) if is_torn(&line, journal.fill_buf()?) => return Ok(Tail::Torn),
            Ok(_) | Err(Fault::Checksum) => return Ok(Tail::Damaged),
        }
        let mut crc = crc32fast::Hasher::new_with_initial(position.crc);
        crc.update(&line);
        *position = Position { seq, len: position.len + line.len() as u64, crc: crc.finalize() };
    }
}

/// The body of a session's snapshot. It is tagged as an event is, so that the types which both hold are read by the
/// same compiled code.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type")]
enum Stored<S> {
    Session { state: S },
}

/// A session is `None` before its first event.
impl Digest for Option<Session> {
    fn name(&self) -> &'static str {
        "session"
    }

    /// A rewind needs the conversation as it was.
    fn keeps_past(&self) -> bool {
        true
    }

    fn apply(&mut self, record: Record) {
        if let Some(session) = self {
            session.apply(&record.event, record.time);
        } else if let Event::SessionCreated(spec) = record.event {
            *self = Some(Session::new(spec, record.time));
        }
    }

    fn save(&mut self) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec(&Stored::Session { state: &*self })
    }

    fn restore(&mut self, body: &[u8]) -> serde_json::Result<()> {
        let Stored::Session { state } = serde_json::from_slice(body)?;
        *self = Some(state);
        Ok(())
    }
}

/// A cut write leaves a last line with no end, or, after a power cut, one with zeros in it.
fn is_torn(line: &[u8], rest: &[u8]) -> bool {
    !line.ends_with(b"\n") || line.contains(&0) && rest.is_empty()
}
