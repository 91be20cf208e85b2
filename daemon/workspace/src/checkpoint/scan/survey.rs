//! Lists the workspace level by level and decides what to hold, without reading any file.
//!
//! Directories are listed in parallel but admitted in order, so a limit falls in the same place
//! each time.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::PathBuf;

use rayon::prelude::*;
use rustix::fs::FileType;
use rustix::io::Errno;

use super::{Cache, Scanner};
use crate::checkpoint::error::{Result, StoreError};
use crate::checkpoint::tree::{Content, Node, SkipReason};
use crate::directory::{Directory, Stamp};
use crate::rules::{GIT, Loader, Rules};

/// Up to this many entries, the calling thread does the work. It is quicker than waking the shared
/// pool, and a small workspace never waits behind a large one.
pub(super) const INLINE_ENTRIES: usize = 256;
/// How many directories are listed between two checks of the limits.
const ROUND_DIRECTORIES: usize = 512;
/// A deeper directory is skipped, which bounds the recursion of everything that reads trees.
const MAX_DEPTH: usize = 200;

pub(super) struct Survey {
    /// The root comes first, and each directory before those inside it.
    pub listings: Vec<Listing>,
}

pub(super) struct Listing {
    pub path: PathBuf,
    pub inode: u64,
    pub items: Vec<Item>,
}

pub(super) struct Item {
    pub name: OsString,
    pub stamp: Stamp,
    pub state: State,
}

pub(super) enum State {
    Known(Node),
    /// A file that the cache does not know.
    Unread,
    /// A directory that waits for its turn. It stays so if the limit on files comes first.
    Unlisted,
    /// A directory, by its index in [`Survey::listings`].
    Listed(usize),
    /// It went away during the scan.
    Gone,
}

impl State {
    pub fn skipped(reason: SkipReason) -> Self {
        Self::Known(Node::Skipped(reason))
    }

    /// Only a fault of the path itself is passed over. Any other, such as a lack of file
    /// descriptors, fails the checkpoint.
    pub fn after(error: io::Error) -> io::Result<Self> {
        match Errno::from_io_error(&error) {
            Some(Errno::MFILE | Errno::NFILE | Errno::NOMEM) => Err(error),
            Some(Errno::NOENT) => Ok(Self::Gone),
            _ => Ok(Self::skipped(SkipReason::Unreadable)),
        }
    }
}

struct Waiting {
    path: PathBuf,
    inode: u64,
    rules: Rules,
    /// The listing and the item that stand for this directory.
    parent: (usize, usize),
}

impl Survey {
    pub fn of(scanner: &Scanner, root: &Directory, next: &Cache) -> Result<Self> {
        let failed = |source| StoreError::NoWorkspace { root: scanner.root.to_owned(), source };
        let load = |directory: &Directory, name: &OsStr| next.rules(scanner.cache, directory, name);
        let rules = Rules::above(scanner.root, scanner.root, &load);
        let inode = Stamp::of(root).map_err(failed)?.inode;
        let mut queue = VecDeque::from([Waiting { path: PathBuf::new(), inode, rules, parent: (0, 0) }]);
        let mut listings: Vec<Listing> = Vec::new();
        let limits = scanner.scan.limits;
        let (mut files, mut bytes) = (0, 0);
        let mut is_full = false;

        while !queue.is_empty() && !is_full {
            let inline = files as usize + queue.len() < INLINE_ENTRIES;
            let round: Vec<_> = queue.drain(..if inline { 1 } else { queue.len().min(ROUND_DIRECTORIES) }).collect();
            let list = |waiting| scanner.list(root, waiting, limits.files - files, &load);
            let listed: Vec<_> =
                if inline { round.iter().map(list).collect() } else { round.par_iter().map(list).collect() };

            for (Waiting { path, inode, parent, .. }, listed) in round.into_iter().zip(listed) {
                let index = listings.len();
                let (rules, mut items) = match listed {
                    Ok(Some(listed)) if files + listed.1.len() as u64 <= limits.files => listed,
                    Ok(_) if index == 0 => return Err(StoreError::TooManyFiles(limits.files)),
                    Ok(_) => {
                        is_full = true;
                        continue;
                    }
                    Err(error) if index == 0 => return Err(failed(error)),
                    Err(error) => {
                        listings[parent.0].items[parent.1].state = State::after(error).map_err(failed)?;
                        continue;
                    }
                };
                files += items.len() as u64;
                for (position, Item { name, stamp, state }) in items.iter_mut().enumerate() {
                    match state {
                        State::Unlisted => queue.push_back(Waiting {
                            path: path.join(name),
                            inode: stamp.inode,
                            rules: rules.clone(),
                            parent: (index, position),
                        }),
                        State::Unread | State::Known(Node::File { .. }) if bytes + stamp.size > limits.total_bytes => {
                            *state = State::skipped(SkipReason::TooManyBytes);
                        }
                        State::Unread | State::Known(Node::File { .. }) => bytes += stamp.size,
                        State::Known(_) | State::Listed(_) | State::Gone => {}
                    }
                }
                if index > 0 {
                    listings[parent.0].items[parent.1].state = State::Listed(index);
                }
                listings.push(Listing { path, inode, items });
            }
        }
        Ok(Self { listings })
    }
}

