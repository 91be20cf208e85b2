use clap::CommandFactory;
use clap_complete::Shell;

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
    pub fn run(self) -> Result<Exit> {
        // The generator panics where a write fails, as one to a closed pipe would.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "grinta", &mut script);
        output::raw(script).map(Exit::from)
    }
}
