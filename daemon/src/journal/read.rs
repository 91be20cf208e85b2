//! Reading a journal from any event on, beside its writer.
//!
//! Lines are in `seq` order, so an event is found by bisection and needs no index.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use super::Record;

/// A line's `seq` is within this many bytes of its start.
const HEAD_BYTES: u64 = 48;

pub struct Reader {
    file: BufReader<File>,
    position: u64,
}

impl Reader {
    /// Opens a journal just before the event `seq`, or at `len` if there is none. `len` is the durable length.
    pub fn open(path: &Path, seq: u64, len: u64) -> io::Result<Self> {
        let mut file = BufReader::new(File::open(path)?);
        // The first line that starts at or after `high` is not before the event.
        let mut high = if seq > 1 { len } else { 0 };
        let mut low = 0;
        while low < high {
            let middle = low + (high - low) / 2;
            let start = seek_line(&mut file, middle)?;
            let mut head = Vec::new();
            file.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
            if start < len && Record::peek_seq(&head).is_some_and(|found| found < seq) {
                low = start + 1;
            } else {
                high = middle;
            }
        }
        let position = seek_line(&mut file, low)?;
        Ok(Self { file, position })
    }

    /// Reads on, until `len` or until about `bytes` have been read.
    pub fn read(&mut self, len: u64, bytes: u64) -> io::Result<Vec<Record>> {
        // What was buffered beyond the durable length may have been written again since.
        self.file.seek(SeekFrom::Start(self.position))?;
        let mut records = Vec::new();
        let mut line = Vec::new();
        let end = len.min(self.position.saturating_add(bytes));
        while self.position < end {
            line.clear();
            self.file.read_until(b'\n', &mut line)?;
            let damaged = |_| io::Error::new(io::ErrorKind::InvalidData, format!("damaged at byte {}", self.position));
            records.push(Record::decode(&line).map_err(damaged)?);
            self.position += line.len() as u64;
        }
        Ok(records)
    }
}

/// Moves to the first line that starts at or after `offset`.
fn seek_line(file: &mut BufReader<File>, offset: u64) -> io::Result<u64> {
    let Some(before) = offset.checked_sub(1) else { return file.seek(SeekFrom::Start(0)) };
    file.seek(SeekFrom::Start(before))?;
    Ok(before + file.skip_until(b'\n')? as u64)
}
