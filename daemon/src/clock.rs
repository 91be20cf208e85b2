//! The time that the engine is told.

use std::sync::LazyLock;
use std::time::Instant;

use grinta_engine::{Now, Timestamp};

pub fn wall() -> Timestamp {
    jiff::Timestamp::now().as_millisecond()
}

/// `Instant` is `CLOCK_MONOTONIC` on Linux, which stands still during suspend.
pub fn now() -> Now {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    Now { wall: wall(), steady: START.elapsed().as_millis() as u64 }
}
