//! Waits for conditions. No test waits for a time.

use std::time::{Duration, Instant};

/// How long a wait lasts before the test fails. Only a failing test waits this long, so it allows for a very busy
/// machine.
pub const DEADLINE: Duration = Duration::from_secs(90);

/// Checks `condition` until it holds, and panics at the [`DEADLINE`].
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Calls `look` until it returns something, and panics at the [`DEADLINE`].
#[track_caller]
pub fn wait_for<T>(what: &str, look: impl FnMut() -> Option<T>) -> T {
    match poll(look) {
        Some(found) => found,
        None => panic!("gave up waiting for {what}"),
    }
}

/// Calls `look` until it returns something or the [`DEADLINE`] passes. The pauses grow, since a call may start a
/// process.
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
