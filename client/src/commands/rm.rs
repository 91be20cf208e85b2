//! `grinta rm` deletes one session.

use grinta_proto::Endpoint;
use grinta_proto::v1::RemoveRequest;

use super::Target;
use crate::error::{Exit, Result};
use crate::{output, text};

/// Delete a session with its history and its worktree; any other workspace stays as it is
#[derive(clap::Args)]
#[command(after_help = "Example:\n  grinta rm 7k2f")]
pub struct Rm {
    #[command(flatten)]
    target: Target,
    /// Stop the session first, and discard uncommitted or unmerged work in its worktree
    #[arg(long, short)]
    force: bool,
}

impl Rm {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        let (connection, request) = self.target.connect(endpoint).await?;
        let request = RemoveRequest { session: request.session, force: self.force };
        let removed = connection.sessions().remove(request).await?.into_inner();
        if self.target.json {
            return output::json(&removed).map(Exit::from);
        }
        output::notes(&removed.notices);
        let kept = removed.kept.map(|path| format!("; its lost events are kept in {}", text::path(path)));
        output::line(format!("removed {}{}", removed.id, kept.unwrap_or_default())).map(Exit::from)
    }
}
