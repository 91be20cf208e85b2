//! Removing a session: the request, and the checks that may refuse it.
//!
//! Invariant: nothing is deleted before the [`Intent`] is on disk, unless the disk is too full for it. A failure
//! leaves a session that can be removed again.

mod delete;
mod resume;

use std::path::PathBuf;

use grinta_engine::{Session, Worktree};
use runner_core::crash::{self, Chore};
use tokio::sync::oneshot;

pub(super) use self::delete::clear_remains;
use self::delete::delete;
pub use self::resume::LateRemovals;
pub(super) use self::resume::resume;
use super::handle::{Inbox, Request};
use super::intent::{Goal, Intent};
use super::lease::look_at;
use super::task::Stage;
use super::{Actor, Handle};
use crate::blocking;
use crate::environment::Environment;
use crate::error::{Error, Kind, Result};
use crate::id::SessionId;
use crate::journal::first_spec;
use crate::lease::Holder;
use crate::registry::Status;
use crate::setup::Setup;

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

impl Handle {
    /// Removes a session that is at rest and has no process. It goes on to its end even if the caller does not wait.
    pub async fn remove(&self, removal: Removal) -> Result<Removed> {
        // An unreadable session can be removed too, but its task may be busy for as long as it has processes.
        let is_unreadable = self.view().await.is_err_and(|error| error.kind != Kind::NotFound);
        if is_unreadable && self.shared.supervisor.has_lineages(self.id()) {
            self.shared.shutdown.require_serving()?;
            return Err(in_use(self.id()));
        }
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
    /// Fails unless the session is at rest or only waits in the queue, with no process and no rewind.
    pub(super) fn require_unused(&self) -> Result<()> {
        self.require_no_rewind()?;
        self.require_no_merge()?;
        if !self.has_no_work() || self.context.launcher.has_processes() || self.prompt_fetches > 0 {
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
    let Belongings { mut intent, worktree, planned } = survey(handle).await?;
    // No agent has been in a worktree that was never whole, so it holds no work.
    if let Some(planned) = planned {
        intent.checkout = Some(handle.git(&intent.environment).locate(planned).await.unfinished());
    }
    if let Some(worktree) = worktree {
        let place = look_at(worktree.path.clone().into()).await;
        if let Err(Holder(holder)) = handle.shared.leases.take_to_delete(handle.id(), place) {
            let message = format!("session {holder} is at work in {}", worktree.path);
            return Err(Error::new(Kind::WrongState, message).hint(format!("end it first with `grinta stop {holder}`")));
        }
        let git = handle.git(&intent.environment);
        let checkout = git.locate(worktree).await;
        if removal != Removal::Forced {
            let summary = handle.entry().status().view().map(|view| view.summary.clone());
            let has_sandbox = summary.as_ref().is_none_or(|summary| summary.settings.profile.has_sandbox());
            let merged = summary.and_then(|summary| summary.branch.merged);
            git.check_disposable(&checkout, merged.as_deref(), has_sandbox).await?;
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
    blocking::in_place(|| handle.shared.queue.remove_marker(handle.id()));
    handle.unregister();
    Ok(removed)
}

/// What a session has outside its directory.
struct Belongings {
    /// This names all of it but the worktree.
    intent: Intent,
    worktree: Option<Worktree>,
    /// The worktree that was begun and is not whole.
    planned: Option<Worktree>,
}

/// Finds what the session has outside its directory, as far as its journal can still be read.
async fn survey(handle: &Handle) -> Result<Belongings> {
    let journal = handle.shared.layout.journal(handle.id());
    let status = handle.entry().status();
    blocking::run(move || {
        let first = first_spec(&journal).ok();
        let setup = first.as_ref().and_then(|spec| Setup::of(spec).ok());
        let environment = match setup {
            Some(setup) => setup.environment,
            None => Environment::new(Default::default(), None)?.without_secrets(&Default::default()),
        };

        let mut intent = Intent::new(Goal::Remove, environment);
        let mut worktree = None;
        let mut planned = None;
        let latest = status.view().map(|view| view.summary.clone());
        for summary in first.map(|spec| Session::new(spec, 0).summary()).into_iter().chain(latest) {
            intent.workspaces.push(summary.workspace);
            intent.name = summary.name;
            worktree = summary.worktree;
            planned = summary.planned_worktree;
        }
        intent.workspaces.dedup();
        Ok(Belongings { intent, worktree, planned })
    })
    .await
}

fn in_use(id: &SessionId) -> Error {
    Error::new(Kind::WrongState, format!("session {id} is working, or has processes"))
        .hint(format!("end it first with `grinta stop {id}`"))
}
