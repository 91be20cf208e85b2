//! The processes of sessions. A command line is shown only after its own session has masked it.

use std::time::Duration;

use futures::future::join_all;
use grinta_policy::{Masker, text};
use runner_core::Member;

use super::Service;
use crate::error::Result;
use crate::registry::Status;
use crate::session::Handle;

/// A longer command line is cut, after it has been masked.
const COMMAND_CHARS: usize = 1000;
/// The processes of a session that is busy for longer are shown without their arguments.
const ANSWER_WAIT: Duration = Duration::from_secs(5);

pub struct Process {
    pub member: Member,
    /// The command line as it may be shown.
    pub command: String,
}

impl Service {
    /// Gives the processes of one session, or of all, grouped by their owners.
    pub async fn processes(&self, session: Option<&str>) -> Result<Vec<Process>> {
        let only = match session {
            Some(session) => Some(self.find(session).await?),
            None => None,
        };
        let mut members = self.shared.supervisor.members(only.as_ref().map(|handle| handle.id().as_str())).await;
        members.sort_by(|one, other| one.owner.cmp(&other.owner));

        let trees = members.chunk_by(|one, other| one.owner == other.owner).map(async |tree| {
            let masker = self.masker_of(&tree[0].owner).await;
            tree.iter().map(|member| describe(member, masker.as_ref())).collect::<Vec<_>>()
        });
        let trees: Vec<_> = trees.collect();
        Ok(join_all(trees).await.into_iter().flatten().collect())
    }

    /// Gives the owner of the lineage that the process `pid` belongs to, if it belongs to one.
    pub fn owner_of(&self, pid: u32) -> Option<String> {
        self.shared.supervisor.owner_of(pid)
    }

    async fn masker_of(&self, owner: &str) -> Option<Masker> {
        let entry = self.shared.registry.get(owner)?;
        entry.loaded().await;
        if !matches!(entry.status(), Status::Open(_)) {
            return None;
        }
        let context = tokio::time::timeout(ANSWER_WAIT, Handle::new(&self.shared, entry).context()).await;
        Some(context.ok()?.ok()?.secrets.masker())
    }
}

/// With no session to say what its secrets are, only the program's name is shown.
fn describe(member: &Member, masker: Option<&Masker>) -> Process {
    let line = match masker {
        Some(masker) if !member.argv.is_empty() => masker.mask(&member.argv.join(" ")).into_owned(),
        Some(_) | None => member.name.clone(),
    };
    Process { member: member.clone(), command: text::first_chars(&line, COMMAND_CHARS).to_owned() }
}
