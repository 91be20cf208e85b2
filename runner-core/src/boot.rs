//! The present boot of the machine: its name, and which times on files may come from it.
//!
//! Invariant: a doubt counts as "this boot", because callers use the answer to leave a user's changes alone.

use std::time::{Duration, SystemTime};
use std::{fs, io};

use rustix::time::{ClockId, clock_gettime};

/// Lets a test pretend that the machine booted at this time, in nanoseconds since 1970. Release builds ignore it.
const PRETENDED_START: &str = "GRINTA_BOOTED_AT_NS";

/// Returns the kernel's random name for this boot.
pub fn id() -> io::Result<String> {
    Ok(fs::read_to_string("/proc/sys/kernel/random/boot_id")?.trim().replace('-', ""))
}

/// The times that the wall clock has shown since the machine booted.
///
/// A machine may boot with a wrong clock and correct it later, so there can be two spans, each as long as the uptime.
/// A time in the future lies in neither, and comes from an earlier boot whose clock was ahead.
#[derive(Clone, Debug)]
pub struct ThisBoot {
    /// When the boot began, by each clock that it is known to have had.
    starts: Vec<SystemTime>,
}

impl ThisBoot {
    /// Reads the clock as it is now, and as it was at the boot.
    pub fn read() -> Self {
        if cfg!(debug_assertions)
            && let Some(nanos) = std::env::var(PRETENDED_START).ok().and_then(|nanos| nanos.parse().ok())
        {
            return Self { starts: vec![SystemTime::UNIX_EPOCH + Duration::from_nanos(nanos)] };
        }

        let by_present_clock = SystemTime::now() - uptime();
        // The kernel stamps `/proc` when it is mounted, which is before anything corrects the clock.
        let by_first_clock = fs::metadata("/proc").and_then(|proc| proc.modified());
        Self { starts: by_first_clock.into_iter().chain([by_present_clock]).collect() }
    }

    /// Says whether a file that bears this time may have been changed since the boot.
    pub fn covers(&self, time: SystemTime) -> bool {
        let uptime = uptime();
        self.starts.iter().any(|start| time.duration_since(*start).is_ok_and(|since| since <= uptime))
    }
}

/// How long the machine has been up, with the time that it was suspended.
fn uptime() -> Duration {
    clock_gettime(ClockId::Boottime).try_into().expect("an uptime is not negative")
}

#[cfg(test)]
mod tests {
    use super::*;

    const YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);

    #[test]
    fn a_new_file_is_of_this_boot_and_times_far_before_or_after_are_not() {
        let boot = ThisBoot::read();
        let written = tempfile::tempfile().unwrap().metadata().unwrap().modified().unwrap();

        assert!(boot.covers(written));
        assert!(!boot.covers(written - uptime() - YEAR));
        assert!(!boot.covers(written + uptime() + YEAR));
    }

    #[test]
    fn a_time_from_before_the_clock_was_corrected_is_of_this_boot() {
        let mut boot = ThisBoot::read();
        let early = SystemTime::UNIX_EPOCH + uptime() / 2;
        assert!(!boot.covers(early));

        boot.starts.push(SystemTime::UNIX_EPOCH);
        assert!(boot.covers(early));
    }
}
