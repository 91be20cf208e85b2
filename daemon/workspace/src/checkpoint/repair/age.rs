//! Tells from the times on a path who can have changed it last.
//!
//! Invariant: where the times allow two answers, the later one is given, since a later change is left alone.

use std::ops::Range;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::Reboot;
use crate::directory::{Directory, Stamp};

/// When a path was last changed, from the earliest to the latest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Age {
    /// Before the newest checkpoint was begun.
    BeforeCheckpoint,
    /// After the checkpoint, during the session's last writes.
    WhileWriting,
    /// After the checkpoint, at any other time before the boot.
    AfterCheckpoint,
    SinceBoot,
}

/// Dates the paths of one workspace.
pub(super) struct Ages<'a> {
    root: &'a Directory,
    checkpoint: SystemTime,
    last_writes: Option<&'a Range<SystemTime>>,
    is_since_boot: &'a dyn Fn(SystemTime) -> bool,
}

impl<'a> Ages<'a> {
    pub fn new(root: &'a Directory, checkpoint: SystemTime, reboot: &'a Reboot) -> Self {
        Self { root, checkpoint, last_writes: reboot.last_writes.as_ref(), is_since_boot: reboot.is_since_boot }
    }

    /// A missing path has the age of the nearest directory above it, which its removal would have changed.
    pub fn of(&self, path: &Path) -> Age {
        let mut stamps = path.ancestors().filter_map(|path| self.stamp(path));
        let Some(own) = stamps.next() else { return Age::SinceBoot };

        // A directory that is moved takes its files along, and they keep their times. Only its own ctime changes.
        let moved = stamps.filter(|directory| directory.changed_ns != directory.modified_ns);
        moved.map(|directory| self.of_stamp(&directory)).fold(self.of_stamp(&own), Age::max)
    }

    fn stamp(&self, path: &Path) -> Option<Stamp> {
        match path.parent().zip(path.file_name()) {
            Some((parent, name)) => self.root.descend(parent).ok()?.stamp(name).ok()?,
            None => Stamp::of(self.root).ok(),
        }
    }

    fn of_stamp(&self, stamp: &Stamp) -> Age {
        let changed = time(stamp.changed_ns);
        // Some file systems, such as FAT, keep no true ctime.
        if (self.is_since_boot)(changed) || (self.is_since_boot)(time(stamp.modified_ns)) {
            Age::SinceBoot
        } else if changed <= self.checkpoint {
            Age::BeforeCheckpoint
        } else if self.last_writes.is_some_and(|writes| writes.contains(&changed)) {
            Age::WhileWriting
        } else {
            Age::AfterCheckpoint
        }
    }
}

fn time(nanos: i64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_nanos(nanos.try_into().unwrap_or_default())
}
