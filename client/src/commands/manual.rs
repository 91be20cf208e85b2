//! `grinta manual` writes the man pages, and needs no daemon.

use std::path::PathBuf;

use clap::CommandFactory;
use grinta_proto::Endpoint;

use super::Cli;
use crate::error::{Error, Exit, Result};

/// Write the man pages, for a package
#[derive(clap::Args)]
#[command(hide = true, after_help = "Example:\n  grinta manual ~/.local/share/man/man1")]
pub struct Manual {
    directory: PathBuf,
}

impl Manual {
    pub async fn run(self, _: &Endpoint) -> Result<Exit> {
        clap_mangen::generate_to(Cli::command(), &self.directory)
            .map(Exit::from)
            .map_err(|error| Error::new(format!("cannot write to {}: {error}", self.directory.display())))
    }
}
