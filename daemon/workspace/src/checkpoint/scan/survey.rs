//! Lists the workspace level by level and decides what to hold, without reading any file.
//!
//! Directories are listed in parallel but admitted in order, so a limit falls in the same place
//! each time.

use std::collections::{BTreeSet, VecDeque};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::cache::Moment;
use super::listing::{Item, Listing, State, Waiting};
use super::{Cache, INLINE_ENTRIES, Scan, Watch};
use crate::checkpoint::error::{Result, StoreError};
use crate::checkpoint::manifest::{Node, SkipReason};
use crate::checkpoint::pack::Pack;
use crate::checkpoint::pool::Pool;
use crate::directory::{Directory, Stamp};
use crate::rules::Rules;

/// How many directories are listed between two checks of the limits.
const ROUND_DIRECTORIES: usize = 512;

/// What a survey needs in order to run.
pub(crate) struct Surveyor<'a> {
    pub root: &'a Directory,
    /// The absolute path of the workspace.
    pub path: &'a Path,
    pub state: &'a Path,
    pub scan: Scan<'a>,
    /// Paths to which the ignore rules do not apply.
    pub unignored: &'a BTreeSet<PathBuf>,
    pub cache: &'a Cache,
    pub pack: &'a Pack,
    /// In a directory that it knows, only the touched names are looked at. Others are added to it.
    pub watch: Option<&'a Watch>,
}

/// Every directory that was listed, and what is to be done with each entry.
pub(crate) struct Survey {
    /// The listed directories. The root comes first, and each directory before those inside it.
    pub(super) listings: Vec<Listing>,
    pub(super) totals: Totals,
    pub(super) began: Moment,
    pub(super) pool: Pool,
    /// Whether something was skipped for a limit on the whole checkpoint.
    pub is_cut: bool,
    /// Whether it looked at everything, and not only where a watch saw changes.
    pub is_whole: bool,
    /// What this survey has learnt, for the next one.
    pub cache: Cache,
}

/// What counts against the limits on a whole checkpoint.
#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    files: u64,
    bytes: u64,
}

impl Survey {
    fn items(&self) -> impl Iterator<Item = &Item> {
        self.listings.iter().flat_map(|listing| &listing.items)
    }

    /// The size of each file that must be read.
    pub fn unread(&self) -> impl Iterator<Item = u64> {
        self.items().filter(|item| item.is_unread()).map(|item| item.stamp.size)
    }

    pub fn has_hard_links(&self) -> bool {
        self.items().any(Item::is_hard_link)
    }
}

impl Surveyor<'_> {
    pub fn run(&self) -> Result<Survey> {
        let failed = |source| StoreError::NoWorkspace { root: self.path.to_owned(), source };
        let began = Moment::now();
        let cache = Cache::default();
        let pool = Pool::default();
        let limits = self.scan.limits;
        let load = |directory: &Directory, name: &OsStr| cache.rules(self.cache, began, directory, name);
        let is_whole = self.watch.is_none_or(|watch| watch.known(Path::new("")).is_none());
        let rules = if is_whole { Rules::above(self.path, self.path, &load) } else { Rules::default() };
        let root = Waiting { path: PathBuf::new(), inode: Stamp::of(self.root).map_err(failed)?.inode, rules };
        // With each directory go the listing and the item that stand for it.
        let mut queue = VecDeque::from([(root, (0, 0))]);
        let mut listings: Vec<Listing> = Vec::new();
        let mut totals = self.watch.map(Watch::totals).unwrap_or_default();
        let mut seen = 0;
        let mut is_full = false;
        let mut is_cut = false;

        while !queue.is_empty() && !is_full {
            self.scan.require_wanted()?;
            let inline = seen + queue.len() < INLINE_ENTRIES;
            let round: Vec<_> = queue.drain(..if inline { 1 } else { queue.len().min(ROUND_DIRECTORIES) }).collect();
            let list = |(waiting, _): &(Waiting, _)| self.list(waiting, limits.files - totals.files, &load, &pool);
            let listed: Vec<_> = if inline {
                round.iter().map(list).collect()
            } else {
                pool.run(|| round.par_iter().map(list).collect())
            };

            for ((_, parent), listed) in round.into_iter().zip(listed) {
                let index = listings.len();
                let mut listing = match listed {
                    Ok(Some(listing)) if totals.files + listing.items.len() as u64 <= limits.files => listing,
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
                seen += listing.items.len();
                totals.files += listing.items.len() as u64;
                for (position, Item { name, stamp, state }) in listing.items.iter_mut().enumerate() {
                    match state {
                        State::Unlisted => {
                            let path = listing.path.join(name);
                            let rules = listing.rules.clone();
                            queue.push_back((Waiting { path, inode: stamp.inode, rules }, (index, position)));
                        }
                        State::Unread | State::Known(Node::File { .. })
                            if totals.bytes + stamp.size > limits.total_bytes =>
                        {
                            *state = State::skipped(SkipReason::TooManyBytes);
                            is_cut = true;
                        }
                        State::Unread | State::Known(Node::File { .. }) => totals.bytes += stamp.size,
                        State::Known(_) | State::Listed(_) | State::Gone => {}
                    }
                }
                if index > 0 {
                    listings[parent.0].items[parent.1].state = State::Listed(index);
                }
                listings.push(listing);
            }
        }
        Ok(Survey { listings, totals, began, pool, is_cut: is_cut || is_full, is_whole, cache })
    }
}
