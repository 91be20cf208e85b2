//! What a checkpoint is made of: a manifest, a node for each path, and chunks of content.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::error::Result;
use super::pack::{Key, Kind, Pack};
use super::tree::Tree;
use crate::directory::Stamp;

/// Files are stored in pieces of this size, so memory does not grow with them.
pub(super) const CHUNK_BYTES: u64 = 1 << 20;

/// Files that a tree skips but that a file tool was about to change, by path. `None` is a file that did not exist.
pub(super) type Extras = BTreeMap<OsString, Option<Node>>;

/// The record of one checkpoint. Its key is the checkpoint's id.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Manifest {
    /// The tree of the workspace's top directory.
    pub tree: Key,
    pub extras: Extras,
    /// The first few of the tree's skipped paths, the most surprising first.
    pub skipped: Vec<Skipped>,
    pub skipped_count: u64,
    pub git_head: Option<String>,
}

/// What a checkpoint has at one path. A pack stores a variant by its position here.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Node {
    File {
        content: Content,
        permissions: u32,
    },
    Symlink {
        target: OsString,
    },
    Directory {
        tree: Key,
        permissions: u32,
    },
    /// Something is here, and the checkpoint does not know what it holds.
    Skipped(SkipReason),
    /// A file whose content was hashed and not stored. A rewind on a nearly full disk keeps it in its quarantine.
    Unsaved {
        content: Content,
        permissions: u32,
    },
}

/// A file's content. Its key names one chunk or, for a larger file, a list of chunks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Content {
    pub key: Key,
    pub size: u64,
}

/// Why a checkpoint does not hold a path. A pack stores a reason by its position here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum SkipReason {
    /// It lies past the limit on a checkpoint's entries.
    TooManyFiles,
    /// It lies past the limit on a checkpoint's size.
    TooManyBytes,
    /// The file is larger than the limit on one file.
    TooLarge,
    /// The directory is nested too deeply.
    TooDeep,
    /// It could not be read.
    Unreadable,
    /// It is a FIFO, a socket or a device.
    Special,
    /// It is an ignored directory or a large ignored file.
    Ignored,
    /// It is a `.git`.
    GitState,
    /// It belongs to Grinta, as the state directory does.
    OwnState,
    /// It holds the worktrees of other sessions.
    Worktrees,
    /// It is a database, or part of one, that was written while it was being read.
    BeingWritten,
}

impl SkipReason {
    /// Whether a user could have thought that this path was saved.
    pub fn is_surprising(self) -> bool {
        !matches!(self, Self::Special | Self::Ignored | Self::GitState | Self::OwnState | Self::Worktrees)
    }
}

/// A path that a checkpoint does not hold.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Skipped {
    /// Why the path is not held.
    pub reason: SkipReason,
    /// The path, relative to the workspace.
    pub path: OsString,
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.path.display(), self.reason)
    }
}

impl fmt::Display for SkipReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TooManyFiles => "past the limit on a checkpoint's files",
            Self::TooManyBytes => "past the limit on a checkpoint's size",
            Self::TooLarge => "larger than the limit on one file",
            Self::TooDeep => "nested too deeply",
            Self::Unreadable => "unreadable",
            Self::Special => "a FIFO, socket or device",
            Self::Ignored => "ignored",
            Self::GitState => "git's own state",
            Self::OwnState => "Grinta's own state",
            Self::Worktrees => "other sessions' worktrees",
            Self::BeingWritten => "a database that was being written",
        })
    }
}

