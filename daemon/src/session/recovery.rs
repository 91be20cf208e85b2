//! Opening a session from its journal, and collecting what a dead daemon left of it.
//!
//! Every opening goes this way, whether or not anything crashed, so recovery is no second code path.

use std::fs;
use std::time::Duration;

use grinta_engine::event::{ProcessName, Refusal};
use grinta_engine::{Driver, Input};

use super::handle::{Mailbox, Request};
use super::task::Stage;
use super::{Actor, Context, Handle};
use crate::config::OtherMachine;
use crate::descriptors::retry_if_out_of_descriptors;
use crate::error::{Error, Kind, Result};
use crate::journal::{Journal, JournalFile, ReplayError, Replayed, Tail};
use crate::lease::Place;
use crate::processes::{STOP_GRACE, process_names, refusal};
use crate::registry::{Status, View};
use crate::setup::Setup;
use crate::{blocking, tools};

/// How often the processes of a session that cannot be opened are reaped again.
const REAP_RETRY: Duration = Duration::from_secs(5);
/// A workspace whose files take longer to open is taken to be hung, and lists stop waiting for its sessions.
const WORKSPACE_PATIENCE: Duration = Duration::from_secs(1);

/// Opens the session. With a `fault`, its turn fails instead of going on.
pub(super) async fn open(handle: &Handle, mailbox: &Mailbox, fault: Option<Error>) -> Result<Stage> {
    let (replayed, file) = match read_journal(handle).await {
        Ok(read) => read,
        Err(error) if error.means_no_session() => {
            forget(handle).await;
            return Ok(Stage::End);
        }
        Err(error) => return Err(error.explain(&handle.shared.layout, handle.id())),
    };
    let (context, place) = match read_workspace(handle, mailbox, &replayed).await {
        Err(error) if error.kind == Kind::ShuttingDown => return Ok(Stage::End),
        read => read?,
    };

    if let Some(budget) = &context.launcher.budget {
        budget.resume().await;
    }
    let held = handle.shared.supervisor.collect(handle.id()).await;
    let held =
        blocking::in_place(|| held.into_iter().filter_map(|held| tools::collected(&context.tools, held)).collect());
    let restarted = Input::Restarted { held, has_processes: context.launcher.has_processes() };

    let journal = Journal::resume(file, &replayed);
    let mut actor = Actor::new(context, replayed.session, journal);
    if let Some(skipped) = replayed.skipped {
        actor.audit_later(skipped);
    }
    if handle.shared.purpose.batch().is_some() {
        actor.session.note_foreground_run();
    }
    let refusal = blocking::in_place(|| actor.take_up_workspace(place)).err();
    let missing = blocking::in_place(|| actor.require_workspace_to_resume()).err();
    actor.check_after_reboot(refusal.is_none(), missing.is_some());
    let failure = if replayed.tail == Tail::Damaged {
        Some(Input::Damaged(actor.damage().into()))
    } else if let Some(fault) = fault.or(refusal) {
        Some(Input::Failed(fault.into()))
    } else {
        missing.map(|missing| Input::WorkspaceMissing(missing.into()))
    };
    if let Some(failure) = failure {
        actor.tell(failure);
        actor.tell(restarted);
    } else if !actor.adopt().await {
        actor.session.note_missing_secrets(actor.missing_keys());
        actor.tell(restarted);
    }

    blocking::in_place(|| actor.resume_rewind());
    actor.resume_merge();
    if actor.session.in_turn() {
        actor.tell_of_lacking_secrets();
    }
    Ok(Stage::Run(actor))
}

/// Lets go of a session that has no journal, once its processes are gone. Whatever else is in its directory stays,
/// since it may be a person who has moved the journal.
async fn forget(handle: &Handle) {
    handle.entry().set_status(Status::Pending);
    if reap_until_proved(handle).await.is_err() {
        return;
    }
    let journal = handle.shared.layout.journal(handle.id());
    let directory = handle.shared.layout.session(handle.id());
    blocking::run(move || {
        if journal.metadata().is_ok_and(|journal| journal.len() == 0) {
            let _ = fs::remove_file(journal);
        }
        let _ = fs::remove_dir(directory);
    })
    .await;
    handle.shared.leases.clear(handle.id());
    handle.unregister();
}

async fn read_journal(handle: &Handle) -> std::result::Result<(Replayed, JournalFile), ReplayError> {
    let handle = handle.clone();
    blocking::run(move || {
        let file = retry_if_out_of_descriptors(|| JournalFile::open(&handle.shared.layout, handle.id()))?;
        Ok((file.load()?, file))
    })
    .await
}

/// Does all of an opening that depends on the workspace's files, for as long as those take.
async fn read_workspace(handle: &Handle, mailbox: &Mailbox, replayed: &Replayed) -> Result<(Context, Place)> {
    let spec = replayed.session.spec();
    let read = {
        let handle = handle.clone();
        let mailbox = mailbox.clone();
        let spec = spec.clone();
        move || {
            let setup = Setup::of(&spec)?;
            let environment = handle.shared.environment_of(handle.id(), &setup.environment);
            let context = Context::new(&handle, &mailbox, &spec, setup, environment);
            let place = Place::of(&context.workspace);
            Ok((context, place))
        }
    };
    let mut read = std::pin::pin!(blocking::run_in(&spec.workspace, read));
    if let Ok(read) = tokio::time::timeout(WORKSPACE_PATIENCE, &mut read).await {
        return read;
    }

    if matches!(handle.entry().status(), Status::Loading) {
        let view = View::stored(replayed.session.summary(), replayed.len);
        handle.entry().set_status(Status::Stalled(view.into()));
    }
    handle.shared.shutdown.until_begun(read).await?
}

