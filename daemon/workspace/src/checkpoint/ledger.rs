//! Who still wants which checkpoint. Its entries lie in the pack, so they share the objects' sync.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::CheckpointId;

/// Claiming the same checkpoint again within this time records nothing.
const RENEWAL: Duration = Duration::from_secs(60 * 60);

/// A session's wish to keep a checkpoint.
#[derive(Clone, Copy, Debug)]
pub struct Claim<'a> {
    /// The id of the session.
    pub owner: &'a str,
    /// When the checkpoint was claimed.
    pub time: SystemTime,
    /// How long to keep it. With `None` it is pinned: only [`Store::release`](super::Store::release) drops it.
    pub lifetime: Option<Duration>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Held {
    pub owner: String,
    pub id: CheckpointId,
    pub time: SystemTime,
    pub lifetime: Option<Duration>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Entry {
    Claimed(Held),
    Dropped(Vec<(String, CheckpointId)>),
}

#[derive(Default)]
pub(super) struct Ledger {
    /// Each owner's claims, oldest first and one for each checkpoint.
    pub owners: BTreeMap<String, Vec<Held>>,
}

impl Ledger {
    pub fn all(&self) -> impl Iterator<Item = &Held> {
        self.owners.values().flatten()
    }

    pub fn of(&self, owner: &str) -> &[Held] {
        self.owners.get(owner).map_or(&[], Vec::as_slice)
    }

    /// The entry that records a claim, unless it would say nothing new.
    pub fn entry_for(&self, Claim { owner, time, lifetime }: Claim, id: CheckpointId) -> Option<Entry> {
        let is_fresh = |held: &Held| time.duration_since(held.time).unwrap_or_default() < RENEWAL;
        let is_known = self
            .of(owner)
            .last()
            .is_some_and(|held| held.id == id && held.lifetime.is_none() >= lifetime.is_none() && is_fresh(held));
        (!is_known).then(|| Entry::Claimed(Held { owner: owner.to_owned(), id, time, lifetime }))
    }

    pub fn apply(&mut self, entry: Entry) {
        match entry {
            Entry::Claimed(mut claim) => {
                let claims = self.owners.entry(claim.owner.clone()).or_default();
                if claims.extract_if(.., |held| held.id == claim.id).any(|held| held.lifetime.is_none()) {
                    claim.lifetime = None;
                }
                claims.push(claim);
            }
            Entry::Dropped(dropped) => {
                for (owner, id) in dropped {
                    self.owners.entry(owner).or_default().retain(|held| held.id != id);
                }
                self.owners.retain(|_, claims| !claims.is_empty());
            }
        }
    }
}
