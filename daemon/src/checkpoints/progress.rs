//! Tells a session's followers how far a long checkpoint or restore has come.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use crate::registry::Live;
use crate::reporter::Reporter;

/// Work reports at most once in this time, so quicker work reports nothing.
const INTERVAL_MS: u64 = 250;

/// Reports the progress of one piece of work.
pub struct Meter<'a> {
    reporter: &'a Reporter,
    /// What the work is, such as `restoring`.
    doing: &'static str,
    began: Instant,
    /// How many intervals had passed at the last line.
    reported: AtomicU64,
}

impl<'a> Meter<'a> {
    pub fn new(reporter: &'a Reporter, doing: &'static str) -> Self {
        Self { reporter, doing, began: Instant::now(), reported: AtomicU64::new(0) }
    }

    /// Shows that `done` of `total` files are done, unless the last report is too recent.
    pub fn report(&self, done: u64, total: u64) {
        let intervals = self.began.elapsed().as_millis() as u64 / INTERVAL_MS;
        if self.reported.fetch_max(intervals, Ordering::Relaxed) < intervals {
            self.reporter.live(Live::Progress(None), &format!("{}: {done} of {total} files", self.doing));
        }
    }
}
