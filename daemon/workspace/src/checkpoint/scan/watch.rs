//! Knows which paths may have changed since the last checkpoint, or that it does not know.
//!
//! An event only says where to look, so one too many costs time and nothing else. A directory that
//! is named by an event is forgotten with all that is beneath it, and listed afresh. That also mends
//! whatever a rename did to a checkpoint that was being taken at the time.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::mem;
use std::path::{Path, PathBuf};

use super::survey::Totals;
use super::{Limits, Skips, Survey};
use crate::checkpoint::pack::Key;
use crate::checkpoint::{SkipReason, companions};
use crate::directory::{Directory, Stamp};
use crate::git::{self, GIT};
use crate::linux::{Mounts, Notifier, WatchId};
use crate::rules::{self, GITIGNORE, Rules};

/// The workspace as the last checkpoint saw it, and the means to learn where it has changed since.
pub(crate) struct Watch {
    notifier: Notifier,
    mounts: Mounts,
    surroundings: Surroundings,
    /// Each watched directory, by its path relative to the workspace.
    directories: BTreeMap<PathBuf, Watched>,
    /// The path of the directory that each inotify watch belongs to.
    paths: HashMap<WatchId, PathBuf>,
    /// The last stamp of each [`Sentinel`], by its absolute path.
    sentinels: BTreeMap<PathBuf, Option<Stamp>>,
    /// Every path that the last checkpoint skipped.
    skips: Skips,
    /// An upper bound on what counts against the limits: a file that is replaced is counted again.
    totals: Totals,
    /// For each directory, the names that the next survey must look at.
    touched: HashMap<PathBuf, BTreeSet<OsString>>,
}

/// A directory as the last checkpoint has it.
pub(super) struct Watched {
    pub id: WatchId,
    pub rules: Rules,
    pub tree: Key,
}

/// A file that matters and can change with no event: a hard link, or ignore rules that lie in
/// `.git` or above the workspace. Each checkpoint compares its stamp.
pub(super) struct Sentinel {
    pub path: PathBuf,
    pub stamp: Option<Stamp>,
}

impl Sentinel {
    pub fn at(path: PathBuf) -> Self {
        Self { stamp: Stamp::at(&path), path }
    }
}

/// The facts that decide how every entry is treated. If one changes, the workspace is walked.
#[derive(PartialEq)]
struct Surroundings {
    root: PathBuf,
    /// The root's device and inode.
    identity: (u64, u64),
    repository: Option<PathBuf>,
    limits: Limits,
}

impl Surroundings {
    fn of(path: &Path, root: &Directory, limits: Limits) -> Option<Self> {
        let stat = rustix::fs::fstat(root).ok()?;
        let repository = git::repository_of(path).map(Path::to_owned);
        Some(Self { root: path.to_owned(), identity: (stat.st_dev, stat.st_ino), repository, limits })
    }
}

impl Watch {
    /// Starts a watch with no directory in it, for a survey to fill. Returns `None` if `root` cannot be watched.
    pub fn start(path: &Path, root: &Directory, limits: Limits) -> Option<Self> {
        let mounts = Mounts::beneath(path, root)?;
        let surroundings = Surroundings::of(path, root, limits)?;
        let outer_rules = rules::files_above(path).into_iter().map(Sentinel::at);
        Some(Self {
            notifier: Notifier::open()?,
            mounts,
            surroundings,
            directories: BTreeMap::new(),
            paths: HashMap::new(),
            sentinels: outer_rules.map(|sentinel| (sentinel.path, sentinel.stamp)).collect(),
            skips: Skips::new(),
            totals: Totals::default(),
            touched: HashMap::new(),
        })
    }

