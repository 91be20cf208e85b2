//! What any rewind must have done, judged from pictures of the workspace alone.

use std::collections::BTreeSet;
use std::path::Path;

use grinta_workspace::{Left, LeftReason};

use super::files::{DATABASE, Picture, SOURCES, VENDORED};

/// One rewind that ran to its end.
pub struct Outcome<'a> {
    /// The workspace when the checkpoint was taken.
    pub target: &'a Picture,
    pub before: &'a Picture,
    pub after: &'a Picture,
    pub quarantine: &'a Picture,
    /// What the plan said, before any change, that it would leave.
    pub left: &'a [Left],
    /// What the restore said afterwards that it could not change.
    pub failed: &'a [&'a Path],
}

impl Outcome<'_> {
    pub fn check(&self) {
        let paths: BTreeSet<_> = [self.target, self.before, self.after].into_iter().flat_map(Picture::keys).collect();
        for path in paths {
            let is_left_and_named = self.is_untouched(path) && self.is_named(path);
            assert!(self.is_exact(path) || is_left_and_named, "{}", self.describe("neither exact nor named", path));
            assert!(self.is_kept(path), "{}", self.describe("destroyed", path));
        }

        for path in SOURCES.iter().chain(&VENDORED).map(Path::new) {
            let was_never_saved = self.left.iter().any(|left| left.path == path && left.reason == LeftReason::CopyGone);
            assert!(self.is_exact(path) || was_never_saved, "{}", self.describe("left for no reason", path));
        }

        let database = DATABASE.map(Path::new);
        let is_whole =
            database.iter().all(|path| self.is_exact(path)) || database.iter().all(|path| self.is_untouched(path));
        assert!(is_whole, "{}", self.describe("restored in part", database[0]));
    }

    fn is_exact(&self, path: &Path) -> bool {
        self.after.get(path) == self.target.get(path)
    }

    fn is_untouched(&self, path: &Path) -> bool {
        self.after.get(path) == self.before.get(path)
    }

    /// A directory that stays for the sake of something in it is named by that thing's path.
    fn is_named(&self, path: &Path) -> bool {
        let is_directory = self.after.get(path).is_some_and(|entry| entry.is_directory());
        self.failed.contains(&path)
            || self.left.iter().any(|left| path.starts_with(&left.path) || is_directory && left.path.starts_with(path))
    }

    /// Whether the content that was at `path` is still there, or is in the quarantine.
    fn is_kept(&self, path: &Path) -> bool {
        let Some(was) = self.before.get(path).filter(|was| !was.is_directory()) else { return true };
        [self.after, self.quarantine].iter().any(|place| place.get(path).is_some_and(|now| now.content == was.content))
    }

    fn describe(&self, fault: &str, path: &Path) -> String {
        let [target, before, after] = [self.target, self.before, self.after].map(|picture| picture.get(path));
        format!("{path:?} is {fault}: {before:?} became {after:?} for {target:?}, leaving {:?}", self.left)
    }
}
