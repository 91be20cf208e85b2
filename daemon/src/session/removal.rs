//! Deleting a session with everything that is its own, and clearing away one that was never created.
//!
//! The order is: the checks, the [`Intent`], the worktree, the logs and secrets, the journal, the checkpoints, and last
//! the intent and the marker. So a failure leaves a session that can be removed again, and after a crash the next
//! daemon knows what is left.

use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use runner_core::crash::{self, Chore};
use tokio::sync::oneshot;

use super::handle::{Inbox, Request};
use super::intent::{Goal, Intent};
use super::lease::look_at;
use super::task::Stage;
use super::{Actor, Handle, recovery};
use crate::environment::Environment;
use crate::error::{Error, Kind, Result};
use crate::id::SessionId;
use crate::journal::replay;
use crate::lease::Holder;
use crate::registry::Status;
use crate::setup::Setup;
use crate::worktree::Git;
use crate::{blocking, checkpoints};

/// How far a removal may go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Removal {
    /// Only find out whether a careful removal would be refused.
    DryRun,
    /// Refuse if the worktree holds work.
    Careful,
    /// Discard the worktree, whatever it holds.
    Forced,
}

#[derive(Clone)]
pub struct Removed {
    pub id: SessionId,
    /// Where the session's lost events are kept, if it had any.
    pub lost_events: Option<PathBuf>,
    /// What had to stay, and why.
    pub notices: Vec<String>,
}

pub(super) struct RemovalRequest {
    removal: Removal,
    answer: oneshot::Sender<Result<Removed>>,
}

impl RemovalRequest {
    pub fn answer(self, result: Result<Removed>) {
        let _ = self.answer.send(result);
    }
}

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

impl Handle {
    /// Removes a session that is at rest and has no process. It goes on to its end even if the caller does not wait.
    pub async fn remove(&self, removal: Removal) -> Result<Removed> {
        // An unreadable session can be removed too, so only the wait matters.
        let _ = self.view().await;
        let (answer, answered) = oneshot::channel();
        self.post(Request::Remove(RemovalRequest { removal, answer }));
        match answered.await {
            Ok(answer) => answer,
            // Another removal came first.
            Err(_) if matches!(self.entry().status(), Status::Removed) => {
                let late = self.shared.late_removals.take(self.id());
                Ok(late.unwrap_or_else(|| Removed { id: self.id().clone(), lost_events: None, notices: Vec::new() }))
            }
            Err(_) => Err(self.why_unanswered().await),
        }
    }
}

impl Actor {
    /// Fails unless the session is at rest, with no process and no rewind.
    pub(super) fn require_unused(&self) -> Result<()> {
        self.require_no_rewind()?;
        if !self.session.is_at_rest() || self.context.launcher.has_processes() {
            return Err(in_use(self.handle.id()));
        }
        Ok(())
    }
}

/// Answers a request to remove a session whose `actor`, if it has one, has agreed.
pub(super) async fn serve(handle: &Handle, request: RemovalRequest, actor: Option<Box<Actor>>, inbox: &Inbox) -> Stage {
    let shared = &handle.shared;
    let id = handle.id();
    let had_processes = shared.supervisor.has_lineages(id);
    let mut result = if had_processes { Err(in_use(id)) } else { remove(handle, request.removal).await };
    if result.is_ok() && request.removal != Removal::DryRun {
        request.answer(result);
        return Stage::End;
    }
    if shared.shutdown.has_begun() {
        // It may be the shutdown that stopped git. The intent stays, for the next daemon.
        request.answer(Err(Error::shutting_down()));
        return Stage::End;
    }

    Intent::withdraw(handle).await;
    let has_processes = shared.supervisor.has_lineages(id);
    if has_processes && result.is_ok() {
        result = Err(in_use(id));
    }
    if !has_processes && !actor.as_ref().is_some_and(|actor| actor.is_active) {
        shared.leases.clear(id);
    }
    request.answer(result);
    match actor {
        // Git has left something that cannot be proved gone, and recovery deals with that.
        _ if has_processes && !had_processes => Stage::Open { fault: None },
        Some(actor) => Stage::Run(actor),
        None if handle.try_close_mailbox(inbox) => Stage::End,
        None => Stage::Open { fault: None },
    }
}

async fn remove(handle: &Handle, removal: Removal) -> Result<Removed> {
    let (mut intent, worktree) = survey(handle).await?;
    if let Some(worktree) = worktree {
        let place = look_at(worktree.path.clone().into()).await;
        if let Err(Holder(holder)) = handle.shared.leases.take_to_delete(handle.id(), place) {
            let message = format!("session {holder} is at work in {}", worktree.path);
            return Err(Error::new(Kind::WrongState, message).hint(format!("end it first with `grinta stop {holder}`")));
        }
        let git = git(handle, &intent.environment);
        let checkout = git.locate(worktree).await;
        if removal != Removal::Forced {
            git.check_disposable(&checkout).await?;
        }
        intent.checkout = Some(checkout);
    }
    if removal == Removal::DryRun {
        return Ok(Removed { id: handle.id().clone(), lost_events: None, notices: Vec::new() });
    }

    // A git that a shutdown refused to start looks like a repository that is gone.
    handle.shared.shutdown.require_serving()?;
    if let Err(error) = intent.write(handle).await {
        // Removing a session is how a full disk is freed. After a crash, the user then has to ask again.
        tracing::warn!(session = handle.id().as_str(), error = error.message, "INTENT_NOT_WRITTEN");
    }
    crash::chore(Chore::RemovalBegun);
    let removed = delete(handle, &intent).await?;
    handle.unregister();
    Ok(removed)
}

