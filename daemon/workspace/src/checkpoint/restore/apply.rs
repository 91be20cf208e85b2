//! Makes a list of changes in the workspace.
//!
//! Invariant: every step looks before it acts, so it can be repeated after a crash. Content is overwritten or deleted
//! only if the restore itself wrote it from the store; anything else goes to the quarantine.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use rayon::prelude::*;
use runner_core::crash::{self, Point};
use rustix::fs::{self, AtFlags, FileType};
use rustix::io::Errno;

use super::access::open_to_read;
use super::{Restored, quarantine};
use crate::checkpoint::error::{At, Result, StoreError};
use crate::checkpoint::manifest::{Content, Node, content_of, is_directory};
use crate::checkpoint::pack::{Key, Pack};
use crate::checkpoint::{Change, Progress, Store};
use crate::directory::{Directory, OWNER_PERMISSIONS, set_permissions};
use crate::linux::{MountId, set_entry_permissions};
use crate::pool::Pool;
use crate::scope::split;
use crate::staged::Staged;

/// The temporary name for a file. It is the same in every directory, so that repeating a step clears what a crash left.
pub(super) const STAGING: &str = ".grinta-restore.tmp";
/// The mode for the missing parents of an ignored file, which no checkpoint has.
const PARENT_PERMISSIONS: u32 = 0o755;

/// Whether changes are those of a restore, or those that take back an unfinished one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Forward,
    /// Only what the restore has changed is touched, and no error stops the other paths.
    Back,
}

/// Makes changes in one workspace.
pub(super) struct Restorer<'a> {
    pack: &'a Pack,
    /// The absolute path of the workspace.
    path: &'a Path,
    root: Directory,
    direction: Direction,
    /// Where the files that are in the way go.
    quarantine: &'a Path,
    /// A quarantine that wanted files may be moved out of.
    source: Option<&'a Path>,
}

impl<'a> Restorer<'a> {
    pub fn new(store: &'a Store, direction: Direction, quarantine: &'a Path, source: Option<&'a Path>) -> Result<Self> {
        Ok(Self { pack: &store.pack, path: &store.root, root: store.open_root()?, direction, quarantine, source })
    }

    /// Makes `changes`, which are sorted by path, durably.
    pub fn run(&self, changes: &[Change], progress: Progress) -> Result<Restored> {
        let mut failed = BTreeMap::new();
        let mut settle = |change: &Change, outcome: Result<()>| match outcome {
            // Trying again would not help, and must not block the workspace for ever.
            Err(StoreError::Io { path, source }) if path == change.path && self.gives_up_on(&source) => {
                failed.entry(path).or_insert(source);
                Ok(())
            }
            outcome => outcome,
        };

        for change in changes.iter().filter(|change| is_directory(&change.before) || is_directory(&change.after)) {
            // If this fails, so will the steps that needed it.
            let _ = self.chmod_directory(&change.path, |permissions| permissions | OWNER_PERMISSIONS);
        }
        for change in changes.iter().rev() {
            settle(change, self.clear(change))?;
        }
        for (done, change) in (1..).zip(changes) {
            settle(change, self.put(change))?;
            progress(done, changes.len() as u64);
        }
        for change in changes.iter().rev() {
            if let Some(Node::Directory { permissions, .. }) = change.after {
                settle(change, self.chmod_directory(&change.path, |_| permissions).at(&change.path))?;
            }
        }
        Pool::default().run(|| self.sync(changes)).at(self.path)?;

        let quarantine = self.quarantine.exists().then(|| self.quarantine.to_owned());
        Ok(Restored { quarantine, failed: failed.into_iter().collect() })
    }

    fn gives_up_on(&self, error: &io::Error) -> bool {
        let passing = [Errno::NOSPC, Errno::DQUOT, Errno::IO, Errno::MFILE, Errno::NFILE, Errno::NOMEM];
        self.direction == Direction::Back || Errno::from_io_error(error).is_none_or(|errno| !passing.contains(&errno))
    }

    /// Gives the directory at `path` the permission bits that `choose` makes of its present ones.
    fn chmod_directory(&self, path: &Path, choose: impl Fn(u32) -> u32) -> io::Result<()> {
        let (parent, name) = split(path);
        let parent = self.root.descend(parent)?;
        let stamp = parent.stamp(name)?.filter(|stamp| stamp.kind() == FileType::Directory).ok_or(Errno::NOTDIR)?;
        let wanted = choose(stamp.permissions());
        if wanted == stamp.permissions() {
            return Ok(());
        }
        match parent.child(name) {
            Ok(directory) => set_permissions(&directory, wanted),
            Err(_) => set_entry_permissions(&parent, name, wanted),
        }
    }

    /// Takes away what is at a path that is to be empty, or is to turn from a directory into a file or the reverse.
    fn clear(&self, change: &Change) -> Result<()> {
        let Change { path, before, after } = change;
        let (parent, name) = split(path);
        let parent = match self.root.descend(parent) {
            Err(error) if is_absent(&error) => return Ok(()),
            parent => parent.at(path)?,
        };

        match (parent.stamp(name).at(path)?.map(|stamp| stamp.kind()), after) {
            (None, _) | (Some(FileType::Directory), Some(Node::Directory { .. })) => Ok(()),
            (Some(FileType::Directory), _) => match fs::unlinkat(&parent, name, AtFlags::REMOVEDIR) {
                // What is still in it came after the plan, and is left alone.
                Err(Errno::NOTEMPTY | Errno::EXIST) if after.is_none() => Ok(()),
                removed => removed.map_err(io::Error::from).at(path),
            },
            (Some(_), None | Some(Node::Directory { .. })) => {
                if self.direction == Direction::Back && !Node::are_alike(&examine(&parent, name, path)?, before) {
                    return Ok(());
                }
                self.displace(&parent, change)
            }
            (Some(_), Some(_)) => Ok(()),
        }
    }

