//! Looks at one directory, and decides for each entry whether it is held and must be read.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rustix::fs::FileType;
use rustix::io::Errno;

use super::Surveyor;
use super::cache::{self, Files};
use super::watch::Sentinel;
use crate::checkpoint::manifest::{Content, Node, SkipReason};
use crate::checkpoint::pack::Key;
use crate::directory::{Directory, Stamp};
use crate::git::{self, GIT};
use crate::linux::WatchId;
use crate::pool::{INLINE_ENTRIES, Pool};
use crate::rules::{Loader, Rules};

/// A deeper directory is skipped, which bounds the recursion of everything that reads trees.
const MAX_DEPTH: usize = 200;

/// How many hexadecimal digits end the name of the folder for one repository's worktrees.
const FOLDER_HASH_CHARS: usize = 12;

/// Whether the directory at an absolute `path` holds sessions' worktrees: it is `grinta/worktrees/NAME-HASH` in some
/// data directory. It is known by its shape, since each session may have another data directory. A symlink may have
/// given the directories above it other names, so it is also known by holding one of git's linked worktrees.
pub(crate) fn is_worktrees(path: &Path) -> bool {
    let hash = path.file_name().and_then(OsStr::to_str).and_then(|name| name.rsplit_once('-')).map(|(_, hash)| hash);
    let is_hash = |hash: &str| hash.len() == FOLDER_HASH_CHARS && hash.chars().all(|digit| digit.is_ascii_hexdigit());
    let holds_worktree = || {
        let mut entries = fs::read_dir(path).into_iter().flatten().flatten();
        entries.any(|entry| git::is_linked_worktree(&entry.path()))
    };
    hash.is_some_and(is_hash)
        && (path.parent().is_some_and(|parent| parent.ends_with("grinta/worktrees")) || holds_worktree())
}

/// One directory as a survey found it.
pub(super) struct Listing {
    /// The directory's path, relative to the workspace.
    pub path: PathBuf,
    /// The ignore rules in force inside the directory.
    pub rules: Rules,
    /// The entries, sorted by name. If there is a `tree` already, these are only those that may differ from it.
    pub items: Vec<Item>,
    /// The directory's stored tree: the last checkpoint's if it was watched, and the new one once it is saved.
    pub tree: Option<Key>,
    /// What the cache knew of the directory's files. It is taken when the tree is written.
    pub cached: Option<Files>,
    pub watch_id: Option<WatchId>,
    pub sentinels: Vec<Sentinel>,
}

/// One entry of a listed directory.
pub(super) struct Item {
    pub name: OsString,
    pub stamp: Stamp,
    pub state: State,
}

/// How far a survey has got with an entry.
pub(super) enum State {
    /// An entry whose node is known without reading it.
    Known(Node),
    /// A file that the cache does not know.
    Unread,
    /// A directory that waits for its turn. It stays so if the limit on files cuts it.
    Unlisted,
    /// A directory, by its index among the survey's listings.
    Listed(usize),
    /// An entry that vanished while the survey looked at it.
    Gone,
}

impl Listing {
    /// The position among the items, and the index among the survey's listings, of each listed subdirectory.
    pub fn subdirectories(&self) -> impl Iterator<Item = (usize, usize)> {
        self.items.iter().enumerate().filter_map(|(position, item)| match item.state {
            State::Listed(child) => Some((position, child)),
            State::Known(_) | State::Unread | State::Unlisted | State::Gone => None,
        })
    }
}

impl Item {
    /// The entry's size if it is a file that the checkpoint is to hold, and otherwise 0.
    pub fn held_bytes(&self) -> u64 {
        if matches!(self.state, State::Unread | State::Known(Node::File { .. })) { self.stamp.size } else { 0 }
    }

    pub fn is_unread(&self) -> bool {
        matches!(self.state, State::Unread)
    }

    pub fn is_hard_link(&self) -> bool {
        self.stamp.kind() == FileType::RegularFile && self.stamp.links > 1
    }
}

impl State {
    pub fn skipped(reason: SkipReason) -> Self {
        Self::Known(Node::Skipped(reason))
    }

    /// Gives the state of an entry that could not be read. A fault that is not the path's own, such as a lack of file
    /// descriptors, is returned, and fails the checkpoint.
    pub fn after(error: io::Error) -> io::Result<Self> {
        match Errno::from_io_error(&error) {
            Some(Errno::MFILE | Errno::NFILE | Errno::NOMEM) => Err(error),
            Some(Errno::NOENT) => Ok(Self::Gone),
            _ => Ok(Self::skipped(SkipReason::Unreadable)),
        }
    }
}

/// A directory that is to be listed.
pub(super) struct Waiting {
    pub path: PathBuf,
    /// The ignore rules that reach the directory from above.
    pub rules: Rules,
}

