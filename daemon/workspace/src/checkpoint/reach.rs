//! Finds the objects that some checkpoints need, and which of those are corrupt.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::CheckpointId;
use super::error::{Result, StoreError};
use super::ledger::Account;
use super::manifest::{Extras, Manifest, Node};
use super::pack::{Key, Pack};
use super::tree::Tree;

/// A walk over the objects of some checkpoints, which meets each object once.
pub(super) struct Reach<'a> {
    pack: &'a Pack,
    /// Whether files' content is read and checked too, and not only the objects that name it.
    reads_chunks: bool,
    /// Every object met so far.
    pub keys: HashSet<Key>,
    /// How much of the pack those objects take.
    pub bytes: u64,
    /// The paths whose objects were found corrupt.
    pub corrupt: BTreeSet<PathBuf>,
}

impl<'a> Reach<'a> {
    pub fn new(pack: &'a Pack, reads_chunks: bool) -> Self {
        Self { pack, reads_chunks, keys: HashSet::new(), bytes: 0, corrupt: BTreeSet::new() }
    }

    /// Counts an object, and says whether it is new to this walk.
    fn meet(&mut self, key: Key) -> bool {
        let is_new = self.keys.insert(key);
        if is_new {
            self.bytes += self.pack.stored_bytes(key);
        }
        is_new
    }

    /// Notes a corrupt object and goes on. Any other failure ends the walk, or live objects could
    /// be taken for garbage.
    fn sound<T>(&mut self, read: Result<T>) -> Result<Option<T>> {
        match read {
            Err(StoreError::Corrupt(path)) => {
                self.corrupt.insert(path);
                Ok(None)
            }
            read => read.map(Some),
        }
    }

    /// Visits every object of one checkpoint.
    pub fn checkpoint(&mut self, id: CheckpointId) -> Result<()> {
        if self.meet(id.0)
            && let Some(manifest) = self.sound(Manifest::load(self.pack, id.0))?
        {
            self.tree(manifest.tree, Path::new(""))?;
            self.extras(&manifest.extras)?;
        }
        Ok(())
    }

    /// Visits the ignored files that these accounts keep from before their first edits.
    pub fn originals<'b>(&mut self, accounts: impl IntoIterator<Item = &'b Account>) -> Result<()> {
        accounts.into_iter().flat_map(|account| account.originals.values()).try_for_each(|extras| self.extras(extras))
    }

    fn extras(&mut self, extras: &Extras) -> Result<()> {
        for (path, node) in extras {
            if let Some(node) = node {
                self.node(node, path.as_ref())?;
            }
        }
        Ok(())
    }

    fn tree(&mut self, key: Key, path: &Path) -> Result<()> {
        if !self.meet(key) {
            return Ok(());
        }
        match self.sound(Tree::load(self.pack, key, path))? {
            Some(Tree::Plain(entries)) => {
                entries.into_iter().try_for_each(|(name, node)| self.node(&node, &path.join(name)))
            }
            Some(Tree::Spread(buckets)) => buckets.keys.into_iter().try_for_each(|bucket| self.tree(bucket, path)),
            None => Ok(()),
        }
    }

    /// Visits every object of one node, which is at `path`.
    pub fn node(&mut self, node: &Node, path: &Path) -> Result<()> {
        match *node {
            Node::Directory { tree, .. } => self.tree(tree, path)?,
            Node::File { content, .. } if !self.keys.contains(&content.key) => {
                for chunk in self.sound(content.chunks(self.pack, path))?.unwrap_or_default() {
                    if self.meet(chunk) && self.reads_chunks {
                        self.sound(self.pack.read(chunk, path))?;
                    }
                }
                self.meet(content.key);
            }
            Node::File { .. } | Node::Unsaved { .. } | Node::Symlink { .. } | Node::Skipped(_) => {}
        }
        Ok(())
    }
}
