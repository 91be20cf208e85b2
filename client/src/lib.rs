//! The grinta command: headless commands and the terminal UI.
//!
//! It holds no state of its own, and does everything through the daemon's API.

mod acp;
mod commands;
mod connection;
mod environment;
mod error;
mod follow;
mod input;
mod options;
mod output;
mod process;
mod story;
mod text;
mod tui;
mod verdict;

use std::process::ExitCode;

use clap::Parser;

use crate::commands::Cli;
use crate::error::{Error, Exit, Result};

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    let exit = run(Cli::parse()).unwrap_or_else(|error| {
        output::report(&error);
        error.exit
    });
    ExitCode::from(exit.0)
}

fn run(cli: Cli) -> Result<Exit> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|error| Error::new(format!("cannot start: {error}")))?;
    let result = runtime.block_on(cli.run());
    // A read from stdin cannot be cancelled, and must not hold up the exit.
    runtime.shutdown_background();
    result
}
