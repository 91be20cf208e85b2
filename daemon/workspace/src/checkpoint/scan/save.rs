//! Stores the files that a survey found to be new, then the trees that name them.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;
use rustix::fs::{FileType, OFlags};
use rustix::io::Errno;

use super::cache::{Files, Moment};
use super::listing::{Item, Listing, State};
use super::{Exceptions, Scan, Skips, Survey};
use crate::checkpoint::companions;
use crate::checkpoint::error::{At, Result, StoreError};
use crate::checkpoint::manifest::{Content, Extras, Manifest, Node, SkipReason, Skipped};
use crate::checkpoint::pack::{Batch, Key};
use crate::checkpoint::tree::Tree;
use crate::directory::{Directory, Stamp};
use crate::git;
use crate::pool::INLINE_ENTRIES;
use crate::scope::split;

/// Up to this many new bytes, the calling thread reads them.
const INLINE_BYTES: u64 = 1 << 20;
/// A checkpoint names this many of its skipped paths, and counts the rest.
const MAX_NAMED_SKIPS: usize = 50;

/// Writes the objects of one checkpoint into a batch.
pub(crate) struct Saver<'a> {
    pub root: &'a Directory,
    /// The absolute path of the workspace.
    pub path: &'a Path,
    pub scan: Scan<'a>,
    /// The ignored files to save beside those of [`Scan::also`].
    pub carried: &'a [PathBuf],
    pub exceptions: &'a Exceptions,
    /// Whether files' content goes in the batch. Otherwise it is only hashed.
    pub saves_content: bool,
    pub batch: &'a Batch<'a>,
}

