//! From a journal back to a session. It reads only, so damage is never made worse by looking.

use std::io::{self, BufRead};

use grinta_engine::{Event, Session};

use super::record::{Fault, Record};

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

#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    /// The daemon died while it created the session, which it had not acknowledged.
    #[error("it holds no event")]
    Unborn,
    #[error("its first event is damaged")]
    Damaged,
    #[error("it was written by a newer version of Grinta")]
    Newer,
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Replays the events up to `last_seq`.
pub fn replay(mut journal: impl BufRead, last_seq: u64) -> Result<Replayed, ReplayError> {
    let (mut session, mut len, mut line) = (None::<Session>, 0, Vec::new());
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
            (Err(Fault::Checksum), _) if is_torn(&line, journal.fill_buf()?) => break Tail::Torn,
            (Ok(_) | Err(Fault::Checksum), _) => break Tail::Damaged,
        }
        len += line.len() as u64;
    };
    match (session, tail) {
        (Some(session), _) => Ok(Replayed { session, len, tail }),
        (None, Tail::None | Tail::Torn) => Err(ReplayError::Unborn),
        (None, Tail::Damaged) => Err(ReplayError::Damaged),
    }
}

/// A cut write leaves a last line with no end, or, after a power cut, one with zeros in it.
fn is_torn(line: &[u8], rest: &[u8]) -> bool {
    !line.ends_with(b"\n") || line.contains(&0) && rest.is_empty()
}
