//! One line of a journal: `{"v":1,"seq":…,"time_ms":…,"event":{…},"crc":"…"}`.
//!
//! `crc` is the CRC-32, in hex, of every byte of the line before `,"crc"`.

use grinta_engine::{Event, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::names::names_unknown_variant;

/// The version of the line format.
pub const VERSION: u32 = 1;

/// The length of `,"crc":"01234567"}` and the newline.
const TRAILER_BYTES: usize = 19;

/// An event, with its place in the journal and its time.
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

/// Why a line is not a record.
#[derive(Debug, PartialEq, Eq)]
pub enum Fault {
    /// The line's bytes are not those that were written.
    Checksum,
    /// The line has a later format, or names an event or a value that this version does not have.
    Newer,
    /// The line is as it was written, and is no record of any version. This holds what is wrong with it.
    Malformed(String),
}

impl Record {
    /// Appends the record to `out`, as a line.
    pub fn encode(&self, out: &mut Vec<u8>) {
        let start = out.len();
        let line = Line { v: VERSION, seq: self.seq, time_ms: self.time, event: &self.event };
        serde_json::to_writer(&mut *out, &line).expect("events are plain data");
        out.pop();
        let trailer = trailer(&out[start..]);
        out.extend_from_slice(trailer.as_bytes());
    }

    /// Reads a record from `line`, which includes its newline.
    pub fn decode(line: &[u8]) -> Result<Self, Fault> {
        let (body, found) = line.split_at(line.len().saturating_sub(TRAILER_BYTES));
        if found != trailer(body).as_bytes() {
            // A later format may be checksummed in another way.
            let is_newer = is_later_format(line) && !is_version_damaged(body, found);
            return Err(if is_newer { Fault::Newer } else { Fault::Checksum });
        }
        match serde_json::from_slice::<Line<Event>>(line) {
            Ok(line) if line.v == VERSION => Ok(Self { seq: line.seq, time: line.time_ms, event: line.event }),
            _ if is_later_format(line) || has_later_event(line) => Err(Fault::Newer),
            Ok(line) => Err(Fault::Malformed(format!("there is no format {}", line.v))),
            Err(error) => Err(Fault::Malformed(error.to_string())),
        }
    }

    /// Reads `seq` from the start of a line, without checking the rest.
    pub fn peek_seq(line: &[u8]) -> Option<u64> {
        let field = line.split(|byte| *byte == b',').nth(1)?.strip_prefix(br#""seq":"#)?;
        std::str::from_utf8(field).ok()?.parse().ok()
    }
}

fn is_later_format(line: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Versioned {
        v: u32,
    }
    serde_json::from_slice::<Versioned>(line).is_ok_and(|line| line.v > VERSION)
}

fn has_later_event(line: &[u8]) -> bool {
    serde_json::from_slice::<Line<Value>>(line).is_ok_and(|line| names_unknown_variant::<Event>(&line.event))
}

/// Whether the checksum `found` would be right if the line had this version, so that the damage is in that digit.
fn is_version_damaged(body: &[u8], found: &[u8]) -> bool {
    let start = format!("{{\"v\":{VERSION}");
    let rest = body.get(start.len()..).unwrap_or_default();
    found == trailer(&[start.as_bytes(), rest].concat()).as_bytes()
}

fn trailer(body: &[u8]) -> String {
    format!(",\"crc\":\"{:08x}\"}}\n", crc32fast::hash(body))
}
