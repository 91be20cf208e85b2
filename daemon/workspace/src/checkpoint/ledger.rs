//! Which session still wants which checkpoint, and on what terms.
//!
//! The ledger is a list of entries in the pack, so a claim shares the sync of the objects that it names. Applying the
//! entries in order gives each session's account.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::manifest::Extras;
use super::{CheckpointId, Retention};

/// Claiming the same checkpoint again within this time records nothing.
const RENEWAL: Duration = Duration::from_secs(60 * 60);
/// The ledger is restated after no fewer entries than this, nor fewer than one for every [`CLAIMS_PER_ENTRY`] claims.
const MIN_ENTRIES_TO_RESTATE: usize = 16;
/// Reading one entry costs about as much as reading this many claims inside one.
const CLAIMS_PER_ENTRY: usize = 16;

/// The moment of a session that a checkpoint stands for. Retention drops the lower ranks first. A pack stores a rank
/// by its position here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Rank {
    /// It was taken between two calls.
    BetweenCalls,
    /// It was taken at the end of a turn.
    TurnEnd,
    /// It was taken at the start of a turn.
    TurnStart,
    /// It was taken just before a rewind, which it undoes.
    BeforeRewind,
}

/// A session's wish to keep a checkpoint.
#[derive(Clone, Copy, Debug)]
pub struct Claim<'a> {
    /// The id of the session.
    pub owner: &'a str,
    /// When the checkpoint was begun.
    pub time: SystemTime,
    /// How long to keep it. With `None` it is pinned: only [`Store::release`](super::Store::release) drops it.
    pub lifetime: Option<Duration>,
    /// The moment that the checkpoint stands for.
    pub rank: Rank,
    /// The first checkpoint of the session's present turn, which is kept as a turn's start whatever its own claim said.
    pub turn_start: Option<CheckpointId>,
    /// The session's limits. They apply to its own checkpoints, and to no other session's.
    pub retention: Retention,
}

impl<'a> Claim<'a> {
    /// Makes a claim, as of now, that retention never drops.
    pub fn pinned(owner: &'a str) -> Self {
        Self {
            owner,
            time: SystemTime::now(),
            lifetime: None,
            rank: Rank::BetweenCalls,
            turn_start: None,
            retention: Retention::UNLIMITED,
        }
    }
}

/// One checkpoint in an account. If it was claimed more than once, it has the latest time and the highest rank.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Held {
    pub id: CheckpointId,
    pub time: SystemTime,
    pub lifetime: Option<Duration>,
    pub rank: Rank,
}

/// All that one session keeps in a store.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Account {
    /// The checkpoints, in the order of their latest claims.
    pub claims: Vec<Held>,
    pub retention: Retention,
    /// The start of the session's latest turn.
    pub turn_start: Option<CheckpointId>,
    /// The checkpoint that undoes the session's latest rewind.
    pub before_rewind: Option<CheckpointId>,
    /// Each ignored file as it was before a file tool first changed it, under the checkpoint that saved it. These
    /// outlive that checkpoint, since a rewind to any earlier one needs them.
    pub originals: BTreeMap<CheckpointId, Extras>,
}

/// A change to the ledger. A pack stores a variant by its position here.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Entry {
    /// A claim in a pack of version 1, which had no ranks.
    Unranked { owner: String, id: CheckpointId, time: SystemTime, lifetime: Option<Duration> },
    /// Claims that have ended, each as an owner and a checkpoint.
    Dropped(Vec<(String, CheckpointId)>),
    /// Claims and terms that are added to an owner's account.
    Added { owner: String, account: Account },
    /// Every account, whole. The entries before this one need not be read.
    Restated(Vec<(String, Account)>),
}

/// The accounts of all the sessions that hold checkpoints in a store.
#[derive(Clone, Default)]
pub(super) struct Ledger {
    pub accounts: BTreeMap<String, Account>,
    /// How many entries have been applied since the last [`Entry::Restated`].
    entries_since_restated: usize,
}

impl Ledger {
    /// Every claim of every owner.
    pub fn all(&self) -> impl Iterator<Item = &Held> {
        self.accounts.values().flat_map(|account| &account.claims)
    }

    /// The claims of `owner`, the latest last.
    pub fn of(&self, owner: &str) -> &[Held] {
        self.accounts.get(owner).map_or(&[], |account| &account.claims)
    }

    /// Makes the entry that records a claim, unless it would say nothing new. `originals` are the ignored files that
    /// this checkpoint is the first to hold.
    pub fn entry_for(&self, claim: Claim, id: CheckpointId, originals: Extras) -> Option<Entry> {
        if originals.is_empty() && self.accounts.get(claim.owner).is_some_and(|account| account.covers(claim, id)) {
            return None;
        }
        let held = Held { id, time: claim.time, lifetime: claim.lifetime, rank: claim.rank };
        let mut account = Account::with(held, claim.retention);
        account.turn_start = if claim.rank == Rank::TurnStart { Some(id) } else { claim.turn_start };
        account.before_rewind = (claim.rank == Rank::BeforeRewind).then_some(id);
        if !originals.is_empty() {
            account.originals.insert(id, originals);
        }
        Some(Entry::Added { owner: claim.owner.to_owned(), account })
    }

