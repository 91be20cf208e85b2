//! Cuts a survey down to the limits on a whole checkpoint, the heaviest directories first.
//!
//! In each directory, the lighter parts are kept whole while they fit, and the rest share what remains. So a large data
//! directory never costs the source beside it, wherever the two lie and whatever their names.

use std::collections::BTreeSet;
use std::mem;
use std::path::PathBuf;

use super::Limits;
use super::listing::{Item, Listing, State};
use crate::checkpoint::SkipReason;

/// Marks as skipped whatever does not fit `limits`, except the paths in `held`.
pub(super) fn to_limits(listings: &mut [Listing], limits: Limits, held: &BTreeSet<PathBuf>) {
    let weights = subtree_weights(listings, |_| 1);
    Cutter { listings, weights, held }.fit_entries(0, limits.files);

    let weights = subtree_weights(listings, Item::held_bytes);
    Cutter { listings, weights, held }.fit_bytes(0, limits.total_bytes);
}

/// For each listing, adds up `weigh` over its items and over those of every listing beneath it.
pub(super) fn subtree_weights(listings: &[Listing], weigh: impl Fn(&Item) -> u64) -> Vec<u64> {
    let mut weights = vec![0; listings.len()];
    for (index, listing) in listings.iter().enumerate().rev() {
        let own: u64 = listing.items.iter().map(&weigh).sum();
        let beneath: u64 = listing.subdirectories().map(|(_, child)| weights[child]).sum();
        weights[index] = own + beneath;
    }
    weights
}

struct Cutter<'a> {
    listings: &'a mut [Listing],
    /// The weight of each listing's subtree, in the unit that is being fitted.
    weights: Vec<u64>,
    held: &'a BTreeSet<PathBuf>,
}

impl Cutter<'_> {
    /// Cuts subdirectories until the listing at `index` has at most `budget` entries, and returns how many it has. A
    /// directory is listed whole or not at all, since a missing name would pass for a deleted file.
    fn fit_entries(&mut self, index: usize, budget: u64) -> u64 {
        let own = self.listings[index].items.len() as u64;
        let parts =
            self.listings[index].subdirectories().map(|found @ (_, child)| (self.weights[child], found)).collect();

        own + divide(budget.saturating_sub(own), parts, |(position, child), share| {
            let listing = &self.listings[child];
            if listing.items.len() as u64 <= share || self.held.contains(&listing.path) {
                return self.fit_entries(child, share);
            }
            self.listings[index].items[position].state = State::Unlisted;
            self.discard(child);
            0
        })
    }

    /// Empties a listing and those beneath it, so that none of their files is read.
    fn discard(&mut self, index: usize) {
        for item in mem::take(&mut self.listings[index].items) {
            if let State::Listed(child) = item.state {
                self.discard(child);
            }
        }
    }

    /// Skips files until the listing at `index` holds at most `budget` bytes, and returns how many it holds.
    fn fit_bytes(&mut self, index: usize, budget: u64) -> u64 {
        let listing = &self.listings[index];
        let mut parts: Vec<_> = listing.subdirectories().map(|(_, child)| (self.weights[child], Some(child))).collect();
        // The directory's own files count as one part, or many middling files would each be lighter than a subdirectory.
        parts.push((listing.items.iter().map(Item::held_bytes).sum(), None));

        divide(budget, parts, |part, share| match part {
            Some(child) => self.fit_bytes(child, share),
            None => self.fit_own_files(index, share),
        })
    }

    /// Keeps the smallest of a listing's own files that fit in `budget`, and returns their size.
    fn fit_own_files(&mut self, index: usize, budget: u64) -> u64 {
        let Listing { path, items, .. } = &mut self.listings[index];
        let mut files: Vec<_> = items.iter_mut().filter(|item| item.held_bytes() > 0).collect();
        files.sort_by_key(|file| file.stamp.size);

        let mut used = 0;
        for file in files {
            if used + file.stamp.size <= budget {
                used += file.stamp.size;
            } else if !self.held.contains(&path.join(&file.name)) {
                file.state = State::skipped(SkipReason::TooManyBytes);
            }
        }
        used
    }
}

/// Divides `budget` among `parts`, each given after its weight, and returns how much was used. `fit` cuts a part that
/// does not fit whole down to a share, and returns how much of that share it used.
fn divide<T>(budget: u64, mut parts: Vec<(u64, T)>, mut fit: impl FnMut(T, u64) -> u64) -> u64 {
    parts.sort_by_key(|(weight, _)| *weight);
    let count = parts.len();
    let mut used = 0;
    for (position, (weight, part)) in parts.into_iter().enumerate() {
        let remaining = budget.saturating_sub(used);
        used += if weight <= remaining { weight } else { fit(part, remaining / (count - position) as u64) };
    }
    used
}
