//! The command line: one module for each command.

mod approve;
mod attach;
mod auth;
mod checkpoints;
mod compact;
mod completions;
mod cost;
mod daemon;
mod deny;
mod diff;
mod doctor;
mod drill;
mod events;
pub mod exec;
mod export;
mod health;
mod interrupt;
mod ls;
mod manual;
mod prune;
mod ps;
mod retry;
mod rewind;
mod risk;
mod rm;
mod run;
mod send;
mod set;
mod show;
mod stop;
mod target;
mod trust;
mod wait;

use std::path::PathBuf;

use clap::{Parser, Subcommand};
use grinta_proto::Endpoint;

use self::target::Target;
use crate::error::{Error, Exit, Result};
use crate::options::SessionArgs;

/// Runs coding agents under a supervisor that survives crashes and leaves no process behind.
///
/// With no command, it opens the terminal UI: on a new session here, or on the one that holds this
/// workspace. SESSION is an id, a unique prefix of one, or a name.
#[derive(Parser)]
#[command(name = "grinta", version, max_term_width = 100, after_help = EXAMPLES)]
pub struct Cli {
    /// Where the daemon keeps its sessions [default: $GRINTA_STATE_DIR, else $XDG_STATE_HOME/grinta]
    #[arg(long, global = true, value_name = "DIR", display_order = 900)]
    state_dir: Option<PathBuf>,
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    session: SessionArgs,
}

const EXAMPLES: &str = "Examples:
  grinta drill                        see a crash and its recovery, with no key and no network
  grinta                              work with an agent in this directory
  grinta run \"make the tests pass\"    the same, for one turn and without the terminal UI";

#[derive(Subcommand)]
enum Command {
    Run(run::Run),
    Exec(exec::Exec),
    Attach(attach::Attach),
    Send(send::Send),
    Wait(wait::Wait),
    Ls(ls::Ls),
    Show(show::Show),
    Ps(ps::Ps),
    Events(events::Events),
    Approve(approve::Approve),
    Deny(deny::Deny),
    Interrupt(interrupt::Interrupt),
    Stop(stop::Stop),
    Retry(retry::Retry),
    Set(set::Set),
    Compact(compact::Compact),
    Rm(rm::Rm),
    Prune(prune::Prune),
    Export(export::Export),
    Checkpoints(checkpoints::Checkpoints),
    Diff(diff::Diff),
    Rewind(rewind::Rewind),
    Risk(risk::Risk),
    Cost(cost::Cost),
    Health(health::Health),
    Doctor(doctor::Doctor),
    Drill(drill::Drill),
    Auth(auth::Auth),
    Trust(trust::Trust),
    Acp(crate::acp::Acp),
    Completions(completions::Completions),
    Daemon(daemon::Daemon),
    Manual(manual::Manual),
}

impl Cli {
    pub async fn run(self) -> Result<Exit> {
        self.state_dir.as_deref().inspect(|directory| crate::output::name_state_dir_in_hints(directory));
        let endpoint = &Endpoint::locate(self.state_dir).map_err(Error::usage)?;
        let Some(command) = self.command else {
            return crate::tui::start(endpoint, &self.session).await;
        };
        if self.session != SessionArgs::default() {
            return Err(Error::usage("session options go after the command").hint("try `grinta run -C DIR PROMPT`"));
        }
        match command {
            Command::Run(command) => command.run(endpoint).await,
            Command::Exec(command) => command.run(endpoint).await,
            Command::Attach(command) => command.run(endpoint).await,
            Command::Send(command) => command.run(endpoint).await,
            Command::Wait(command) => command.run(endpoint).await,
            Command::Ls(command) => command.run(endpoint).await,
            Command::Show(command) => command.run(endpoint).await,
            Command::Ps(command) => command.run(endpoint).await,
            Command::Events(command) => command.run(endpoint).await,
            Command::Approve(command) => command.run(endpoint).await,
            Command::Deny(command) => command.run(endpoint).await,
            Command::Interrupt(command) => command.run(endpoint).await,
            Command::Stop(command) => command.run(endpoint).await,
            Command::Retry(command) => command.run(endpoint).await,
            Command::Set(command) => command.run(endpoint).await,
            Command::Compact(command) => command.run(endpoint).await,
            Command::Prune(command) => command.run(endpoint).await,
            Command::Rm(command) => command.run(endpoint).await,
            Command::Export(command) => command.run(endpoint).await,
            Command::Checkpoints(command) => command.run(endpoint).await,
            Command::Diff(command) => command.run(endpoint).await,
            Command::Rewind(command) => command.run(endpoint).await,
            Command::Risk(command) => command.run(endpoint).await,
            Command::Cost(command) => command.run(endpoint).await,
            Command::Health(command) => command.run(endpoint).await,
            Command::Doctor(command) => command.run(endpoint).await,
            Command::Drill(command) => command.run().await,
            Command::Auth(command) => command.run(endpoint).await,
            Command::Trust(command) => command.run(endpoint).await,
            Command::Acp(command) => command.run(endpoint).await,
            Command::Completions(command) => command.run(),
            Command::Manual(command) => command.run(),
            Command::Daemon(command) => command.run(endpoint).await,
        }
    }
}
