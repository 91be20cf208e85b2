//! Takes out of a restore the changes that cannot be made, or not without harm, and says why for each.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use rustix::fs::FileType;

use super::{Left, LeftReason, access, in_use, quarantine};
use crate::checkpoint::changes::Comparison;
use crate::checkpoint::companions::{Bond, Families};
use crate::checkpoint::manifest::{Node, is_directory, is_skipped};
use crate::checkpoint::scan::{Skips, is_worktrees};
use crate::checkpoint::{Change, SkipReason, Store};
use crate::directory::{Directory, Stamp};
use crate::scope::split;

/// The changes of a comparison, sorted into those that a restore makes and those that it does not.
#[derive(Default)]
pub(super) struct Sorted {
    pub changes: Vec<Change>,
    /// The directories that stay as they are, and that must be opened up while changes are made inside them.
    pub closed: Vec<Change>,
    pub withheld: Vec<Change>,
    /// The reason for each withheld change, or for the directory that it is in.
    pub left: Vec<Left>,
}

/// What decides whether a change can be made.
pub(super) struct Withholder<'a> {
    pub root: &'a Directory,
    pub store: &'a Store,
    /// The skipped paths that may differ from the target.
    pub unseen: &'a [Left],
    /// The paths that the present skips.
    pub skips: &'a Skips,
    /// The quarantine that holds the target's unsaved files.
    pub source: Option<&'a Path>,
}

/// The paths to leave alone, each with all that is beneath it.
type Reasons = BTreeMap<PathBuf, LeftReason>;

impl Withholder<'_> {
    pub fn sort(&self, Comparison { mut changes, gaps, closed }: Comparison) -> Sorted {
        // A checkpoint of release 0.1.0 may hold other sessions' worktrees.
        changes.retain(|change| {
            !self.store.root.join(&change.path).ancestors().take(change.path.iter().count()).any(is_worktrees)
        });

        let mut reasons = self.impossible(&changes, &gaps);
        let special = Some(Node::Skipped(SkipReason::Special));
        let skipped =
            self.skips.iter().filter(|(_, reason)| !matches!(reason, SkipReason::Special | SkipReason::GitState));
        let gapped = gaps.iter().filter(|gap| gap.before != special && gap.after != special);
        // An ignored file that a file tool changed is skipped by the tree, and held beside it.
        let skipped = skipped.map(|(path, _)| path).filter(|path| Change::find(&changes, path).is_none());
        let unheld = skipped.chain(gapped.map(|gap| &gap.path)).map(PathBuf::as_path).collect();
        self.keep_families_whole(&changes, &unheld, &mut reasons);

        let is_withheld = |change: &Change| change.path.ancestors().any(|path| reasons.contains_key(path));
        let (withheld, changes): (Vec<_>, Vec<_>) = changes.into_iter().partition(is_withheld);
        let left = reasons.into_iter().map(|(path, reason)| Left { path, reason }).collect();
        let mut sorted = Sorted { changes: Vec::new(), closed, withheld, left };
        self.keep_occupied_directories(changes, &mut sorted);
        sorted
    }

    /// Finds the changes that are sure to fail.
    fn impossible(&self, changes: &[Change], gaps: &[Change]) -> Reasons {
        // A file stands where the target skipped a directory, in which it holds an ignored file.
        let is_obstacle =
            |gap: &&Change| gap.before.is_some() && !is_directory(&gap.before) && !is_skipped(&gap.before);
        let obstacles: BTreeSet<&Path> = gaps.iter().filter(is_obstacle).map(|gap| gap.path.as_path()).collect();
        let mut read_only = HashMap::new();

        let mut reasons = Reasons::new();
        for Change { path, before, after } in changes {
            let (parent, _) = split(path);
            let is_mode_of_directory = is_directory(before) && is_directory(after);
            let has_copy = || self.source.is_some_and(|source| quarantine::shelf_with(source, path, after).is_some());
            let reason = if path.ancestors().any(|path| obstacles.contains(path)) {
                LeftReason::Obstructed
            } else if matches!(after, Some(Node::Unsaved { .. })) && !has_copy() {
                LeftReason::CopyGone
            } else if !is_mode_of_directory
                && *read_only.entry(parent).or_insert_with(|| access::is_read_only(self.root, parent))
            {
                LeftReason::ReadOnly
            } else {
                continue;
            };
            reasons.insert(path.clone(), reason);
        }
        reasons
    }

    /// Withholds each family that has a member that cannot be restored, or that a process has locked.
    fn keep_families_whole(&self, changes: &[Change], unheld: &BTreeSet<&Path>, reasons: &mut Reasons) {
        let mut families = Families::new(self.store, self.root, changes);
        let relatives = families.present_relatives();

        // A mere likeness of names counts only if the target's set of files cannot be had. A new backup does not count.
        let impossible: Vec<_> = reasons.keys().cloned().collect();
        let lost = self.unseen.iter().filter(|left| !matches!(left.reason, LeftReason::New(_))).map(|left| &left.path);
        let lost = lost.filter(|path| unheld.contains(path.as_path())).chain(&impossible);
        let missing = unheld.iter().map(|path| (*path, Bond::Known));
        for (path, bond) in missing.chain(lost.map(|path| (path.as_path(), Bond::Likely))) {
            let bond = (!self.is_directory(path)).then_some(bond);
            for member in families.take(path, bond) {
                reasons.entry(member.to_owned()).or_insert_with(|| LeftReason::Companion(path.to_owned()));
            }
        }

        for path in relatives {
            let Some(reason) = in_use::check(self.root, &path) else { continue };
            for member in families.take(&path, Some(Bond::Likely)) {
                reasons.entry(member.to_owned()).or_insert_with(|| reason.clone());
            }
        }
    }

    /// Adds `changes` to `sorted`. A directory that is to go stays if something in it does.
    fn keep_occupied_directories(&self, changes: Vec<Change>, sorted: &mut Sorted) {
        let withheld = sorted.withheld.iter().filter(|change| change.before.is_some()).map(|change| &change.path);
        let staying = self.skips.keys().chain(withheld);
        let occupied: BTreeSet<PathBuf> =
            staying.flat_map(|path| path.ancestors().skip(1)).map(Path::to_owned).collect();

        for change in changes {
            if !is_directory(&change.before) || is_directory(&change.after) || !occupied.contains(&change.path) {
                sorted.changes.push(change);
                continue;
            }
            sorted.closed.push(Change { after: change.before.clone(), ..change.clone() });
            if change.after.is_some() {
                sorted.left.push(Left { path: change.path.clone(), reason: LeftReason::Obstructed });
                sorted.withheld.push(change);
            }
        }
    }

    fn is_directory(&self, path: &Path) -> bool {
        Stamp::at(&self.store.root.join(path)).is_some_and(|stamp| stamp.kind() == FileType::Directory)
    }
}
