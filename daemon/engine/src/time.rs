//! Time, as an argument.

/// Milliseconds since the Unix epoch.
pub type Timestamp = i64;

#[derive(Clone, Copy, Debug, Default)]
pub struct Now {
    /// For what is journalled, such as the end of a rate limit.
    pub wall: Timestamp,
    /// Milliseconds on a clock that never jumps and stands still during suspend. For time-outs, so
    /// that closing a laptop's lid does not end a command.
    pub steady: u64,
}

impl Now {
    /// The wall time `ms` from now.
    pub fn after(self, ms: u64) -> Timestamp {
        self.wall.saturating_add_unsigned(ms)
    }

    /// Milliseconds until a wall time, and zero once it has come.
    pub fn until(self, time: Timestamp) -> u64 {
        u64::try_from(time.saturating_sub(self.wall)).unwrap_or(0)
    }
}
