//! Says whether a checkpoint that was taken now would hold a path, without taking one and without the store.
//!
//! It follows the rules of `scan/listing.rs`, and looks only at the paths that it is asked about.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::scan::is_worktrees;
use super::{Limits, SkipReason, Skipped};
use crate::directory::Directory;
use crate::git::GIT;
use crate::rules::{self, GITIGNORE, Rules};
use crate::scope::split;

/// The most names that one [`Coverage`] lists. After that it lists no more.
const MAX_LISTED_NAMES: usize = 100_000;

/// Answers questions about what checkpoints hold. It remembers ignore rules, so it is for one short use.
pub struct Coverage {
    root: PathBuf,
    limits: Limits,
    /// What the last checkpoint left out. Only a whole walk tells what the limits on a whole checkpoint cut.
    omitted: Vec<Skipped>,
    /// The ignore rules inside each directory that was met, or `None` for an ignored directory.
    rules: HashMap<PathBuf, Option<Rules>>,
    listed_names: usize,
    /// The files that were found to be held, and their bytes.
    held: HashSet<PathBuf>,
    held_bytes: u64,
}

/// What is at one path, and whether a checkpoint would hold it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Covered {
    /// Whether it is a directory.
    pub is_directory: bool,
    /// Whether it is a regular file with something in it.
    pub has_content: bool,
    /// Whether an ignore rule names it, or a directory above it.
    pub is_ignored: bool,
    /// Why a checkpoint would not hold it.
    pub skipped: Option<SkipReason>,
}

impl Coverage {
    /// Prepares to answer for the workspace at the canonical path `root`, whose last checkpoint left out `omitted`.
    pub fn new(root: &Path, limits: Limits, omitted: Vec<Skipped>) -> Self {
        let root = root.to_owned();
        Self { root, limits, omitted, rules: HashMap::new(), listed_names: 0, held: HashSet::new(), held_bytes: 0 }
    }

    /// Describes what is at `path`, which is relative to the workspace. Returns `None` if nothing is.
    pub fn entry(&mut self, path: &Path) -> Option<Covered> {
        let absolute = self.root.join(path);
        let metadata = fs::symlink_metadata(&absolute).ok()?;
        let is_directory = metadata.is_dir();
        let size = if metadata.is_file() { metadata.len() } else { 0 };
        let rules = self.rules_in(path.parent()?);
        let is_ignored = rules.as_ref().is_none_or(|rules| self.ignores(rules, path, is_directory));
        let omitted = self.omitted.iter().find(|skipped| path.starts_with(&skipped.path));

        let skipped = match omitted {
            _ if path.iter().any(|name| name == GIT) => Some(SkipReason::GitState),
            _ if is_directory && is_worktrees(&absolute) => Some(SkipReason::Worktrees),
            _ if size > self.limits.file_bytes => Some(SkipReason::TooLarge),
            _ if rules.is_none() => Some(SkipReason::Ignored),
            _ if is_ignored && (is_directory || size > self.limits.ignored_file_bytes) => Some(SkipReason::Ignored),
            Some(omitted) => Some(omitted.reason),
            None => self.count(path, size),
        };
        Some(Covered { is_directory, has_content: size > 0, is_ignored, skipped })
    }

    /// Lists the directory at `path`, which is relative to the workspace. Each name comes with whether it is a
    /// directory. Returns `None` past the limit on names.
    pub fn names(&mut self, path: &Path) -> Option<Vec<(OsString, bool)>> {
        let room = MAX_LISTED_NAMES.checked_sub(self.listed_names)?;
        let entries = fs::read_dir(self.root.join(path)).into_iter().flatten().flatten().take(room + 1);
        let mut names: Vec<_> =
            entries.map(|entry| (entry.file_name(), entry.file_type().is_ok_and(|kind| kind.is_dir()))).collect();
        // An empty directory costs something too, so that no number of questions is free.
        self.listed_names += names.len() + 1;
        names.sort();
        (names.len() <= room).then_some(names)
    }

    /// Adds an entry to those that are held, and returns the limit on a whole checkpoint that they pass, if any.
    fn count(&mut self, path: &Path, size: u64) -> Option<SkipReason> {
        if self.held.insert(path.to_owned()) {
            self.held_bytes += size;
        }
        if self.held.len() as u64 > self.limits.files {
            return Some(SkipReason::TooManyFiles);
        }
        (self.held_bytes > self.limits.total_bytes).then_some(SkipReason::TooManyBytes)
    }

    /// Joins `path` to the workspace's, in the plain spelling that ignore rules need.
    fn absolute(&self, path: &Path) -> PathBuf {
        self.root.join(path).components().collect()
    }

    fn ignores(&self, rules: &Rules, path: &Path, is_directory: bool) -> bool {
        let (parent, name) = split(path);
        rules.ignores(&self.absolute(parent), name, is_directory)
    }

    /// Returns the ignore rules in force inside the directory at `path`, or `None` if it is ignored.
    fn rules_in(&mut self, path: &Path) -> Option<Rules> {
        if let Some(known) = self.rules.get(path) {
            return known.clone();
        }
        let absolute = self.absolute(path);
        let outer = match path.parent() {
            Some(parent) => self.rules_in(parent).filter(|rules| !self.ignores(rules, path, true)),
            None => Some(Rules::above(&self.root, &self.root, &rules::read)),
        };
        let holds = |name| absolute.join(name).symlink_metadata().is_ok();
        let inner = outer.map(|outer| match Directory::open(&absolute) {
            Ok(directory) => outer.with_files(&directory, &absolute, holds(GIT), holds(GITIGNORE), &rules::read),
            Err(_) => outer,
        });
        self.rules.insert(path.to_owned(), inner.clone());
        inner
    }
}
