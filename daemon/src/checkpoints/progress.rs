//! Tells a session's followers how far a long checkpoint or restore has come.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use crate::registry::Live;
use crate::reporter::Reporter;

/// Quicker work says nothing, and slower work says no more than one line in this time.
const INTERVAL_MS: u64 = 250;

pub struct Meter<'a> {
    reporter: &'a Reporter,
    doing: &'static str,
    began: Instant,
    /// How many intervals had passed at the last line.
    reported: AtomicU64,
}

impl<'a> Meter<'a> {
    pub fn new(reporter: &'a Reporter, doing: &'static str) -> Self {
        Self { reporter, doing, began: Instant::now(), reported: AtomicU64::new(0) }
    }

    pub fn report(&self, done: u64, total: u64) {
        let intervals = self.began.elapsed().as_millis() as u64 / INTERVAL_MS;
        if self.reported.fetch_max(intervals, Ordering::Relaxed) < intervals {
            self.reporter.live(Live::Progress(None), &format!("{}: {done} of {total} files", self.doing));
        }
    }
}
