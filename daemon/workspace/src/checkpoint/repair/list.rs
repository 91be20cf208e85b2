//! The repairs that have been decided on, kept in a file.
//!
//! Invariant: the list is on disk before the first repair is made. Repairing changes the times that the decisions were
//! based on, so after a crash they could not be made again.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use runner_core::durable;
use serde::{Deserialize, Serialize};

use super::Tear;
use crate::checkpoint::error::{At, Result};
use crate::checkpoint::{Change, CheckpointId};

const MAGIC: &[u8] = b"grinta repair 1\n";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct RepairList {
    /// The checkpoint that the paths go back to.
    checkpoint: CheckpointId,
    paths: BTreeMap<OsString, Listed>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Listed {
    /// What the path looked like before any repair.
    tear: Tear,
    is_directory: bool,
}

impl RepairList {
    pub fn new(checkpoint: CheckpointId) -> Self {
        Self { checkpoint, paths: BTreeMap::new() }
    }

    /// Returns the list of an interrupted repair towards `checkpoint`, if `file` holds one.
    pub fn read(file: &Path, checkpoint: CheckpointId) -> Option<Self> {
        let bytes = fs::read(file).ok()?;
        let list: Self = postcard::from_bytes(bytes.strip_prefix(MAGIC)?).ok()?;
        (list.checkpoint == checkpoint).then_some(list)
    }

    pub fn write(&self, file: &Path) -> Result<()> {
        let bytes = postcard::to_extend(self, MAGIC.to_vec()).expect("a list is plain data");
        durable::replace(file, &bytes).at(file)
    }

    /// A path that is listed already keeps its first tear.
    pub fn insert(&mut self, change: &Change, tear: Tear) {
        self.paths.entry(change.path.clone().into()).or_insert(Listed { tear, is_directory: change.is_directory() });
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.tear(path).is_some()
    }

    pub fn tear(&self, path: &Path) -> Option<Tear> {
        self.paths.get(path.as_os_str()).map(|listed| listed.tear)
    }

    /// Returns the listed paths that are not directories.
    pub fn files(&self) -> impl Iterator<Item = (PathBuf, Tear)> {
        let files = self.paths.iter().filter(|(_, listed)| !listed.is_directory);
        files.map(|(path, listed)| (path.into(), listed.tear))
    }
}
