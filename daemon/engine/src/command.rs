//! A plain command as a session's driver.

use serde::{Deserialize, Serialize};

use crate::event::Problem;

/// Its arguments may hold secrets, so they are not stored. No later daemon could run it again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Command {
    /// Whether it may write, and so takes the lease.
    pub writes: bool,
}

/// What the host has seen of the command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CommandNews {
    Running,
    /// `how` is in words, such as "killed by SIGKILL".
    Exited {
        exit_code: i32,
        how: String,
    },
    /// It never ran. The exit code is the one that a shell would give.
    NotStarted {
        exit_code: i32,
        problem: Problem,
    },
    /// Its keeper is gone, and with it the terminal and the status.
    Lost,
}
