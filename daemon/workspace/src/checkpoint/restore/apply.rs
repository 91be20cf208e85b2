//! Makes a list of changes in the workspace. Every step looks before it acts, so it can be repeated,
//! and only content that the present checkpoint holds is ever overwritten.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use rayon::prelude::*;
use runner_core::crash::{self, Point};
use rustix::fs::{self, AtFlags, FileType, OFlags};
use rustix::io::Errno;

use super::{Restored, quarantine};
use crate::checkpoint::changes::is_directory;
use crate::checkpoint::error::{At, Result, StoreError};
use crate::checkpoint::manifest::{Content, Node};
use crate::checkpoint::pack::{Key, Pack};
use crate::checkpoint::pool::Pool;
use crate::checkpoint::{Change, Progress, Store};
use crate::directory::{Directory, Stamp, set_permissions};
use crate::scope::split;
use crate::staged::Staged;

/// The same in every directory, so that repeating a step clears what a crash left.
const STAGING: &str = ".grinta-restore.tmp";
/// For the missing parents of an ignored file, whose modes no checkpoint has.
const PARENT_PERMISSIONS: u32 = 0o755;
const OWNER_PERMISSIONS: u32 = 0o700;

struct Restorer<'a> {
    pack: &'a Pack,
    root: Directory,
    quarantine: &'a Path,
}

pub(super) fn run(store: &Store, quarantine: &Path, changes: &[Change], progress: Progress) -> Result<Restored> {
    let restorer = Restorer { pack: &store.pack, root: store.open_root()?, quarantine };
    let mut failed = Vec::new();
    let mut step = |change: &Change, outcome: Result<()>| match outcome {
        // Trying again would not help, and must not block the workspace for ever.
        Err(StoreError::Io { path, source }) if path == change.path && is_lasting(&source) => {
            failed.push((path, source));
            Ok(())
        }
        outcome => outcome,
    };

    for change in changes.iter().filter(|change| is_directory(&change.before)) {
        // If this fails, so will the steps that needed it.
        let _ = restorer.chmod_directory(&change.path, |permissions| permissions | OWNER_PERMISSIONS);
    }
    for change in changes.iter().rev() {
        step(change, restorer.clear(change).at(&change.path))?;
    }
    for (done, change) in (1..).zip(changes) {
        step(change, restorer.put(change))?;
        progress(done, changes.len() as u64);
    }
    for change in changes.iter().rev() {
        if let Some(Node::Directory { permissions, .. }) = change.after {
            step(change, restorer.chmod_directory(&change.path, |_| permissions).at(&change.path))?;
        }
    }
    Pool::default().run(|| restorer.sync(changes)).at(&store.root)?;

    failed.sort_by(|a, b| a.0.cmp(&b.0));
    failed.dedup_by(|a, b| a.0 == b.0);
    Ok(Restored { quarantine: quarantine.exists().then(|| quarantine.to_owned()), failed })
}

fn is_lasting(error: &io::Error) -> bool {
    let passing = [Errno::NOSPC, Errno::DQUOT, Errno::IO, Errno::MFILE, Errno::NFILE, Errno::NOMEM];
    Errno::from_io_error(error).is_none_or(|errno| !passing.contains(&errno))
}

/// Whether an error says that no real directory is at the path that was opened.
fn is_absent(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP))
}

