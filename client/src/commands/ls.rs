//! `grinta ls` lists sessions.

use grinta_proto::Endpoint;
use grinta_proto::v1::{ListRequest, Outcome};

use crate::connection::Connection;
use crate::error::{Exit, Result};
use crate::output::{self, Table};
use crate::{describe, text};

/// List sessions, the most recently active first
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  grinta ls\n  grinta ls --json | jq -r '.sessions[].id'")]
pub struct Ls {
    /// Show at most this many [default: 1000]
    #[arg(long, short = 'n', value_name = "N", value_parser = clap::value_parser!(u32).range(1..=5000))]
    limit: Option<u32>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Ls {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        let request = ListRequest { limit: self.limit.unwrap_or_default(), holding: None };
        let list = Connection::open(endpoint).await?.sessions().list(request).await?.into_inner();
        if self.json {
            return output::json(&list).map(Exit::from);
        }
        if list.sessions.is_empty() {
            output::note("No sessions yet. Start one with `grinta` or `grinta run PROMPT`.");
            return Ok(Exit::OK);
        }

        let named = list.sessions.iter().any(|session| session.name.is_some());
        let mut table = Table::new(["ID", if named { "NAME" } else { "" }, "STATE", "ACTIVE", "WORKSPACE", "TASK"]);
        let now = text::now_ms();
        for session in &list.sessions {
            let style = match session.outcome() {
                Outcome::NeedsPerson => output::NOTABLE,
                Outcome::Quarantined | Outcome::Failed => output::BAD,
                Outcome::Working => output::GOOD,
                Outcome::Finished | Outcome::Stopped | Outcome::Interrupted | Outcome::Unspecified => output::PLAIN,
            };
            let state = describe::listed_state(session, now);
            // A journal that cannot be read gives no time.
            let active = if session.updated_ms > 0 { text::age(session.updated_ms, now) } else { String::new() };
            let workspace = text::path(&session.workspace);
            table.styled_row(style, [&session.id, session.name(), &state, &active, &workspace, &session.title]);
        }
        table.print()?;

        let hidden = list.total.saturating_sub(list.sessions.len() as u64);
        if hidden > 0 {
            output::note(format!("and {}", text::count(hidden, "older session")));
        }
        Ok(Exit::OK)
    }
}
