//! Tells from ctimes whether a path that no checkpoint holds has changed since some moment.
//!
//! A write changes a file's ctime, and a creation, removal or rename changes its directory's. So a tree in which no ctime
//! is that recent is as it was. Where the times allow both answers, the answer is that it has changed.

use std::collections::VecDeque;
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use rustix::fs::FileType;

use crate::checkpoint::git::DELIBERATE_STATE;
use crate::directory::{Directory, Stamp};
use crate::rules::GIT;
use crate::scope::split;

/// The clock that stamps files lags the precise one by up to this.
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// Looks at the skipped paths of one workspace, within one budget.
pub(in crate::checkpoint) struct Probe<'a> {
    root: &'a Directory,
    since_ns: i128,
    entries_left: usize,
}

impl<'a> Probe<'a> {
    /// `max_entries` is how many entries it may look at inside directories, in all.
    pub fn new(root: &'a Directory, since: SystemTime, max_entries: usize) -> Self {
        let since = since.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().saturating_sub(CLOCK_TICK);
        Self { root, since_ns: since.as_nanos() as i128, entries_left: max_entries }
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
            FileType::Directory if name == GIT => self.has_changed_inside(path, stamp, Some(&DELIBERATE_STATE)),
            FileType::Directory if !self.is_recent(&stamp) => self.has_changed_inside(path, stamp, None),
            FileType::Directory | FileType::RegularFile | FileType::Symlink => Some(self.is_recent(&stamp)),
            // The times of a FIFO or a socket change with its use, and it has no content to lose.
            _ => Some(false),
        }
    }

    fn is_recent(&self, stamp: &Stamp) -> bool {
        i128::from(stamp.changed_ns) >= self.since_ns
    }

    /// Looks through a directory, breadth first. With `only`, just those of its own entries count.
    fn has_changed_inside(&mut self, path: &Path, stamp: Stamp, mut only: Option<&[&str]>) -> Option<bool> {
        let mut queue = VecDeque::from([(path.to_owned(), stamp.inode)]);
        while let Some((path, inode)) = queue.pop_front() {
            let directory = self.root.revisit(&path, inode).ok()?;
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
                    queue.push_back((path.join(name), stamp.inode));
                }
            }
        }
        Some(false)
    }
}