    /// Marks as touched every path with an event, and those in `also`. Returns the skipped paths that are not touched,
    /// or `None` if anything at all may have changed.
    pub fn catch_up<'a>(
        &mut self,
        root: &Directory,
        limits: Limits,
        also: impl Iterator<Item = &'a PathBuf>,
    ) -> Option<Skips> {
        let events = self.notifier.drain()?;
        let is_familiar = Surroundings::of(&self.surroundings.root, root, limits)? == self.surroundings
            && !self.mounts.have_changed()
            && self.sentinels.iter().all(|(path, stamp)| Stamp::at(path) == *stamp);
        if !is_familiar {
            return None;
        }

        let mut paths = BTreeSet::new();
        for (id, name) in events {
            match (self.paths.get(&id), name) {
                (Some(_), Some(name)) if name == GITIGNORE || name == GIT => return None,
                (Some(directory), Some(name)) => {
                    // A database is looked at whenever its log is, so that the two are from one moment.
                    paths.extend(companions::main_file(&name).map(|main| directory.join(main)));
                    paths.insert(directory.join(name));
                }
                (Some(directory), None) if directory.as_os_str().is_empty() => return None,
                // The directory's parent has an event too, or it has been forgotten.
                (Some(_), None) | (None, _) => {}
            }
        }
        let is_listed = |path: &&PathBuf| path.parent().is_some_and(|parent| self.directories.contains_key(parent));
        paths.extend(also.filter(is_listed).cloned());
        // No event marks the end of a passing fault.
        let may_pass = |reason: &SkipReason| matches!(reason, SkipReason::Unreadable | SkipReason::BeingWritten);
        paths.extend(self.skips.iter().filter(|(_, reason)| may_pass(reason)).map(|(path, _)| path.clone()));

        for path in &paths {
            self.touch(path);
        }
        Some(mem::take(&mut self.skips))
    }

    /// Forgets all that is known at and beneath `path`, and leads the next survey to it.
    fn touch(&mut self, path: &Path) {
        for watched in remove_beneath(&mut self.directories, path) {
            self.paths.remove(&watched.id);
            self.notifier.remove(watched.id);
        }
        remove_beneath(&mut self.skips, path);
        for (directory, name) in path.ancestors().filter_map(|path| path.parent().zip(path.file_name())) {
            self.touched.entry(directory.to_owned()).or_default().insert(name.to_owned());
        }
    }

    /// Looks up a directory that has been watched since it was listed, with the names in it that were touched.
    pub(super) fn known(&self, path: &Path) -> Option<(&Watched, Vec<OsString>)> {
        Some((self.directories.get(path)?, self.touched.get(path).into_iter().flatten().cloned().collect()))
    }

    /// Starts to watch a directory that is about to be listed.
    pub(super) fn enter(&self, directory: &Directory) -> Option<WatchId> {
        self.notifier.add(directory)
    }

    pub(super) fn totals(&self) -> Totals {
        self.totals
    }

    /// Takes a saved survey as the state that later events change. Returns `None` if events would not tell of every
    /// change.
    pub fn adopt(mut self: Box<Self>, survey: Survey, skips: Skips) -> Option<Box<Self>> {
        let is_left_out =
            |point: &Path| point.ancestors().any(|path| skips.get(path).is_some_and(|r| !r.is_surprising()));
        // Where a limit on the whole falls depends on every entry.
        if survey.is_cut || !self.mounts.points().all(is_left_out) {
            return None;
        }
        for listing in survey.listings {
            let id = listing.watch_id?;
            // It was renamed during the survey, which met it twice.
            if *self.paths.entry(id).or_insert_with(|| listing.path.clone()) != listing.path {
                return None;
            }
            self.directories.insert(listing.path, Watched { id, rules: listing.rules, tree: listing.tree? });
            self.sentinels.extend(listing.sentinels.into_iter().map(|sentinel| (sentinel.path, sentinel.stamp)));
        }
        // A second write in the same clock tick would leave the stamp as it is, so it gets one that no file has.
        for stamp in self.sentinels.values_mut().flatten() {
            if !survey.began.has_settled(stamp) {
                *stamp = Stamp::default();
            }
        }
        self.skips = skips;
        self.totals = survey.totals;
        self.touched = HashMap::new();
        Some(self)
    }
}

/// Removes and returns the values at and beneath `path`. Paths sort by their components, so those are adjacent.
fn remove_beneath<T>(map: &mut BTreeMap<PathBuf, T>, path: &Path) -> Vec<T> {
    let keys = map.range(path.to_owned()..).map(|(key, _)| key).take_while(|key| key.starts_with(path));
    let keys: Vec<_> = keys.cloned().collect();
    keys.iter().filter_map(|key| map.remove(key)).collect()
}