/// Finds what the session has outside its directory, as far as its journal can still be read.
async fn survey(handle: &Handle) -> Result<(Intent, Option<grinta_engine::Worktree>)> {
    let journal = handle.shared.layout.journal(handle.id());
    let status = handle.entry().status();
    blocking::run(move || {
        let first = File::open(journal).ok().and_then(|file| replay(BufReader::new(file), 1).ok());
        let setup = first.as_ref().and_then(|first| Setup::of(first.session.spec()).ok());
        let environment = match setup {
            Some(setup) => setup.environment,
            None => Environment::new(Default::default(), None)?.without_secrets(&Default::default()),
        };

        let mut intent = Intent::new(Goal::Remove, environment);
        let mut worktree = None;
        let latest = status.view().map(|view| view.summary.clone());
        for summary in first.map(|first| first.session.summary()).into_iter().chain(latest) {
            intent.workspaces.push(summary.workspace);
            intent.name = summary.name;
            worktree = summary.worktree;
        }
        intent.workspaces.dedup();
        Ok((intent, worktree))
    })
    .await
}

/// Finishes or undoes what an earlier daemon left half done, and says whether there is a session to open.
pub(super) async fn resume(handle: &Handle) -> Result<Stage> {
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
    let first = blocking::run(move || replay(BufReader::new(File::open(journal)?), 1).map(|_replayed| ())).await;
    !first.is_err_and(|error| error.means_no_session())
}

/// Clears away a session that does not exist, once its processes are proved gone. Fails only in a shutdown.
pub(super) async fn clear_remains(handle: &Handle, intent: &Intent) -> Result<()> {
    handle.entry().set_status(Status::Pending);
    recovery::reap_until_proved(handle).await?;
    if let Err(error) = delete(handle, intent).await {
        handle.shared.shutdown.require_serving()?;
        tracing::warn!(session = handle.id().as_str(), error = error.message, "REMOVAL_FAILED");
        Intent::withdraw(handle).await;
        handle.shared.leases.clear(handle.id());
    }
    handle.unregister();
    Ok(())
}

/// Deletes all that `intent` names and the session's own files. Each step can be repeated.
async fn delete(handle: &Handle, intent: &Intent) -> Result<Removed> {
    let shared = &handle.shared;
    let id = handle.id().clone();
    let notices = match &intent.checkout {
        Some(checkout) => git(handle, &intent.environment).discard(checkout).await?,
        None => Vec::new(),
    };

    let directory = shared.layout.session(&id);
    let deleted = blocking::in_place(|| delete_history(handle, intent));
    let lost_events = deleted.map_err(|error| Error::cannot_write(&directory, &error))?;
    crash::chore(Chore::JournalDeleted);

    // A store lets go of the checkpoints of sessions that have no journal.
    for workspace in &intent.workspaces {
        checkpoints::tidy(shared.stores.of(Path::new(workspace))).await;
    }
    let _ = blocking::run(move || fs::remove_dir_all(directory)).await;
    shared.registry.index.remove(&id);
    shared.leases.clear(&id);
    Ok(Removed { id, lost_events, notices })
}

/// Deletes the logs, the secrets, the draft and the journal. Gives where the lost events went, if there were any.
fn delete_history(handle: &Handle, intent: &Intent) -> io::Result<Option<PathBuf>> {
    let layout = &handle.shared.layout;
    let id = handle.id();
    let kept = layout.quarantine().join(format!("lost_events-{id}"));
    let has_lost_events = layout.lost_events(id).exists();
    if has_lost_events {
        fs::create_dir_all(layout.quarantine())?;
        fs::rename(layout.lost_events(id), &kept)?;
    }

    for workspace in &intent.workspaces {
        let _ = fs::remove_dir_all(layout.session_logs(workspace, id));
    }
    intent.environment.forget(layout, id);
    let _ = fs::remove_file(layout.draft(id));

    match fs::remove_file(layout.journal(id)) {
        Err(error) if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Err(error),
        Ok(()) | Err(_) => Ok(has_lost_events.then_some(kept)),
    }
}

fn git<'a>(handle: &'a Handle, environment: &'a Environment) -> Git<'a> {
    Git { supervisor: &handle.shared.supervisor, session: handle.id(), environment }
}

fn in_use(id: &SessionId) -> Error {
    Error::new(Kind::WrongState, format!("session {id} is working, or has processes"))
        .hint(format!("end it first with `grinta stop {id}`"))
}
