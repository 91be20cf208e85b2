//! Appends objects from many threads. None counts until all are synced.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, MutexGuard};

use runner_core::crash::{self, Point};
use serde::Serialize;

use super::Pack;
use super::record::{Header, Key, Kind, Slot, compress};
use crate::checkpoint::error::{At, Result, StoreError};

/// Records are written out when this many bytes wait.
const BUFFER_BYTES: usize = 1 << 20;
/// How much of the disk a checkpoint leaves free for journals and for the user's other programs.
pub(crate) const RESERVED_DISK_BYTES: u64 = 256 << 20;

/// Objects that are being added to a pack, and that become part of it together.
pub(crate) struct Batch<'a> {
    pub pack: &'a Pack,
    destination: Destination,
    pending: Mutex<Pending>,
}

/// Where the objects of a batch go.
#[derive(Clone, Copy)]
enum Destination {
    /// They go in the file. A batch that outgrows its buffer fails rather than leave less than this free on the disk.
    Disk { reserved_bytes: u64 },
    /// They stay in memory.
    Sketch,
}

/// The records of a batch so far.
#[derive(Default)]
struct Pending {
    keys: HashSet<Key>,
    slots: Vec<Slot>,
    buffer: Vec<u8>,
    /// The offset in the pack at which `buffer` will be written.
    offset: u64,
    sketched: HashMap<Key, (Kind, Vec<u8>)>,
}

impl Pack {
    /// Keeps everything that `fill` puts, durably, or nothing. If nothing is new, no file is touched. More than a
    /// buffer's worth is refused if it would leave less than `reserved_bytes` free.
    pub fn append<T>(&mut self, reserved_bytes: u64, fill: impl FnOnce(&Batch) -> Result<T>) -> Result<T> {
        let batch = self.batch(Destination::Disk { reserved_bytes });
        match fill(&batch).and_then(|value| Ok((value, batch.finish()?))) {
            Ok((value, slots)) => {
                self.publish(slots);
                Ok(value)
            }
            Err(error) => {
                // This only gives the space back: the next batch starts at `end` in any case.
                let _ = self.file.set_len(self.end);
                Err(error)
            }
        }
    }

    /// Keeps what `fill` puts in memory only, where it can be read until [`Self::forget_sketch`].
    pub fn sketch<T>(&mut self, fill: impl FnOnce(&Batch) -> Result<T>) -> Result<T> {
        let batch = self.batch(Destination::Sketch);
        let value = fill(&batch)?;
        let sketched = std::mem::take(&mut batch.pending().sketched);
        self.sketched = sketched;
        Ok(value)
    }

    pub fn forget_sketch(&mut self) {
        self.sketched = HashMap::new();
    }

    fn batch(&self, destination: Destination) -> Batch<'_> {
        Batch { pack: self, destination, pending: Mutex::new(Pending { offset: self.end, ..Pending::default() }) }
    }
}

impl Batch<'_> {
    /// Adds an object, unless the pack or this batch has it already, and returns its key.
    pub fn put(&self, kind: Kind, content: &[u8]) -> Result<Key> {
        let key = Key::of(kind, content);
        // A ledger entry is an event, which can happen twice.
        let is_new = kind == Kind::LedgerEntry || !self.pack.contains(key) && self.pending().keys.insert(key);
        match self.destination {
            Destination::Disk { .. } if is_new => self.put_frame(key, kind, &compress(content).at(&self.pack.path)?)?,
            Destination::Sketch if is_new => {
                self.pending().sketched.insert(key, (kind, content.to_vec()));
            }
            Destination::Disk { .. } | Destination::Sketch => {}
        }
        Ok(key)
    }

    /// Adds the serialized form of `value` as an object.
    pub fn encode(&self, kind: Kind, value: &impl Serialize) -> Result<Key> {
        self.put(kind, &postcard::to_stdvec(value).expect("stored types are plain data"))
    }

    /// Copies each of `keys` that `source` has and this pack lacks.
    pub fn copy(&self, source: &Pack, keys: &HashSet<Key>) -> Result<()> {
        let is_wanted = |slot: &Slot| keys.contains(&slot.header.key) && !self.pack.contains(slot.header.key);
        for slot in source.slots_in_order(is_wanted) {
            if let Some(frame) = source.frame(&slot).at(&source.path)? {
                self.put_frame(slot.header.key, slot.header.kind, &frame)?;
            }
        }
        Ok(())
    }

    /// Adds a record whose content is compressed already.
    fn put_frame(&self, key: Key, kind: Kind, frame: &[u8]) -> Result<()> {
        let header = Header { key, kind, frame_bytes: frame.len() as u32 };
        let pending = &mut *self.pending();
        pending.slots.push(Slot { header, offset: pending.offset + pending.buffer.len() as u64 });
        header.encode(&mut pending.buffer);
        pending.buffer.extend(frame);
        if pending.buffer.len() < BUFFER_BYTES {
            return Ok(());
        }
        if let Destination::Disk { reserved_bytes } = self.destination
            && self.pack.free_bytes() < reserved_bytes
        {
            return Err(StoreError::DiskLow(self.pack.path.clone()));
        }
        self.flush(pending)
    }

    fn pending(&self) -> MutexGuard<'_, Pending> {
        self.pending.lock().expect("nothing panics under this lock")
    }

    fn flush(&self, pending: &mut Pending) -> Result<()> {
        self.pack.upgrade()?;
        self.pack.file.write_all_at(&pending.buffer, pending.offset).at(&self.pack.path)?;
        pending.offset += pending.buffer.len() as u64;
        pending.buffer.clear();
        crash::point(Point::ObjectsWritten);
        Ok(())
    }

    /// Writes and syncs what is left, and returns where each record went.
    fn finish(&self) -> Result<Vec<Slot>> {
        let pending = &mut *self.pending();
        if !pending.slots.is_empty() {
            self.flush(pending)?;
            self.pack.file.sync_data().at(&self.pack.path)?;
        }
        Ok(std::mem::take(&mut pending.slots))
    }
}
