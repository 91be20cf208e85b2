//! Holds a payload's display output back for a reader that must not miss any.
//!
//! Invariant: a payload never waits long for a daemon that is not there.

use std::time::{Duration, Instant};

use crate::backlog::TAIL_BYTES;

/// How long a pace holds with no daemon behind it: enough for a first reader to come, or for a restart.
const UNATTENDED_PATIENCE: Duration = Duration::from_secs(10);
/// How much a payload may write before its first reader has come.
const FIRST_ALLOWANCE_BYTES: u64 = TAIL_BYTES as u64 / 4;

/// How far the output may get. By default there is no bound.
#[derive(Default)]
pub(super) struct Pace {
    /// The offset at which the keeper stops reading.
    until: Option<u64>,
    /// When the bound lapses, while no connected peer stands behind it.
    lapses_at: Option<Instant>,
}

impl Pace {
    /// Makes the pace of a payload whose reader is yet to come.
    pub fn awaiting_reader() -> Self {
        Self { until: Some(FIRST_ALLOWANCE_BYTES), lapses_at: None }
    }

    pub fn set(&mut self, until: Option<u64>) {
        *self = Self { until, lapses_at: None };
    }

    /// Whether output that has reached the offset `end` may go on.
    pub fn allows(&self, end: u64) -> bool {
        self.until.is_none_or(|until| end < until)
    }

    /// Lifts a bound that has gone unattended for too long. It is `attended` while the peer that set it is connected.
    pub fn review(&mut self, attended: bool, now: Instant) {
        if attended || self.until.is_none() {
            return;
        }
        let lapses_at = *self.lapses_at.get_or_insert(now + UNATTENDED_PATIENCE);
        if now >= lapses_at {
            self.set(None);
        }
    }

    /// How long the keeper may sleep before [`Self::review`] has something to do.
    pub fn time_left(&self, now: Instant) -> Option<Duration> {
        self.lapses_at.map(|lapses_at| lapses_at.saturating_duration_since(now))
    }
}
