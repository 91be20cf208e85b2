//! Content-addressed objects in one append-only file, so that a checkpoint needs one sync.
//!
//! The pack is the truth. Its index is appended to only after the pack is synced, and is never
//! synced itself: what it lists is durable, and what it lacks is checked and listed at the next open.

mod batch;
mod hollow;
mod open;
mod record;

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::hash::BuildHasherDefault;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;

use serde::de::DeserializeOwned;

pub(super) use self::batch::{Batch, RESERVED_DISK_BYTES};
pub(super) use self::open::workspace_of;
pub(super) use self::record::{Key, Kind};
use self::record::{KeyHasher, Slot};
use super::error::{At, Result, StoreError};
use crate::directory::free_bytes;

/// An open pack, with the place of every object in memory.
pub(super) struct Pack {
    path: PathBuf,
    workspace: PathBuf,
    file: File,
    /// The index, open for appending. It is `None` after a failed write, since an index with a gap would hide records.
    index: Option<File>,
    /// The offset at which the next record goes. Everything before it is synced.
    end: u64,
    /// How many of the bytes before `end` belong to no record: they are holes, or were found damaged.
    unused_bytes: u64,
    /// Whether the file still says that it is of version 1.
    is_outdated: AtomicBool,
    objects: HashMap<Key, Slot, BuildHasherDefault<KeyHasher>>,
    /// The objects of the latest scan that wrote nothing. They can be read, and are not in the pack.
    sketched: HashMap<Key, (Kind, Vec<u8>)>,
    /// Where the ledger's entries are, in the order in which they were written.
    ledger: Vec<Slot>,
    /// Objects that did not match their keys when they were read.
    corrupt: Mutex<HashSet<Key>>,
}

impl Pack {
    /// How much space the records take.
    pub fn bytes(&self) -> u64 {
        self.end - self.unused_bytes
    }

    /// The size of the file, holes included.
    pub fn length(&self) -> u64 {
        self.end
    }

    /// How much room is left on the pack's disk.
    pub fn free_bytes(&self) -> u64 {
        free_bytes(rustix::fs::fstatvfs(&self.file))
    }

    pub fn is_deleted(&self) -> bool {
        !self.path.exists()
    }

    pub fn contains(&self, key: Key) -> bool {
        self.objects.contains_key(&key)
    }

    pub fn kind(&self, key: Key) -> Option<Kind> {
        let sketched = || self.sketched.get(&key).map(|(kind, _)| *kind);
        self.objects.get(&key).map(|slot| slot.header.kind).or_else(sketched)
    }

    /// How many bytes of the pack an object takes, or 0 if it is not there.
    pub fn stored_bytes(&self, key: Key) -> u64 {
        self.objects.get(&key).map_or(0, Slot::bytes)
    }

    /// Reads an object's content, and checks it against its key. `holder` is the path to blame if it is corrupt.
    pub fn read(&self, key: Key, holder: &Path) -> Result<Vec<u8>> {
        if let Some((_, content)) = self.sketched.get(&key) {
            return Ok(content.clone());
        }
        let content = self.objects.get(&key).map(|slot| self.unpack(slot)).transpose().at(&self.path)?.flatten();
        content.ok_or_else(|| {
            self.corrupt.lock().expect("nothing panics under this lock").insert(key);
            StoreError::Corrupt(holder.to_owned())
        })
    }

    pub fn decode<T: DeserializeOwned>(&self, key: Key, holder: &Path) -> Result<T> {
        postcard::from_bytes(&self.read(key, holder)?).map_err(|_| StoreError::Corrupt(holder.to_owned()))
    }

    /// Reads the ledger's entries, newest first. A corrupt one is `None`.
    pub fn ledger<T: DeserializeOwned>(&self) -> impl Iterator<Item = Result<Option<T>>> {
        let decode = |content: Vec<u8>| postcard::from_bytes(&content).ok();
        self.ledger.iter().rev().map(move |slot| Ok(self.unpack(slot).at(&self.path)?.and_then(decode)))
    }

    /// Forgets the objects found corrupt, so that they are saved again. Says whether there were any.
    pub fn forget_corrupt(&mut self) -> bool {
        let corrupt = std::mem::take(self.corrupt.get_mut().expect("nothing panics under this lock"));
        let known = self.objects.len();
        for key in &corrupt {
            self.objects.remove(key);
        }
        self.objects.len() < known
    }

    /// Reads a record's compressed bytes. Returns `None` if the file ends before they do.
    fn frame(&self, slot: &Slot) -> io::Result<Option<Vec<u8>>> {
        let mut frame = vec![0; slot.header.frame_bytes as usize];
        match self.file.read_exact_at(&mut frame, slot.frame_offset()) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(None),
            read => read.map(|()| Some(frame)),
        }
    }

    /// Reads a record's content. Returns `None` if it does not match its key.
    fn unpack(&self, slot: &Slot) -> io::Result<Option<Vec<u8>>> {
        Ok(self.frame(slot)?.and_then(|frame| slot.header.unpack(&frame)))
    }

    /// Adds a record to the tables in memory.
    fn admit(&mut self, slot: Slot) {
        self.unused_bytes += slot.offset - self.end;
        self.end = slot.end();
        match slot.header.kind {
            Kind::LedgerEntry => self.ledger.push(slot),
            _ => {
                self.objects.insert(slot.header.key, slot);
            }
        }
    }

    /// Admits and indexes records that have been synced.
    fn publish(&mut self, slots: Vec<Slot>) {
        self.objects.reserve(slots.len());
        let mut bytes = Vec::new();
        for slot in slots {
            slot.encode(&mut bytes);
            self.admit(slot);
        }
        if let Some(index) = &mut self.index
            && index.write_all(&bytes).is_err()
        {
            self.index = None;
        }
    }
}
