//! Time, as an argument.
//!
//! Invariant: what is journalled is on the wall clock, and time-outs are on the steady one.

/// A time on the wall clock, in milliseconds since the Unix epoch.
pub type Timestamp = i64;

/// The present, on both clocks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Now {
    /// The wall clock, for what is journalled, such as the end of a rate limit.
    pub wall: Timestamp,
    /// Milliseconds on a clock that never jumps and stands still during suspend, so that closing a
    /// laptop's lid does not time a command out.
    pub steady: u64,
}

impl Now {
    /// Returns the wall time `ms` from now.
    pub fn after(self, ms: u64) -> Timestamp {
        self.wall.saturating_add_unsigned(ms)
    }

    /// Returns the milliseconds until a wall time, which is zero once it has come.
    pub fn until(self, time: Timestamp) -> u64 {
        u64::try_from(time.saturating_sub(self.wall)).unwrap_or(0)
    }
}

/// A wait on the wall clock, which outlives a restart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Wait {
    pub from: Timestamp,
    pub until: Timestamp,
}

impl Wait {
    /// Returns the milliseconds that are left. A wait that seems not to have begun is over, since the
    /// clock has been set back by an unknown amount.
    pub fn left(self, now: Now) -> u64 {
        if now.wall < self.from { 0 } else { now.until(self.until) }
    }
}

/// Names a length of time in the largest unit of which it has at least two.
pub(crate) fn in_words(ms: u64) -> String {
    match ms.div_ceil(1000) {
        seconds @ 7200.. => format!("{} hours", seconds / 3600),
        seconds @ 120.. => format!("{} minutes", seconds / 60),
        seconds => format!("{seconds} s"),
    }
}