impl Saver<'_> {
    /// Saves all that the survey found, and returns the checkpoint's manifest. Each listing gets its tree in place of
    /// its items, and what they skip is added to `skips`.
    pub fn run(&self, survey: &mut Survey, skips: &mut Skips) -> Result<Manifest> {
        self.read_files(survey)?;
        let tree = self.write_trees(survey, skips)?;
        let extras = self.save_extras(skips)?;
        let mut named: Vec<_> = skips.iter().map(|(path, &reason)| (reason, path.as_os_str())).collect();
        named.sort_unstable_by_key(|&(reason, path)| (!reason.is_surprising(), reason, path));
        named.truncate(MAX_NAMED_SKIPS);
        let skipped = named.into_iter().map(|(reason, path)| Skipped { reason, path: path.into() }).collect();
        Ok(Manifest { tree, extras, skipped, skipped_count: skips.len() as u64, git_head: git::head(self.path) })
    }

    /// Reads and stores every file that the cache did not know.
    fn read_files(&self, survey: &mut Survey) -> Result<()> {
        let total = survey.unread().count() as u64;
        let inline = total <= INLINE_ENTRIES as u64 && survey.unread().sum::<u64>() <= INLINE_BYTES;
        let done = AtomicU64::new(0);

        let read_listing = |Listing { path, items, .. }: &mut Listing| {
            if !items.iter().any(Item::is_unread) {
                return Ok(());
            }
            let directory = self.root.reach(path);
            let mut listed: Vec<_> = items.iter().map(Listed::of).collect();
            let read_item = |(item, listed): (&mut Item, &mut Listed)| {
                if !item.is_unread() {
                    return Ok(());
                }
                let saved = match &directory {
                    Ok(directory) => self.save_file(directory, &item.name, &mut item.stamp, &mut listed.is_database)?,
                    Err(error) => Err(Errno::from_io_error(error).unwrap_or(Errno::STALE).into()),
                };
                item.state = saved.map(State::Known).or_else(State::after).at(self.path)?;
                (self.scan.progress)(done.fetch_add(1, Ordering::Relaxed) + 1, total);
                Ok(())
            };
            if inline {
                items.iter_mut().zip(&mut listed).try_for_each(read_item)?;
            } else {
                items.par_iter_mut().zip(&mut listed).try_for_each(read_item)?;
            }

            // A copy of a database is sound only if none of its files was written between the listing and now.
            for position in databases_among(items, &listed) {
                let now = directory.as_ref().ok().and_then(|directory| directory.stamp(&items[position].name).ok()?);
                if now != Some(listed[position].stamp) {
                    items[position].state = State::skipped(SkipReason::BeingWritten);
                }
            }
            Ok::<_, StoreError>(())
        };
        if inline {
            survey.listings.iter_mut().try_for_each(read_listing)
        } else {
            survey.pool.run(|| survey.listings.par_iter_mut().try_for_each(read_listing))
        }
    }

    /// Stores one file, and sets `stamp` to the one that it had before it was read. It sets `is_database` if the content
    /// shows that. The outer error is the store's, and the inner one the file's.
    fn save_file(
        &self,
        directory: &Directory,
        name: &OsStr,
        stamp: &mut Stamp,
        is_database: &mut bool,
    ) -> Result<io::Result<Node>> {
        let file = match directory.open_file(name, OFlags::RDONLY) {
            Ok((file, opened)) => {
                *stamp = opened;
                file
            }
            Err(error) => return Ok(Err(error)),
        };
        let limit = self.scan.limits.file_bytes;
        let mut is_in_pack = true;
        let put = |kind, content: &[u8]| {
            self.scan.require_wanted()?;
            *is_database |= content.starts_with(companions::SQLITE_HEADER);
            if self.saves_content {
                return self.batch.put(kind, content);
            }
            let key = Key::of(kind, content);
            is_in_pack &= self.batch.pack.contains(key);
            Ok(key)
        };
        let content = Content::split(file.take(limit.saturating_add(1)), stamp.size, put)?;

        Ok(content.map(|content| match Node::file(content, stamp) {
            _ if content.size > limit => Node::Skipped(SkipReason::TooLarge),
            Node::File { content, permissions } if !is_in_pack => Node::Unsaved { content, permissions },
            node => node,
        }))
    }

    /// Stores a tree for each listing, the deepest first, and fills the survey's cache. Returns the root's tree.
    fn write_trees(&self, survey: &mut Survey, skips: &mut Skips) -> Result<Key> {
        let Survey { listings, began, pool, cache, .. } = survey;
        // The listings from this index on have their trees.
        let mut end = listings.len();
        while end > 0 {
            let (waiting, written) = listings.split_at_mut(end);
            let is_ready = |listing: &&Listing| listing.subdirectories().all(|(_, child)| child >= end);
            let start = end - waiting.iter().rev().take_while(is_ready).count();
            let ready = &mut waiting[start..];

            let tree_of = |child: usize| written[child - end].tree.expect("a directory is written before its parent");
            let write = |listing: &mut Listing| self.write_tree(listing, *began, &tree_of);
            let outcomes: Vec<_> = if pool.is_started() {
                pool.run(|| ready.par_iter_mut().map(write).collect())
            } else {
                ready.iter_mut().map(write).collect()
            };
            for (listing, outcome) in ready.iter().zip(outcomes) {
                let Written { files, skipped } = outcome?;
                skips.extend(skipped);
                if !files.is_empty() {
                    cache.directories.insert(listing.path.clone().into(), files);
                }
            }
            end = start;
        }
        Ok(listings[0].tree.expect("every listing has been written"))
    }

    /// Gives one listing its tree in place of its items. `tree_of` finds the tree of a subdirectory by its index.
    fn write_tree(&self, listing: &mut Listing, began: Moment, tree_of: &dyn Fn(usize) -> Key) -> Result<Written> {
        let Listing { path, items, tree, cached, .. } = listing;
        let mut edits = Vec::with_capacity(items.len());
        let mut written = Written { files: trusted_files(items, began, cached.take()), skipped: Vec::new() };
        for Item { name, stamp, state } in mem::take(items) {
            let node = match state {
                State::Known(node) => Some(node),
                State::Listed(child) => {
                    Some(Node::Directory { tree: tree_of(child), permissions: stamp.permissions() })
                }
                State::Unlisted => Some(Node::Skipped(SkipReason::TooManyFiles)),
                State::Gone => None,
                State::Unread => unreachable!("files are read before trees are written"),
            };
            if let Some(Node::Skipped(reason)) = node {
                written.skipped.push((path.join(&name), reason));
            }
            let node = node.map(|node| self.with_true_permissions(node, path, &name));
            edits.push((name, node));
        }
        *tree = Some(match *tree {
            Some(earlier) => Tree::patch(self.batch, earlier, path, edits)?,
            None => {
                Tree::write(self.batch, &edits.into_iter().filter_map(|(name, node)| Some((name, node?))).collect())?
            }
        });
        Ok(written)
    }

    /// Gives a node the mode that its entry had before it was made readable for this scan, if it was.
    fn with_true_permissions(&self, mut node: Node, directory: &Path, name: &OsStr) -> Node {
        let opened = &self.exceptions.permissions;
        let Some(&original) = (!opened.is_empty()).then(|| opened.get(&directory.join(name))).flatten() else {
            return node;
        };
        match &mut node {
            Node::File { permissions, .. } | Node::Unsaved { permissions, .. } => *permissions = original & 0o777,
            Node::Directory { permissions, .. } => *permissions = original,
            Node::Symlink { .. } | Node::Skipped(_) => {}
        }
        node
    }

    /// Stores the files that were asked for by name and that lie at or under a skipped path.
    fn save_extras(&self, skips: &Skips) -> Result<Extras> {
        let mut extras = Extras::new();
        for path in self.scan.also.iter().chain(self.carried) {
            let reason = path.ancestors().find_map(|path| skips.get(path));
            let is_barred = matches!(reason, None | Some(SkipReason::OwnState | SkipReason::Worktrees));
            if is_barred || extras.contains_key(path.as_os_str()) {
                continue;
            }
            match self.save_extra(path)? {
                Ok(Some(node)) => {
                    let (parent, name) = split(path);
                    extras.insert(path.into(), Some(self.with_true_permissions(node, parent, name)));
                }
                Ok(None) => {}
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    extras.insert(path.into(), None);
                }
                Err(error) => {
                    State::after(error).at(self.path)?;
                }
            }
        }
        Ok(extras)
    }

    /// Stores one file that the tree skips. Returns `None` if it is too large, or neither a file nor a symlink.
    fn save_extra(&self, path: &Path) -> Result<io::Result<Option<Node>>> {
        let (parent, name) = split(path);
        let found = self.root.descend(parent).and_then(|parent| Ok((parent.stamp(name)?.ok_or(Errno::NOENT)?, parent)));
        let (mut stamp, parent) = match found {
            Ok(found) => found,
            Err(error) => return Ok(Err(error)),
        };
        Ok(match stamp.kind() {
            FileType::Symlink => parent.read_link(name).map(|target| Some(Node::Symlink { target })),
            FileType::RegularFile if stamp.size <= self.scan.limits.file_bytes => {
                self.save_file(&parent, name, &mut stamp, &mut false)?.map(Some)
            }
            _ => Ok(None),
        })
    }
}

