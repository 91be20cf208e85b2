//! Keeps a lineage's record abreast of its tree, for the day when its keeper is dead too.
//!
//! It also continues a keeper that has been stopped, which would otherwise never report the exit.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::attachment::Attachment;
use crate::process::{Identity, Process, now_ticks};
use crate::{blocking, locked, tree};

/// The interval while the tree changes. A command that ends sooner is never sampled.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(50);
/// The interval doubles up to this while the tree stays as it is.
const LONGEST_INTERVAL: Duration = Duration::from_secs(2);
/// A write that only advances `sampled_through` waits at least this long, and twice as long each
/// time, so that an idle server does not keep a disk awake.
const FIRST_ADVANCE: Duration = Duration::from_secs(1);

/// Samples the tree for as long as it has members. It never returns, and ends by being dropped.
pub(super) async fn run(attachment: &Arc<Attachment>) -> Infallible {
    let mut sampler = Sampler {
        interval: SHORTEST_INTERVAL,
        advance_after: FIRST_ADVANCE,
        written_at: Instant::now(),
        lacks_members: false,
        previous_walk: None,
    };
    loop {
        tokio::time::sleep(sampler.interval).await;
        if locked(&attachment.state).is_empty() {
            return std::future::pending().await;
        }
        let attachment = attachment.clone();
        sampler = blocking(move || {
            sampler.sample(&attachment);
            sampler
        })
        .await;
    }
}

struct Sampler {
    interval: Duration,
    /// How long after the last write a record is written again although its members are the same.
    advance_after: Duration,
    written_at: Instant,
    /// The record on disk lacks a member that a sample has seen.
    lacks_members: bool,
    /// The tick at which the last walk began.
    previous_walk: Option<u64>,
}

impl Sampler {
    fn sample(&mut self, attachment: &Attachment) {
        self.interval = (self.interval * 2).min(LONGEST_INTERVAL);
        if let Ok(Some(keeper)) = Process::find(attachment.origin.keeper) {
            keeper.continue_if_stopped();
        }

        let began = now_ticks();
        let Ok(Some(found)) = tree::descendants(attachment.origin.keeper) else { return };
        let root = attachment.root_pid();
        let mut record = locked(&attachment.record);
        let Some(record) = record.as_mut() else { return };

        let mut members: Vec<Identity> = found.iter().map(|stat| stat.identity).collect();
        members.sort();
        // A walk can miss a process that is changing parents, so only death drops a member.
        let missed = record
            .members
            .iter()
            .filter(|known| members.binary_search(known).is_err() && !matches!(Process::find(**known), Ok(None)));
        members.extend(missed.copied().collect::<Vec<_>>());
        members.sort();

        // For the same reason, a start time is covered only when two walks have followed it.
        if let Some(previous) = self.previous_walk.replace(began) {
            record.sampled_through = record.sampled_through.max(previous.saturating_sub(1));
        }
        if members != record.members {
            let is_root = |member: &&Identity| Some(member.pid) == root;
            record.root = record.root.or(members.iter().find(is_root).copied());
            self.lacks_members |= members.iter().any(|member| !record.lists(*member));
            record.members = members;
            self.interval = SHORTEST_INTERVAL;
            self.advance_after = FIRST_ADVANCE;
        } else if self.written_at.elapsed() >= self.advance_after {
            self.advance_after = self.advance_after.saturating_mul(2);
        } else if !self.lacks_members {
            return;
        }

        let writer = &attachment.shared.writer;
        if writer.update(record) {
            self.lacks_members = false;
        } else if self.lacks_members {
            writer.note_incomplete(record.id);
        }
        self.written_at = Instant::now();
    }
}
