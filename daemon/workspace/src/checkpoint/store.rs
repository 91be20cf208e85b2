//! One workspace's checkpoints, in `checkpoints/<hash of its path>/` of the state directory.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::error::{At, Result, StoreError};
use super::ledger::{Entry, Ledger};
use super::manifest::{Extras, Manifest, Skipped};
use super::pack::{self, Key, Kind, Pack, RESERVED_DISK_BYTES};
use super::reach::Reach;
use super::restore::{JOURNAL, JOURNAL_DRAFT};
use super::scan::Stamps;
use super::take::Watching;
use crate::directory::Directory;

const STORES: &str = "checkpoints";

/// A hash of everything in a checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CheckpointId(pub(super) Key);

impl fmt::Display for CheckpointId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        blake3::Hash::from_bytes(self.0.0).fmt(f)
    }
}

impl FromStr for CheckpointId {
    type Err = blake3::HexError;

    fn from_str(hex: &str) -> std::result::Result<Self, Self::Err> {
        Ok(Self(Key(*blake3::Hash::from_hex(hex)?.as_bytes())))
    }
}

/// A summary of one checkpoint.
#[derive(Clone, Debug)]
pub struct Checkpoint {
    /// The checkpoint's id.
    pub id: CheckpointId,
    /// The first few paths that it does not hold, the most surprising first.
    pub skipped: Vec<Skipped>,
    /// How many paths it does not hold, in all.
    pub skipped_count: u64,
    /// Where git's HEAD pointed, such as `main at 0123456789ab`.
    pub git_head: Option<String>,
}

impl Checkpoint {
    pub(super) fn new(id: CheckpointId, manifest: &Manifest) -> Self {
        let Manifest { skipped, skipped_count, git_head, .. } = manifest;
        Self { id, skipped: skipped.clone(), skipped_count: *skipped_count, git_head: git_head.clone() }
    }
}

/// The checkpoints of one workspace, for all its sessions. It holds a lock on its directory.
pub struct Store {
    /// The canonical path of the state directory.
    pub(super) state: PathBuf,
    /// The canonical path of the workspace.
    pub(super) root: PathBuf,
    /// The store's own directory.
    pub(super) directory: PathBuf,
    pub(super) pack: Pack,
    pub(super) ledger: Ledger,
    /// The size of the store when it was last pruned, or 0 if it has not been since it was opened.
    pub(super) bytes_when_pruned: u64,
    /// Whether some objects may be wanted by no checkpoint.
    pub(super) may_hold_garbage: bool,
    pub(super) stamps: Stamps,
    pub(super) watching: Watching,
    pub(super) walks: u64,
    _lock: File,
}

impl Store {
    /// Opens or creates the store for `root`, a canonical path. While another `Store` has it open,
    /// this waits.
    pub fn open(state: &Path, root: &Path) -> Result<Self> {
        let state = state.canonicalize().at(state)?;
        let relative = Self::location(root);
        let directory = state.join(&relative);
        Directory::open(&state).and_then(|state| state.ensure_path(&relative, 0o700)).at(&directory)?;
        let lock = File::open(&directory).and_then(|lock| lock.lock().map(|()| lock)).at(&directory)?;

        let _ = fs::remove_file(directory.join(JOURNAL_DRAFT));
        let pack = Pack::open(&directory, root)?;
        let ledger = read_ledger(&pack)?;
        Ok(Self {
            state,
            root: root.to_owned(),
            stamps: Stamps::of_store(&directory),
            directory,
            pack,
            ledger,
            bytes_when_pruned: 0,
            may_hold_garbage: true,
            watching: Watching::Off,
            walks: 0,
            _lock: lock,
        })
    }

    fn location(root: &Path) -> PathBuf {
        Path::new(STORES).join(&blake3::hash(root.as_os_str().as_bytes()).to_hex()[..32])
    }

    /// The workspaces that have a store in `state`. A store that cannot say whose it is gives an error.
    pub fn workspaces(state: &Path) -> Vec<Result<PathBuf>> {
        let stores = fs::read_dir(state.join(STORES)).into_iter().flatten().flatten();
        // A store whose creation was cut short holds nothing.
        let is_unborn =
            |error: &_| matches!(error, StoreError::Io { source, .. } if source.kind() == ErrorKind::NotFound);
        stores
            .map(|store| pack::workspace_of(&store.path()))
            .filter(|root| !root.as_ref().is_err_and(is_unborn))
            .collect()
    }

