//! A scratch workspace with a checkpoint store beside it.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Deref;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use bstr::BString;

use super::scratch::Scratch;
use crate::{CheckpointId, Claim, Plan, Restored, Scan, Store, Target};

pub const OWNER: &str = "session";

pub fn claim() -> Claim<'static> {
    Claim { lifetime: Some(Duration::MAX), ..Claim::pinned(OWNER) }
}

/// The checkpoint `id` as the target of a restore. All that it skipped counts as changed since.
pub fn target(id: CheckpointId) -> Target<'static> {
    Target { owner: OWNER, id, time: SystemTime::UNIX_EPOCH, later: &[], quarantine: None }
}

/// Each path's kind and mode, and its bytes or its link's target.
pub type Picture = BTreeMap<PathBuf, (u32, BString)>;

pub fn picture(root: &Path) -> Picture {
    let mut picture = Picture::new();
    let mut pending = vec![root.to_owned()];
    while let Some(directory) = pending.pop() {
        for entry in fs::read_dir(directory).into_iter().flatten() {
            let path = entry.unwrap().path();
            let metadata = path.symlink_metadata().unwrap();
            let mut bytes = Vec::new();
            if metadata.is_dir() {
                pending.push(path.clone());
            } else if metadata.is_symlink() {
                bytes = path.read_link().unwrap().into_os_string().into_vec();
            } else if metadata.is_file() {
                bytes = fs::read(&path).unwrap();
            }
            picture.insert(path.strip_prefix(root).unwrap().to_owned(), (metadata.mode(), bytes.into()));
        }
    }
    picture
}

/// Bytes that do not compress.
pub fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

pub struct Stored {
    pub store: Store,
    pub state: PathBuf,
    restores: u32,
    pub scratch: Scratch,
}

impl Deref for Stored {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.scratch
    }
}

impl Stored {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let scratch = Scratch::with(files);
        let state = scratch.root.with_file_name("state");
        fs::create_dir(&state).unwrap();
        Self { store: Store::open(&state, &scratch.root).unwrap(), state, restores: 0, scratch }
    }

    /// Closes the store, lets `meanwhile` at its directory, and opens it again.
    pub fn reopen(self, meanwhile: impl FnOnce(&Path)) -> Self {
        let directory = self.store_directory();
        drop(self.store);
        meanwhile(&directory);
        Self { store: Store::open(&self.state, &self.scratch.root).unwrap(), ..self }
    }

    pub fn store_directory(&self) -> PathBuf {
        fs::read_dir(self.state.join("checkpoints")).unwrap().next().unwrap().unwrap().path()
    }

    pub fn take(&mut self) -> CheckpointId {
        self.store.take(claim(), Scan::default()).unwrap().id
    }

    /// Saves the present, and plans the way from there to `id`.
    pub fn plan(&mut self, id: CheckpointId) -> Plan {
        self.store.prepare_restore(target(id), claim(), &self.state, Scan::default()).unwrap()
    }

    pub fn begin(&mut self, plan: &Plan) {
        self.restores += 1;
        self.store.begin_restore(plan, &self.state.join(format!("quarantine/{}", self.restores)), "note").unwrap();
    }

    pub fn finish(&mut self) -> Restored {
        let restored = self.store.apply_restore(&|_, _| {}).unwrap();
        self.store.end_restore().unwrap();
        restored
    }

    /// Restores `target`, and also returns the checkpoint that undoes the restore.
    pub fn restore(&mut self, target: CheckpointId) -> (Restored, CheckpointId) {
        let plan = self.plan(target);
        self.begin(&plan);
        (self.finish(), plan.present.id)
    }

    pub fn picture(&self) -> Picture {
        picture(&self.root)
    }
}
