//! Frees the space of unwanted records in place, by punching holes in the pack. It needs no free space.
//!
//! Invariant: a pack can always be read from header to header. So a hole takes a record's content and leaves its header,
//! and the record then fails its check and is passed over.

use std::collections::HashSet;
use std::io;
use std::os::unix::fs::FileExt;

use runner_core::crash::{self, Chore};

use super::Pack;
use super::open::preamble;
use super::record::{Key, Slot};
use crate::checkpoint::error::{At, Result};
use crate::linux::punch_hole;

/// Adjacent records share one hole until it is this large. A hole frees only the whole blocks inside it.
const HOLE_BYTES: u64 = 1 << 20;
/// A disk writes this many aligned bytes whole or not at all.
const SECTOR_BYTES: u64 = 512;
/// A header ends with the length of its frame, in this many bytes.
const LENGTH_BYTES: u64 = size_of::<u32>() as u64;

/// Adjacent unwanted records, which become one.
struct Run {
    first: Slot,
    /// The offset after the last record.
    end: u64,
}

impl Run {
    fn frame_bytes(&self) -> u64 {
        self.end - self.first.frame_offset()
    }

    fn length_offset(&self) -> u64 {
        self.first.frame_offset() - LENGTH_BYTES
    }

    /// Whether `next` can join. The first header is rewritten to span the run, so a power cut must not tear its length.
    fn can_take(&self, next: &Slot) -> bool {
        let is_in_one_sector = self.length_offset() % SECTOR_BYTES + LENGTH_BYTES <= SECTOR_BYTES;
        next.offset == self.end && self.frame_bytes() < HOLE_BYTES && is_in_one_sector
    }
}

impl Pack {
    /// Whether every object is one of `live`.
    pub fn holds_only(&self, live: &HashSet<Key>) -> bool {
        self.objects.keys().all(|key| live.contains(key))
    }

    /// Forgets every object that is not `live` and, if the file system can punch holes, frees its space.
    pub fn hollow_out(&mut self, live: &HashSet<Key>) -> Result<()> {
        // An index that listed a hollow record would keep its object from being saved again.
        self.remove_index()?;
        let mut unwanted: Vec<Slot> =
            self.objects.extract_if(|key, _| !live.contains(key)).map(|(_, slot)| slot).collect();
        unwanted.sort_unstable_by_key(|slot| slot.offset);
        self.unused_bytes += unwanted.iter().map(Slot::bytes).sum::<u64>();

        let punched = self.punch(&unwanted);
        self.reindex();
        unless_unsupported(punched).at(&self.path)
    }

    /// Frees the records that are passed over. A crash in [`Self::hollow_out`] leaves some that still take their space.
    pub fn hollow_out_gaps(&self) -> Result<()> {
        let punched = self.records_in_gaps().and_then(|records| {
            if !records.is_empty() {
                // A hole must not reach the disk before the header that spans it.
                self.file.sync_data()?;
            }
            let mut filled = records.iter().filter(|slot| slot.header.frame_bytes > 0);
            filled.try_for_each(|slot| punch_hole(&self.file, slot.frame_offset(), slot.header.frame_bytes.into()))
        });
        unless_unsupported(punched).at(&self.path)
    }

    /// Lists the records that lie between the known ones, as far as their headers can be read.
    fn records_in_gaps(&self) -> io::Result<Vec<Slot>> {
        let mut records = Vec::new();
        let mut offset = preamble(&self.workspace).len() as u64;
        for known in self.slots_in_order(|_| true) {
            while let Some(slot) = self.record_at(offset, known.offset)? {
                records.push(slot);
                offset = slot.end();
            }
            offset = known.end();
        }
        Ok(records)
    }

    fn punch(&self, unwanted: &[Slot]) -> io::Result<()> {
        let mut runs: Vec<Run> = Vec::new();
        for slot in unwanted {
            match runs.last_mut() {
                Some(run) if run.can_take(slot) => run.end = slot.end(),
                _ => runs.push(Run { first: *slot, end: slot.end() }),
            }
        }

        // Single records come first, since on some file systems even rewriting a header takes space.
        let (single, joined): (Vec<_>, Vec<_>) = runs.iter().partition(|run| run.end == run.first.end());
        for run in single {
            punch_hole(&self.file, run.first.frame_offset(), run.frame_bytes())?;
        }
        for run in &joined {
            self.file.write_all_at(&(run.frame_bytes() as u32).to_le_bytes(), run.length_offset())?;
        }
        // A hole must not reach the disk before the header that spans it.
        self.file.sync_data()?;
        crash::chore(Chore::HolesPrepared);
        for run in joined {
            punch_hole(&self.file, run.first.frame_offset(), run.frame_bytes())?;
        }
        self.file.sync_all()
    }
}

/// A file system that cannot punch holes frees nothing until the pack is rewritten, which is no failure.
fn unless_unsupported(punched: io::Result<()>) -> io::Result<()> {
    punched.or_else(|error| if error.kind() == io::ErrorKind::Unsupported { Ok(()) } else { Err(error) })
}
