//! From a journal back to a session. It reads only, so damage is never made worse by looking.

use std::io::{self, BufRead};

use grinta_engine::{Event, Session};

use super::record::{Fault, Record};
use crate::error::{Error, Kind};
use crate::id::SessionId;
use crate::layout::Layout;

pub struct Replayed {
    pub session: Session,
    /// Where the last good record ends.
    pub len: u64,
    pub tail: Tail,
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

/// Replays the events up to `last_seq`.
pub fn replay(mut journal: impl BufRead, last_seq: u64) -> Result<Replayed, ReplayError> {
    let mut session: Option<Session> = None;
    let mut len = 0;
    let mut line = Vec::new();
    let tail = loop {
        line.clear();
        let seq = session.as_ref().map_or(0, Session::seq);
        if seq >= last_seq || journal.read_until(b'\n', &mut line)? == 0 {
            break Tail::None;
        }
        match (Record::decode(&line), &mut session) {
            (Ok(record), _) if !record.is_plausible() => break Tail::Damaged,
            (Ok(record), Some(session)) if record.seq == seq + 1 => session.apply(&record.event, record.time),
            (Ok(Record { seq: 1, time, event: Event::SessionCreated(spec) }), None) => {
                session = Some(Session::new(spec, time));
            }
            (Err(Fault::Newer), _) => return Err(ReplayError::Newer),
            (Err(Fault::Malformed(cause)), _) => return Err(ReplayError::Malformed { line: seq + 1, cause }),
            (Err(Fault::Checksum), _) if is_torn(&line, journal.fill_buf()?) => break Tail::Torn,
            (Ok(_) | Err(Fault::Checksum), _) => break Tail::Damaged,
        }
        len += line.len() as u64;
    };
    match (session, tail) {
        (Some(session), _) => Ok(Replayed { session, len, tail }),
        (None, Tail::None | Tail::Torn) => Err(ReplayError::Empty),
        (None, Tail::Damaged) => Err(ReplayError::Damaged),
    }
}

/// A cut write leaves a last line with no end, or, after a power cut, one with zeros in it.
fn is_torn(line: &[u8], rest: &[u8]) -> bool {
    !line.ends_with(b"\n") || line.contains(&0) && rest.is_empty()
}
