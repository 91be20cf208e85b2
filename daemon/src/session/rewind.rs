//! Puts a session's files, its conversation or both back as they were at a checkpoint.
//!
//! The order is: the lease, a proof that the session has no process, a checkpoint of the present, the
//! store's restore journal, the files, the `Rewound` event, and last the journal's removal. The lease's
//! marker outlives a crash, so the next daemon holds the workspace until it has finished the rest.

use std::fs::File;
use std::io::BufReader;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use grinta_engine::event::Rewind;
use grinta_engine::{Input, Outcome};
use grinta_workspace::{Restored, StoreError};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::{Actor, Context, Handle};
use crate::blocking;
use crate::checkpoints::{Listed, Marks, Meter, Preview};
use crate::error::{Error, Kind, Result};
use crate::journal::replay;
use crate::registry::Live;

/// How often a restore that the disk refuses is tried again.
const RESTORE_RETRY: Duration = Duration::from_secs(5);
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

pub struct Rewound {
    pub preview: Preview,
    /// The checkpoint of the present.
    pub undo: u64,
    pub restored: Restored,
}

impl Actor {
    pub(super) fn require_no_rewind(&self) -> Result<()> {
        let message = || format!("session {} is being rewound", self.handle.id());
        let refusal = |_| Err(Error::new(Kind::WorkspaceBusy, message()).hint("try again when that has ended"));
        self.rewinding.as_ref().map_or(Ok(()), refusal)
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

    fn begin_rewind(&mut self, parts: Parts) -> Result<()> {
        self.require_rest()?;
        self.require_disk()?;
        self.require_no_rewind()?;
        if parts.files { self.hold_workspace() } else { self.set_active() }?;
        if parts.files && self.context.launcher.has_processes() {
            self.decide(Input::Sweep)?;
        }
        self.rewinding = Some(CancellationToken::new());
        Ok(())
    }

    /// Goes on with a restore that the last daemon began, if the lease shows that it was this session's.
    pub(super) fn resume_rewind(&mut self) {
        let holds_lease = self.handle.shared.leases.is_holder(self.handle.id());
        if holds_lease && self.context.checkpoints.store.has_pending_restore() {
            self.rewinding = Some(CancellationToken::new());
            let context = self.context.clone();
            let resumed = async move {
                if let Err(error) = resume(&context).await {
                    notify(&context, format!("A rewind that was cut short could not be completed: {}.", error.message));
                }
                context.handle.end_rewind().await;
            };
            tokio::spawn(resumed.instrument(self.span.clone()));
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
        let has_begun = Arc::new(AtomicBool::new(false));
        let begun = has_begun.clone();
        let begin = move |actor: &mut Actor| {
            actor.begin_rewind(parts)?;
            begun.store(true, Ordering::Relaxed);
            Ok(actor.context.clone())
        };
        let rewound = match self.ask_with_lease(begin).await {
            Ok(context) => carry_out(&context, target, parts).await,
            // It may have begun even so, if it was the commit that failed.
            Err(error) => Err(error),
        };
        if has_begun.load(Ordering::Relaxed) {
            self.end_rewind().await;
        }
        rewound
    }

    /// Waits for the session's rewind, if it has one, and says whether it is over.
    pub(super) async fn rewind_ended(&self) -> bool {
        let Ok(Some(ended)) = self.ask(|actor| Ok(actor.rewinding.clone())).await else { return true };
        tokio::time::timeout(PATIENCE, ended.cancelled()).await.is_ok()
    }

    async fn end_rewind(&self) {
        // The answer comes once the lease is released.
        if let Ok(Some(ended)) = self.ask(|actor| Ok(actor.rewinding.take())).await {
            ended.cancel();
        }
    }
}

async fn carry_out(context: &Arc<Context>, target: Listed, parts: Parts) -> Result<Rewound> {
    let handle = &context.handle;
    let id = handle.id();
    let store = &context.checkpoints.store;
    let view = handle.wait_until(|view| !view.summary.proving).await?;
    if parts.files && (view.summary.outcome == Outcome::Quarantined || context.launcher.has_processes()) {
        return Err(Error::new(
            Kind::WrongState,
            format!("session {id} may still have processes, so nothing was changed"),
        )
        .hint(format!("see them with `grinta show {id}`")));
    }

    let marks = handle.ask(|actor| Ok(Marks::of(&actor.session))).await?;
    let preview = context.checkpoints.preview(context.checkpoints.catalogue().await?, target.clone()).await?;
    let saver = context.clone();
    let present = preview.plan.present.id;
    let snapshot = store
        .with(move |store| {
            store.claim(saver.setup.config.checkpoints.claim(saver.id(), false), present)?;
            Ok(marks.snapshot(store, present))
        })
        .await?;
    handle.ask_durably(|actor| actor.decide(Input::Rewinding(snapshot))).await?;
    let undo = handle.ask(|actor| Ok(actor.session.checkpoints().count)).await?;
    if !parts.files {
        record(context, &target, parts).await?;
        return Ok(Rewound { preview, undo, restored: Restored::default() });
    }

    let quarantine = handle.shared.layout.quarantine().join(format!("rewind-{id}-{undo}"));
    let note = serde_json::to_string(&Note { session: id.to_string(), checkpoint: target.event.number, parts });
    let preview = store
        .with(move |store| {
            store.begin_restore(&preview.plan, &quarantine, &note.expect("a note is plain data")).map(|()| preview)
        })
        .await?;
    let restored = finish(context, &target, parts, false).await?;
    Ok(Rewound { preview, undo, restored })
}

async fn resume(context: &Arc<Context>) -> Result<()> {
    let note = context.checkpoints.store.with(|store| store.pending_restore()).await?;
    let note = note.and_then(|note| serde_json::from_str::<Note>(&note).ok());
    let Some(Note { checkpoint, parts, .. }) = note.filter(|note| note.session == context.id().as_str()) else {
        return Ok(());
    };
    let catalogue = context.checkpoints.catalogue().await?;
    let is_recorded = catalogue.checkpoints.last().is_some_and(|undo| undo.rewound_to.is_some());
    let restored = finish(context, &catalogue.find(&checkpoint.to_string())?, parts, is_recorded).await?;

    let mut text = format!("The rewind to checkpoint {checkpoint} was cut short, and has now been completed.");
    text.extend(restored.quarantine.map(|path| format!(" Files that were moved aside are in {}.", path.display())));
    text.extend(restored.failed.first().map(|(path, error)| {
        format!(" Paths not restored: {}, such as {} ({error}).", restored.failed.len(), path.display())
    }));
    notify(context, text);
    Ok(())
}

/// A half-restored workspace is no place to work in, so this outlasts a full disk.
async fn finish(context: &Arc<Context>, target: &Listed, parts: Parts, is_recorded: bool) -> Result<Restored> {
    let store = &context.checkpoints.store;
    let mut has_warned = false;
    let applied = loop {
        let watcher = context.clone();
        let applied = store.with(move |store| {
            let meter = Meter::new(&watcher.reporter, "restoring");
            store.apply_restore(&|done, total| meter.report(done, total))
        });
        let error = match applied.await {
            Ok(restored) if is_recorded => break Ok(restored),
            Ok(restored) => break record(context, target, parts).await.map(|()| restored),
            Err(error @ StoreError::Io { .. }) => error,
            Err(error) => break Err(Error::from(error).hint("the workspace may be partly restored; rewind again")),
        };
        let text = format!("The rewind is held up, and holds the workspace until it can go on: {error}");
        context.reporter.live(Live::Progress(None), &context.secrets.mask(&text));
        if !std::mem::replace(&mut has_warned, true) {
            notify(context, text);
        }
        if context.handle.shared.shutdown.until_begun(tokio::time::sleep(RESTORE_RETRY)).await.is_err() {
            break Err(Error::shutting_down());
        }
    };
    if !applied.as_ref().is_err_and(|error| error.kind == Kind::ShuttingDown) {
        store.with(|store| store.end_restore()).await?;
    }
    applied
}

async fn record(context: &Context, target: &Listed, parts: Parts) -> Result<()> {
    let journal = context.handle.shared.layout.journal(context.id());
    let to_seq = target.event.conversation_seq;
    let mut conversation = None;
    if parts.conversation {
        let replayed = blocking::run(move || replay(BufReader::new(File::open(journal)?), to_seq)).await;
        let unreadable = |error| Error::new(Kind::Unreadable, format!("cannot read the conversation back: {error}"));
        conversation = Some(replayed.map_err(unreadable)?.session.prompt().to_vec());
    }
    let rewind = Rewind { checkpoint: target.event.number, files: parts.files, to_seq, conversation };
    context.handle.ask_durably(|actor| actor.decide(Input::Rewound(rewind))).await
}

fn notify(context: &Context, text: String) {
    context.reporter.post(Input::Notice { topic: "rewind", text: context.secrets.mask(&text), to_model: false });
}
