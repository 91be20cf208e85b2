//! Appends objects from many threads. None counts until all are synced.

use std::collections::HashSet;
use std::os::unix::fs::FileExt;
use std::sync::Mutex;

use runner_core::crash::{self, Point};
use serde::Serialize;

use super::Pack;
use super::record::{Header, Key, Kind, Slot, compress};
use crate::checkpoint::error::{At, Result, StoreError};

/// Records are written out when this many bytes wait.
const BUFFER_BYTES: usize = 1 << 20;
/// A batch that outgrows its buffer fails rather than leave less than this free on the disk.
const RESERVED_DISK_BYTES: u64 = 256 << 20;

/// Objects that are being appended to a pack, and that become part of it together.
pub(crate) struct Batch<'a> {
    pub pack: &'a Pack,
    pending: Mutex<Pending>,
}

/// The records of a batch so far.
#[derive(Default)]
struct Pending {
    keys: HashSet<Key>,
    slots: Vec<Slot>,
    buffer: Vec<u8>,
    /// The offset in the pack at which `buffer` will be written.
    offset: u64,
}

impl Pack {
    /// Keeps everything that `fill` puts, durably, or nothing. If nothing is new, no file is touched.
    pub fn append<T>(&mut self, fill: impl FnOnce(&Batch) -> Result<T>) -> Result<T> {
        let batch = Batch { pack: self, pending: Mutex::new(Pending { offset: self.end, ..Pending::default() }) };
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
}

impl Batch<'_> {
    /// Adds an object, unless the pack or this batch has it already, and returns its key.
    pub fn put(&self, kind: Kind, content: &[u8]) -> Result<Key> {
        let key = Key::of(kind, content);
        // A ledger entry is an event, which can happen twice.
        let is_new = kind == Kind::LedgerEntry || !self.pack.contains(key) && self.pending().keys.insert(key);
        if is_new {
            self.put_frame(key, kind, &compress(content).at(&self.pack.path)?)?;
        }
        Ok(key)
    }

    /// Adds the serialized form of `value` as an object.
    pub fn encode(&self, kind: Kind, value: &impl Serialize) -> Result<Key> {
        self.put(kind, &postcard::to_stdvec(value).expect("stored types are plain data"))
    }

    /// Adds a record whose content is compressed already.
    pub(super) fn put_frame(&self, key: Key, kind: Kind, frame: &[u8]) -> Result<()> {
        let header = Header { key, kind, frame_bytes: frame.len() as u32 };
        let pending = &mut *self.pending();
        pending.slots.push(Slot { header, offset: pending.offset + pending.buffer.len() as u64 });
        header.encode(&mut pending.buffer);
        pending.buffer.extend(frame);
        if pending.buffer.len() < BUFFER_BYTES {
            return Ok(());
        }
        let disk = rustix::fs::fstatvfs(&self.pack.file);
        if disk.is_ok_and(|disk| disk.f_blocks > 0 && disk.f_bavail * disk.f_frsize < RESERVED_DISK_BYTES) {
            return Err(StoreError::DiskLow(self.pack.path.clone()));
        }
        self.flush(pending)
    }

    fn pending(&self) -> std::sync::MutexGuard<'_, Pending> {
        self.pending.lock().expect("nothing panics under this lock")
    }

    fn flush(&self, pending: &mut Pending) -> Result<()> {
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
