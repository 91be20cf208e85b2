//! When a session holds the lease on its workspace, and how an idle one gives it up.
//!
//! Invariant: the marker is on disk before the lease is taken, and both go only once the session is at rest, on disk
//! and without a process.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use grinta_engine::{Input, Outcome, Settings, Summary};

use super::{Actor, Handle};
use crate::blocking;
use crate::erased::{Erased, erase, try_typed};
use crate::error::{Error, Kind, Result};
use crate::id::SessionId;
use crate::lease::{Holder, Place};

/// A holder that is still being created, recovered or cleared away after this long is not waited for.
const OPENING_PATIENCE: Duration = Duration::from_secs(20);

type RepeatableQuestion = Arc<dyn Fn(&mut Actor) -> Result<Erased> + Send + Sync>;

impl Actor {
    /// Makes the session ready for an input that may start work under `settings`.
    pub(super) fn prepare_to_work(&mut self, settings: &Settings) -> Result<()> {
        self.require_disk()?;
        self.require_no_rewind()?;
        self.require_no_merge()?;
        // A queued task gets the lease when it is admitted.
        let needs_lease = self.session.may_write(settings) && !self.session.is_unadmitted();
        if needs_lease { self.hold_workspace() } else { self.set_active() }
    }

    /// Takes the lease, until the session is next at rest with no process.
    pub(super) fn hold_workspace(&mut self) -> Result<()> {
        let place = blocking::in_place(|| Place::of(&self.context.workspace));
        self.hold(place)
    }

    /// Like [`Self::hold_workspace`], where the workspace has been looked at already.
    pub(super) fn hold(&mut self, place: Place) -> Result<()> {
        self.set_active()?;
        self.handle.shared.leases.take(self.handle.id(), place).map_err(|Holder(holder)| busy(&holder, None))
    }

    /// Makes sure that the next daemon recovers this session.
    pub(super) fn set_active(&mut self) -> Result<()> {
        if !self.is_active {
            self.handle.shared.leases.set_active(self.handle.id(), &self.context.workspace)?;
            self.is_active = true;
        }
        Ok(())
    }

    /// Gives up the marker and the lease, if the session has no work, no process and nothing left to write.
    pub(super) fn release_if_done(&mut self) {
        self.drop_queue_marker_if_done();
        let is_done = self.has_no_work() && self.rewinding.is_none() && self.prompt_fetches == 0;
        if self.is_active && is_done && self.journal.is_flushed() && !self.context.launcher.has_processes() {
            if !self.leave_to_queue() {
                return;
            }
            self.handle.shared.leases.clear(self.handle.id());
            self.is_active = false;
        }
    }

    /// Stops the processes of a session that has no turn and no job, so that its lease is freed. They are only
    /// instruments, which start again on use.
    pub(super) fn yield_workspace(&mut self) -> Result<()> {
        if self.has_no_work() && self.context.launcher.has_processes() {
            self.decide(Input::Sweep)?;
        }
        Ok(())
    }
}

impl Handle {
    /// Like [`Self::ask_durably`], for work that may take the lease. If an idle session has it, that one yields and
    /// the work is tried again.
    pub(super) fn ask_with_lease<T: Send + 'static>(
        &self,
        work: impl Fn(&mut Actor) -> Result<T> + Send + Sync + 'static,
    ) -> impl Future<Output = Result<T>> + Send {
        try_typed(Box::pin(self.ask_until_leased(Arc::new(move |actor| work(actor).map(erase)))))
    }

    async fn ask_until_leased(&self, work: RepeatableQuestion) -> Result<Erased> {
        // The work looks at the workspace. If that hangs, this request should wait, and not the actor, which could
        // then not even be stopped.
        let workspace = PathBuf::from(&self.view().await?.summary.workspace);
        let _answered = blocking::run_in(workspace.clone(), move || workspace.is_dir()).await;

        loop {
            let work = work.clone();
            let refusal = match self.ask_durably(move |actor| work(actor)).await {
                Err(error) if error.kind == Kind::WorkspaceBusy => error,
                result => return result,
            };
            if self.view().await?.is_merging() || !self.rewind_ended().await {
                return Err(refusal);
            }
            let place = look_at(self.view().await?.summary.workspace.clone().into()).await;
            if let Some(holder) = self.shared.leases.holder_of(&place).filter(|holder| holder != self.id()) {
                self.ask_to_yield(&holder).await?;
            }
        }
    }

    /// Takes the lease for a session that has a marker and no actor yet.
    pub(super) async fn take_lease(&self, workspace: PathBuf) -> Result<()> {
        while let Err(Holder(holder)) = self.shared.leases.take(self.id(), look_at(workspace.clone()).await) {
            self.ask_to_yield(&holder).await?;
        }
        Ok(())
    }

    /// Asks `holder` to give up its lease, and fails if it keeps it.
    pub(super) async fn ask_to_yield(&self, holder: &SessionId) -> Result<()> {
        // A landing takes only a moment, and the caller then tries again.
        if self.shared.leases.has_second(holder)
            && let Some(entry) = self.shared.registry.get(holder)
            && let Ok(Ok(_)) = tokio::time::timeout(OPENING_PATIENCE, entry.wait_until(|view| !view.is_merging())).await
            && !self.shared.leases.has_second(holder)
        {
            return Ok(());
        }
        let mut summary = None;
        if let Some(entry) = self.shared.registry.get(holder)
            && let other = Handle::new(&self.shared, entry)
            && let Ok(Ok(_)) = tokio::time::timeout(OPENING_PATIENCE, other.view()).await
            && other.rewind_ended().await
            && other.ask(Actor::yield_workspace).await.is_ok()
        {
            // One that is ending is about to let go, too.
            summary = other.wait_until(|view| !view.summary.proving).await.ok().map(|view| view.summary.clone());
        }
        self.shared.shutdown.require_serving()?;
        if self.shared.leases.is_holder(holder) { Err(busy(holder, summary.as_ref())) } else { Ok(()) }
    }
}

/// Finds out which directory this is, off the workers.
pub(super) async fn look_at(directory: PathBuf) -> Place {
    blocking::run_in(directory.clone(), move || Place::of(&directory)).await
}

fn busy(holder: &SessionId, summary: Option<&Summary>) -> Error {
    let Some(summary) = summary else {
        return Error::new(Kind::WorkspaceBusy, format!("session {holder} holds this workspace"))
            .hint(format!("see why with `grinta show {holder}`"));
    };
    let name = summary.name.as_ref().map_or_else(|| holder.to_string(), |name| format!("{holder} ({name})"));
    let join = format!("join it with `grinta attach {holder}`");
    let refusal = |doing: &str, ways: String| {
        Error::new(Kind::WorkspaceBusy, format!("session {name} {doing} in {}", summary.workspace))
            .hint(format!("{ways}, wait your turn with `--queue`, or work beside it with `--worktree`"))
    };
    match summary.outcome {
        Outcome::Quarantined => refusal("may still have processes", format!("see them with `grinta show {holder}`")),
        Outcome::Working | Outcome::NeedsPerson => refusal(
            "is writing",
            format!("{join}, wait with `grinta wait {holder}`, end it with `grinta stop {holder}`"),
        ),
        Outcome::Finished | Outcome::Failed | Outcome::Stopped | Outcome::Interrupted => {
            refusal("has jobs running", format!("{join}, stop its jobs with `grinta stop {holder}`"))
        }
    }
}
