//! Finds the objects that no checkpoint needs and gives their space back, and checks those that remain.
//!
//! Invariant: giving space back needs no free space, so it works on a disk that is full.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::PathBuf;

use super::error::{At, Result};
use super::ledger::Entry;
use super::pack::{Key, Kind, RESERVED_DISK_BYTES};
use super::reach::Reach;
use super::retention::SLACK;
use super::{CheckpointId, Pruned, Store};

/// An upper bound on what one claim takes in the pack.
const CLAIM_BYTES: u64 = 256;
/// Rewriting the pack leaves at least this much free, so that other writers on the disk go on meanwhile.
const REWRITE_MARGIN_BYTES: u64 = 1 << 20;

/// What checking a store found.
#[derive(Clone, Debug)]
pub struct Health {
    /// How many checkpoints the store holds.
    pub checkpoints: usize,
    /// The size of the store.
    pub bytes: u64,
    /// Paths whose saved copy is corrupt in some checkpoint. The empty path is a checkpoint's own record.
    pub corrupt: BTreeSet<PathBuf>,
}

impl Store {
    /// Deletes the store if it holds no checkpoint and no restore is pending.
    pub fn remove_if_unused(&mut self) -> Result<()> {
        if self.ledger.accounts.is_empty() && self.pending_restore()?.is_none() {
            fs::remove_dir_all(&self.directory).at(&self.directory)?;
        }
        Ok(())
    }

    /// Whether the store's files have been deleted, by anyone, so that it must be opened again.
    pub fn is_removed(&self) -> bool {
        self.pack.is_deleted()
    }

    /// Reads every object of every checkpoint, and checks it against its hash.
    pub fn verify(&self) -> Result<Health> {
        let mut corrupt = self.reach_all(true)?.corrupt;
        for entry in self.pack.ledger::<Entry>() {
            if entry?.is_none() {
                corrupt.insert(PathBuf::new());
            }
        }
        Ok(Health { checkpoints: self.ledger.all().count(), bytes: self.bytes(), corrupt })
    }

    /// Ends these claims, each an owner and a checkpoint, and gives back the space that is then unused.
    pub(super) fn drop_claims(&mut self, dropped: Vec<(String, CheckpointId)>) -> Result<Pruned> {
        let checkpoints = dropped.len();
        let bytes_before = self.bytes();
        if checkpoints > 0 {
            self.may_hold_garbage = true;
            match self.record(self.ledger.entry_for_dropping(dropped.clone())) {
                Err(error) if error.is_lack_of_room() => {
                    // There is no room even to record it, so the space is freed first.
                    self.ledger.apply(Entry::Dropped(dropped.clone()));
                    let live = self.reach_all(false)?.keys;
                    self.hollow_out(&live)?;
                    self.record(Entry::Dropped(dropped))?;
                }
                recorded => recorded?,
            }
        }
        if self.may_hold_garbage {
            self.collect_garbage()?;
        }
        Ok(Pruned { checkpoints, bytes: bytes_before.saturating_sub(self.bytes()) })
    }

    /// Rewrites the pack if enough of it is garbage. On a disk with little room, the garbage is first freed in place.
    fn collect_garbage(&mut self) -> Result<()> {
        let Reach { keys: live, bytes: object_bytes, .. } = self.reach_all(false)?;
        let live_bytes = object_bytes + self.ledger.all().count() as u64 * CLAIM_BYTES;
        let length = self.pack.length();
        let garbage_bytes = length.saturating_sub(live_bytes);

        // A store that is past a limit is rewritten sooner, but never for a sliver of its size.
        let limits = self.ledger.accounts.values().map(|account| account.retention.store_bytes);
        let tolerated_bytes = limits.min().unwrap_or(length).clamp(length / 2, length) / SLACK;
        if garbage_bytes <= tolerated_bytes {
            self.may_hold_garbage = false;
            return Ok(());
        }

        if self.pack.free_bytes() < live_bytes + RESERVED_DISK_BYTES {
            self.hollow_out(&live)?;
        }
        if self.pack.free_bytes() >= live_bytes + REWRITE_MARGIN_BYTES {
            // The trees that a watch builds on may be among the garbage.
            self.unwatch();
            self.pack.compact(&live, |batch| {
                for entry in self.ledger.entries() {
                    batch.encode(Kind::LedgerEntry, &entry)?;
                }
                Ok(())
            })?;
            self.may_hold_garbage = false;
        }
        Ok(())
    }

    /// Frees the space of every object that is not `live`, without rewriting the pack.
    fn hollow_out(&mut self, live: &HashSet<Key>) -> Result<()> {
        self.pack.hollow_out_gaps()?;
        if self.pack.holds_only(live) {
            return Ok(());
        }
        // A stamp vouches for a file by its list of chunks, which a crash could leave without the chunks.
        self.stamps.forget();
        self.unwatch();
        self.pack.hollow_out(live)
    }

    fn reach_all(&self, reads_chunks: bool) -> Result<Reach<'_>> {
        let mut reach = Reach::new(&self.pack, reads_chunks);
        for held in self.ledger.all() {
            reach.checkpoint(held.id)?;
        }
        reach.originals(self.ledger.accounts.values())?;
        self.reach_pending_restore(&mut reach)?;
        Ok(reach)
    }
}
