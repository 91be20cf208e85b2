//! One writer per workspace, and which sessions a restart must look at first.
//!
//! A session that is not at rest has a marker in `active/`: a symlink to its workspace. A starting
//! daemon takes leases from the markers before it answers anyone, so no new session gets into a
//! workspace where an old one's processes may still write. A marker is synced before its turn
//! begins, since after a power cut nothing else tells the daemon that the turn should go on.

use std::collections::HashMap;
use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use crate::error::{Error, Result};
use crate::journal::sync_directory;

pub struct Leases {
    markers: PathBuf,
    held: Mutex<HashMap<String, PathBuf>>,
}

impl Leases {
    /// Every marked session holds a lease until its actor finds that it needs none.
    pub fn open(markers: PathBuf) -> Self {
        let marked = fs::read_dir(&markers).into_iter().flatten().flatten();
        let held = marked
            .filter_map(|marker| Some((marker.file_name().into_string().ok()?, fs::read_link(marker.path()).ok()?)));
        Self { held: Mutex::new(held.collect()), markers }
    }

    fn held(&self) -> MutexGuard<'_, HashMap<String, PathBuf>> {
        crate::lock(&self.held)
    }

    pub fn holders(&self) -> Vec<String> {
        self.held().keys().cloned().collect()
    }

    pub fn holder_of(&self, workspace: &Path) -> Option<String> {
        self.held().iter().find(|(_, held)| overlap(held, workspace)).map(|(id, _)| id.clone())
    }

    /// A holder of this directory or of one inside it.
    pub fn holder_within(&self, directory: &Path) -> Option<String> {
        self.held().iter().find(|(_, held)| held.starts_with(directory)).map(|(id, _)| id.clone())
    }

    /// # Errors
    /// The session that holds it.
    pub fn take(&self, id: &str, workspace: &Path) -> std::result::Result<(), String> {
        let mut held = self.held();
        if !held.contains_key(id) {
            if let Some((holder, _)) = held.iter().find(|(_, held)| overlap(held, workspace)) {
                return Err(holder.clone());
            }
            held.insert(id.to_owned(), workspace.to_owned());
        }
        Ok(())
    }

    pub fn release(&self, id: &str) {
        self.held().remove(id);
    }

    pub fn mark(&self, id: &str, workspace: &Path) -> Result<()> {
        let marker = self.markers.join(id);
        match fs::create_dir_all(&self.markers).and_then(|()| symlink(workspace, &marker)) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(Error::cannot_write(&marker, &error)),
            Ok(()) | Err(_) => sync_directory(&self.markers).map_err(|error| Error::cannot_write(&marker, &error)),
        }
    }

    /// The session is at rest and has no process.
    pub fn clear(&self, id: &str) {
        let _ = fs::remove_file(self.markers.join(id));
        self.release(id);
    }
}

fn overlap(one: &Path, other: &Path) -> bool {
    one.starts_with(other) || other.starts_with(one)
}
