//! Asking the daemon to stop, or to hand over to its successor.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use grinta_engine::event::Refusal;
use tokio::process::Command;

use super::Service;
use crate::blocking;
use crate::error::{Error, Kind, Result};
use crate::shutdown::Closing;

/// A successor that takes longer to print its version is not handed over to.
const TRIAL_PATIENCE: Duration = Duration::from_secs(30);

impl Service {
    /// Begins a shutdown. A handover is refused, and the daemon goes on serving, if its successor cannot be run.
    pub async fn shut_down(&self, how: Closing) -> Result<()> {
        if how == Closing::HandOver
            && let Some(successor) = &self.successor
            && let Err(why) = try_to_run(successor).await
        {
            let message = format!("cannot run {}: {why}; this daemon goes on serving", successor.display());
            return Err(
                Error::new(Kind::WrongState, message).hint("install grintad there again, and repeat the restart")
            );
        }
        self.shutdown().begin(how);
        Ok(())
    }

    /// Whether this process starts the next daemon after a handover.
    pub fn restarts_itself(&self) -> bool {
        self.successor.is_some()
    }

    /// Begins a stop, waits until it has dealt with every process, and says why if they are not all proved gone.
    pub async fn stop_daemon(&self) -> Result<Option<Refusal>> {
        self.shutdown().begin(Closing::Stop);
        if self.shutdown().is_handing_over() {
            let message = "the daemon is being restarted, and leaves its processes running";
            return Err(Error::new(Kind::WrongState, message).hint("repeat `grinta daemon stop`"));
        }
        Ok(self.shutdown().unproved().await)
    }
}

async fn try_to_run(program: &Path) -> std::result::Result<(), String> {
    let mut command = Command::new(program);
    command.arg("--version").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true);
    let mut trial = blocking::in_place(|| command.spawn()).map_err(|error| error.to_string())?;
    match tokio::time::timeout(TRIAL_PATIENCE, trial.wait()).await {
        Ok(Ok(status)) if status.success() => Ok(()),
        Ok(Ok(status)) => Err(format!("it ends with {status}")),
        Ok(Err(error)) => Err(error.to_string()),
        Err(_) => Err(format!("it does not answer within {} s", TRIAL_PATIENCE.as_secs())),
    }
}