impl Handle {
    /// Stops the processes of a session that cannot be opened while its workspace hangs. Its turn ends once it opens.
    pub(super) async fn stop_if_stalled(&self) -> Result<()> {
        let known = self.entry().status_when(|status| !matches!(status, Status::Pending | Status::Loading));
        self.shared.shutdown.until_ended(known).await?;
        if matches!(self.entry().status(), Status::Stalled(_)) {
            self.post(Request::Input(Input::Stop));
            // The actor seeks its own proof, and reports a refusal.
            let _ = self.shared.supervisor.reap(self.id(), STOP_GRACE).await;
        }
        Ok(())
    }
}

impl Actor {
    /// Takes the lease or gives it up, as the session's work calls for. A failure ends its turn.
    fn take_up_workspace(&mut self, place: Place) -> Result<()> {
        let has_processes = self.context.launcher.has_processes();
        if self.session.is_at_rest() && !has_processes {
            return Ok(());
        }
        // The marker may be missing, if it was only its processes or its journal that showed the session to be at work.
        self.is_active = false;
        let may_write = self.session.may_write(self.session.settings());
        if self.session.is_merging() || may_write && (has_processes || !self.session.is_unadmitted()) {
            return self.hold(place);
        }
        if !(self.session.may_have_writers() && has_processes) {
            self.handle.shared.leases.release(self.handle.id());
        }
        self.set_active()
    }

    /// Fails if the session has a turn to go on with, and its workspace has gone. This blocks.
    fn require_workspace_to_resume(&self) -> Result<()> {
        // A plain command has its directory wherever that goes, and no model to pay.
        let needs_path = self.session.in_turn() && !matches!(self.session.spec().driver, Driver::Command(_));
        if needs_path { self.require_workspace() } else { Ok(()) }
    }

    fn damage(&self) -> Error {
        let id = self.handle.id();
        let seq = self.session.seq();
        let rest = self.handle.shared.layout.lost_events(id);
        let message =
            format!("the journal is damaged after event {seq}, so the session may have done more than it shows");
        let hint =
            format!("the rest is in {}; check the workspace, then go on with `grinta retry {id}`", rest.display());
        Error::new(Kind::Unreadable, message).hint(hint)
    }

    pub(super) fn tell_of_lacking_secrets(&mut self) {
        let lacking = self.context.secrets.environment().lost_to_tools().join(", ");
        if !lacking.is_empty() {
            let text = format!(
                "Secrets do not outlive a reboot. These are unset until the user attaches or sends: {lacking}."
            );
            self.tell(Input::Notice { topic: "secrets", text, to_model: true });
        }
    }
}

/// Reaps for the engine, and gives its answer.
pub(super) async fn answer_reap(context: &Context, force: bool) -> Input {
    let reaped = reap(context, force).await;
    let may_go_on = reaped.is_err() && !force && context.setup.config.recovery.other_machine == OtherMachine::GoOn;
    if may_go_on && blocking::in_place(|| context.handle.shared.supervisor.is_only_on_other_machines(context.id())) {
        return Input::LeftOnOtherMachine;
    }
    Input::Reaped(reaped)
}

/// Stops every process of a session, and gives those that were stopped. With `force`, none is looked for again.
pub(super) async fn reap(context: &Context, force: bool) -> std::result::Result<Vec<ProcessName>, Refusal> {
    context.tools.instruments.quiesce().await;
    let sandbox = context.launcher.sandbox();
    if let Some(sandbox) = sandbox {
        sandbox.expect_reap();
    }

    let supervisor = &context.handle.shared.supervisor;
    let stopped = if force {
        supervisor.force(context.id(), STOP_GRACE).await.map_or(Ok(Vec::new()), Err)
    } else {
        supervisor.reap(context.id(), STOP_GRACE).await.map(|proof| process_names(proof.stopped()))
    };
    if let Some(budget) = &context.launcher.budget {
        budget.release().await;
    }
    if let Some(sandbox) = sandbox.filter(|_| stopped.is_ok()) {
        sandbox.release().await;
    }
    stopped.map_err(refusal)
}

/// Stops the processes of a session that has no actor, until they are proved gone. Fails only in a shutdown.
pub(super) async fn reap_until_proved(handle: &Handle) -> Result<()> {
    let id = handle.id();
    while let Err(refusal) = handle.shared.supervisor.reap(id, STOP_GRACE).await {
        tracing::warn!(session = id.as_str(), %refusal, "PROOF_REFUSED");
        // Nobody should wait for what may never end, and a list should show that something is wrong.
        if matches!(handle.entry().status(), Status::Pending) {
            let error =
                Error::new(Kind::WrongState, format!("session {id} is gone, but may have processes: {refusal}"));
            handle
                .entry()
                .set_status(Status::Unreadable(error.hint("end them yourself; the rest is then cleared away")));
        }
        handle.shared.shutdown.until_begun(tokio::time::sleep(REAP_RETRY)).await?;
    }
    Ok(())
}
