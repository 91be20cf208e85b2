//! Drops old checkpoints, gives their space back, and checks the ones that remain.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use super::error::{At, Result};
use super::ledger::{Entry, Held};
use super::pack::Kind;
use super::reach::Reach;
use super::{CheckpointId, Store};

/// The pack is rewritten once one part in this many is garbage. A store past its size is cut that
/// far below it, so that it is not rewritten after every turn.
const SLACK: u64 = 4;
/// More than one claim takes in the pack.
const CLAIM_BYTES: u64 = 256;

/// Pinned checkpoints are kept regardless, and each session's newest until its lifetime ends.
#[derive(Clone, Copy, Debug)]
pub struct Retention {
    /// How many different checkpoints one session keeps.
    pub count: usize,
    /// The size limit of one workspace's store, compressed.
    pub store_bytes: u64,
}

impl Retention {
    /// Only claims that have outlived their lifetimes are dropped.
    pub const UNLIMITED: Self = Self { count: usize::MAX, store_bytes: u64::MAX };
}

/// What pruning removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pruned {
    /// How many checkpoints were dropped.
    pub checkpoints: usize,
    /// How many bytes were given back.
    pub bytes: u64,
}

#[derive(Clone, Debug)]
/// What checking a store found.
pub struct Health {
    /// How many checkpoints the store holds.
    pub checkpoints: usize,
    /// The size of the store.
    pub bytes: u64,
    /// Paths whose saved copy is corrupt in some checkpoint. The empty path is a checkpoint's own record.
    pub corrupt: BTreeSet<PathBuf>,
}

impl Store {
    /// Drops the checkpoints that `retention` does not keep, and gives their space back.
    pub fn prune(&mut self, retention: Retention, now: SystemTime) -> Result<Pruned> {
        // Those that must stay, those that stay if there is room, and the rest.
        let (mut kept, mut optional, mut dropped) = (Vec::new(), Vec::new(), Vec::new());
        for (newer, held) in self.ledger.owners.values().flat_map(|claims| claims.iter().rev().enumerate()) {
            let age = now.duration_since(held.time).unwrap_or_default();
            match held.lifetime {
                None => kept.push(held),
                Some(lifetime) if age > lifetime || newer >= retention.count => dropped.push(held),
                Some(_) if newer == 0 => kept.push(held),
                Some(_) => optional.push(held),
            }
        }
        optional.sort_by_key(|held| Reverse(held.time));
        let is_oversize = self.bytes() > retention.store_bytes;
        if is_oversize {
            let mut reach = Reach::new(&self.pack, false);
            kept.iter().try_for_each(|held| reach.checkpoint(held.id))?;
            for (index, held) in optional.iter().enumerate() {
                reach.checkpoint(held.id)?;
                if reach.bytes > retention.store_bytes - retention.store_bytes / SLACK {
                    dropped.extend(&optional[index..]);
                    break;
                }
            }
        }
        self.drop_claims(names(dropped), is_oversize)
    }

    /// Drops every checkpoint of `owner`, pinned or not.
    pub fn release(&mut self, owner: &str) -> Result<Pruned> {
        self.glimpse = None;
        self.drop_claims(names(self.ledger.of(owner)), false)
    }

    /// Deletes the store if it holds no checkpoint and no restore is pending.
    pub fn remove_if_unused(&mut self) -> Result<()> {
        if self.ledger.owners.is_empty() && self.pending_restore()?.is_none() {
            fs::remove_dir_all(&self.directory).at(&self.directory)?;
        }
        Ok(())
    }

    /// Whether its files have been deleted, by anyone, so that it must be opened again.
    pub fn is_removed(&self) -> bool {
        self.pack.is_deleted()
    }

    fn drop_claims(&mut self, dropped: Vec<(String, CheckpointId)>, is_oversize: bool) -> Result<Pruned> {
        let (checkpoints, before) = (dropped.len(), self.bytes());
        if checkpoints > 0 {
            self.record(Entry::Dropped(dropped))?;
            self.may_hold_garbage = true;
        }
        if self.may_hold_garbage {
            let Reach { keys, bytes, .. } = self.reach_all(false)?;
            let garbage = before.saturating_sub(bytes + self.ledger.all().count() as u64 * CLAIM_BYTES);
            if garbage > before / SLACK || is_oversize && checkpoints > 0 {
                // The trees that a watch builds on may be among the garbage.
                self.unwatch();
                let entries = self.ledger.all().cloned().map(Entry::Claimed);
                self.pack.compact(&keys, |batch| {
                    entries.into_iter().try_for_each(|entry| batch.encode(Kind::LedgerEntry, &entry).map(drop))
                })?;
            }
            self.may_hold_garbage = false;
        }
        Ok(Pruned { checkpoints, bytes: before.saturating_sub(self.bytes()) })
    }

    /// Reads every object of every checkpoint, and checks it against its hash.
    pub fn verify(&self) -> Result<Health> {
        let mut corrupt = self.reach_all(true)?.corrupt;
        if self.pack.ledger::<Entry>()?.iter().any(Option::is_none) {
            corrupt.insert(PathBuf::new());
        }
        Ok(Health { checkpoints: self.ledger.all().count(), bytes: self.bytes(), corrupt })
    }

    fn reach_all(&self, reads_chunks: bool) -> Result<Reach<'_>> {
        let claimed = self.ledger.all().map(|held| held.id);
        let mut reach = Reach::new(&self.pack, reads_chunks);
        claimed.chain(self.glimpse).chain(self.restoring()?).try_for_each(|id| reach.checkpoint(id))?;
        Ok(reach)
    }
}

fn names<'a>(held: impl IntoIterator<Item = &'a Held>) -> Vec<(String, CheckpointId)> {
    held.into_iter().map(|held| (held.owner.clone(), held.id)).collect()
}
