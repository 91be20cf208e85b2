//! What differs between two checkpoints. Equal directories are never opened.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::error::Result;
use super::manifest::{Manifest, Node, Skipped, is_skipped};
use super::pack::{Key, Pack};
use super::tree::Tree;
use super::{CheckpointId, Store};

/// A path that both checkpoints know, and that differs.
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

pub(super) fn is_directory(node: &Option<Node>) -> bool {
    matches!(node, Some(Node::Directory { .. }))
}

impl Change {
    /// Returns the change that undoes this one.
    #[must_use]
    pub fn reversed(self) -> Self {
        Self { path: self.path, before: self.after, after: self.before }
    }

    /// Whether the change concerns no file or symlink, only a directory's presence or mode.
    pub fn is_directory(&self) -> bool {
        [&self.before, &self.after].into_iter().all(|node| node.is_none() || is_directory(node))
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

#[derive(Default)]
pub(super) struct Comparison {
    /// Sorted by path, so a directory comes before what is in it.
    pub changes: Vec<Change>,
    /// Paths that the first checkpoint skipped and the second holds.
    pub hidden: Vec<Skipped>,
}

impl Store {
    /// Lists what differs between two checkpoints, sorted by path. A path that either of them skipped is left out.
    pub fn changes(&self, from: CheckpointId, to: CheckpointId) -> Result<Vec<Change>> {
        Ok(self.compare(from, to)?.changes)
    }

    pub(super) fn compare(&self, from: CheckpointId, to: CheckpointId) -> Result<Comparison> {
        let mut comparison = Comparison::default();
        if from == to {
            return Ok(comparison);
        }
        let pack = &self.pack;
        let from = Manifest::load(pack, from.0)?;
        let to = Manifest::load(pack, to.0)?;
        comparison.trees(pack, Path::new(""), Some(from.tree), Some(to.tree))?;

        for path in from.extras.keys().chain(to.extras.keys()).collect::<BTreeSet<_>>() {
            let before = from.node(pack, path.as_ref())?;
            let after = to.node(pack, path.as_ref())?;
            if before != after && [&before, &after].into_iter().all(|node| !is_skipped(node) && !is_directory(node)) {
                comparison.changes.push(Change { path: path.into(), before, after });
            }
        }
        comparison.changes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(comparison)
    }
}

impl Comparison {
    fn trees(&mut self, pack: &Pack, path: &Path, from: Option<Key>, to: Option<Key>) -> Result<()> {
        if from == to {
            return Ok(());
        }
        let mut pairs: BTreeMap<_, [Option<Node>; 2]> = BTreeMap::new();
        let load = |key: Option<Key>| key.map_or(Ok(Tree::Plain(Vec::new())), |key| Tree::load(pack, key, path));
        for (side, entries) in Tree::unshared([load(from)?, load(to)?], pack, path)?.into_iter().enumerate() {
            for (name, node) in entries {
                pairs.entry(name).or_default()[side] = Some(node);
            }
        }
        for (name, [before, after]) in pairs.into_iter().filter(|(_, [before, after])| before != after) {
            let path = path.join(name);
            match (&before, &after) {
                (_, Some(Node::Skipped(_))) | (Some(Node::Skipped(_)), None) => continue,
                (&Some(Node::Skipped(reason)), Some(_)) => {
                    self.hidden.push(Skipped { path: path.into(), reason });
                    continue;
                }
                (Some(Node::Directory { permissions: old, .. }), Some(Node::Directory { permissions: new, .. }))
                    if old == new => {}
                _ => self.changes.push(Change { path: path.clone(), before: before.clone(), after: after.clone() }),
            }
            let tree = |node| if let Some(Node::Directory { tree, .. }) = node { Some(tree) } else { None };
            self.trees(pack, &path, tree(before), tree(after))?;
        }
        Ok(())
    }
}
