//! Opens a pack after whatever stopped its last writer, and replaces it with a smaller one.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use runner_core::crash::{self, Point};

use super::record::{HEADER_BYTES, Header, INDEX_MAGIC, Key, PACK_MAGIC, PACK_MAGIC_1, SLOT_BYTES, Slot};
use super::{Batch, Pack};
use crate::checkpoint::error::{At, Result, StoreError};
use crate::directory::Directory;

const PACK: &str = "objects.pack";
const INDEX: &str = "objects.index";
/// A pack that is still being written. It gets its real name once it is synced.
const DRAFT: &str = "objects.tmp";
/// A pack's magic line and the longest path of a workspace fit in this many bytes.
const MAX_PREAMBLE_BYTES: u64 = 8 << 10;

fn open_private(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
}

fn remove_if_present(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// The bytes that a pack for `workspace` starts with.
pub(super) fn preamble(workspace: &Path) -> Vec<u8> {
    [PACK_MAGIC, workspace.as_os_str().as_bytes(), b"\0"].concat()
}

/// Reads which workspace the pack in `directory` belongs to.
pub(crate) fn workspace_of(directory: &Path) -> Result<PathBuf> {
    let path = directory.join(PACK);
    let mut start = Vec::new();
    File::open(&path).and_then(|file| file.take(MAX_PREAMBLE_BYTES).read_to_end(&mut start)).at(&path)?;
    let rest = start.strip_prefix(PACK_MAGIC).or_else(|| start.strip_prefix(PACK_MAGIC_1));
    let workspace = rest.and_then(|rest| rest.split(|&byte| byte == 0).next());
    workspace.map(|bytes| OsStr::from_bytes(bytes).into()).ok_or(StoreError::Format(path))
}

impl Pack {
    /// Opens the pack in `directory`, or creates it. A record that a crash cut short is dropped.
    pub fn open(directory: &Path, workspace: &Path) -> Result<Self> {
        let path = directory.join(PACK);
        let draft = directory.join(DRAFT);
        remove_if_present(&draft).at(&draft)?;
        if !path.try_exists().at(&path)? {
            let mut pack = Self::draft(directory, workspace)?;
            pack.install()?;
            pack.reindex();
            return Ok(pack);
        }
        if workspace_of(directory)? != workspace {
            return Err(StoreError::Format(path));
        }
        let mut pack = Self::over(path, workspace)?;
        pack.recover().at(&pack.path)?;
        Ok(pack)
    }

    /// Opens the file at `path` as a pack in which no record is known yet.
    fn over(path: PathBuf, workspace: &Path) -> Result<Self> {
        Ok(Self {
            file: open_private(&path).at(&path)?,
            path,
            workspace: workspace.to_owned(),
            index: None,
            end: preamble(workspace).len() as u64,
            unused_bytes: 0,
            is_outdated: AtomicBool::new(false),
            objects: Default::default(),
            sketched: Default::default(),
            ledger: Vec::new(),
            corrupt: Default::default(),
        })
    }

    /// Creates an empty pack under a temporary name.
    fn draft(directory: &Path, workspace: &Path) -> Result<Self> {
        let pack = Self::over(directory.join(DRAFT), workspace)?;
        pack.file.set_len(0).and_then(|()| pack.file.write_all_at(&preamble(workspace), 0)).at(&pack.path)?;
        Ok(pack)
    }

    fn directory(&self) -> &Path {
        self.path.parent().expect("a pack lies in its store's directory")
    }

    /// Loads the index, checks and adds the records that it lacks, and cuts off what follows them.
    fn recover(&mut self) -> io::Result<()> {
        let mut magic = [0; PACK_MAGIC.len()];
        self.file.read_exact_at(&mut magic, 0)?;
        self.is_outdated = AtomicBool::new(magic != PACK_MAGIC);

        let length = self.file.metadata()?.len();
        let index_path = self.path.with_file_name(INDEX);
        let index = fs::read(&index_path).unwrap_or_default();
        let slots = index.strip_prefix(INDEX_MAGIC).unwrap_or_default().chunks(SLOT_BYTES);
        let mut indexed_bytes = INDEX_MAGIC.len();
        for slot in slots.map_while(Slot::decode) {
            // Going back would have the next batch overwrite what lies between.
            if slot.offset < self.end || slot.end() > length {
                break;
            }
            self.admit(slot);
            indexed_bytes += SLOT_BYTES;
        }
        if self.end == length && indexed_bytes == index.len() {
            self.index = File::options().append(true).open(index_path).ok();
            return Ok(());
        }

        // A power cut can leave a record with a sound header and no content, so each is checked.
        let mut offset = self.end;
        while let Some(slot) = self.record_at(offset, length)? {
            if self.unpack(&slot)?.is_some() {
                self.admit(slot);
            }
            offset = slot.end();
        }
        self.file.set_len(self.end)?;
        // A killed writer's records may be in the page cache only.
        self.file.sync_data()?;
        self.reindex();
        Ok(())
    }

    /// Reads the header at `offset`. Returns `None` unless it is sound, and its record ends by the offset `limit`.
    pub(super) fn record_at(&self, offset: u64, limit: u64) -> io::Result<Option<Slot>> {
        if offset + HEADER_BYTES as u64 > limit {
            return Ok(None);
        }
        let mut header = [0; HEADER_BYTES];
        self.file.read_exact_at(&mut header, offset)?;
        Ok(Header::decode(&header).map(|header| Slot { header, offset }).filter(|slot| slot.end() <= limit))
    }

    /// Durably marks a pack of version 1 as of version 2, before anything is added to it. An older reader would take the
    /// new claims for damage, and their objects for garbage.
    pub(super) fn upgrade(&self) -> Result<()> {
        if self.is_outdated.load(Ordering::Relaxed) {
            self.file.write_all_at(PACK_MAGIC, 0).at(&self.path)?;
            self.file.sync_data().at(&self.path)?;
            self.is_outdated.store(false, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Durably removes the index, before the records that it lists are moved or freed.
    pub(super) fn remove_index(&mut self) -> Result<()> {
        let index = self.path.with_file_name(INDEX);
        self.index = None;
        if index.exists() {
            fs::remove_file(&index).at(&index)?;
            self.sync_directory()?;
        }
        Ok(())
    }

    fn sync_directory(&self) -> Result<()> {
        Directory::open(self.directory()).and_then(|directory| directory.sync()).at(self.directory())
    }

    pub(super) fn slots_in_order(&self, wanted: impl Fn(&Slot) -> bool) -> Vec<Slot> {
        let mut slots: Vec<Slot> = self.objects.values().chain(&self.ledger).copied().filter(wanted).collect();
        slots.sort_unstable_by_key(|slot| slot.offset);
        slots
    }

    /// Writes the index afresh. A failure only makes the next open slower.
    pub(super) fn reindex(&mut self) {
        let mut bytes = INDEX_MAGIC.to_vec();
        for slot in self.slots_in_order(|_| true) {
            slot.encode(&mut bytes);
        }
        let index = open_private(&self.path.with_file_name(INDEX));
        self.index = index.and_then(|mut index| index.set_len(0).and(index.write_all(&bytes)).map(|()| index)).ok();
    }

    /// Gives a draft the pack's name.
    fn install(&mut self) -> Result<()> {
        let path = self.path.with_file_name(PACK);
        self.file.sync_data().at(&self.path)?;
        // The old index must never be found beside the new pack.
        self.remove_index()?;
        crash::point(Point::PackDrafted);
        fs::rename(&self.path, &path).at(&path)?;
        self.path = path;
        crash::point(Point::PackReplaced);
        self.sync_directory()
    }

    /// Rewrites the pack with only the `live` objects, and the ledger entries that `ledger` puts.
    pub fn compact(&mut self, live: &HashSet<Key>, ledger: impl FnOnce(&Batch) -> Result<()>) -> Result<()> {
        let mut draft = Self::draft(self.directory(), &self.workspace)?;
        let copied = draft.append(0, |batch| {
            batch.copy(self, live)?;
            ledger(batch)
        });
        let outcome = copied.and_then(|()| draft.install());
        // Once it has the name it is the pack, even if the directory could not be synced.
        if draft.path == self.path {
            *self = draft;
            self.reindex();
        } else {
            let _ = fs::remove_file(&draft.path);
        }
        outcome
    }
}
