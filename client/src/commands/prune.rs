//! `grinta prune` deletes old sessions.

use grinta_proto::Endpoint;
use grinta_proto::v1::PruneRequest;

use crate::connection::Connection;
use crate::error::{Exit, Result};
use crate::output::{self, Table};
use crate::{options, text};

/// Delete old sessions with their checkpoints; one with a job, or with work in its worktree, stays
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  grinta prune --dry-run\n  grinta prune --older-than 7d")]
pub struct Prune {
    /// How long a session must have been idle, such as 12h or 2w
    #[arg(long, value_name = "AGE", default_value = "30d", value_parser = parse_age)]
    older_than: u64,
    /// List what would be deleted, and delete nothing
    #[arg(long, short = 'n')]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Prune {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        let request = PruneRequest { older_than_seconds: self.older_than, dry_run: self.dry_run };
        let pruned = Connection::open(endpoint).await?.sessions().prune(request).await?.into_inner();
        if self.json {
            return output::json(&pruned).map(Exit::from);
        }

        let verb = if self.dry_run { "would remove" } else { "removed" };
        let now = text::now_ms();
        let mut table = Table::without_headings();
        for session in &pruned.sessions {
            let (verb, detail) = session.kept_because.as_ref().map_or((verb, &session.title), |why| ("kept", why));
            table.row(&[verb, &session.id, &text::age(session.updated_ms, now), detail]);
        }
        table.print()?;
        for session in &pruned.sessions {
            output::notes(&session.notices);
        }

        let removed = pruned.sessions.iter().filter(|session| session.kept_because.is_none()).count();
        output::note(format!("{verb} {}", text::count(removed, "session")));
        Ok(Exit::OK)
    }
}

/// Parses an age such as `12h` into seconds.
fn parse_age(age: &str) -> Result<u64, &'static str> {
    let seconds = options::parse_duration(age).map(|age| age.as_secs());
    seconds.ok_or("expected a number with a unit from s to w, such as 12h or 30d")
}