impl Scanner<'_> {
    /// `None` if the directory has more than `room` entries.
    fn list(
        &self,
        root: &Directory,
        waiting: &Waiting,
        room: u64,
        load: Loader,
    ) -> io::Result<Option<(Rules, Vec<Item>)>> {
        let directory = root.revisit(&waiting.path, waiting.inode)?;
        let entries = directory.list()?;
        if entries.len() as u64 > room {
            return Ok(None);
        }
        let absolute = self.root.join(&waiting.path);
        let rules = waiting.rules.within(&directory, &absolute, &entries, load);
        let cached = self.cache.directories.get(waiting.path.as_os_str());
        let limits = self.scan.limits;

        let judge = |name: &OsStr, stamp: &Stamp| {
            let ignored = |is_directory| {
                rules.ignores(&absolute.join(name), is_directory) && !self.unignored.contains(&waiting.path.join(name))
            };
            Ok(State::skipped(match stamp.kind() {
                _ if name == GIT => SkipReason::GitState,
                FileType::Directory if absolute.join(name) == self.state => SkipReason::OwnState,
                FileType::Directory if ignored(true) => SkipReason::Ignored,
                FileType::Directory if waiting.path.iter().count() >= MAX_DEPTH => SkipReason::TooDeep,
                FileType::Directory => return Ok(State::Unlisted),
                FileType::RegularFile if stamp.size > limits.ignored_file_bytes && ignored(false) => {
                    SkipReason::Ignored
                }
                FileType::RegularFile if stamp.size > limits.file_bytes => SkipReason::TooLarge,
                FileType::RegularFile => {
                    let known = cached.and_then(|files| Cache::find(files, name, stamp));
                    let key = known.filter(|&key| self.batch.pack.contains(key));
                    let content = key.map(|key| Content { key, size: stamp.size });
                    return Ok(content.map_or(State::Unread, |content| State::Known(Node::file(content, stamp))));
                }
                FileType::Symlink => {
                    let target = directory.read_link(name);
                    return target.map(|target| State::Known(Node::Symlink { target })).or_else(State::after);
                }
                _ => SkipReason::Special,
            }))
        };
        let examine = |(name, _): (OsString, FileType)| match directory.stamp(&name) {
            Ok(stamp) => stamp.map(|stamp| Ok(Item { state: judge(&name, &stamp)?, name, stamp })),
            // A dead mount must not cost the directory that it is in.
            Err(_) => Some(Ok(Item { name, stamp: Stamp::default(), state: State::skipped(SkipReason::Unreadable) })),
        };
        let items: io::Result<Vec<Item>> = match entries.len() > 4 * INLINE_ENTRIES {
            true => entries.into_par_iter().filter_map(examine).collect(),
            false => entries.into_iter().filter_map(examine).collect(),
        };
        Ok(Some((rules, items?)))
    }
}
