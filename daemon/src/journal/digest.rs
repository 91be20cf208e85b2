//! Adds up a journal from its latest snapshot on, and leaves a new snapshot when one is due.
//!
//! Invariant: a snapshot is only ever made here, from records that were read back. It is never made from a live
//! session, so it holds nothing that a replay would not give.

use std::fs::File;
use std::io::{self, BufReader, Seek, SeekFrom};
use std::path::Path;

use super::replay::read_on;
use super::snapshot::{Snapshot, Snapshots, distrust};
use super::{Position, Record, ReplayError, Tail};

/// A shorter journal has no snapshot.
pub const LONG_JOURNAL_BYTES: u64 = 1 << 20;
/// A new snapshot is due once the journal has grown by this much, and by as much as the last one takes. So snapshots
/// cost no more to write than the journal does.
pub const SNAPSHOT_INTERVAL_BYTES: u64 = 256 << 10;
/// A digest that keeps its past has one snapshot for each stretch of the journal of this length.
const STRETCH_BYTES: u64 = 16 << 20;
/// The journal is read in pieces of this size.
const BUFFER_BYTES: usize = 64 << 10;

/// Something that follows from a journal's records alone, taken in order.
pub trait Digest {
    /// The name of its snapshot.
    fn name(&self) -> &'static str;
    /// Whether it is also asked for as it was at earlier events, so that older snapshots are worth keeping.
    fn keeps_past(&self) -> bool {
        false
    }
    fn apply(&mut self, record: Record);
    /// Gives the body of a snapshot.
    fn save(&mut self) -> serde_json::Result<Vec<u8>>;
    /// Becomes what it was when it gave this body. After a failure it is unchanged.
    fn restore(&mut self, body: &[u8]) -> serde_json::Result<()>;
}

/// How a journal was read.
pub struct Reading {
    /// Where the last record that was applied ends.
    pub end: Position,
    pub tail: Tail,
    /// The part of the journal that a snapshot stood in for.
    pub skipped: Option<Position>,
    /// Why a snapshot that was due could not be written.
    pub unsaved: Option<io::Error>,
}

/// Gives an empty `digest` the records up to `last_seq` of `journal`, which is the file at `path`.
pub(super) fn read(
    journal: &File,
    path: &Path,
    last_seq: u64,
    digest: &mut dyn Digest,
) -> Result<Reading, ReplayError> {
    let snapshots = Snapshots { journal, journal_path: path };
    let mut skipped = None;
    let mut body_bytes = 0;
    let mut has_later = false;
    for snapshot in newest_first(&snapshots, digest)? {
        let position = snapshot.position;
        if position.seq > last_seq {
            has_later = true;
        } else if let Some(body) = snapshot.body()
            && digest.restore(&body).is_ok()
        {
            skipped = Some(position);
            body_bytes = body.len() as u64;
            break;
        }
    }

    let start = skipped.unwrap_or_default();
    let mut end = start;
    let mut rest = BufReader::with_capacity(BUFFER_BYTES, journal);
    rest.seek(SeekFrom::Start(start.len))?;
    let tail = read_on(&mut rest, &mut end, last_seq, digest)?;

    let mut unsaved = None;
    if !has_later && is_due(start.len, body_bytes, end.len) {
        let name = name_at(digest, end.len / STRETCH_BYTES);
        unsaved = digest.save().map_err(io::Error::from).and_then(|body| snapshots.save(&name, end, &body)).err();
    }
    Ok(Reading { end, tail, skipped, unsaved })
}

/// Gives an empty `digest` the records up to `last_seq` of the journal at `path`. Fails unless they are all there.
pub fn read_up_to(path: &Path, last_seq: u64, digest: &mut dyn Digest) -> io::Result<Reading> {
    let cause = match read(&File::open(path)?, path, last_seq, digest) {
        Ok(reading) if reading.end.seq == last_seq => return Ok(reading),
        Ok(reading) => format!("it is damaged after event {}", reading.end.seq),
        Err(ReplayError::Io(error)) => return Err(error),
        Err(error) => error.to_string(),
    };
    distrust(path);
    Err(io::Error::new(io::ErrorKind::InvalidData, cause))
}

/// Writes a new snapshot for an empty `digest`, if one is due. The journal's durable part has `len` bytes, and ends with
/// the event `seq`.
pub fn refresh_snapshot(path: &Path, seq: u64, len: u64, digest: &mut dyn Digest) -> io::Result<()> {
    let journal = File::open(path)?;
    let snapshots = Snapshots { journal: &journal, journal_path: path };
    let newest = newest_first(&snapshots, digest)?.next();
    let is_fresh = newest.is_some_and(|newest| !is_due(newest.position.len, newest.body_bytes, len));
    if is_fresh {
        return Ok(());
    }
    read_up_to(path, seq, digest)?.unsaved.map_or(Ok(()), Err)
}

/// Whether a journal of `len` bytes needs another snapshot, when the last one covers `covered` of them.
fn is_due(covered: u64, body_bytes: u64, len: u64) -> bool {
    len >= LONG_JOURNAL_BYTES && len.saturating_sub(covered) >= body_bytes.max(SNAPSHOT_INTERVAL_BYTES)
}

/// Opens, one by one, the snapshots of `digest` that count.
fn newest_first<'a>(
    snapshots: &'a Snapshots<'a>,
    digest: &dyn Digest,
) -> io::Result<impl Iterator<Item = Snapshot> + use<'a>> {
    let last_stretch = if digest.keeps_past() { snapshots.journal.metadata()?.len() / STRETCH_BYTES } else { 0 };
    let names: Vec<_> = (0..=last_stretch).rev().map(|stretch| name_at(digest, stretch)).collect();
    Ok(names.into_iter().filter_map(|name| snapshots.open(&name)))
}

fn name_at(digest: &dyn Digest, stretch: u64) -> String {
    if digest.keeps_past() { format!("{}.{stretch}", digest.name()) } else { digest.name().to_owned() }
}