impl Restorer<'_> {
    fn chmod_directory(&self, path: &Path, choose: impl Fn(u32) -> u32) -> io::Result<()> {
        let directory = self.root.descend(path)?;
        let present = Stamp::of(&directory)?.permissions();
        if choose(present) == present { Ok(()) } else { set_permissions(&directory, choose(present)) }
    }

    /// Takes away what the target does not have.
    fn clear(&self, Change { path, after, .. }: &Change) -> io::Result<()> {
        let (parent, name) = split(path);
        let parent = match self.root.descend(parent) {
            Err(error) if is_absent(&error) => return Ok(()),
            parent => parent?,
        };
        match (parent.stamp(name)?.map(|stamp| stamp.kind()), after) {
            (None, _) | (Some(FileType::Directory), Some(Node::Directory { .. })) => Ok(()),
            (Some(FileType::Directory), _) => match fs::unlinkat(&parent, name, AtFlags::REMOVEDIR) {
                // What is still in it was skipped, and is left alone.
                Err(Errno::NOTEMPTY | Errno::EXIST) if after.is_none() => Ok(()),
                removed => Ok(removed?),
            },
            (Some(_), None | Some(Node::Directory { .. })) => quarantine::move_aside(&parent, path, self.quarantine),
            (Some(_), Some(_)) => Ok(()),
        }
    }

    fn put(&self, Change { path, before, after }: &Change) -> Result<()> {
        let Some(wanted) = after else { return Ok(()) };
        let (parents, name) = split(path);
        let parent = match self.root.descend(parents) {
            Err(error) if error.kind() == ErrorKind::NotFound => self.root.ensure_path(parents, PARENT_PERMISSIONS),
            parent => parent,
        };
        let parent = parent.at(path)?;
        if is_directory(after) {
            return parent.ensure_child(name, OWNER_PERMISSIONS).map(drop).at(path);
        }

        let staging = OsStr::new(STAGING);
        let _ = parent.remove_file(staging);
        let found = examine(&parent, name, path)?;
        if found == *after {
            return Ok(());
        }
        let staged = self.stage(&parent, wanted, path)?;
        crash::point(Point::RestoreStaged);
        // It changed after the present was saved, so this is its only copy.
        if found.is_some() && found != *before {
            quarantine::move_aside(&parent, path, self.quarantine).at(path)?;
        }
        staged.install(name).at(path)
    }

    fn stage<'p>(&self, parent: &'p Directory, node: &Node, path: &Path) -> Result<Staged<'p>> {
        match node {
            Node::File { content, permissions } => {
                let (staged, mut file) = Staged::file(parent, STAGING.as_ref()).at(path)?;
                content.stream(self.pack, path, |chunk| file.write_all(chunk).at(path))?;
                set_permissions(&file, *permissions).at(path)?;
                Ok(staged)
            }
            Node::Symlink { target } => Staged::symlink(parent, STAGING.as_ref(), target).at(path),
            Node::Directory { .. } | Node::Skipped(_) => unreachable!("only files and symlinks are staged"),
        }
    }

    /// Syncs at the end and from many threads, so that the file system can group the work. Until
    /// then the journal covers a power cut.
    fn sync(&self, changes: &[Change]) -> io::Result<()> {
        let files = changes.par_iter().filter(|change| matches!(change.after, Some(Node::File { .. })));
        files.try_for_each(|change| {
            let (parent, name) = split(&change.path);
            let file = self.root.descend(parent).and_then(|parent| parent.open_file(name, OFlags::RDONLY));
            file.map_or(Ok(()), |(file, _)| file.sync_all())
        })?;
        let parents: BTreeSet<&Path> = changes.iter().map(|change| split(&change.path).0).collect();
        parents.par_iter().try_for_each(|path| self.root.descend(path).map_or(Ok(()), |parent| parent.sync()))
    }
}

/// The file or symlink that is at `name` now, as a checkpoint would have it.
fn examine(parent: &Directory, name: &OsStr, path: &Path) -> Result<Option<Node>> {
    let Some(stamp) = parent.stamp(name).at(path)? else { return Ok(None) };
    if stamp.kind() == FileType::Symlink {
        return Ok(Some(Node::Symlink { target: parent.read_link(name).at(path)? }));
    }
    let (file, stamp) = parent.open_file(name, OFlags::RDONLY).at(path)?;
    let content = Content::split(file, stamp.size, |kind, bytes| Ok(Key::of(kind, bytes)))?.at(path)?;
    Ok(Some(Node::file(content, &stamp)))
}
