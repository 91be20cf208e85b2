//! Gives freed memory back to the system whenever the daemon's work pauses.
//!
//! Invariant: the timer here runs only after work, so an idle daemon is never woken.

use std::time::Duration;

use futures::FutureExt;
use tokio::sync::Notify;

/// Memory is given back after this long with no work. Between the steps of a quick turn it would only be taken again.
const PAUSE: Duration = Duration::from_secs(1);

static WORKED: Notify = Notify::const_new();

/// Notes that work has ended which may have used much memory.
pub fn note_work() {
    WORKED.notify_one();
}

/// Runs for as long as the daemon does.
pub async fn give_back_in_pauses() {
    loop {
        WORKED.notified().await;
        tokio::time::sleep(PAUSE).await;
        while WORKED.notified().now_or_never().is_some() {
            tokio::time::sleep(PAUSE).await;
        }
        runner_core::task::blocking(runner_core::trim_heap).await;
    }
}
