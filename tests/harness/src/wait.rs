//! Waiting for a condition. No test waits for a time.

use std::time::{Duration, Instant};

/// Only a failing test waits this long, so it can afford a machine that is very busy.
pub const DEADLINE: Duration = Duration::from_secs(90);

/// Looks until `condition` holds, and panics at the [`DEADLINE`].
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Looks until `look` finds something, and panics at the [`DEADLINE`].
#[track_caller]
pub fn wait_for<T>(what: &str, look: impl FnMut() -> Option<T>) -> T {
    match poll(look) {
        Some(found) => found,
        None => panic!("gave up waiting for {what}"),
    }
}

/// Looks ever less often, since a look can cost a process.
pub(crate) fn poll<T>(mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let began = Instant::now();
    loop {
        let late = began.elapsed() > DEADLINE;
        let found = look();
        if found.is_some() || late {
            return found;
        }
        std::thread::sleep((began.elapsed() / 5).clamp(Duration::from_millis(1), Duration::from_millis(250)));
    }
}
