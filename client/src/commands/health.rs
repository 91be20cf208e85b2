//! `grinta health` prints the daemon's report on itself.

use grinta_proto::Endpoint;
use grinta_proto::v1::{HealthReport, HealthRequest};

use crate::connection::Connection;
use crate::error::{Exit, Result};
use crate::output::{self, Table};
use crate::{describe, text};

/// Report on the daemon, its disk and its active sessions; exit 1 if there is a warning
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  grinta health\n  grinta health --json | jq .warnings")]
pub struct Health {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Health {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        let report = Connection::open(endpoint).await?.daemon().health(HealthRequest {}).await?.into_inner();
        if self.json {
            output::json(&report)?;
        } else {
            print(&report)?;
        }
        Ok(Exit::success_if(report.ok))
    }
}

fn print(report: &HealthReport) -> Result<()> {
    let mut table = Table::without_headings();
    let daemon = report.daemon.clone().unwrap_or_default();
    let started = text::age(daemon.started_ms, text::now_ms());
    let memory = text::bytes(report.memory_bytes);
    table.row(&["daemon", &format!("pid {}, version {}, started {started}, {memory}", daemon.pid, daemon.version)]);
    table.row(&["persistence", &text::word(report.persistence_health())]);
    table.row(&["sessions", &format!("{} active", report.sessions.len())]);

    for health in &report.sessions {
        let session = health.session.clone().unwrap_or_default();
        let calls = text::count(session.outstanding, "call");
        table.row(&[&format!("  {}", session.id), &format!("{}, {calls} outstanding", describe::state(&session))]);
        for part in &health.parts {
            let (style, symbol) = if part.ok { (output::PLAIN, "✓") } else { (output::BAD, "✗") };
            table.styled_row(style, &["", &format!("{symbol} {}: {}", part.name, part.detail)]);
        }
    }

    for warning in &report.warnings {
        let about = warning.session.as_ref().map(|id| format!(" in {id}")).unwrap_or_default();
        table.styled_row(output::NOTABLE, &["warning", &format!("{}{about}: {}", warning.code, warning.message)]);
        if let Some(hint) = &warning.hint {
            table.row(&["", &format!("hint: {hint}")]);
        }
    }
    table.print()
}
