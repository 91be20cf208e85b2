//! When a session holds the lease on its workspace, and how an idle one gives it up.

use std::path::Path;
use std::sync::Arc;

use grinta_engine::{Input, Outcome, Settings, Summary};

use super::rewind::rewind_ended;
use super::{Actor, ask, ask_durably};
use crate::daemon::Daemon;
use crate::error::{Error, Kind, Result};
use crate::registry::Entry;

impl Actor {
    /// Comes before any input that may start work. `settings` are those that it will run under, if
    /// they are about to change.
    pub fn prepare_to_work(&mut self, settings: Option<&Settings>) -> Result<()> {
        self.require_disk()?;
        self.require_no_rewind()?;
        if self.session.may_write(settings.unwrap_or(self.session.settings())) {
            self.hold_workspace()?;
        }
        self.mark()
    }

    /// Takes the lease, until the session is next at rest with no process.
    pub fn hold_workspace(&mut self) -> Result<()> {
        self.mark()?;
        let taken = self.daemon.leases.take(self.entry.id(), &self.context.workspace);
        taken.map_err(|holder| busy(&holder, None))
    }

    pub(super) fn mark(&mut self) -> Result<()> {
        if !self.marked {
            self.daemon.leases.mark(self.entry.id(), &self.context.workspace)?;
            self.marked = true;
        }
        Ok(())
    }

    pub(super) fn release_if_done(&mut self) {
        let is_done = self.session.is_at_rest() && self.rewinding.is_none();
        if self.marked && is_done && self.journal.is_flushed() && !self.context.launcher.has_processes() {
            self.daemon.leases.clear(self.entry.id());
            self.marked = false;
        }
    }

    /// Between turns, with no job, all that is left of a session is helpers, which start again on use.
    fn yield_workspace(&mut self) -> Result<()> {
        if self.session.is_at_rest() && self.context.launcher.has_processes() {
            self.decide(Input::Sweep)
        } else {
            Ok(())
        }
    }
}

/// Like [`ask_durably`], for work that takes the lease. If an idle session has it, that one yields
/// and the work is tried again.
pub async fn ask_with_lease<T: Send + 'static>(
    daemon: &Arc<Daemon>,
    entry: &Arc<Entry>,
    work: impl Fn(&mut Actor) -> Result<T> + Send + Sync + 'static,
) -> Result<T> {
    let work = Arc::new(work);
    loop {
        let work = work.clone();
        match ask_durably(daemon, entry, move |actor| work(actor)).await {
            Err(error) if error.kind == Kind::WorkspaceBusy => {
                if !rewind_ended(daemon, entry).await {
                    return Err(error);
                }
                let workspace = entry.view().await?.summary.workspace.clone();
                if let Some(holder) = daemon.leases.holder_of(Path::new(&workspace)).filter(|id| id != entry.id()) {
                    ask_to_yield(daemon, &holder).await?;
                }
            }
            result => return result,
        }
    }
}

pub(super) async fn take_lease(daemon: &Arc<Daemon>, id: &str, workspace: &Path) -> Result<()> {
    while let Err(holder) = daemon.leases.take(id, workspace) {
        ask_to_yield(daemon, &holder).await?;
    }
    Ok(())
}

async fn ask_to_yield(daemon: &Arc<Daemon>, holder: &str) -> Result<()> {
    let mut summary = None;
    if let Some(entry) = daemon.registry.get(holder)
        && rewind_ended(daemon, &entry).await
        && ask(daemon, &entry, Actor::yield_workspace).await.is_ok()
    {
        // One that is ending is about to let go, too.
        let settled = entry.wait_until(|view| !view.summary.proving);
        summary = daemon.until_closed(settled).await?.ok().map(|view| view.summary.clone());
    }
    if daemon.leases.holders().iter().any(|id| id == holder) { Err(busy(holder, summary.as_ref())) } else { Ok(()) }
}

fn busy(holder: &str, summary: Option<&Summary>) -> Error {
    let Some(summary) = summary else {
        return Error::new(Kind::WorkspaceBusy, format!("session {holder} holds this workspace"))
            .hint(format!("see why with `grinta show {holder}`"));
    };
    let name = summary.name.as_ref().map_or_else(|| holder.to_owned(), |name| format!("{holder} ({name})"));
    let (doing, ways) = match summary.outcome {
        Outcome::Quarantined => ("may still have processes", format!("see them with `grinta show {holder}`")),
        Outcome::Working | Outcome::NeedsPerson => (
            "is writing",
            format!(
                "join it with `grinta attach {holder}`, wait with `grinta wait {holder}`, end it with `grinta stop {holder}`"
            ),
        ),
        Outcome::Finished | Outcome::Failed | Outcome::Stopped | Outcome::Interrupted => (
            "has jobs running",
            format!("join it with `grinta attach {holder}`, stop its jobs with `grinta stop {holder}`"),
        ),
    };
    Error::new(Kind::WorkspaceBusy, format!("session {name} {doing} in {}", summary.workspace))
        .hint(format!("{ways}, or work beside it with `--worktree`"))
}
