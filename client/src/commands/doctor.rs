//! `grinta doctor` prints the daemon's checks of a workspace and a model.

use grinta_proto::Endpoint;
use grinta_proto::v1::{CheckStatus, DoctorRequest};

use crate::connection::Connection;
use crate::environment;
use crate::error::{Exit, Result};
use crate::options::SessionArgs;
use crate::output::{self, Table};
use crate::systemd::logout;

/// Check that a session could work here, and say how to fix what fails
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  grinta doctor\n  grinta doctor --model ollama/qwen3 --profile sandboxed_local")]
pub struct Doctor {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    session: SessionArgs,
}

impl Doctor {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        let request = DoctorRequest {
            workspace: self.session.workspace()?,
            environment: Some(environment::current()),
            options: Some(self.session.options()),
        };
        let connection = Connection::open(endpoint).await?;
        let mut report = connection.reports().doctor(request).await?.into_inner();
        report.checks.extend(logout::check(connection.status()));

        if self.json {
            output::json(&report)?;
        } else {
            let mut table = Table::without_headings();
            for check in &report.checks {
                let (style, symbol) = match check.status() {
                    CheckStatus::Ok => (output::PLAIN, "✓"),
                    CheckStatus::Warning | CheckStatus::Unspecified => (output::NOTABLE, "!"),
                    CheckStatus::Failed => (output::BAD, "✗"),
                };
                table.styled_row(style, &[&format!("{symbol} {}", check.name), &check.detail]);
                if let Some(fix) = &check.fix {
                    table.row(&["", &format!("fix: {fix}")]);
                }
            }
            table.print()?;
        }
        Ok(Exit::success_if(report.ok))
    }
}
