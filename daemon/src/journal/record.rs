//! One line of a journal: `{"v":1,"seq":…,"time_ms":…,"event":{…},"crc":"…"}`.
//!
//! `crc` is the CRC-32, in hex, of every byte of the line before `,"crc"`.

use grinta_engine::{Event, Timestamp};
use serde::{Deserialize, Serialize};

pub const VERSION: u32 = 1;

/// The length of `,"crc":"01234567"}` and the newline.
const TRAILER_BYTES: usize = 19;

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub seq: u64,
    pub time: Timestamp,
    pub event: Event,
}

#[derive(Serialize, Deserialize)]
struct Line<E> {
    v: u32,
    seq: u64,
    time_ms: Timestamp,
    event: E,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Fault {
    /// These are not the bytes that were written.
    Checksum,
    /// They are, and this version cannot read them.
    Newer,
}

impl Record {
    pub fn encode(&self, out: &mut Vec<u8>) {
        let start = out.len();
        let line = Line { v: VERSION, seq: self.seq, time_ms: self.time, event: &self.event };
        serde_json::to_writer(&mut *out, &line).expect("events are plain data");
        out.pop();
        let trailer = trailer(&out[start..]);
        out.extend_from_slice(trailer.as_bytes());
    }

    /// `line` includes its newline.
    pub fn decode(line: &[u8]) -> Result<Self, Fault> {
        #[derive(Deserialize)]
        struct Versioned {
            v: u32,
        }
        let (body, found) = line.split_at(line.len().saturating_sub(TRAILER_BYTES));
        if found != trailer(body).as_bytes() {
            // A later format may be checksummed in another way.
            let newer = serde_json::from_slice::<Versioned>(line).is_ok_and(|line| line.v > VERSION);
            return Err(if newer { Fault::Newer } else { Fault::Checksum });
        }
        match serde_json::from_slice::<Line<Event>>(line) {
            Ok(line) if line.v == VERSION => Ok(Self { seq: line.seq, time: line.time_ms, event: line.event }),
            Ok(_) | Err(_) => Err(Fault::Newer),
        }
    }

    /// Reads `seq` from the start of a line, without checking the rest.
    pub fn peek_seq(line: &[u8]) -> Option<u64> {
        let field = line.split(|byte| *byte == b',').nth(1)?.strip_prefix(br#""seq":"#)?;
        std::str::from_utf8(field).ok()?.parse().ok()
    }
}

fn trailer(body: &[u8]) -> String {
    format!(",\"crc\":\"{:08x}\"}}\n", crc32fast::hash(body))
}
