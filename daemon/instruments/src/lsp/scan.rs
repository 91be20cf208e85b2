//! Finds the files of a workspace that have changed between two looks, by their metadata alone.
//!
//! Ignore rules do not count, since generated code is imported like any other. No file is opened.

use std::collections::{HashMap, VecDeque};
use std::fs::{self, DirEntry, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// A look ends once it has this many entries. It goes breadth first, so the deepest are left out.
const MAX_ENTRIES: usize = 200_000;
/// Directories that hold no source.
const SKIPPED: [&str; 5] = [".git", ".hg", ".jj", ".svn", "__pycache__"];
/// A directory with this file holds only what a tool has built or cached, as Cargo's `target` does.
const CACHE_TAG: &str = "CACHEDIR.TAG";
/// A Python environment has this file. It may have a cache tag too, though imports are resolved in it.
const ENVIRONMENT_TAG: &str = "pyvenv.cfg";
/// Directories of installed packages, in which each package is one entry and is not looked into.
const PACKAGE_DIRECTORIES: [&str; 2] = ["node_modules", "site-packages"];

/// The files and installed packages of a workspace at one moment.
#[derive(Clone, Default)]
pub(super) struct Scan {
    entries: HashMap<PathBuf, Stamp>,
    /// The look ended at [`MAX_ENTRIES`], so what it lacks may exist all the same.
    is_cut: bool,
}

/// What differs after any write to a file, and after its replacement by another.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Stamp {
    inode: u64,
    size: u64,
    changed_seconds: i64,
    changed_nanoseconds: i64,
    is_package: bool,
}

pub(super) struct Change {
    pub path: PathBuf,
    pub kind: ChangeKind,
    /// The path is a whole installed package.
    pub is_package: bool,
}

/// What happened to a path. The numbers are those of the protocol's `FileChangeType`.
#[derive(Clone, Copy)]
pub(super) enum ChangeKind {
    Created = 1,
    Changed = 2,
    Deleted = 3,
}

impl Scan {
    /// Looks at the workspace. It blocks, and passes over what cannot be read.
    pub fn of(workspace: &Path) -> Self {
        let mut scan = Self::default();
        let mut pending = VecDeque::from([workspace.to_owned()]);
        while let Some(directory) = pending.pop_front() {
            let entries: Vec<DirEntry> = fs::read_dir(&directory).into_iter().flatten().flatten().collect();
            let has = |name: &str| entries.iter().any(|entry| entry.file_name() == name);
            if directory != workspace && has(CACHE_TAG) && !has(ENVIRONMENT_TAG) {
                continue;
            }
            if scan.entries.len() + pending.len() >= MAX_ENTRIES {
                scan.is_cut = true;
                break;
            }

            let is_package = directory != workspace && PACKAGE_DIRECTORIES.iter().any(|name| directory.ends_with(name));
            for entry in entries.iter().filter(|entry| !SKIPPED.iter().any(|name| entry.file_name() == *name)) {
                let Ok(metadata) = entry.metadata() else { continue };
                if metadata.is_dir() && !is_package {
                    pending.push_back(entry.path());
                } else {
                    scan.entries.insert(entry.path(), Stamp::new(&metadata, is_package));
                }
            }
        }
        scan
    }

    /// Whether both looks saw the file at `path`, and saw it the same.
    pub fn shows_unchanged(&self, path: &Path, earlier: &Self) -> bool {
        self.entries.get(path).is_some_and(|stamp| earlier.entries.get(path) == Some(stamp))
    }

    pub fn changes_since(&self, earlier: &Self) -> Vec<Change> {
        let mut changes = Vec::new();
        let mut add = |path: &PathBuf, stamp: &Stamp, kind| {
            changes.push(Change { path: path.clone(), kind, is_package: stamp.is_package });
        };
        for (path, stamp) in &self.entries {
            match earlier.entries.get(path) {
                None => add(path, stamp, ChangeKind::Created),
                Some(before) if before != stamp => add(path, stamp, ChangeKind::Changed),
                Some(_) => {}
            }
        }
        for (path, stamp) in earlier.entries.iter().filter(|(path, _)| !self.entries.contains_key(*path)) {
            // A server looks at a file that is said to have changed, and so finds out whether it is still there.
            add(path, stamp, if self.is_cut { ChangeKind::Changed } else { ChangeKind::Deleted });
        }
        changes
    }
}

impl Stamp {
    fn new(metadata: &Metadata, is_package: bool) -> Self {
        Self {
            inode: metadata.ino(),
            size: metadata.len(),
            changed_seconds: metadata.ctime(),
            changed_nanoseconds: metadata.ctime_nsec(),
            is_package,
        }
    }
}
