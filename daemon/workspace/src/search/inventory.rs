//! Says whether a workspace's files are the same as at an earlier time, with no checkpoint.
//!
//! Only files and links that are not ignored count, so neither a build nor a commit makes a difference.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{FileType, OFlags};

use super::IsCancelled;
use super::walk::{Entry, MAX_ENTRIES, Walk};
use crate::checkpoint::Moment;
use crate::directory::{Directory, Stamp};
use crate::{FileError, Workspace};

/// A workspace with more files that are not ignored has no inventory.
const MAX_FILES: usize = 500_000;
/// A larger file is not read, and is told apart by its size and its time.
const MAX_READ_BYTES: u64 = 32 << 20;
/// The one permission that git keeps.
const OWNER_MAY_EXECUTE: u32 = 0o100;

/// A hash of each file of a workspace that is not ignored.
#[derive(Default)]
pub struct Inventory {
    /// Each file's hash, and its stamp if any later write is sure to change that.
    files: BTreeMap<PathBuf, (blake3::Hash, Option<Stamp>)>,
}

impl Inventory {
    /// Returns one hash of every name and content.
    pub fn fingerprint(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        for (path, (hash, _)) in &self.files {
            hasher.update(path.as_os_str().as_bytes()).update(&[0]).update(hash.as_bytes());
        }
        hasher.finalize().to_hex().to_string()
    }

    /// Lists the files that `earlier` lacks.
    pub fn added_since<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = &'a Path> {
        self.files.keys().filter(|path| !earlier.files.contains_key(*path)).map(PathBuf::as_path)
    }

    /// Lists the files of `earlier` that have been modified or deleted.
    pub fn altered_since<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = &'a Path> {
        let altered =
            earlier.files.iter().filter(|(path, (was, _))| self.files.get(*path).is_none_or(|(is, _)| is != was));
        altered.map(|(path, _)| path.as_path())
    }
}

impl Workspace {
    /// Hashes each file. One that still has the stamp that `earlier` saw is not read again.
    pub fn inventory(&self, earlier: &Inventory, is_cancelled: IsCancelled) -> Result<Inventory, FileError> {
        let began = Moment::now();
        let mut files = BTreeMap::new();
        self.visit_files(is_cancelled, |directory, path, stamp| {
            let known = earlier.files.get(path).filter(|(_, known)| *known == Some(stamp));
            let hash =
                known.map_or_else(|| hash(directory, path.file_name().unwrap_or_default(), stamp), |(hash, _)| *hash);
            files.insert(path.to_owned(), (hash, began.has_settled(&stamp).then_some(stamp)));
        })?;
        Ok(Inventory { files })
    }

    /// Returns a number that stays the same, within one process, while no file changes. This reads no content.
    ///
    /// There is none while a file is so new that another write might not show.
    pub fn stamp_digest(&self) -> Result<Option<u64>, FileError> {
        let began = Moment::now();
        let mut hasher = DefaultHasher::new();
        let mut has_settled = true;
        self.visit_files(&|| false, |_, path, stamp| {
            (path, stamp).hash(&mut hasher);
            has_settled &= began.has_settled(&stamp);
        })?;
        Ok(has_settled.then(|| hasher.finish()))
    }

    fn visit_files(
        &self,
        is_cancelled: IsCancelled,
        mut visit: impl FnMut(&Directory, &Path, Stamp),
    ) -> Result<(), FileError> {
        let too_many = |what: String| FileError::Io { path: ".".to_owned(), source: io::Error::other(what) };
        let wants =
            |entry: &Entry| matches!(entry.kind, FileType::RegularFile | FileType::Symlink) && !entry.is_ignored();
        let walk =
            Walk { workspace: self, start: &self.resolve(".")?, max_depth: usize::MAX, is_cancelled, wants: &wants };
        let mut count = 0;
        // What a directory that cannot be read holds, no command can read either.
        let gaps = walk.run(&mut |path, files| {
            count += files.len();
            if count > MAX_FILES {
                return Err(too_many(format!("it has more than {MAX_FILES} files that are not ignored")));
            }
            let Ok(directory) = self.directory.reach(path) else { return Ok(ControlFlow::Continue(())) };
            for file in files {
                if is_cancelled() {
                    return Err(FileError::Cancelled);
                }
                if let Ok(Some(stamp)) = directory.stamp(file.path.file_name().unwrap_or_default()) {
                    visit(&directory, &file.path, stamp);
                }
            }
            Ok(ControlFlow::Continue(()))
        })?;
        if gaps.is_cut_short {
            return Err(too_many(format!("it has more than {MAX_ENTRIES} files")));
        }
        Ok(())
    }
}

fn hash(directory: &Directory, name: &OsStr, stamp: Stamp) -> blake3::Hash {
    let mut hasher = blake3::Hasher::new();
    let is_link = stamp.kind() == FileType::Symlink;
    hasher.update(&[is_link.into(), (stamp.mode & OWNER_MAY_EXECUTE != 0).into()]);
    let is_read = if is_link {
        directory.read_link(name).and_then(|target| hasher.update_reader(target.as_bytes())).is_ok()
    } else {
        let mut read =
            || hasher.update_reader(directory.open_file(name, OFlags::RDONLY)?.0.take(MAX_READ_BYTES)).map(drop);
        stamp.size <= MAX_READ_BYTES && read().is_ok()
    };
    if !is_read {
        hasher.update(&stamp.size.to_le_bytes()).update(&stamp.modified_ns.to_le_bytes());
    }
    hasher.finalize()
}
