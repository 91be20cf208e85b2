//! Lists the workspace level by level and decides what to hold, without reading any file.
//!
//! Directories are listed in parallel but admitted in order, so a limit falls in the same place each time.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::cache::Moment;
use super::listing::{Item, Listing, State, Waiting};
use super::{Cache, Exceptions, Scan, Watch, cut};
use crate::checkpoint::error::{Result, StoreError};
use crate::checkpoint::pack::Pack;
use crate::directory::Directory;
use crate::pool::{INLINE_ENTRIES, Pool};
use crate::rules::{Loader, Rules};

/// How many directories are listed between two checks of the limits.
const ROUND_DIRECTORIES: usize = 512;
/// Past the limit on files, a survey lists as many again, and at least this many, to learn which directories are heavy.
const MIN_LOOKAHEAD_ENTRIES: u64 = 50_000;
/// How many times during that look ahead the waiting directories are sorted anew, the lightest subtrees first.
const LOOKAHEAD_SORTS: u64 = 8;

/// What a survey needs in order to run.
pub(crate) struct Surveyor<'a> {
    pub root: &'a Directory,
    /// The absolute path of the workspace.
    pub path: &'a Path,
    /// The absolute path of the state directory, which is never saved.
    pub state: &'a Path,
    pub scan: Scan<'a>,
    pub exceptions: &'a Exceptions,
    pub cache: &'a Cache,
    pub pack: &'a Pack,
    /// In a directory that this watch knows, only the touched names are looked at. Other directories are added to it.
    pub watch: Option<&'a Watch>,
}

/// Every directory that was listed, and what is to be done with each entry.
pub(crate) struct Survey {
    /// The listed directories. The root comes first, and each directory before those inside it.
    pub(super) listings: Vec<Listing>,
    pub(super) totals: Totals,
    pub(super) began: Moment,
    pub(super) pool: Pool,
    /// Whether the workspace is past a limit on the whole checkpoint.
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

/// A directory that waits to be listed, and the entry that stands for it in its parent.
struct Queued {
    waiting: Waiting,
    /// The index of the parent's listing. The root has none.
    parent: Option<usize>,
    /// The index of the directory's item in that listing.
    position: usize,
}

/// A survey that is under way.
struct Walk<'a> {
    surveyor: &'a Surveyor<'a>,
    load: Loader<'a>,
    pool: &'a Pool,
    queue: VecDeque<Queued>,
    listings: Vec<Listing>,
    /// For each listing, the index of its parent's.
    parents: Vec<Option<usize>>,
    totals: Totals,
    /// Whether one directory alone had more entries than the limit.
    has_met_oversized: bool,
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
    /// Surveys the workspace. If it is past a limit, its heaviest directories are cut until it fits.
    pub fn run(&self) -> Result<Survey> {
        let mut survey = self.survey(true)?;
        if survey.is_cut {
            cut::to_limits(&mut survey.listings, self.scan.limits, &self.exceptions.held);
        }
        Ok(survey)
    }

    /// Surveys the workspace, and gives up as soon as it meets an error or a limit.
    pub fn run_within_limits(&self) -> Option<Survey> {
        self.survey(false).ok().filter(|survey| !survey.is_cut)
    }

    fn survey(&self, looks_past_limit: bool) -> Result<Survey> {
        let began = Moment::now();
        let cache = Cache::default();
        let pool = Pool::default();
        let load = |directory: &Directory, name: &OsStr| cache.rules(self.cache, began, directory, name);

        let is_whole = self.watch.is_none_or(|watch| watch.known(Path::new("")).is_none());
        let rules = if is_whole { Rules::above(self.path, self.path, &load) } else { Rules::default() };
        let root = Queued { waiting: Waiting { path: PathBuf::new(), rules }, parent: None, position: 0 };
        let mut walk = Walk {
            surveyor: self,
            load: &load,
            pool: &pool,
            queue: VecDeque::from([root]),
            listings: Vec::new(),
            parents: Vec::new(),
            totals: self.watch.map(Watch::totals).unwrap_or_default(),
            has_met_oversized: false,
        };
        walk.up_to_limit()?;
        if looks_past_limit {
            walk.past_limit()?;
        }

        let is_cut = walk.is_full() || walk.has_met_oversized || walk.totals.bytes > self.scan.limits.total_bytes;
        let Walk { listings, totals, .. } = walk;
        Ok(Survey { listings, totals, began, pool, is_cut, is_whole, cache })
    }

