//! Stores the files that a survey found to be new, then the trees that name them.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;
use rustix::fs::{FileType, OFlags};
use rustix::io::Errno;

use super::survey::{INLINE_ENTRIES, Item, Listing, State, Survey};
use super::{Cache, Scanner};
use crate::checkpoint::error::{At, Result};
use crate::checkpoint::pack::{Key, Kind};
use crate::checkpoint::tree::{Content, Node, SkipReason, Skipped, Tree};
use crate::directory::{Directory, Stamp};
use crate::scope::split;

/// Up to this many new bytes, the calling thread reads them.
const INLINE_BYTES: u64 = 1 << 20;

fn is_unread(item: &Item) -> bool {
    matches!(item.state, State::Unread)
}

impl Scanner<'_> {
    /// Returns how many files were read.
    pub(super) fn read_files(&self, root: &Directory, survey: &mut Survey) -> Result<u64> {
        let unread = survey.listings.iter().flat_map(|listing| &listing.items).filter(|item| is_unread(item));
        let (total, bytes) = unread.fold((0, 0), |(files, bytes), item| (files + 1, bytes + item.stamp.size));
        let inline = total <= INLINE_ENTRIES as u64 && bytes <= INLINE_BYTES;
        let done = AtomicU64::new(0);

        let read_listing = |Listing { path, inode, items }: &mut Listing| {
            if !items.iter().any(is_unread) {
                return Ok(());
            }
            let directory = root.revisit(path, *inode);
            let read_item = |item: &mut Item| {
                let saved = match &directory {
                    Ok(directory) => self.save_file(directory, &item.name, &mut item.stamp)?,
                    Err(error) => Err(Errno::from_io_error(error).unwrap_or(Errno::STALE).into()),
                };
                item.state = saved.map(State::Known).or_else(State::after).at(self.root)?;
                (self.scan.progress)(done.fetch_add(1, Ordering::Relaxed) + 1, total);
                Ok(())
            };
            match inline {
                true => items.iter_mut().filter(|item| is_unread(item)).try_for_each(read_item),
                false => items.par_iter_mut().filter(|item| is_unread(item)).try_for_each(read_item),
            }
        };
        match inline {
            true => survey.listings.iter_mut().try_for_each(read_listing)?,
            false => survey.listings.par_iter_mut().try_for_each(read_listing)?,
        }
        Ok(total)
    }

    /// Sets `stamp` to the one that the file had before it was read. The outer error is the store's.
    fn save_file(&self, directory: &Directory, name: &OsStr, stamp: &mut Stamp) -> Result<io::Result<Node>> {
        let file = match directory.open_file(name, OFlags::RDONLY) {
            Ok((file, opened)) => {
                *stamp = opened;
                file
            }
            Err(error) => return Ok(Err(error)),
        };
        let limit = self.scan.limits.file_bytes;
        let put = |kind, content: &[u8]| self.batch.put(kind, content);
        Ok(Content::split(file.take(limit.saturating_add(1)), stamp.size, put)?.map(|content| {
            match content.size > limit {
                true => Node::Skipped(SkipReason::TooLarge),
                false => Node::file(content, stamp),
            }
        }))
    }

    /// Returns the root's tree and all that was skipped, and fills `cache` for the next scan.
    pub(super) fn write_trees(&self, survey: Survey, cache: &mut Cache) -> Result<(Key, Vec<Skipped>)> {
        let mut keys = vec![Key([0; 32]); survey.listings.len()];
        let mut skipped = Vec::new();
        for (index, Listing { path, items, .. }) in survey.listings.into_iter().enumerate().rev() {
            let mut tree: Tree = Vec::with_capacity(items.len());
            let mut stamps = Vec::with_capacity(items.len());
            for Item { name, stamp, state } in items {
                let node = match state {
                    State::Known(node) => node,
                    State::Listed(child) => Node::Directory { tree: keys[child], permissions: stamp.permissions() },
                    State::Unlisted => Node::Skipped(SkipReason::TooManyFiles),
                    State::Gone => continue,
                    State::Unread => unreachable!("files are read before trees are written"),
                };
                if let Node::Skipped(reason) = node {
                    skipped.push(Skipped { path: path.join(&name).into(), reason });
                }
                tree.push((name, node));
                stamps.push(stamp);
            }
            keys[index] = self.batch.encode(Kind::Tree, &tree)?;

            let files = tree.into_iter().zip(stamps).filter_map(|((name, node), stamp)| {
                let Node::File { content, .. } = node else { return None };
                (content.size == stamp.size && cache.is_settled(&stamp)).then_some((name, stamp, content.key))
            });
            let files = files.collect();
            cache.directories.insert(path.into(), files);
        }
        Ok((keys[0], skipped))
    }

    /// Stores those of [`Scan::also`](super::Scan::also) that lie at or under a `skipped` path.
    pub(super) fn save_extras(
        &self,
        root: &Directory,
        skipped: &[Skipped],
    ) -> Result<BTreeMap<OsString, Option<Node>>> {
        let mut extras = BTreeMap::new();
        for path in self.scan.also {
            let skip = skipped.iter().find(|skip| path.starts_with(&skip.path));
            if skip.is_none_or(|skip| skip.reason == SkipReason::OwnState) {
                continue;
            }
            match self.save_extra(root, path)? {
                Ok(node) => extras.extend(node.map(|node| (path.into(), Some(node)))),
                Err(error) if error.kind() == io::ErrorKind::NotFound => extras.extend([(path.into(), None)]),
                Err(error) => drop(State::after(error).at(self.root)?),
            }
        }
        Ok(extras)
    }

    /// `None` for what cannot be held.
    fn save_extra(&self, root: &Directory, path: &Path) -> Result<io::Result<Option<Node>>> {
        let (parent, name) = split(path);
        let found = root.descend(parent).and_then(|parent| Ok((parent.stamp(name)?.ok_or(Errno::NOENT)?, parent)));
        let (mut stamp, parent) = match found {
            Ok(found) => found,
            Err(error) => return Ok(Err(error)),
        };
        Ok(match stamp.kind() {
            FileType::Symlink => parent.read_link(name).map(|target| Some(Node::Symlink { target })),
            FileType::RegularFile if stamp.size <= self.scan.limits.file_bytes => {
                self.save_file(&parent, name, &mut stamp)?.map(Some)
            }
            _ => Ok(None),
        })
    }
}
