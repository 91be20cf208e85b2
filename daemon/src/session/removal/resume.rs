//! Taking up a creation or a removal that an earlier daemon left half done.
//!
//! Invariant: nothing is touched before that daemon's git is proved gone.

use std::sync::Mutex;

use super::Removed;
use super::delete::{clear_remains, delete};
use crate::blocking;
use crate::error::Result;
use crate::journal::first_spec;
use crate::registry::Status;
use crate::session::intent::{Goal, Intent};
use crate::session::task::Stage;
use crate::session::{Handle, recovery};

/// The removals that an earlier daemon began and this one finished, each with the session's name. Their callers got no
/// answer, and get it when they ask again.
#[derive(Default)]
pub struct LateRemovals(Mutex<Vec<(Option<String>, Removed)>>);

impl LateRemovals {
    /// Gives the answer, once, for the session with this name, id or start of an id.
    pub fn take(&self, session: &str) -> Option<Removed> {
        let mut removals = crate::lock(&self.0);
        let position = removals.iter().position(|(name, removed)| {
            name.as_deref() == Some(session) || !session.is_empty() && removed.id.starts_with(session)
        })?;
        Some(removals.swap_remove(position).1)
    }
}

/// Finishes or undoes what an earlier daemon left half done, and says whether there is a session to open.
pub(in crate::session) async fn resume(handle: &Handle) -> Result<Stage> {
    let open = Stage::Open { fault: None };
    if !matches!(handle.entry().status(), Status::Loading) {
        return Ok(open);
    }
    let Some(intent) = Intent::read(handle).await? else { return Ok(open) };
    let lives_on = match (intent.goal, &intent.checkout) {
        (Goal::Create, _) => has_first_event(handle).await,
        // Nothing has been deleted yet, and the worktree may have gained work since it was checked.
        (Goal::Remove, Some(checkout)) => checkout.is_in_place().await && has_first_event(handle).await,
        (Goal::Remove, None) => false,
    };
    if lives_on {
        Intent::withdraw(handle).await;
        return Ok(open);
    }
    if intent.goal == Goal::Create {
        let _ = clear_remains(handle, &intent).await;
        return Ok(Stage::End);
    }

    if let Some(name) = &intent.name {
        let _ = handle.shared.registry.reserve_name(handle.entry(), name);
    }
    handle.entry().set_status(Status::Pending);
    if recovery::reap_until_proved(handle).await.is_err() {
        return Ok(Stage::End);
    }
    match delete(handle, &intent).await {
        Ok(removed) => {
            crate::lock(&handle.shared.late_removals.0).push((intent.name, removed));
            handle.unregister();
            Ok(Stage::End)
        }
        Err(_) if handle.shared.shutdown.has_begun() => Ok(Stage::End),
        Err(error) => {
            tracing::warn!(session = handle.id().as_str(), error = error.message, "REMOVAL_FAILED");
            Intent::withdraw(handle).await;
            handle.entry().release_name();
            Ok(open)
        }
    }
}

async fn has_first_event(handle: &Handle) -> bool {
    let journal = handle.shared.layout.journal(handle.id());
    let first = blocking::run(move || first_spec(&journal)).await;
    !first.is_err_and(|error| error.means_no_session())
}
