//! How a directory's entries are stored.
//!
//! A large directory is spread over buckets by the hash of each name, so that a change to one entry
//! stores one bucket. The form depends only on the entries, so equal directories have equal keys.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::error::{Result, StoreError};
use super::manifest::Node;
use super::pack::{Batch, Key, Kind, Pack};

/// A directory with more entries is spread over buckets. The number is part of the format.
const MAX_PLAIN_ENTRIES: usize = 512;
/// How many buckets a large directory has. The number is part of the format.
const BUCKETS: usize = 128;

/// The names and nodes of a directory, sorted by name.
pub(super) type Entries = Vec<(OsString, Node)>;
/// A name and its new node, or `None` if the entry is gone.
pub(super) type Edit = (OsString, Option<Node>);

/// A stored directory.
pub(super) enum Tree {
    Plain(Entries),
    Spread(Buckets),
}

/// The parts of a large directory.
#[derive(Serialize, Deserialize)]
pub(super) struct Buckets {
    /// How many entries the buckets hold together.
    entries: usize,
    /// The key of each bucket, which is a plain tree.
    pub keys: Vec<Key>,
}

fn bucket_of(name: &OsStr) -> usize {
    crc32fast::hash(name.as_bytes()) as usize % BUCKETS
}

impl Tree {
    /// Reads a tree. `path` is the directory's, to be blamed if it is corrupt.
    pub fn load(pack: &Pack, key: Key, path: &Path) -> Result<Self> {
        if pack.kind(key) != Some(Kind::Buckets) {
            return pack.decode(key, path).map(Self::Plain);
        }
        let buckets: Buckets = pack.decode(key, path)?;
        if buckets.keys.len() != BUCKETS {
            return Err(StoreError::Corrupt(path.into()));
        }
        Ok(Self::Spread(buckets))
    }

    /// Stores a directory with these entries, and returns its key.
    pub fn write(batch: &Batch, entries: &Entries) -> Result<Key> {
        if entries.len() <= MAX_PLAIN_ENTRIES {
            return batch.encode(Kind::Tree, entries);
        }
        let mut buckets = vec![Vec::new(); BUCKETS];
        for entry in entries {
            buckets[bucket_of(&entry.0)].push(entry);
        }
        let keys = buckets.iter().map(|bucket| batch.encode(Kind::Tree, bucket)).collect::<Result<_>>()?;
        batch.encode(Kind::Buckets, &Buckets { entries: entries.len(), keys })
    }

    /// Stores the tree at `key` with `edits` made. The result is what [`Self::write`] would give, but only the buckets
    /// that change are read.
    pub fn patch(batch: &Batch, key: Key, path: &Path, edits: Vec<Edit>) -> Result<Key> {
        if edits.is_empty() {
            return Ok(key);
        }
        let mut buckets = match Self::load(batch.pack, key, path)? {
            Self::Spread(buckets) if buckets.entries > MAX_PLAIN_ENTRIES + edits.len() => buckets,
            tree => return Self::write(batch, &edited(tree.entries(batch.pack, path)?, edits)),
        };
        let mut by_bucket: BTreeMap<usize, Vec<Edit>> = BTreeMap::new();
        for edit in edits {
            by_bucket.entry(bucket_of(&edit.0)).or_default().push(edit);
        }
        for (index, edits) in by_bucket {
            let before: Entries = batch.pack.decode(buckets.keys[index], path)?;
            let others = buckets.entries.saturating_sub(before.len());
            let after = edited(before, edits);
            buckets.entries = others + after.len();
            buckets.keys[index] = batch.encode(Kind::Tree, &after)?;
        }
        batch.encode(Kind::Buckets, &buckets)
    }

    pub fn find(self, pack: &Pack, path: &Path, name: &OsStr) -> Result<Option<Node>> {
        let entries = match self {
            Self::Plain(entries) => entries,
            Self::Spread(buckets) => pack.decode(buckets.keys[bucket_of(name)], path)?,
        };
        Ok(entries.into_iter().find(|entry| entry.0 == name).map(|entry| entry.1))
    }

    /// Reads the entries of two trees, leaving out the buckets that they share.
    pub fn unshared([a, b]: [Self; 2], pack: &Pack, path: &Path) -> Result<[Entries; 2]> {
        match (a, b) {
            (Self::Spread(a), Self::Spread(b)) => {
                let (a, b): (Vec<_>, Vec<_>) = a.keys.into_iter().zip(b.keys).filter(|(a, b)| a != b).unzip();
                Ok([gather(pack, path, &a)?, gather(pack, path, &b)?])
            }
            (a, b) => Ok([a.entries(pack, path)?, b.entries(pack, path)?]),
        }
    }

    pub fn entries(self, pack: &Pack, path: &Path) -> Result<Entries> {
        match self {
            Self::Plain(entries) => Ok(entries),
            Self::Spread(buckets) => gather(pack, path, &buckets.keys),
        }
    }
}

/// Reads the entries of some buckets, sorted by name.
fn gather(pack: &Pack, path: &Path, buckets: &[Key]) -> Result<Entries> {
    let mut entries = Entries::new();
    for &bucket in buckets {
        entries.extend(pack.decode::<Entries>(bucket, path)?);
    }
    entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    Ok(entries)
}

fn edited(entries: Entries, edits: Vec<Edit>) -> Entries {
    let mut entries = BTreeMap::from_iter(entries);
    for (name, node) in edits {
        match node {
            Some(node) => entries.insert(name, node),
            None => entries.remove(&name),
        };
    }
    entries.into_iter().collect()
}
