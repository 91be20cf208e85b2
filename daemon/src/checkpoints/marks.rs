//! The earlier checkpoints that a new one is compared with.

use grinta_engine::Session;
use grinta_engine::event::Snapshot;
use grinta_workspace::{CheckpointId, Store, Tally};

/// Where a session stands among its checkpoints.
#[derive(Clone, Copy)]
pub struct Marks {
    pub(super) turn: u32,
    /// The turn's first.
    pub(super) baseline: Option<CheckpointId>,
    pub(super) latest: Option<CheckpointId>,
}

impl Marks {
    pub fn of(session: &Session) -> Self {
        let parse = |id: Option<&str>| id?.parse().ok();
        let (turn, baseline) = session.turn_baseline();
        Self { turn, baseline: parse(baseline), latest: parse(session.checkpoints().latest.as_deref()) }
    }

    /// The journal's record of a checkpoint that follows these.
    pub fn snapshot(&self, store: &Store, id: CheckpointId) -> Snapshot {
        Snapshot { id: id.to_string(), changed: tally(store, self.latest, id).changed, changed_in_turn: None }
    }
}

/// A count is no reason to fail, so it is zero if the earlier checkpoint cannot be read.
pub(super) fn tally(store: &Store, from: Option<CheckpointId>, to: CheckpointId) -> Tally {
    from.and_then(|from| store.changes(from, to).ok()).map(|changes| Tally::of(&changes)).unwrap_or_default()
}
