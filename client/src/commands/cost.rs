//! `grinta cost` prints the tokens and money that sessions have spent.

use grinta_proto::Endpoint;
use grinta_proto::v1::{CostRequest, Usage};

use crate::connection::Connection;
use crate::error::{Exit, Result};
use crate::output::{self, Table};
use crate::text;

/// Show tokens and money, for each session and in total
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  grinta cost\n  grinta cost 7k2f --json")]
pub struct Cost {
    /// An id, a unique prefix of one, or a name [default: every session]
    session: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Cost {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        let request = CostRequest { session: self.session };
        let report = Connection::open(endpoint).await?.reports().cost(request).await?.into_inner();
        if self.json {
            return output::json(&report).map(Exit::from);
        }

        let mut table = Table::new(&["SESSION", "MODEL", "IN", "CACHE READ", "CACHE WRITE", "OUT", "COST", "TASK"]);
        let mut row = |style, [name, model, title]: [&str; 3], usage: Option<Usage>, cost| {
            let Usage { input, cache_read, cache_write, output } = usage.unwrap_or_default();
            let [input, read, written, output] = [input, cache_read, cache_write, output].map(text::tokens);
            table.styled_row(style, &[name, model, &input, &read, &written, &output, &text::money(cost), title]);
        };
        for session in &report.sessions {
            row(output::PLAIN, [&session.session, &session.model, &session.title], session.usage, session.cost);
        }

        let unknown = report.unknown_sessions;
        if report.sessions.len() != 1 {
            let any_known = unknown == 0 || report.sessions.len() > unknown as usize;
            let caveat = format!("without {} of unknown price", text::count(unknown, "session"));
            let caveat = if any_known && unknown > 0 { caveat.as_str() } else { "" };
            row(output::BOLD, ["total", "", caveat], report.usage, any_known.then_some(report.known_cost));
        }

        table.print()?;
        output::styled_note(output::DIM, &format!("prices: {}", report.prices));
        Ok(Exit::OK)
    }
}
