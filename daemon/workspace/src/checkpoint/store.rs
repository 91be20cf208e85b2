//! One workspace's checkpoints, in `checkpoints/<hash of its path>/` of the state directory.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::error::{At, Result, StoreError};
use super::ledger::{Claim, Entry, Ledger};
use super::pack::{self, Key, Kind, Pack};
use super::restore::{JOURNAL, JOURNAL_DRAFT};
use super::scan::{Cache, Scan, Scanner};
use super::tree::{Manifest, Skipped};
use crate::directory::Directory;

const STORES: &str = "checkpoints";
const STAMPS: &str = "stamps";
/// The stamps are saved once this many files would have to be read again after a crash.
const UNSAVED_STAMPS: u64 = 1000;
/// How many ignored files stay in a session's checkpoints after the one taken before their edit.
const MAX_CARRIED_EXTRAS: usize = 1000;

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

#[derive(Clone, Debug)]
pub struct Checkpoint {
    pub id: CheckpointId,
    /// The first few paths that it does not hold, the most surprising first.
    pub skipped: Vec<Skipped>,
    pub skipped_count: u64,
    pub git_head: Option<String>,
}

impl Checkpoint {
    fn new(id: CheckpointId, Manifest { skipped, skipped_count, git_head, .. }: Manifest) -> Self {
        Self { id, skipped, skipped_count, git_head }
    }
}

pub struct Store {
    state: PathBuf,
    pub(super) root: PathBuf,
    pub(super) directory: PathBuf,
    pub(super) pack: Pack,
    pub(super) ledger: Ledger,
    /// The newest scan that nobody claimed. A diff may still be reading it.
    pub(super) glimpse: Option<CheckpointId>,
    /// Whether some objects may be wanted by no checkpoint.
    pub(super) may_hold_garbage: bool,
    cache: Cache,
    unsaved_stamps: u64,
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
        pack.ledger()?.into_iter().flatten().for_each(|entry| ledger.apply(entry));
        let cache = Cache::load(&directory.join(STAMPS));
        Ok(Self {
            state,
            root: root.to_owned(),
            directory,
            pack,
            ledger,
            glimpse: None,
            may_hold_garbage: true,
            cache,
            unsaved_stamps: 0,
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

    /// Saves the workspace as it is now. It is on disk when this returns.
    pub fn take(&mut self, claim: Claim, scan: Scan) -> Result<Checkpoint> {
        let also = [scan.also, &self.carried_extras(claim.owner)].concat();
        self.scan(Some(claim), Scan { also: &also, ..scan }, &BTreeSet::new())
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

    /// The ignored files that `owner` has edited, which its later checkpoints go on holding.
    pub(super) fn carried_extras(&self, owner: &str) -> Vec<PathBuf> {
        let latest = self.ledger.of(owner).last().and_then(|held| Manifest::load(&self.pack, held.id.0).ok());
        latest
            .into_iter()
            .flat_map(|latest| latest.extras.into_keys())
            .take(MAX_CARRIED_EXTRAS)
            .map(Into::into)
            .collect()
    }

    pub(super) fn scan(
        &mut self,
        claim: Option<Claim>,
        scan: Scan,
        unignored: &BTreeSet<PathBuf>,
    ) -> Result<Checkpoint> {
        // A stamp vouches for a whole file, and one of its chunks may be what was corrupt.
        if self.pack.forget_corrupt() {
            self.cache = Cache::default();
        }
        let Self { root, state, cache, ledger, pack, .. } = self;
        let (id, scanned, entry) = pack.append(|batch| {
            let scanned = Scanner { root, state, scan, unignored, cache, batch }.run()?;
            let id = CheckpointId(batch.encode(Kind::Manifest, &scanned.manifest)?);
            let entry = claim.and_then(|claim| ledger.entry_for(claim, id));
            entry.as_ref().map(|entry| batch.encode(Kind::LedgerEntry, entry)).transpose()?;
            Ok((id, scanned, entry))
        })?;

        entry.into_iter().for_each(|entry| self.ledger.apply(entry));
        if claim.is_none() {
            self.glimpse = Some(id);
            self.may_hold_garbage = true;
        }
        self.cache = scanned.cache;
        self.unsaved_stamps += scanned.files_read;
        if self.unsaved_stamps >= UNSAVED_STAMPS {
            self.save_stamps();
        }
        Ok(Checkpoint::new(id, scanned.manifest))
    }

    fn save_stamps(&mut self) {
        if std::mem::take(&mut self.unsaved_stamps) > 0 {
            self.cache.save(&self.directory.join(STAMPS));
        }
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.save_stamps();
    }
}