/// What writing one directory's tree has learnt.
struct Written {
    files: Files,
    skipped: Vec<(PathBuf, SkipReason)>,
}

/// Picks the files whose stamps can vouch for their content. It returns `cached` if that holds the same ones.
fn trusted_files(items: &[Item], began: Moment, cached: Option<Files>) -> Files {
    let trusted = items.iter().filter_map(|item| match item.state {
        State::Known(Node::File { content, .. })
            if content.size == item.stamp.size && began.has_settled(&item.stamp) =>
        {
            Some((item, content.key))
        }
        _ => None,
    });
    let count = trusted.clone().count();
    if let Some(cached) = cached
        && cached.len() == count
        && cached
            .iter()
            .zip(trusted.clone())
            .all(|(old, (item, key))| old.0 == item.name && old.1 == item.stamp && old.2 == key)
    {
        return cached;
    }
    let mut files = Vec::with_capacity(count);
    files.extend(trusted.map(|(item, key)| (item.name.clone(), item.stamp, key)));
    files.into()
}

/// What is kept of an entry while the files of its directory are read.
struct Listed {
    /// The stamp that it had when the directory was listed.
    stamp: Stamp,
    was_unread: bool,
    /// Whether its name or its content shows that it is a database, or a part of one.
    is_database: bool,
}

impl Listed {
    fn of(item: &Item) -> Self {
        Self { stamp: item.stamp, was_unread: item.is_unread(), is_database: companions::is_database(&item.name) }
    }
}

/// Returns the positions of the files that belong to a database of which some part has just been read.
fn databases_among(items: &[Item], listed: &[Listed]) -> Vec<usize> {
    let mut positions = Vec::new();
    for (item, _) in items.iter().zip(listed).filter(|(_, listed)| listed.is_database) {
        let names = companions::family(&item.name);
        let family = names.iter().filter_map(|name| items.binary_search_by(|item| item.name.cmp(name)).ok());
        if family.clone().any(|position| listed[position].was_unread) {
            positions.extend(family);
        }
    }
    let is_held = |position: usize| matches!(&items[position].state, State::Known(node) if node.as_file().is_some());
    positions.retain(|&position| listed[position].was_unread || is_held(position));
    positions
}
