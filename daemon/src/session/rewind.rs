//! Puts a session's files, its conversation or both back as they were at a checkpoint.
//!
//! The order is: the lease, a proof that the session has no process, a checkpoint of the present, the
//! store's restore journal, the files, the `Rewound` event, and last the journal's removal. The lease's
//! marker outlives a crash, so the next daemon holds the workspace until it has finished the rest.

use std::sync::Arc;
use std::sync::OnceLock;
use std::time::Duration;

use grinta_engine::event::Rewind;
use grinta_engine::{Input, Outcome, Session};
use grinta_workspace::Restored;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::restore::{self, notify};
use super::{Actor, Context, Handle};
use crate::blocking;
use crate::checkpoints::{Baselines, Listed, Preview, reserve};
use crate::error::{Error, Kind, Result};
use crate::journal::read_up_to;
use crate::registry::RewindState;

/// Work that wants the workspace waits this long for a rewind, and is then refused.
const PATIENCE: Duration = Duration::from_secs(60);

/// What a rewind puts back.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Parts {
    pub files: bool,
    pub conversation: bool,
}

/// What the restore journal carries, so that another daemon can finish.
#[derive(Serialize, Deserialize)]
struct Note {
    session: String,
    checkpoint: u64,
    parts: Parts,
}

/// A rewind that is under way, as the actor knows it.
pub(super) struct Rewinding {
    pub state: RewindState,
    /// Fires once the rewind has ended and let go of the lease.
    ended: CancellationToken,
    /// Fires when the user tells the rewind not to wait.
    given_up: CancellationToken,
}

/// A rewind that has been carried out.
pub struct Rewound {
    /// What it set out to do with the files, unless it was of the conversation alone.
    pub preview: Option<Preview>,
    /// The number of the checkpoint that undoes it.
    pub undo: u64,
    pub restored: Restored,
}

impl Actor {
    pub(super) fn require_no_rewind(&self) -> Result<()> {
        let id = self.handle.id();
        match self.rewinding.as_ref().map(|rewinding| &rewinding.state) {
            None => Ok(()),
            Some(RewindState::Running) => {
                Err(Error::new(Kind::WorkspaceBusy, format!("session {id} is being rewound"))
                    .hint("try again when that has ended"))
            }
            Some(RewindState::Waiting { message, hint }) => Err(Error::new(Kind::WorkspaceBusy, message).hint(hint)),
        }
    }

    /// Makes a rewind that waits for a disk, or comes to, take itself back.
    pub(super) fn give_up_rewind(&self) {
        if let Some(rewinding) = &self.rewinding {
            rewinding.given_up.cancel();
        }
    }

    pub(super) fn set_rewind_state(&mut self, state: RewindState) {
        if let Some(rewinding) = &mut self.rewinding {
            rewinding.state = state;
        }
    }

    /// Notes that a rewind is under way, and returns the token that tells it not to wait.
    fn enter_rewind(&mut self) -> CancellationToken {
        let given_up = CancellationToken::new();
        let ended = CancellationToken::new();
        self.rewinding = Some(Rewinding { state: RewindState::Running, ended, given_up: given_up.clone() });
        given_up
    }

    fn require_rest(&self) -> Result<()> {
        let id = self.handle.id();
        let refusal = Error::new(Kind::WrongState, format!("session {id} is in the middle of a turn"));
        if self.session.in_turn() {
            Err(refusal.hint(format!("end it first with `grinta interrupt {id}`")))
        } else {
            Ok(())
        }
    }

    fn begin_rewind(&mut self, parts: Parts) -> Result<CancellationToken> {
        // A turn that a full disk keeps from ending needs the room too.
        if !self.session.in_turn() || self.disk_error.is_some() {
            reserve::release_if_needed(&self.handle.shared.layout);
        }
        self.require_disk()?;
        self.require_rest()?;
        self.require_no_rewind()?;
        self.require_no_merge()?;
        if parts.files {
            self.hold_workspace()?;
        } else {
            self.set_active()?;
        }
        if parts.files && self.context.launcher.has_processes() {
            self.decide(Input::Sweep)?;
        }
        Ok(self.enter_rewind())
    }

