//! The earlier checkpoints that a new one is compared with.

use std::time::SystemTime;

use grinta_engine::Session;
use grinta_engine::event::Snapshot;
use grinta_workspace::{CheckpointId, Store, Tally};

use crate::clock;

/// The checkpoints of a session that its next one is measured against, as its journal has them.
#[derive(Clone, Copy)]
pub struct Baselines {
    /// The number of the present turn.
    pub(super) turn: u32,
    /// The first checkpoint of that turn.
    pub(super) turn_start: Option<CheckpointId>,
    /// When that turn began, if it is still open.
    pub(super) turn_began: Option<SystemTime>,
    /// Whether that turn may write. If not, it has no files to sync.
    pub(super) may_write: bool,
    /// The session's newest checkpoint.
    pub(super) latest: Option<CheckpointId>,
    /// Whether the session came to rest with that checkpoint.
    pub(super) is_latest_at_rest: bool,
    /// The number of the checkpoint that the files have been put back to since.
    pub(super) rewound_to: Option<u64>,
}

impl Baselines {
    pub fn of(session: &Session) -> Self {
        let parse = |id: Option<&str>| id?.parse().ok();
        let (turn, turn_start) = session.turn_baseline();
        let turn_began = session.turn_started_at().map(clock::system_time);
        let trail = session.checkpoints();
        Self {
            turn,
            turn_began,
            may_write: session.may_write(session.settings()),
            turn_start: parse(turn_start),
            latest: parse(trail.latest.as_deref()),
            is_latest_at_rest: trail.is_latest_at_rest,
            rewound_to: trail.rewound_to,
        }
    }

    /// Makes the journal's record of the checkpoint `id`, which follows these.
    pub(super) fn snapshot(&self, store: &Store, id: CheckpointId) -> Snapshot {
        Snapshot { id: id.to_string(), changed: tally(store, self.latest, id).changed, ..Snapshot::default() }
    }
}

/// Counts the files that differ between two checkpoints. A count is no reason to fail, so it is zero if the earlier
/// checkpoint cannot be read.
pub(super) fn tally(store: &Store, from: Option<CheckpointId>, to: CheckpointId) -> Tally {
    from.and_then(|from| store.changes(from, to).ok()).map(|changes| Tally::of(&changes)).unwrap_or_default()
}
