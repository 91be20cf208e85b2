//! Recognises what a power cut does to a file, by comparing it with its saved copies. Times play no part here.

use std::collections::HashMap;
use std::fmt;
use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::checkpoint::error::{At, Result, StoreError};
use crate::checkpoint::manifest::{CHUNK_BYTES, Content, Node};
use crate::checkpoint::{Change, Store};
use crate::directory::Directory;

/// A disk loses data in whole sectors of at least this size.
const SECTOR_BYTES: usize = 512;
/// The kernel writes a file back in whole pages of at least this size.
const PAGE_BYTES: u64 = 4096;

/// A way in which a power cut leaves a path. A list of repairs stores it by its position here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tear {
    /// The file has no bytes.
    Emptied,
    /// Some or all of the file's bytes have become NULs.
    NulFilled,
    /// The file holds only the beginning of what was saved.
    CutShort,
    /// Nothing is at the path.
    Missing,
    /// The path is as an earlier checkpoint has it.
    GoneBack,
    /// The path had been removed, and is there again.
    Undeleted,
}

impl fmt::Display for Tear {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Emptied => "empty",
            Self::NulFilled => "NUL-filled",
            Self::CutShort => "cut short",
            Self::Missing => "missing",
            Self::GoneBack => "back at earlier content",
            Self::Undeleted => "back after its removal",
        })
    }
}

/// What looks like a tear in one path.
#[derive(Clone, Copy)]
pub(super) struct Symptom {
    pub tear: Tear,
    /// Whether a program is unlikely to have left the file so on purpose.
    pub is_stark: bool,
}

/// What a session's checkpoints hold for the paths that differ from the newest.
pub(super) struct History<'a> {
    store: &'a Store,
    root: &'a Directory,
    /// The versions that a later checkpoint replaced.
    earlier: HashMap<&'a Path, Vec<Node>>,
}

impl<'a> History<'a> {
    pub fn read(store: &'a Store, root: &'a Directory, owner: &str, changes: &'a [Change]) -> Self {
        let mut earlier: HashMap<_, _> = changes.iter().map(|change| (change.path.as_path(), Vec::new())).collect();
        if changes.is_empty() {
            return Self { store, root, earlier };
        }

        for pair in store.ledger.of(owner).windows(2) {
            // A corrupt old checkpoint only costs the knowledge of its versions.
            for replaced in store.changes(pair[0].id, pair[1].id).unwrap_or_default() {
                if let Some(versions) = earlier.get_mut(replaced.path.as_path()) {
                    versions.extend(replaced.before);
                }
            }
        }
        Self { store, root, earlier }
    }

    /// Looks at a change from the present to the newest checkpoint.
    pub fn examine(&self, change: &Change) -> Result<Option<Symptom>> {
        let versions = self.earlier.get(change.path.as_path()).map_or(&[][..], Vec::as_slice);
        let mild = |tear| Symptom { tear, is_stark: false };
        let Some(present) = &change.before else { return Ok(Some(mild(Tear::Missing))) };
        let Some(saved) = &change.after else { return Ok((!versions.is_empty()).then_some(mild(Tear::Undeleted))) };

        let is_earlier = versions.iter().any(|version| is_same(version, present));
        let in_content = match present.as_file().zip(saved.as_file()) {
            Some(((present, _), (saved, _))) if present != saved => {
                match self.examine_content(&present, &saved, is_earlier, &change.path) {
                    // There is nothing to put back, or the file has just been changed, so it is only reported.
                    Err(StoreError::Corrupt(_) | StoreError::Io { .. }) => return Ok(None),
                    examined => examined?,
                }
            }
            _ => None,
        };
        Ok(in_content.or(is_earlier.then_some(mild(Tear::GoneBack))))
    }

    fn examine_content(
        &self,
        present: &Content,
        saved: &Content,
        is_earlier: bool,
        path: &Path,
    ) -> Result<Option<Symptom>> {
        if present.size == 0 {
            return Ok(Some(Symptom { tear: Tear::Emptied, is_stark: true }));
        }

        let bytes = self.compare_bytes(saved, path)?;
        let is_within_saved = present.size <= saved.size && !bytes.has_other_bytes;
        // Programs do write NULs into binary files.
        let is_stark = bytes.is_all_nuls || !bytes.saved_has_nuls;

        Ok(if is_within_saved && !bytes.has_new_nuls {
            Some(Symptom { tear: Tear::CutShort, is_stark: is_earlier || present.size.is_multiple_of(PAGE_BYTES) })
        } else if is_within_saved || bytes.is_all_nuls || bytes.has_blank_sector && !bytes.saved_has_nuls {
            Some(Symptom { tear: Tear::NulFilled, is_stark })
        } else {
            None
        })
    }

    /// Reads the file and its saved copy side by side, a chunk at a time.
    fn compare_bytes(&self, saved: &Content, path: &Path) -> Result<Bytes> {
        let (file, _) = self.root.file_at(path).at(path)?;

        let pack = &self.store.pack;
        let mut saved_chunks = saved.chunks(pack, path)?.into_iter();
        let mut bytes = Bytes { is_all_nuls: true, ..Bytes::default() };
        loop {
            let mut present = Vec::new();
            (&file).take(CHUNK_BYTES).read_to_end(&mut present).at(path)?;
            if present.is_empty() {
                return Ok(bytes);
            }
            let saved = saved_chunks.next().map(|key| pack.read(key, path)).transpose()?;
            bytes.add(&present, &saved.unwrap_or_default());
        }
    }
}

/// How a file's present bytes compare with the saved ones at the same offsets.
#[derive(Default)]
struct Bytes {
    is_all_nuls: bool,
    /// A whole sector of the present file, or its last part of one, is NULs.
    has_blank_sector: bool,
    /// A byte that was something else is now NUL.
    has_new_nuls: bool,
    /// A byte has changed to something other than NUL.
    has_other_bytes: bool,
    saved_has_nuls: bool,
}

impl Bytes {
    fn add(&mut self, present: &[u8], saved: &[u8]) {
        let is_blank = |bytes: &[u8]| bytes.iter().all(|&byte| byte == 0);
        self.is_all_nuls &= is_blank(present);
        self.has_blank_sector |= present.chunks(SECTOR_BYTES).any(is_blank);
        self.saved_has_nuls |= saved.contains(&0);

        for (&present, _) in present.iter().zip(saved).filter(|(present, saved)| present != saved) {
            self.has_new_nuls |= present == 0;
            self.has_other_bytes |= present != 0;
        }
    }
}

/// A directory's entries are compared one by one, so only its permissions count here.
fn is_same(a: &Node, b: &Node) -> bool {
    match (a, b) {
        (Node::Directory { permissions: a, .. }, Node::Directory { permissions: b, .. }) => a == b,
        _ => a == b || a.as_file().is_some_and(|file| Some(file) == b.as_file()),
    }
}