    /// Goes on with a restore that the last daemon began, if the lease shows that it was this session's.
    pub(super) fn resume_rewind(&mut self) {
        let holds_lease = self.handle.shared.leases.is_holder(self.handle.id());
        if holds_lease && self.context.checkpoints.store.has_pending_restore() {
            let given_up = self.enter_rewind();
            let context = self.context.clone();
            let resumed = async move {
                if let Err(error) = resume(&context, &given_up).await {
                    notify(
                        &context,
                        &format!("A rewind that was cut short could not be completed: {}.", error.message),
                    );
                }
                context.handle.end_rewind().await;
            };
            runner_core::task::spawn(resumed.instrument(self.span.clone()));
        }
    }
}

impl Handle {
    /// Fails if the session is in the middle of a turn.
    pub async fn require_rest(&self) -> Result<()> {
        self.ask(|actor| actor.require_rest()).await
    }

    /// Rewinds the session. This must be run to its end, so not on the task of a caller that may hang up.
    pub async fn rewind(&self, target: Listed, parts: Parts) -> Result<Rewound> {
        // It is set once the actor has begun the rewind, which it may have even if the commit after that fails.
        let begun = Arc::new(OnceLock::new());
        let begun_by_actor = begun.clone();
        let begin = move |actor: &mut Actor| {
            let given_up = actor.begin_rewind(parts)?;
            Ok((actor.context.clone(), begun_by_actor.get_or_init(|| given_up).clone()))
        };
        let rewound = match self.ask_with_lease(begin).await {
            Ok((context, given_up)) => carry_out(&context, &target, parts, &given_up).await,
            Err(error) => Err(error),
        };
        if begun.get().is_some() {
            self.end_rewind().await;
        }
        match rewound {
            Err(error) if error.kind == Kind::Exhausted => Err(self.name_hoard(error, &target).await),
            rewound => rewound,
        }
    }

    /// Gives `error` a better hint, if the state directory's disk is full of what was written since `target`.
    async fn name_hoard(&self, error: Error, target: &Listed) -> Error {
        let state = self.shared.layout.root().to_owned();
        let disk = state.clone();
        if blocking::run(move || reserve::is_short_of_room(&disk)).await
            && let Ok(context) = self.context().await
            && let Some(step) = restore::hoard(&context, state, target).await
        {
            return error.hint(format!("{step}, and rewind again"));
        }
        error
    }

    /// Waits for the session's rewind, if it has one, and says whether it is over. One that waits for a disk is not
    /// waited for.
    pub(super) async fn rewind_ended(&self) -> bool {
        let look = |actor: &mut Actor| {
            Ok(actor.rewinding.as_ref().map(|rewinding| (rewinding.state.clone(), rewinding.ended.clone())))
        };
        let Ok(Some((state, ended))) = self.ask(look).await else { return true };
        state == RewindState::Running && tokio::time::timeout(PATIENCE, ended.cancelled()).await.is_ok()
    }

    async fn end_rewind(&self) {
        // The answer comes once the lease is released.
        if let Ok(Some(rewinding)) = self.ask(|actor| Ok(actor.rewinding.take())).await {
            rewinding.ended.cancel();
        }
    }
}