    /// Whether `root` has a restore that was begun and not ended. The store is not opened.
    pub fn has_pending_restore(state: &Path, root: &Path) -> bool {
        state.join(Self::location(root)).join(JOURNAL).exists()
    }

    /// Copies all that `owner` keeps in `source` into this store, under the same ids. Repeating it changes nothing.
    pub fn copy_checkpoints(&mut self, source: &Self, owner: &str) -> Result<()> {
        let Some(account) = source.ledger.accounts.get(owner) else { return Ok(()) };
        let mut reach = Reach::new(&source.pack, false);
        reach.originals([account])?;
        for held in &account.claims {
            reach.checkpoint(held.id)?;
        }

        let entry = Entry::Added { owner: owner.to_owned(), account: account.clone() };
        self.pack.append(RESERVED_DISK_BYTES, |batch| {
            batch.copy(&source.pack, &reach.keys)?;
            batch.encode(Kind::LedgerEntry, &entry)
        })?;
        self.ledger.apply(entry);
        Ok(())
    }

    /// Whether `owner` claimed the checkpoint, and retention has not dropped it.
    pub fn holds(&self, owner: &str, id: CheckpointId) -> bool {
        self.ledger.of(owner).iter().any(|held| held.id == id)
    }

    /// Every checkpoint of which [`Self::holds`] is true for `owner`.
    pub fn held_by(&self, owner: &str) -> HashSet<CheckpointId> {
        self.ledger.of(owner).iter().map(|held| held.id).collect()
    }

    /// The sessions that hold checkpoints here.
    pub fn owners(&self) -> Vec<String> {
        self.ledger.accounts.keys().cloned().collect()
    }

    /// Reads the summary of a checkpoint.
    pub fn describe(&self, id: CheckpointId) -> Result<Checkpoint> {
        Ok(Checkpoint::new(id, &Manifest::load(&self.pack, id.0)?))
    }

    /// The size of the stored objects.
    pub fn bytes(&self) -> u64 {
        self.pack.bytes()
    }

    /// Durably adds an entry to the ledger.
    pub(super) fn record(&mut self, entry: Entry) -> Result<()> {
        self.pack.append(0, |batch| batch.encode(Kind::LedgerEntry, &entry))?;
        self.ledger.apply(entry);
        Ok(())
    }

    pub(super) fn open_root(&self) -> Result<Directory> {
        Directory::open(&self.root).map_err(|source| StoreError::NoWorkspace { root: self.root.clone(), source })
    }
}

/// Applies the ledger's entries. Those of version 1 did not record originals, so these are found in the manifests.
fn read_ledger(pack: &Pack) -> Result<Ledger> {
    let mut newest_first = Vec::new();
    for entry in pack.ledger() {
        newest_first.extend(entry?);
        if matches!(newest_first.last(), Some(Entry::Restated(_))) {
            break;
        }
    }

    let mut ledger = Ledger::default();
    let mut latest_extras: HashMap<String, Extras> = HashMap::new();
    for entry in newest_first.into_iter().rev() {
        let Entry::Unranked { owner, id, .. } = &entry else {
            ledger.apply(entry);
            continue;
        };
        let owner = owner.clone();
        let id = *id;
        ledger.apply(entry);

        let extras = Manifest::load(pack, id.0).map(|manifest| manifest.extras).unwrap_or_default();
        let carried = latest_extras.insert(owner.clone(), extras.clone()).unwrap_or_default();
        for (path, node) in extras.into_iter().filter(|(path, _)| !carried.contains_key(path)) {
            let account = ledger.accounts.get_mut(&owner).expect("the claim has opened its owner's account");
            account.originals.entry(id).or_default().insert(path, node);
        }
    }

    // Pruning on a full disk frees a checkpoint before it records that, and may find no room for the record even then.
    for account in ledger.accounts.values_mut() {
        account.claims.retain(|held| held.lifetime.is_none() || pack.contains(held.id.0));
    }
    Ok(ledger)
}
