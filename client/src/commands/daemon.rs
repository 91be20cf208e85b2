//! `grinta daemon` starts, describes, stops and restarts the daemon.

use grinta_proto::Endpoint;
use grinta_proto::v1::ShutdownRequest;

use crate::connection::{self, Connection, Listener};
use crate::error::{Error, Exit, Result, daemon_is_gone};
use crate::output::{self, Table};
use crate::text;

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
                shut_down(endpoint, true).await?;
                Connection::open(endpoint).await?
            }
            Action::Stop => {
                match shut_down(endpoint, false).await? {
                    pid if self.json => output::json(&serde_json::json!({ "stopped": pid }))?,
                    Some(pid) => output::line(format!("stopped the daemon (pid {pid})"))?,
                    None => output::line("no daemon is running")?,
                }
                return Ok(Exit::OK);
            }
        };

        let status = connection.status();
        if self.json {
            return output::json(status).map(Exit::from);
        }
        let mut table = Table::without_headings();
        table.row(["pid", &status.pid.to_string()]);
        table.row(["version", &status.version]);
        table.row(["started", &text::age(status.started_ms, text::now_ms())]);
        table.row(["socket", &text::path(&status.socket)]);
        table.row(["log", &text::path(connection::log_path(endpoint))]);
        table.print().map(Exit::from)
    }
}

/// Shuts the daemon down and returns its pid once it has exited, or `None` if none was running. With `handover` its
/// commands keep running for the next daemon.
async fn shut_down(endpoint: &Endpoint, handover: bool) -> Result<Option<i32>> {
    let listener = Listener::find(endpoint).await;
    if let Some(connection) = Connection::find(endpoint).await?
        && let Err(status) = connection.daemon().shutdown(ShutdownRequest { handover }).await
        && !daemon_is_gone(&status)
    {
        return Err(status.into());
    }
    listener.exited(endpoint).await?;
    Ok(listener.pid())
}
