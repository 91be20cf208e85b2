//! Starting and stopping processes.
//!
//! Every program that the daemon runs under a keeper is described by a [`Program`], and [`Program::start`] is the one
//! place that turns it into a `Spawn`. So whatever must hold for all processes is added there.

mod budget;
mod errand;
mod exchange;
mod key_command;
mod launcher;
mod program;
mod proof;
mod sandbox;

pub use budget::{Breach, SessionBudget, delegated_cgroup, require_enforceable, unenforceable};
pub use errand::{Errand, ErrandError};
pub use exchange::{Excess, Exchange, Unfinished};
pub use key_command::KeyCommandRunner;
pub use launcher::Launcher;
pub use program::{AGENT_OOM_HANDICAP, Program};
pub use proof::{STOP_GRACE, process_names, refusal};
pub use sandbox::{
    NETWORK_LABEL, SandboxParts, SessionSandbox, SharedSandbox, TOPIC as SANDBOX_TOPIC, listed_hosts,
    release_repositories,
};
