//! Decides which checkpoints to drop. What a person would return to goes last.
//!
//! Invariant: a checkpoint is dropped only by the limits of the session that claimed it. No limit on count or size
//! drops a session's first checkpoint, its newest, the start of its latest turn, or the way back from its latest rewind.

use std::cmp::Reverse;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::error::Result;
use super::ledger::{Account, Held, Rank};
use super::reach::Reach;
use super::{CheckpointId, Store};

/// A limit has one part in this many as slack, so that pruning need not follow every checkpoint.
pub(super) const SLACK: u64 = 4;
/// Within a turn, a session may hold at least this many checkpoints more than its count before it is pruned.
const MIN_SLACK_CHECKPOINTS: usize = 16;

/// How much one session keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retention {
    /// How many different checkpoints the session keeps, beside its first.
    pub count: usize,
    /// The compressed size of the workspace's store past which the session gives up checkpoints.
    pub store_bytes: u64,
}

impl Retention {
    /// Only claims that have outlived their lifetimes are dropped.
    pub const UNLIMITED: Self = Self { count: usize::MAX, store_bytes: u64::MAX };

    fn slack_checkpoints(self) -> usize {
        self.count / SLACK as usize
    }

    fn slack_bytes(self) -> u64 {
        self.store_bytes / SLACK
    }
}

/// What pruning removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pruned {
    /// How many checkpoints were dropped.
    pub checkpoints: usize,
    /// How many bytes were given back.
    pub bytes: u64,
}

/// One claim, with its owner and that owner's limits.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    owner: &'a str,
    held: &'a Held,
    retention: Retention,
}

/// The claims of a store, by what becomes of them.
#[derive(Default)]
struct Verdicts<'a> {
    /// These stay however large the store is.
    protected: Vec<Candidate<'a>>,
    /// These stay if there is room.
    optional: Vec<Candidate<'a>>,
    dropped: Vec<Candidate<'a>>,
}

impl Store {
    /// Drops the checkpoints that their owners' limits do not keep, and gives their space back.
    pub fn prune(&mut self, now: SystemTime) -> Result<Pruned> {
        let mut verdicts = Verdicts::default();
        for (owner, account) in &self.ledger.accounts {
            verdicts.judge_by_age_and_count(owner, account, now);
        }
        self.judge_by_size(&mut verdicts)?;

        let dropped = verdicts.dropped.iter().map(|claim| (claim.owner.to_owned(), claim.held.id)).collect();
        let pruned = self.drop_claims(dropped);
        self.bytes_when_pruned = self.bytes();
        pruned
    }

    /// Whether `owner` is so far past one of its limits that pruning should not wait for its turn's end. It reads no file.
    pub fn is_due_for_pruning(&self, owner: &str) -> bool {
        let Some(Account { claims, retention, .. }) = self.ledger.accounts.get(owner) else { return false };
        let slack = retention.slack_checkpoints().saturating_add(MIN_SLACK_CHECKPOINTS);
        let has_too_many = claims.len() > retention.count.saturating_add(slack);
        let has_grown = self.bytes() > self.bytes_when_pruned.saturating_add(retention.slack_bytes());
        has_too_many || has_grown && self.bytes() > retention.store_bytes
    }

    /// Drops every checkpoint of `owner`, pinned or not.
    pub fn release(&mut self, owner: &str) -> Result<Pruned> {
        let claims = self.ledger.of(owner).iter().map(|held| (owner.to_owned(), held.id)).collect();
        self.drop_claims(claims)
    }

    /// Drops the optional claims that do not fit, of each owner whose limit the store is past.
    fn judge_by_size(&self, verdicts: &mut Verdicts) -> Result<()> {
        let is_past_limit = |claim: &Candidate| self.bytes() > claim.retention.store_bytes;
        if !verdicts.optional.iter().any(is_past_limit) {
            return Ok(());
        }
        let mut reach = Reach::new(&self.pack, false);
        reach.originals(self.ledger.accounts.values())?;
        for claim in &verdicts.protected {
            reach.checkpoint(claim.held.id)?;
        }

        // Even if what must stay fills the store, the slack is there for checkpoints that cost little.
        let protected_bytes = reach.bytes;
        let allowance = |retention: Retention| {
            (retention.store_bytes - retention.slack_bytes()).max(protected_bytes + retention.slack_bytes())
        };
        verdicts.optional.sort_by_key(|claim| Reverse((worth(claim.held), claim.held.time)));
        for claim in &verdicts.optional {
            let is_crowded_out = |bytes| is_past_limit(claim) && bytes > allowance(claim.retention);
            if !is_crowded_out(reach.bytes) {
                reach.checkpoint(claim.held.id)?;
            }
            if is_crowded_out(reach.bytes) {
                verdicts.dropped.push(*claim);
            }
        }
        Ok(())
    }
}

impl<'a> Verdicts<'a> {
    fn judge_by_age_and_count(&mut self, owner: &'a str, account: &'a Account, now: SystemTime) {
        let Some(newest) = account.claims.last() else { return };
        let retention = account.retention;
        let is_protected =
            |id: CheckpointId| id == newest.id || Some(id) == account.turn_start || Some(id) == account.before_rewind;
        let has_expired = |held: &Held, lifetime| {
            // A turn that is still running keeps its start, however long ago that was.
            let time = if Some(held.id) == account.turn_start { newest.time } else { held.time };
            now.duration_since(time).unwrap_or_default() > lifetime
        };

        // Each claim that counts, after the number of newer ones.
        let mut counted = Vec::new();
        for (newer, held) in account.claims.iter().rev().enumerate() {
            let claim = Candidate { owner, held, retention };
            match held.lifetime {
                None => self.protected.push(claim),
                Some(lifetime) if has_expired(held, lifetime) => self.dropped.push(claim),
                Some(_) => counted.push((newer, claim)),
            }
        }

        counted.sort_by_key(|(_, claim)| Reverse((is_protected(claim.held.id), worth(claim.held))));
        for (place, (newer, claim)) in counted.into_iter().enumerate() {
            // The latest few stay in any case, or a session of many turns could not go back by one call.
            let is_recent = newer < retention.slack_checkpoints();
            if is_protected(claim.held.id) {
                self.protected.push(claim);
            } else if place < retention.count || is_recent {
                self.optional.push(claim);
            } else {
                self.dropped.push(claim);
            }
        }
    }
}

/// How likely a person is to return to a checkpoint. The way back from a rewind is worth as much as a turn's start.
fn worth(held: &Held) -> Rank {
    held.rank.min(Rank::TurnStart)
}
