//! Opening a session from its journal, and collecting what a dead daemon left of it.
//!
//! Every opening goes this way, whether or not anything crashed, so recovery is no second code path.

use std::collections::BTreeSet;
use std::io::{self, BufReader};
use std::sync::Arc;
use std::time::Duration;

use grinta_engine::Input;
use grinta_engine::event::{ProcessName, Refusal};

use super::mailbox::Mailbox;
use super::{Actor, Context, wake};
use crate::daemon::Daemon;
use crate::error::{Error, Kind, Result};
use crate::journal::{Journal, JournalFile, ReplayError, Tail, replay};
use crate::processes::{STOP_GRACE, process_names, refusal};
use crate::registry::{self, Entry, Status};
use crate::setup::Setup;
use crate::tools;

/// How often the processes of a session that cannot be opened are reaped again.
const REAP_RETRY: Duration = Duration::from_secs(5);

/// Starts an actor for each session that was not at rest. None of them is waited for.
pub fn recover_all(daemon: &Arc<Daemon>) {
    let owners = daemon.supervisor.inherited().into_keys();
    for id in daemon.leases.holders().into_iter().chain(owners).collect::<BTreeSet<_>>() {
        if let Ok(entry) = daemon.registry.enter(&id, Status::Loading) {
            wake(daemon, &entry);
        }
    }
}

/// With a `fault`, the turn fails instead of going on.
pub(super) async fn open(
    daemon: &Arc<Daemon>,
    entry: &Arc<Entry>,
    mailbox: &Mailbox,
    fault: Option<Error>,
) -> Result<Box<Actor>> {
    let (id, layout) = (entry.id(), &daemon.layout);
    let opened = tokio::task::block_in_place(|| {
        let file = crate::descriptors::when_free(|| JournalFile::open(layout, id))?;
        Ok((replay(BufReader::new(file.file()), u64::MAX)?, file))
    });
    let (replayed, file) = opened.map_err(|error: ReplayError| {
        let missing = matches!(&error, ReplayError::Io(error) if error.kind() == io::ErrorKind::NotFound);
        if missing || matches!(error, ReplayError::Unborn) {
            daemon.registry.remove(entry);
        }
        registry::unreadable(daemon, id, &error)
    })?;
    let (journal, spec) = (Journal::resume(file, &replayed), replayed.session.spec().clone());
    let setup = Setup::of(&spec)?;
    let environment = setup.environment.recall(layout, id);
    let context = Context::new(daemon, entry, mailbox, &spec, setup, environment);
    let held =
        daemon.supervisor.collect(id).await.into_iter().filter_map(|held| tools::collected(&context.tools, held));
    let restarted = Input::Restarted { held: held.collect(), has_processes: context.launcher.has_processes() };

    let mut actor = Actor::new(context, replayed.session, journal);
    let damage = (replayed.tail == Tail::Damaged).then(|| {
        let message = format!(
            "the journal is damaged after event {}, so the session may have done more than it shows",
            actor.session.seq()
        );
        Error::new(Kind::Unreadable, message).hint(format!(
            "the rest is in {}; check the workspace, then go on with `grinta retry {id}`",
            layout.lost_events(id).display()
        ))
    });
    let failure = fault.or(actor.take_up_workspace().err()).map(|fault| Input::Failed(fault.into()));
    if let Some(failure) = damage.map(|damage| Input::Damaged(damage.into())).or(failure) {
        actor.tell(failure);
        actor.tell(restarted);
    } else if !actor.adopt().await {
        actor.tell(restarted);
    }
    actor.resume_rewind();
    let lacking = actor.context.secrets.environment().lacking().join(", ");
    if actor.session.in_turn() && !lacking.is_empty() {
        let text =
            format!("Secrets do not outlive a reboot. These are unset until the user attaches or sends: {lacking}.");
        actor.tell(Input::Notice { topic: "secrets", text, to_model: true });
    }
    Ok(actor)
}

impl Actor {
    fn take_up_workspace(&mut self) -> Result<()> {
        if self.session.is_at_rest() && !self.context.launcher.has_processes() {
            return Ok(());
        }
        self.marked = false;
        if self.session.may_write(self.session.settings()) {
            return self.hold_workspace();
        }
        if !(self.session.may_have_writers() && self.context.launcher.has_processes()) {
            self.daemon.leases.release(self.entry.id());
        }
        self.prepare_to_work(None)
    }
}

pub(super) async fn reap(context: &Context, force: bool) -> std::result::Result<Vec<ProcessName>, Refusal> {
    context.tools.instruments.quiesce().await;
    let supervisor = &context.daemon.supervisor;
    if force {
        return supervisor.force(context.id(), STOP_GRACE).await.map(refusal).map_or(Ok(Vec::new()), Err);
    }
    supervisor.reap(context.id(), STOP_GRACE).await.map(|proof| process_names(proof.stopped())).map_err(refusal)
}

/// A session whose journal is gone or unreadable still holds its workspace until its processes are.
pub(super) async fn reap_without_session(daemon: Arc<Daemon>, id: String) {
    while let Err(refusal) = daemon.supervisor.reap(&id, STOP_GRACE).await {
        tracing::warn!(session = id, %refusal, "PROOF_REFUSED");
        if daemon.closing.run_until_cancelled(tokio::time::sleep(REAP_RETRY)).await.is_none() {
            return;
        }
    }
    daemon.leases.clear(&id);
}
