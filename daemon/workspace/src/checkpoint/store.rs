//! One workspace's checkpoints, in `checkpoints/<hash of its path>/` of the state directory.

use std::fmt;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::error::{At, Result, StoreError};
use super::ledger::{Claim, Entry, Ledger};
use super::manifest::{Manifest, Skipped};
use super::pack::{self, Key, Kind, Pack};
use super::restore::{JOURNAL, JOURNAL_DRAFT};
use super::scan::Stamps;
use super::take::Watching;
use crate::directory::Directory;

const STORES: &str = "checkpoints";

/// A hash of everything in a checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
    pub(super) fn new(id: CheckpointId, Manifest { skipped, skipped_count, git_head, .. }: Manifest) -> Self {
        Self { id, skipped, skipped_count, git_head }
    }
}

/// The checkpoints of one workspace, for all its sessions. It holds a lock on its directory.
pub struct Store {
    pub(super) state: PathBuf,
    pub(super) root: PathBuf,
    pub(super) directory: PathBuf,
    pub(super) pack: Pack,
    pub(super) ledger: Ledger,
    /// The newest scan that nobody claimed. A diff may still be reading it.
    pub(super) glimpse: Option<CheckpointId>,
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
        let mut ledger = Ledger::default();
        for entry in pack.ledger()?.into_iter().flatten() {
            ledger.apply(entry);
        }
        Ok(Self {
            state,
            root: root.to_owned(),
            stamps: Stamps::of_store(&directory),
            directory,
            pack,
            ledger,
            glimpse: None,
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

    /// Adds a claim on a checkpoint that the store already has.
    pub fn claim(&mut self, claim: Claim, id: CheckpointId) -> Result<()> {
        self.ledger.entry_for(claim, id).map_or(Ok(()), |entry| self.record(entry))
    }

    /// Whether `owner` claimed the checkpoint, and retention has not dropped it.
    pub fn holds(&self, owner: &str, id: CheckpointId) -> bool {
        self.ledger.of(owner).iter().any(|held| held.id == id)
    }

    /// The sessions that hold checkpoints here.
    pub fn owners(&self) -> Vec<String> {
        self.ledger.owners.keys().cloned().collect()
    }

    /// Reads the summary of a checkpoint.
    pub fn describe(&self, id: CheckpointId) -> Result<Checkpoint> {
        Ok(Checkpoint::new(id, Manifest::load(&self.pack, id.0)?))
    }

    /// The size of the stored objects.
    pub fn bytes(&self) -> u64 {
        self.pack.bytes()
    }

    pub(super) fn record(&mut self, entry: Entry) -> Result<()> {
        self.pack.append(|batch| batch.encode(Kind::LedgerEntry, &entry))?;
        self.ledger.apply(entry);
        Ok(())
    }

    pub(super) fn open_root(&self) -> Result<Directory> {
        Directory::open(&self.root).map_err(|source| StoreError::NoWorkspace { root: self.root.clone(), source })
    }
}
