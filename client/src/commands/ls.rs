//! `grinta ls` lists sessions.

use std::io;

use grinta_proto::Endpoint;
use grinta_proto::v1::{ListRequest, ListResponse, Outcome, Session};

use crate::connection::Connection;
use crate::describe::listing::{self, Listing, Waits, Wording};
use crate::error::{Exit, Result};
use crate::output::{self, Table};
use crate::{describe, text};

/// What `--state` takes: each state, the steps that a list shows in place of one, the outcomes and the needs.
const STATES: [&str; 25] = [
    "starting",
    "running",
    "awaiting_input",
    "awaiting_approval",
    "retrying",
    "rate_limited",
    "quarantined",
    "finished",
    "stopped",
    "error",
    "queued",
    "merging",
    "merged",
    "working",
    "needs_person",
    "failed",
    "interrupted",
    "approve",
    "answer",
    "retry",
    "inspect",
    "merge",
    "resolve",
    "fix",
    "review",
];

/// List sessions, the most recently active first, with what each needs from you
#[derive(clap::Args)]
#[command(after_help = "Examples:
  grinta ls
  grinta ls --state approve,answer
  grinta ls --state merge --json | jq -r '.sessions[].id'")]
pub struct Ls {
    /// Show only the sessions with one of these states, outcomes or needs
    #[arg(long, value_name = "STATE", value_delimiter = ',', value_parser = STATES)]
    state: Vec<String>,
    /// Show at most this many [default: 1000]
    #[arg(long, short = 'n', value_name = "N", value_parser = clap::value_parser!(u32).range(1..=5000))]
    limit: Option<u32>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Ls {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        let connection = Connection::open(endpoint).await?;
        let list = self.fetch(&connection).await?;
        if self.json {
            return output::json(&list).map(Exit::from);
        }
        if list.sessions.is_empty() && self.state.is_empty() {
            output::note(output::for_this_daemon("No sessions yet. Start one with `grinta` or `grinta run PROMPT`."));
        } else if list.sessions.is_empty() {
            output::note(format!("No session matches {}.", self.state.join(" or ")));
        } else {
            print(&list.sessions, &listing::waits(&connection, &list.sessions).await)?;
        }

        let hidden = list.total.saturating_sub(list.sessions.len() as u64);
        if hidden > 0 {
            output::note(format!("and {}", text::count(hidden, "older session")));
        }
        Ok(Exit::OK)
    }

    async fn fetch(&self, connection: &Connection) -> Result<ListResponse> {
        let request = ListRequest { limit: self.limit.unwrap_or_default(), holding: None, states: self.state.clone() };
        let mut list = connection.sessions().list(request).await?.into_inner();
        // A daemon of release 0.1.0 lists them all.
        if !list.sessions.iter().all(|session| session.is_in(&self.state)) {
            list.sessions.retain(|session| session.is_in(&self.state));
            list.total = list.sessions.len() as u64;
        }
        Ok(list)
    }
}

fn print(sessions: &[Session], waits: &Waits) -> Result<()> {
    let now = text::now_ms();
    let width = output::width(&io::stdout());
    let state = |session: &Session| match describe::listed_state(session, now) {
        // The next column says what it waits for, and a screen is short of room.
        state
            if width.is_some() && session.needs.is_some() && state.starts_with("awaiting_") && !state.contains('(') =>
        {
            "waiting".to_owned()
        }
        state => state,
    };
    let listing = Listing::of(sessions, &Wording { waits, state: &state, age: &|then| text::age(then, now) }, width);

    let headings: Vec<_> = listing.columns.iter().map(|column| column.heading().to_uppercase()).collect();
    let mut table = Table::new(&borrowed(&headings));
    for (session, cells) in sessions.iter().zip(&listing.rows) {
        let style = match session.outcome() {
            _ if session.is_merged() => output::DIM,
            Outcome::Quarantined | Outcome::Failed => output::BAD,
            _ if session.needs.is_some() => output::NOTABLE,
            Outcome::Working => output::GOOD,
            _ => output::PLAIN,
        };
        table.styled_row(style, &borrowed(cells));
    }
    table.print()
}

fn borrowed(cells: &[String]) -> Vec<&str> {
    cells.iter().map(String::as_str).collect()
}
