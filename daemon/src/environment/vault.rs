//! What a session must keep out of the state directory.
//!
//! It lies in a private directory on tmpfs, which outlives a crash of the daemon but not a reboot.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use nix::unistd::geteuid;
use runner_core::durable;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Environment;
use crate::deletion::remove_tree;
use crate::layout::{Layout, workspace_folder};

const VERSION: u32 = 1;

/// One of the things that a vault holds, each in a file of its own.
#[derive(Clone, Copy, Debug)]
pub enum Shelf {
    /// The session's environment, with its secrets.
    Environment,
    /// The exact arguments of the calls that the journal holds masked.
    Arguments,
}

impl Shelf {
    /// Returns the end of the shelf's file name. Another daemon looks for it, so it never changes.
    fn extension(self) -> &'static str {
        match self {
            Self::Environment => "environment",
            Self::Arguments => "arguments",
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    version: u32,
    content: T,
}

/// The place for one session's secrets. Every method blocks on the disk.
pub struct Vault {
    directory: PathBuf,
    temp: PathBuf,
    /// Begins each file's name, and tells the session from those of other state directories too.
    name: String,
}

impl Environment {
    /// Returns the directory that holds the vaults of all the user's sessions.
    pub fn vault_directory(&self) -> PathBuf {
        let runtime = self.path_in("XDG_RUNTIME_DIR").filter(|path| path.is_dir());
        runtime.unwrap_or_else(|| "/dev/shm".into()).join(format!("grinta-{}", geteuid()))
    }

    /// Returns the vault of session `id`.
    pub fn vault(&self, layout: &Layout, id: &str) -> Vault {
        let name = format!("{}-{id}", workspace_folder(&layout.root().to_string_lossy()));
        let temp = self.path_in("TMPDIR").unwrap_or_else(|| "/tmp".into());
        Vault { directory: self.vault_directory(), temp, name }
    }
}

impl Vault {
    /// Stores `content`. A failure is only logged: a crash of the daemon then costs what a reboot does.
    pub fn put(&self, shelf: Shelf, content: &impl Serialize) {
        let written = self.path(shelf).and_then(|path| {
            durable::replace_unsynced(&path, &serde_json::to_vec(&Stored { version: VERSION, content })?)
        });
        if let Err(error) = written {
            tracing::warn!(vault = self.name, %error, "the session's secrets will not outlive this daemon");
        }
    }

    /// Returns what is stored, unless it is missing, unreadable or of another version.
    pub fn get<T: DeserializeOwned>(&self, shelf: Shelf) -> Option<T> {
        let stored: Stored<T> = serde_json::from_slice(&self.path(shelf).and_then(fs::read).ok()?).ok()?;
        (stored.version == VERSION).then_some(stored.content)
    }

    /// Makes and returns the directory that a sandbox shows as `/tmp`. It is on disk, since builds fill it.
    pub fn scratch(&self) -> io::Result<PathBuf> {
        let path = self.temp.join(format!("grinta-{}-{}", geteuid(), self.name));
        make_private(&path).map(|()| path)
    }

    /// Deletes every shelf, and the scratch directory.
    pub fn clear(&self) {
        for shelf in [Shelf::Environment, Shelf::Arguments] {
            let _ = self.path(shelf).and_then(fs::remove_file);
        }
        let _ = self.scratch().and_then(|scratch| remove_tree(&scratch));
    }

    fn path(&self, shelf: Shelf) -> io::Result<PathBuf> {
        make_private(&self.directory)?;
        Ok(self.directory.join(format!("{}.{}", self.name, shelf.extension()).to_lowercase()))
    }
}

/// Makes a directory that only this user can enter. Anyone can make a name in `/dev/shm` or `/tmp`, so one
/// that is there already is checked.
fn make_private(directory: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    let found = fs::symlink_metadata(directory)?;
    if !found.is_dir() || found.uid() != geteuid().as_raw() || found.mode() & 0o077 != 0 {
        return Err(io::Error::other(format!("{} is not private to this user", directory.display())));
    }
    Ok(())
}
