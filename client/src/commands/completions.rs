//! `grinta completions` prints a shell's completion script, and needs no daemon.

use clap::CommandFactory;
use clap_complete::Shell;
use grinta_proto::Endpoint;

use super::Cli;
use crate::error::{Exit, Result};
use crate::output;

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  grinta completions bash > ~/.local/share/bash-completion/completions/grinta
  grinta completions fish > ~/.config/fish/completions/grinta.fish")]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub async fn run(self, _: &Endpoint) -> Result<Exit> {
        // The generator panics where a write fails, as one to a closed pipe would.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "grinta", &mut script);
        output::raw(script).map(Exit::from)
    }
}
