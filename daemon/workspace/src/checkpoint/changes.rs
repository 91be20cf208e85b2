//! What differs between two checkpoints. Equal directories are never opened.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::error::Result;
use super::manifest::{Manifest, Node, is_directory, is_skipped};
use super::pack::{Key, Pack};
use super::tree::Tree;
use super::{CheckpointId, Store};
use crate::directory::OWNER_PERMISSIONS;

/// A path that differs between two checkpoints.
#[derive(Clone, Debug)]
pub struct Change {
    /// The path, relative to the workspace.
    pub path: PathBuf,
    pub(super) before: Option<Node>,
    pub(super) after: Option<Node>,
}

/// What happened to a path between two checkpoints.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    /// Only the second checkpoint has the path.
    Added,
    /// Both have the path, with different content, mode or kind.
    Modified,
    /// Only the first checkpoint has the path.
    Deleted,
}

impl Change {
    /// Finds the change to `path` among `changes`, which are sorted by path.
    pub(super) fn find<'a>(changes: &'a [Self], path: &Path) -> Option<&'a Self> {
        changes.binary_search_by(|change| change.path.as_path().cmp(path)).ok().map(|index| &changes[index])
    }

    /// Returns the change that undoes this one.
    #[must_use]
    pub fn reversed(self) -> Self {
        Self { path: self.path, before: self.after, after: self.before }
    }

    /// Whether the change concerns no file or symlink, only a directory's presence or mode.
    pub fn is_directory(&self) -> bool {
        [&self.before, &self.after].into_iter().all(|node| node.is_none() || is_directory(node))
    }

    /// Whether the change takes away a file that the first checkpoint had no room to save.
    pub fn displaces_unsaved(&self) -> bool {
        matches!(self.before, Some(Node::Unsaved { .. }))
    }

    /// Says what happened to the path. A file that gives way to a directory counts as deleted, and the reverse as
    /// added.
    pub fn kind(&self) -> ChangeKind {
        let counts = |node: &Option<Node>| node.is_some() && is_directory(node) == self.is_directory();
        match (counts(&self.before), counts(&self.after)) {
            (false, _) => ChangeKind::Added,
            (true, true) => ChangeKind::Modified,
            (true, false) => ChangeKind::Deleted,
        }
    }
}

/// How many files and symlinks a list of changes concerns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// How many were added, modified or deleted.
    pub changed: u64,
    /// How many were deleted.
    pub deleted: u64,
}

impl Tally {
    /// Counts `changes`, leaving out directories.
    pub fn of(changes: &[Change]) -> Self {
        let files = changes.iter().filter(|change| !change.is_directory());
        Self {
            changed: files.clone().count() as u64,
            deleted: files.filter(|change| change.kind() == ChangeKind::Deleted).count() as u64,
        }
    }
}

/// All that differs between two checkpoints.
#[derive(Default)]
pub(super) struct Comparison {
    /// The paths that both know. They are sorted, so a directory comes before what is in it.
    pub changes: Vec<Change>,
    /// The paths that one of them skipped, and that the other does not skip for the same reason.
    pub gaps: Vec<Change>,
    /// The directories with changes inside, whose mode is the same in both and keeps their owner from making changes.
    pub closed: Vec<Change>,
}

impl Store {
    /// Lists what differs between two checkpoints, sorted by path. A path that either of them skipped is left out.
    pub fn changes(&self, from: CheckpointId, to: CheckpointId) -> Result<Vec<Change>> {
        if from == to {
            return Ok(Vec::new());
        }
        let from = Manifest::load(&self.pack, from.0)?;
        let to = Manifest::load(&self.pack, to.0)?;
        Ok(Comparison::between(&self.pack, &from, &to)?.changes)
    }
}

impl Comparison {
    pub fn between(pack: &Pack, from: &Manifest, to: &Manifest) -> Result<Self> {
        let mut comparison = Self::default();
        comparison.add_trees(pack, Path::new(""), Some(from.tree), Some(to.tree))?;

        // What the extras say of a path is more than what the trees say.
        let extras: BTreeSet<&Path> = from.extras.keys().chain(to.extras.keys()).map(Path::new).collect();
        comparison.gaps.retain(|gap| !extras.contains(gap.path.as_path()));
        for path in extras {
            let change = Change { path: path.to_owned(), before: from.node(pack, path)?, after: to.node(pack, path)? };
            if is_skipped(&change.before) || is_skipped(&change.after) {
                comparison.gaps.push(change);
            } else if is_directory(&change.before) || is_directory(&change.after) {
                // An extra is never a directory, so its side knows nothing of what the other has beneath the path.
                let hidden = |side: &Manifest| side.in_tree(pack, path);
                comparison.gaps.push(Change { before: hidden(from)?, after: hidden(to)?, ..change });
            } else if !Node::are_alike(&change.before, &change.after) {
                comparison.changes.push(change);
            }
        }
        comparison.changes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(comparison)
    }

    fn add_trees(&mut self, pack: &Pack, directory: &Path, from: Option<Key>, to: Option<Key>) -> Result<()> {
        if from == to {
            return Ok(());
        }
        let load = |key: Option<Key>| key.map_or(Ok(Tree::Plain(Vec::new())), |key| Tree::load(pack, key, directory));
        let sides = Tree::unshared([load(from)?, load(to)?], pack, directory)?;
        let mut pairs: BTreeMap<_, [Option<Node>; 2]> = BTreeMap::new();
        for (side, entries) in sides.into_iter().enumerate() {
            for (name, node) in entries {
                pairs.entry(name).or_default()[side] = Some(node);
            }
        }

        for (name, [before, after]) in pairs {
            if Node::are_alike(&before, &after) {
                continue;
            }
            let path = directory.join(name);
            let change = Change { path: path.clone(), before, after };
            if is_skipped(&change.before) || is_skipped(&change.after) {
                self.gaps.push(change);
                continue;
            }

            let tree_before = change.before.as_ref().and_then(Node::tree);
            let tree_after = change.after.as_ref().and_then(Node::tree);
            match (&change.before, &change.after) {
                (Some(Node::Directory { permissions: old, .. }), Some(Node::Directory { permissions: new, .. }))
                    if old == new =>
                {
                    if old & OWNER_PERMISSIONS != OWNER_PERMISSIONS {
                        self.closed.push(change);
                    }
                }
                _ => self.changes.push(change),
            }
            self.add_trees(pack, &path, tree_before, tree_after)?;
        }
        Ok(())
    }
}
