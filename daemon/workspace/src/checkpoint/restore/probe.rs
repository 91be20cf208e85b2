//! Tells from ctimes whether a path that no checkpoint holds has changed since some moment.
//!
//! A write changes a file's ctime, and a creation, removal or rename changes its directory's. So a tree in which no ctime
//! is that recent is as it was. Where the times allow both answers, the answer is that it has changed.

use std::collections::VecDeque;
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use rustix::fs::FileType;

use crate::directory::{Directory, Stamp};
use crate::git::{self, DELIBERATE_STATE, GIT, INDEX};
use crate::scope::split;

/// The clock that stamps files lags the precise one by up to this.
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// Looks at the skipped paths of one workspace, within one budget.
pub(in crate::checkpoint) struct Probe<'a> {
    root: &'a Directory,
    /// The absolute path of the workspace.
    path: &'a Path,
    since_ns: i128,
    entries_left: usize,
}

impl<'a> Probe<'a> {
    /// `max_entries` is how many entries it may look at inside directories, in all.
    pub fn new(root: &'a Directory, path: &'a Path, since: SystemTime, max_entries: usize) -> Self {
        let since = since.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().saturating_sub(CLOCK_TICK);
        Self { root, path, since_ns: since.as_nanos() as i128, entries_left: max_entries }
    }

    /// Whether anything at or beneath `path` has changed or gone. Returns `None` if that cannot be told.
    pub fn has_changed(&mut self, path: &Path) -> Option<bool> {
        let (parent, name) = split(path);
        let stamp = match self.root.descend(parent).and_then(|parent| parent.stamp(name)) {
            Ok(Some(stamp)) => stamp,
            Ok(None) => return Some(true),
            Err(error) => return (error.kind() == io::ErrorKind::NotFound).then_some(true),
        };
        match stamp.kind() {
            FileType::RegularFile | FileType::Symlink if self.is_recent(&stamp) => Some(true),
            _ if name == GIT => self.has_repository_changed(parent),
            FileType::Directory if !self.is_recent(&stamp) => self.has_changed_inside(self.root, path, None),
            FileType::Directory | FileType::RegularFile | FileType::Symlink => Some(self.is_recent(&stamp)),
            // The times of a FIFO or a socket change with its use, and it has no content to lose.
            _ => Some(false),
        }
    }

    /// Whether git's state has changed in the repository that `directory` lies in, wherever git keeps that state.
    pub fn has_repository_changed(&mut self, directory: &Path) -> Option<bool> {
        let Some(own) = git::git_directory(&self.path.join(directory)) else { return Some(false) };
        let shared = Some(git::shared_directory(&own)).filter(|shared| *shared != own);
        for (path, is_own) in [(own, true)].into_iter().chain(shared.map(|shared| (shared, false))) {
            let git = match Directory::open(&path) {
                // A `.git` that leads nowhere has no state to change.
                Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                    continue;
                }
                git => git.ok()?,
            };
            // The shared directory also holds the heads of the main checkout, which are not this one's.
            let names: Vec<_> = DELIBERATE_STATE.into_iter().filter(|name| is_own || !name.ends_with("HEAD")).collect();
            if self.has_changed_inside(&git, Path::new(""), Some(&names))? {
                return Some(true);
            }
        }
        Some(self.has_staged(directory))
    }

    /// Whether something may have been staged in the repository that `directory` lies in, and is not committed.
    pub fn has_staged(&self, directory: &Path) -> bool {
        let Some(git) = git::git_directory(&self.path.join(directory)) else { return false };
        Stamp::at(&git.join(INDEX)).is_some_and(|index| self.is_recent(&index)) && git::may_have_staged(&git)
    }

    fn is_recent(&self, stamp: &Stamp) -> bool {
        i128::from(stamp.changed_ns) >= self.since_ns
    }

    /// Looks through the directory at `path` beneath `top`, breadth first. With `only`, just those of its own entries count.
    fn has_changed_inside(&mut self, top: &Directory, path: &Path, mut only: Option<&[&str]>) -> Option<bool> {
        let mut queue = VecDeque::from([path.to_owned()]);
        while let Some(path) = queue.pop_front() {
            let directory = top.reach(&path).ok()?;
            let names: Vec<_> = match only.take() {
                Some(names) => names.iter().map(Into::into).collect(),
                None => directory.list().ok()?.into_iter().map(|(name, _)| name).collect(),
            };
            for name in names {
                self.entries_left = self.entries_left.checked_sub(1)?;
                let Some(stamp) = directory.stamp(&name).ok()? else { continue };
                if self.is_recent(&stamp) {
                    return Some(true);
                }
                if stamp.kind() == FileType::Directory {
                    queue.push_back(path.join(name));
                }
            }
        }
        Some(false)
    }
}
