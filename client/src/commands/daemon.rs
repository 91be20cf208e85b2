//! `grinta daemon` starts, describes, stops and restarts the daemon.

use std::path::Path;

use grinta_proto::Endpoint;

use crate::connection::{self, Connection, Stopped};
use crate::error::{Error, Exit, Result};
use crate::output::{self, Table};
use crate::{describe, text};

/// Start, inspect, stop or restart the daemon; other commands start it when they need it
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  grinta daemon status\n  grinta daemon restart")]
pub struct Daemon {
    #[command(subcommand)]
    action: Action,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Start the daemon, unless one is running
    #[command(after_help = "Example:\n  grinta daemon start")]
    Start,
    /// Describe the running daemon; exit 1 if there is none
    #[command(after_help = "Example:\n  grinta daemon status --json | jq -r .socket")]
    Status,
    /// Stop the daemon and every process of its sessions; their turns go on at its next start
    #[command(after_help = "Example:\n  grinta daemon stop")]
    Stop,
    /// Replace the daemon with the installed version, without losing work
    #[command(after_help = "Example:\n  grinta daemon restart")]
    Restart,
}

impl Daemon {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        let connection = match self.action {
            Action::Start => Connection::open(endpoint).await?,
            Action::Status => {
                let none = || Error::new("no daemon is running").hint("`grinta daemon start` starts one");
                let connection = Connection::find(endpoint).await?.ok_or_else(none)?;
                connection.warn_of_mismatch();
                connection
            }
            Action::Restart => {
                let connection = Connection::restart(endpoint).await?;
                connection.warn_of_mismatch();
                connection
            }
            Action::Stop => return stop(endpoint, self.json).await,
        };

        let status = connection.status();
        if self.json {
            return output::json(status).map(Exit::from);
        }
        let mut table = Table::without_headings();
        table.row(&["pid", &status.pid.to_string()]);
        table.row(&["version", &status.version]);
        table.row(&["started", &text::age(status.started_ms, text::now_ms())]);
        table.row(&["socket", &text::path(&status.socket)]);
        table.row(&["log", &text::path(connection::log_under(Path::new(&status.state_dir)))]);
        table.print().map(Exit::from)
    }
}

async fn stop(endpoint: &Endpoint, json: bool) -> Result<Exit> {
    let Stopped { pid, unproved } = connection::stop(endpoint).await?;
    match pid {
        _ if json => output::json(&serde_json::json!({ "stopped": pid, "unproved": unproved }))?,
        Some(pid) => output::line(format!("stopped the daemon (pid {pid})"))?,
        None => output::line("no daemon is running")?,
    }
    let Some(unproved) = unproved else { return Ok(Exit::OK) };
    Err(Error::new(format!("some processes of its sessions may be left: {}", describe::refusal(&unproved)))
        .hint("end them yourself; `grintad reap-lineage` checks again, and so does the next daemon")
        .exit(Exit::QUARANTINED))
}
