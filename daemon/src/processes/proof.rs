//! What stopping processes gives, in the form that the journal stores.

use std::time::Duration;

use grinta_engine::event::{ProcessName, Refusal};
use runner_core::Named;

/// Whenever the daemon stops a process, it waits this long between TERM and KILL.
pub const STOP_GRACE: Duration = Duration::from_secs(1);
/// An event names no more processes than this.
const NAMED_PROCESSES: usize = 100;

/// Describes for the journal why some processes could not be proved gone.
pub fn refusal(refusal: runner_core::Refusal) -> Refusal {
    Refusal {
        reason: refusal.reason.as_str().to_owned(),
        remaining: process_names(&refusal.remaining),
        detail: refusal.detail,
    }
}

/// Names the first of `processes` for the journal.
pub fn process_names(processes: &[Named]) -> Vec<ProcessName> {
    let name = |process: &Named| ProcessName { pid: process.pid, command: process.name.clone() };
    processes.iter().take(NAMED_PROCESSES).map(name).collect()
}
