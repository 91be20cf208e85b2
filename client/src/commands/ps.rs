//! `grinta ps` prints sessions' process trees.

use grinta_proto::Endpoint;
use grinta_proto::v1::ListProcessesRequest;

use crate::connection::Connection;
use crate::error::{Exit, Result};
use crate::output::{self, Table};
use crate::text;

/// The deepest indentation. Processes below it in their tree are drawn at this depth.
const INDENT_LEVELS: u32 = 16;

/// Show the process trees of one session, or of all
///
/// An escaped process has left its parent or its terminal session, as a daemon does. It is still supervised.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  grinta ps\n  grinta ps 7k2f --json")]
pub struct Ps {
    /// An id, a unique prefix of one, or a name
    session: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Ps {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        let request = ListProcessesRequest { session: self.session };
        let list = Connection::open(endpoint).await?.processes().list(request).await?.into_inner();
        if self.json {
            return output::json(&list).map(Exit::from);
        }
        if list.processes.is_empty() {
            output::note("No processes.");
            return Ok(Exit::OK);
        }

        let mut table = Table::new(&["SESSION", "FOR", "PID", "CPU", "MEMORY", "COMMAND"]);
        for process in &list.processes {
            let indent = "  ".repeat(process.depth.min(INDENT_LEVELS) as usize);
            let (style, label) = if process.escaped { (output::NOTABLE, "[escaped] ") } else { (output::PLAIN, "") };
            let pid = process.pid.to_string();
            let cpu = format!("{:.0}%", process.cpu_percent);
            let memory = text::bytes(process.memory_bytes);
            let command = format!("{indent}{label}{}", process.command);
            table.styled_row(
                style,
                &[&process.session, &text::clip(&process.lineage, 24), &pid, &cpu, &memory, &command],
            );
        }
        table.print().map(Exit::from)
    }
}