    fn no_workspace(&self, source: std::io::Error) -> StoreError {
        StoreError::NoWorkspace { root: self.path.to_owned(), source }
    }
}

impl Walk<'_> {
    fn is_full(&self) -> bool {
        self.totals.files > self.surveyor.scan.limits.files
    }

    fn list(&self, queued: &Queued) -> std::io::Result<Option<Listing>> {
        self.surveyor.list(&queued.waiting, self.load, self.pool)
    }

    /// Lists breadth first, until nothing waits or the limit on files is passed.
    fn up_to_limit(&mut self) -> Result<()> {
        let files_before = self.totals.files;
        while !self.queue.is_empty() && !self.is_full() {
            self.surveyor.scan.require_wanted()?;
            let is_small = (self.totals.files - files_before) as usize + self.queue.len() < INLINE_ENTRIES;
            let count = if is_small { 1 } else { self.queue.len().min(ROUND_DIRECTORIES) };
            let round: Vec<_> = self.queue.drain(..count).collect();

            let Self { surveyor, load, pool, .. } = *self;
            let list = |queued: &Queued| surveyor.list(&queued.waiting, load, pool);
            let listed: Vec<_> = if is_small {
                round.iter().map(list).collect()
            } else {
                pool.run(|| round.par_iter().map(list).collect())
            };
            for (queued, listed) in round.into_iter().zip(listed) {
                let children = self.admit(queued, listed)?;
                self.queue.extend(children);
            }
        }
        Ok(())
    }

    /// Lists on, depth first and the lightest subtrees first, so that they are whole before the look ahead ends.
    fn past_limit(&mut self) -> Result<()> {
        let stretch = self.surveyor.scan.limits.files.max(MIN_LOOKAHEAD_ENTRIES) / LOOKAHEAD_SORTS;
        for _ in 0..LOOKAHEAD_SORTS {
            if self.queue.is_empty() {
                break;
            }
            self.put_lightest_first();
            let end = self.totals.files + stretch;
            while self.totals.files < end
                && let Some(queued) = self.queue.pop_front()
            {
                self.surveyor.scan.require_wanted()?;
                let listed = self.list(&queued);
                for child in self.admit(queued, listed)? {
                    self.queue.push_front(child);
                }
            }
        }
        Ok(())
    }

    /// Sorts the waiting directories by the weights of their ancestors so far, from the top down.
    fn put_lightest_first(&mut self) {
        let weights = cut::subtree_weights(&self.listings, |_| 1);
        let parents = &self.parents;
        self.queue.make_contiguous().sort_by_cached_key(|queued| {
            let ancestors = std::iter::successors(queued.parent, |&index| parents[index]);
            let mut key: Vec<u64> = ancestors.map(|index| weights[index]).collect();
            key.reverse();
            key
        });
    }

    /// Adds the outcome of listing one directory to the survey, and returns its subdirectories.
    fn admit(&mut self, queued: Queued, listed: std::io::Result<Option<Listing>>) -> Result<Vec<Queued>> {
        let index = self.listings.len();
        let listing = match (listed, queued.parent) {
            (Ok(Some(listing)), _) => listing,
            (Ok(None), None) => return Err(StoreError::TooManyFiles(self.surveyor.scan.limits.files)),
            (Ok(None), Some(_)) => {
                self.has_met_oversized = true;
                return Ok(Vec::new());
            }
            (Err(error), None) => return Err(self.surveyor.no_workspace(error)),
            (Err(error), Some(parent)) => {
                let state = State::after(error).map_err(|error| self.surveyor.no_workspace(error))?;
                self.listings[parent].items[queued.position].state = state;
                return Ok(Vec::new());
            }
        };

        let mut children = Vec::new();
        for (position, item) in listing.items.iter().enumerate() {
            self.totals.files += 1;
            self.totals.bytes += item.held_bytes();
            if let State::Unlisted = item.state {
                let path = listing.path.join(&item.name);
                let waiting = Waiting { path, rules: listing.rules.clone() };
                children.push(Queued { waiting, parent: Some(index), position });
            }
        }
        if let Some(parent) = queued.parent {
            self.listings[parent].items[queued.position].state = State::Listed(index);
        }
        self.listings.push(listing);
        self.parents.push(queued.parent);
        Ok(children)
    }
}