/// Does all that lies between the beginning of a rewind and its end.
async fn carry_out(
    context: &Arc<Context>,
    target: &Listed,
    parts: Parts,
    given_up: &CancellationToken,
) -> Result<Rewound> {
    let handle = &context.handle;
    let id = handle.id();
    let checkpoints = &context.checkpoints;
    let view = handle.wait_until(|view| !view.summary.proving).await?;
    if parts.files && (view.summary.outcome == Outcome::Quarantined || context.launcher.has_processes()) {
        return Err(Error::new(
            Kind::WrongState,
            format!("session {id} may still have processes, so nothing was changed"),
        )
        .hint(format!("see them with `grinta show {id}`")));
    }

    let baselines = handle.ask(|actor| Ok(Baselines::of(&actor.session))).await?;
    let catalogue = checkpoints.catalogue().await?;
    let undo = catalogue.next_number();
    if !parts.files {
        let present = checkpoints.save_present(&catalogue, target, baselines).await?;
        handle.ask_durably(|actor| actor.decide(Input::Rewinding(present))).await?;
        record(context, target, parts).await?;
        return Ok(Rewound { preview: None, undo, restored: Restored::default() });
    }

    if parts.conversation {
        // Damage in the journal must show before any file has been changed.
        session_at(context, target.event.conversation_seq).await?;
    }
    let (preview, present) = checkpoints.prepare_rewind(&catalogue, target, baselines).await?;
    handle.ask_durably(|actor| actor.decide(Input::Rewinding(present))).await?;

    let quarantine = checkpoints.quarantine(undo);
    let note = Note { session: id.to_string(), checkpoint: target.event.number, parts };
    let note = serde_json::to_string(&note).expect("a note is plain data");
    let begun = checkpoints.store.with(move |store| {
        store.begin_restore(&preview.plan, &quarantine, &note)?;
        Ok(preview)
    });
    let preview = begun.await?;
    let restored = finish(context, target, Some(parts), given_up).await?;
    if let Ok(measure) = handle.ask(|actor| Ok(actor.measure_branch())).await {
        context.reporter.post(measure.await);
    }
    Ok(Rewound { preview: Some(preview), undo, restored })
}

/// Completes the restore that the last daemon began for this session, and tells the user.
async fn resume(context: &Arc<Context>, given_up: &CancellationToken) -> Result<()> {
    let note = context.checkpoints.store.with(|store| store.pending_restore()).await?;
    let note = note.and_then(|note| serde_json::from_str::<Note>(&note).ok());
    let Some(Note { checkpoint, parts, .. }) = note.filter(|note| note.session == context.id().as_str()) else {
        return Ok(());
    };
    let catalogue = context.checkpoints.catalogue().await?;
    let target = &catalogue.find(&checkpoint.to_string())?;
    let is_recorded = catalogue.newest().is_some_and(|undo| undo.rewound_to.is_some());
    let restored = finish(context, target, (!is_recorded).then_some(parts), given_up).await?;

    let mut text = format!("The rewind to checkpoint {checkpoint} was cut short, and has now been completed.");
    if let Some(quarantine) = &restored.quarantine {
        text += &format!(" Files that were moved aside are in {}.", quarantine.display());
    }
    if let Some(failures) = restore::failures(&restored) {
        text += &format!(" Paths not restored: {failures}.");
    }
    notify(context, &text);
    Ok(())
}

/// Applies the pending restore, journals the rewind if it is `unrecorded`, and ends the restore. At a shutdown the
/// restore stays pending, for the next daemon.
async fn finish(
    context: &Arc<Context>,
    target: &Listed,
    unrecorded: Option<Parts>,
    given_up: &CancellationToken,
) -> Result<Restored> {
    let mut outcome = restore::apply(context, target, given_up).await;
    if outcome.is_ok()
        && let Some(parts) = unrecorded
    {
        outcome = record(context, target, parts).await.and(outcome);
    }
    if !outcome.as_ref().is_err_and(|error| error.kind == Kind::ShuttingDown) {
        context.checkpoints.store.with(|store| store.end_restore()).await?;
    }
    outcome
}

/// Journals the rewind, with the conversation as it was at `target` if that is rewound too.
async fn record(context: &Context, target: &Listed, parts: Parts) -> Result<()> {
    let to_seq = target.event.conversation_seq;
    let past = if parts.conversation { session_at(context, to_seq).await? } else { None };
    let target = target.event.clone();
    let rewind = move |actor: &mut Actor| {
        let conversation = past.map(|past| actor.session.conversation_at(&target, &past));
        actor.decide(Input::Rewound(Rewind { checkpoint: target.number, files: parts.files, to_seq, conversation }))
    };
    context.handle.ask_durably(rewind).await
}

/// Reads back the session as it was after the event `seq`.
async fn session_at(context: &Context, seq: u64) -> Result<Option<Session>> {
    let journal = context.handle.shared.layout.journal(context.id());
    let mut past = None;
    let read = blocking::run(move || read_up_to(&journal, seq, &mut past).map(|_| past)).await;
    read.map_err(|error| Error::new(Kind::Unreadable, format!("cannot read the conversation back: {error}")))
}