    /// Makes the entry that ends these claims. After many entries it restates all the others, so that a long session does
    /// not make its store slow to open.
    pub fn entry_for_dropping(&self, dropped: Vec<(String, CheckpointId)>) -> Entry {
        let entry = Entry::Dropped(dropped);
        if self.entries_since_restated < MIN_ENTRIES_TO_RESTATE.max(self.all().count() / CLAIMS_PER_ENTRY) {
            return entry;
        }
        let mut after = self.clone();
        after.apply(entry);
        Entry::Restated(after.accounts.into_iter().collect())
    }

    /// The entries that give this ledger when they are applied to an empty one.
    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        self.accounts.iter().map(|(owner, account)| Entry::Added { owner: owner.clone(), account: account.clone() })
    }

    pub fn apply(&mut self, entry: Entry) {
        self.entries_since_restated += 1;
        match entry {
            Entry::Unranked { owner, id, time, lifetime } => {
                // It may have been a turn's start, so it must outlast what is known to lie between calls.
                let held = Held { id, time, lifetime, rank: Rank::TurnEnd };
                self.apply(Entry::Added { owner, account: Account::with(held, Retention::UNLIMITED) });
            }
            Entry::Dropped(dropped) => {
                for (owner, id) in dropped {
                    if let Some(account) = self.accounts.get_mut(&owner) {
                        account.claims.retain(|held| held.id != id);
                    }
                }
                self.accounts.retain(|_, account| !account.claims.is_empty());
            }
            Entry::Added { owner, account } => self.accounts.entry(owner).or_insert_with(Account::empty).add(account),
            Entry::Restated(accounts) => {
                *self = Self::default();
                self.accounts.extend(accounts);
            }
        }
    }
}

impl Account {
    fn empty() -> Self {
        Self {
            claims: Vec::new(),
            retention: Retention::UNLIMITED,
            turn_start: None,
            before_rewind: None,
            originals: BTreeMap::new(),
        }
    }

    fn with(held: Held, retention: Retention) -> Self {
        Self { claims: vec![held], retention, ..Self::empty() }
    }

    /// Whether the latest claim already says all that `claim` would.
    fn covers(&self, claim: Claim, id: CheckpointId) -> bool {
        let Some(latest) = self.claims.last().filter(|latest| latest.id == id) else { return false };
        let has_rank = match claim.rank {
            Rank::BetweenCalls => true,
            // A turn's start costs no sync of its own. It is the latest until a claim that names it follows.
            Rank::TurnEnd | Rank::TurnStart => latest.rank >= Rank::TurnEnd,
            Rank::BeforeRewind => self.before_rewind == Some(id),
        };
        let lasts_as_long = latest.lifetime.is_none() || claim.lifetime.is_some();
        let is_fresh = claim.time.duration_since(latest.time).unwrap_or_default() < RENEWAL;
        has_rank && lasts_as_long && is_fresh && self.retention == claim.retention
    }

    fn add(&mut self, newer: Self) {
        for mut held in newer.claims {
            if let Some(position) = self.claims.iter().position(|earlier| earlier.id == held.id) {
                let earlier = self.claims.remove(position);
                held.rank = held.rank.max(earlier.rank);
                held.lifetime = earlier.lifetime.and(held.lifetime);
            }
            self.claims.push(held);
        }
        if let Some(start) = self.claims.iter_mut().find(|held| Some(held.id) == newer.turn_start) {
            start.rank = start.rank.max(Rank::TurnStart);
        }

        self.retention = newer.retention;
        self.turn_start = newer.turn_start.or(self.turn_start);
        self.before_rewind = newer.before_rewind.or(self.before_rewind);
        for (id, extras) in newer.originals {
            self.originals.entry(id).or_default().extend(extras);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Scan;
    use crate::tests::stored::{OWNER, Stored, noise};

    #[test]
    fn a_restated_ledger_opens_as_it_was_from_its_last_few_entries() {
        // With this file the pack has too little garbage to be rewritten.
        let mut stored = Stored::with(&[]);
        stored.put("large", noise(0, 200_000));
        stored.store.take(Claim::pinned("other"), Scan::default()).unwrap();
        let retention = Retention { count: 3, ..Retention::UNLIMITED };
        for step in 0..2 * MIN_ENTRIES_TO_RESTATE {
            stored.put("f", step.to_string());
            let claim = Claim { lifetime: Some(RENEWAL), retention, ..Claim::pinned(OWNER) };
            stored.store.take(claim, Scan::default()).unwrap();
            stored.store.prune(SystemTime::now()).unwrap();

            let accounts = format!("{:?}", stored.store.ledger.accounts);
            stored = stored.reopen(|_| {});
            assert_eq!(format!("{:?}", stored.store.ledger.accounts), accounts);
            assert!(stored.store.ledger.entries_since_restated <= MIN_ENTRIES_TO_RESTATE + 1);
        }
        assert!(stored.store.pack.ledger::<Entry>().count() > 3 * MIN_ENTRIES_TO_RESTATE);
        assert_eq!(stored.store.ledger.all().count(), 4);
    }
}