impl Content {
    /// Cuts what `reader` gives into chunks, and hands each object to `put`. The outer error is `put`'s, and the inner
    /// one the reader's.
    pub fn split(
        mut reader: impl Read,
        expected_bytes: u64,
        mut put: impl FnMut(Kind, &[u8]) -> Result<Key>,
    ) -> Result<io::Result<Self>> {
        let mut chunk = Vec::with_capacity(expected_bytes.min(CHUNK_BYTES) as usize + 1);
        let mut keys = Vec::new();
        let mut size = 0;
        loop {
            chunk.clear();
            if let Err(error) = reader.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk) {
                return Ok(Err(error));
            }
            size += chunk.len() as u64;
            if keys.is_empty() || !chunk.is_empty() {
                keys.push(put(Kind::Chunk, &chunk)?.0);
            }
            if (chunk.len() as u64) < CHUNK_BYTES {
                break;
            }
        }
        let key = if let [only] = keys[..] { Key(only) } else { put(Kind::ChunkList, keys.as_flattened())? };
        Ok(Ok(Self { key, size }))
    }

    /// Lists the keys of the chunks in order. `path` is blamed if the list is corrupt.
    pub fn chunks(&self, pack: &Pack, path: &Path) -> Result<Vec<Key>> {
        if self.size <= CHUNK_BYTES {
            return Ok(vec![self.key]);
        }
        Ok(pack.read(self.key, path)?.as_chunks().0.iter().copied().map(Key).collect())
    }

    /// Gives `visit` each chunk in order, once it has been checked.
    pub fn stream(&self, pack: &Pack, path: &Path, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.chunks(pack, path)?.into_iter().try_for_each(|key| visit(&pack.read(key, path)?))
    }
}

impl Manifest {
    pub fn load(pack: &Pack, key: Key) -> Result<Self> {
        pack.decode(key, Path::new(""))
    }

    /// Looks `path` up among the extras, and then in the tree.
    pub fn node(&self, pack: &Pack, path: &Path) -> Result<Option<Node>> {
        match self.extras.get(path.as_os_str()) {
            Some(node) => Ok(node.clone()),
            None => self.in_tree(pack, path),
        }
    }

    /// Looks `path` up in the tree. A path beneath something skipped is `Skipped` too.
    pub fn in_tree(&self, pack: &Pack, path: &Path) -> Result<Option<Node>> {
        let mut node = Node::Directory { tree: self.tree, permissions: 0 };
        let mut reached = PathBuf::new();
        for name in path {
            let tree = match node {
                Node::Directory { tree, .. } => Tree::load(pack, tree, &reached)?,
                Node::Skipped(_) => break,
                Node::File { .. } | Node::Unsaved { .. } | Node::Symlink { .. } => return Ok(None),
            };
            let Some(found) = tree.find(pack, &reached, name)? else { return Ok(None) };
            node = found;
            reached.push(name);
        }
        Ok(Some(node))
    }
}

pub(super) fn is_skipped(node: &Option<Node>) -> bool {
    matches!(node, Some(Node::Skipped(_)))
}

pub(super) fn is_directory(node: &Option<Node>) -> bool {
    matches!(node, Some(Node::Directory { .. }))
}

/// Returns the content of a regular file, whether or not it is saved.
pub(super) fn content_of(node: &Option<Node>) -> Option<Content> {
    node.as_ref().and_then(Node::as_file).map(|(content, _)| content)
}

impl Node {
    /// Makes the node of a regular file. Set-id bits are not kept, since ownership is not.
    pub fn file(content: Content, stamp: &Stamp) -> Self {
        Self::File { content, permissions: stamp.permissions() & 0o777 }
    }

    /// The content and the permission bits of a regular file, whether or not it is saved.
    pub fn as_file(&self) -> Option<(Content, u32)> {
        match *self {
            Self::File { content, permissions } | Self::Unsaved { content, permissions } => {
                Some((content, permissions))
            }
            Self::Symlink { .. } | Self::Directory { .. } | Self::Skipped(_) => None,
        }
    }

    /// The key of a directory's entries.
    pub fn tree(&self) -> Option<Key> {
        if let Self::Directory { tree, .. } = self { Some(*tree) } else { None }
    }

    /// Whether two nodes stand for the same thing in a workspace, though one may be saved and the other not.
    pub fn are_alike(a: &Option<Self>, b: &Option<Self>) -> bool {
        let file = |node: &Option<Self>| node.as_ref().and_then(Self::as_file);
        a == b || file(a).is_some() && file(a) == file(b)
    }
}
