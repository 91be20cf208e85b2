//! Waiting for a lost daemon to come back.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::error::{Error, Result};

/// The longest pause between two looks, at first and once the daemon seems to have been stopped for good.
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
const IDLE_PAUSE: Duration = Duration::from_secs(2);
const IDLE_AFTER: Duration = Duration::from_secs(60);

/// A time without a daemon.
pub struct Outage {
    began: Instant,
    patience: Option<Duration>,
}

impl Outage {
    pub fn begin(patience: Option<Duration>) -> Self {
        Self { began: Instant::now(), patience }
    }

    /// Waits until the next look is due: soon at first, since a crashed daemon is back in milliseconds.
    pub async fn pause(&self) -> Result<()> {
        let waited = self.began.elapsed();
        if let Some(patience) = self.patience.filter(|patience| waited >= *patience) {
            return Err(Error::new(format!("the daemon went away and was not back within {} s", patience.as_secs()))
                .hint("`grinta daemon start` takes up its sessions where they were"));
        }
        let longest = if waited < IDLE_AFTER { LONGEST_PAUSE } else { IDLE_PAUSE };
        sleep((waited / 4).clamp(Duration::from_millis(2), longest)).await;
        Ok(())
    }
}