    /// Gets the file or symlink at a path out of the way.
    fn displace(&self, parent: &Directory, Change { path, before, .. }: &Change) -> Result<()> {
        let is_from_store = self.direction == Direction::Back && !matches!(before, Some(Node::Unsaved { .. }));
        if is_from_store {
            parent.remove_file(split(path).1).at(path)
        } else {
            quarantine::move_aside(parent, path, self.quarantine).at(path)
        }
    }

    /// Makes the path hold what it is to hold, if that is anything.
    fn put(&self, change: &Change) -> Result<()> {
        let Change { path, before, after } = change;
        let Some(wanted) = after else { return Ok(()) };
        let (parents, name) = split(path);
        let parent = match self.root.descend(parents) {
            Err(error) if error.kind() == ErrorKind::NotFound => self.root.ensure_path(parents, PARENT_PERMISSIONS),
            parent => parent,
        };
        let parent = parent.at(path)?;
        if is_directory(after) {
            parent.ensure_child(name, OWNER_PERMISSIONS).at(path)?;
            return Ok(());
        }

        let _ = parent.remove_file(STAGING.as_ref());
        let found = examine(&parent, name, path)?;
        let is_someone_elses = self.direction == Direction::Back && found.is_some() && !Node::are_alike(&found, before);
        if is_someone_elses || Node::are_alike(&found, after) || chmod_in_place(&parent, name, &found, wanted) {
            return Ok(());
        }

        let prefers_source = self.direction == Direction::Back || matches!(wanted, Node::Unsaved { .. });
        let source = self.source.filter(|_| prefers_source);
        if let Some(shelf) = source.and_then(|source| quarantine::shelf_with(source, path, after)) {
            if found.is_some() {
                self.displace(&parent, change)?;
            }
            return quarantine::move_entry(&shelf, name, &parent).at(path);
        }

        let mut is_occupied = found.is_some();
        let mut staged = self.stage(&parent, wanted, path);
        // The file that is in the way may be what fills the disk.
        if is_occupied && staged.as_ref().is_err_and(StoreError::is_lack_of_room) && self.moving_frees_room(path) {
            self.displace(&parent, change)?;
            is_occupied = false;
            staged = self.stage(&parent, wanted, path);
        }
        let staged = staged?;
        crash::point(Point::RestoreStaged);
        if is_occupied {
            self.displace(&parent, change)?;
        }
        staged.install(name).at(path)
    }

    fn moving_frees_room(&self, path: &Path) -> bool {
        MountId::of(&self.path.join(split(path).0)) != MountId::of(self.quarantine)
    }

    /// Writes a file or symlink from the store under the temporary name.
    fn stage<'p>(&self, parent: &'p Directory, node: &Node, path: &Path) -> Result<Staged<'p>> {
        match node {
            Node::File { content, permissions } => {
                let (staged, mut file) = Staged::file(parent, STAGING.as_ref()).at(path)?;
                content.stream(self.pack, path, |chunk| file.write_all(chunk).at(path))?;
                set_permissions(&file, *permissions).at(path)?;
                Ok(staged)
            }
            Node::Symlink { target } => Staged::symlink(parent, STAGING.as_ref(), target).at(path),
            Node::Unsaved { .. } | Node::Directory { .. } | Node::Skipped(_) => {
                Err(io::Error::other("neither the store nor the quarantine has its content")).at(path)
            }
        }
    }

    /// Syncs at the end and from many threads, so that the file system can group the work. Until then the journal
    /// covers a power cut.
    fn sync(&self, changes: &[Change]) -> io::Result<()> {
        let files = changes.par_iter().filter(|change| content_of(&change.after).is_some());
        files.try_for_each(|change| {
            let (parent, name) = split(&change.path);
            let file = self.root.descend(parent).and_then(|parent| open_to_read(&parent, name));
            file.map_or(Ok(()), |(file, _)| file.sync_all())
        })?;
        let parents: BTreeSet<&Path> = changes.iter().map(|change| split(&change.path).0).collect();
        parents.par_iter().try_for_each(|path| self.root.descend(path).map_or(Ok(()), |parent| parent.sync()))
    }
}

/// Whether an error says that no real directory is at the path that was opened.
fn is_absent(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP))
}

/// Changes only the mode of a file that has the wanted content and no other name. Says whether it did.
fn chmod_in_place(parent: &Directory, name: &OsStr, found: &Option<Node>, wanted: &Node) -> bool {
    let Some((content, permissions)) = wanted.as_file() else { return false };
    let has_content = content_of(found) == Some(content);
    let has_one_name = || parent.stamp(name).ok().flatten().is_some_and(|stamp| stamp.links == 1);
    has_content && has_one_name() && set_entry_permissions(parent, name, permissions).is_ok()
}

/// Reads the file or symlink that is at `name` now, as a checkpoint would have it.
pub(super) fn examine(parent: &Directory, name: &OsStr, path: &Path) -> Result<Option<Node>> {
    let Some(stamp) = parent.stamp(name).at(path)? else { return Ok(None) };
    if stamp.kind() == FileType::Symlink {
        return Ok(Some(Node::Symlink { target: parent.read_link(name).at(path)? }));
    }
    let (file, stamp) = open_to_read(parent, name).at(path)?;
    let content = Content::split(file, stamp.size, |kind, bytes| Ok(Key::of(kind, bytes)))?.at(path)?;
    Ok(Some(Node::file(content, &stamp)))
}
