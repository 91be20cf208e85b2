//! The time that the engine is told.

use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};

use grinta_engine::{Now, Timestamp};

/// The time of day, which the user or NTP may set back.
pub fn wall() -> Timestamp {
    jiff::Timestamp::now().as_millisecond()
}

/// The time of day and the steady time. The steady clock is `CLOCK_MONOTONIC`, which stands still during suspend.
pub fn now() -> Now {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    Now { wall: wall(), steady: START.elapsed().as_millis() as u64 }
}

/// Converts a time from a journal, so that it can be compared with the times of files.
pub fn system_time(time: Timestamp) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(time.try_into().unwrap_or_default())
}