impl Surveyor<'_> {
    /// Lists one directory. Returns `None` if it alone has more entries than a checkpoint may hold.
    pub(super) fn list(&self, waiting: &Waiting, load: Loader, pool: &Pool) -> io::Result<Option<Listing>> {
        let path = waiting.path.clone();
        let directory = self.root.reach(&path)?;
        let absolute = self.path.join(&path);
        let mut sentinels = Vec::new();
        let (names, rules, tree, watch_id) = match self.watch.and_then(|watch| watch.known(&path)) {
            Some((known, touched)) => (touched, known.rules.clone(), Some(known.tree), Some(known.id)),
            None => {
                // The watch comes first, so a change is either in the listing or an event.
                let watch_id = self.watch.and_then(|watch| watch.enter(&directory));
                let entries = directory.list()?;
                if watch_id.is_some() && entries.iter().any(|entry| entry.0 == GIT) {
                    sentinels.push(Sentinel::at(git::excludes_file(&absolute)));
                }
                let rules = waiting.rules.within(&directory, &absolute, &entries, load);
                (entries.into_iter().map(|entry| entry.0).collect(), rules, None, watch_id)
            }
        };
        if names.len() as u64 > self.scan.limits.files {
            return Ok(None);
        }

        let cached = self.cache.directories.get(path.as_os_str());
        let examiner = Examiner { surveyor: self, directory, cached, path: &path, absolute: &absolute, rules: &rules };
        let examine = |name| examiner.examine(name);
        let mut items: Vec<Item> = if names.len() > 4 * INLINE_ENTRIES {
            pool.run(|| names.into_par_iter().map(examine).collect::<io::Result<_>>())?
        } else {
            names.into_iter().map(examine).collect::<io::Result<_>>()?
        };
        // A stamp may outlast the content that it names. Lookups with no system call between them are the quickest.
        for item in &mut items {
            if matches!(item.state, State::Known(Node::File { content, .. }) if !self.pack.contains(content.key)) {
                item.state = State::Unread;
            }
        }
        let linked = items.iter().filter(|item| watch_id.is_some() && item.is_hard_link());
        sentinels.extend(linked.map(|item| Sentinel { path: absolute.join(&item.name), stamp: Some(item.stamp) }));
        Ok(Some(Listing { path, rules, items, tree, cached: cached.cloned(), watch_id, sentinels }))
    }
}

/// Decides the state of each entry of one directory.
struct Examiner<'a> {
    surveyor: &'a Surveyor<'a>,
    directory: Directory,
    /// What the cache knows of the directory's files.
    cached: Option<&'a Files>,
    path: &'a Path,
    absolute: &'a Path,
    rules: &'a Rules,
}

impl Examiner<'_> {
    fn examine(&self, name: OsString) -> io::Result<Item> {
        let (stamp, state) = match self.directory.stamp(&name) {
            Ok(Some(stamp)) => (stamp, self.judge(&name, &stamp)?),
            Ok(None) => (Stamp::default(), State::Gone),
            // A dead mount must not cost the directory that it is in.
            Err(_) => (Stamp::default(), State::skipped(SkipReason::Unreadable)),
        };
        Ok(Item { name, stamp, state })
    }

    fn judge(&self, name: &OsStr, stamp: &Stamp) -> io::Result<State> {
        let Surveyor { state, scan, exceptions, .. } = self.surveyor;
        let ignored = |is_directory| {
            self.rules.ignores(self.absolute, name, is_directory) && !exceptions.held.contains(&self.path.join(name))
        };
        Ok(State::skipped(match stamp.kind() {
            _ if name == GIT => SkipReason::GitState,
            FileType::Directory if self.absolute.join(name) == *state => SkipReason::OwnState,
            FileType::Directory if is_worktrees(&self.absolute.join(name)) => SkipReason::Worktrees,
            FileType::Directory if ignored(true) => SkipReason::Ignored,
            FileType::Directory if self.path.iter().count() >= MAX_DEPTH => SkipReason::TooDeep,
            FileType::Directory => return Ok(State::Unlisted),
            FileType::RegularFile if stamp.size > scan.limits.ignored_file_bytes && ignored(false) => {
                SkipReason::Ignored
            }
            FileType::RegularFile if stamp.size > scan.limits.file_bytes => SkipReason::TooLarge,
            FileType::RegularFile => {
                let key = self.cached.and_then(|files| cache::find(files, name, stamp));
                let content = key.map(|key| Content { key, size: stamp.size });
                return Ok(content.map_or(State::Unread, |content| State::Known(Node::file(content, stamp))));
            }
            FileType::Symlink => {
                let target = self.directory.read_link(name);
                return target.map(|target| State::Known(Node::Symlink { target })).or_else(State::after);
            }
            _ => SkipReason::Special,
        }))
    }
}
