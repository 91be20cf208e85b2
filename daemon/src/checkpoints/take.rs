//! Takes the checkpoints that a session's engine asks for.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use grinta_engine::event::{Occasion, Snapshot};
use grinta_engine::{CallResult, Input, Session};
use grinta_workspace::{Checkpoint, CheckpointId, Scan, Store, StoreError, Tally};

use super::blast::Radius;
use super::{Meter, SharedStore, tidy};
use crate::session::Context;

/// A notice of skipped paths names this many.
const NAMED_SKIPS: usize = 3;

/// A session's way to its workspace's store, and what it has been told.
pub struct Recorder {
    pub store: SharedStore,
    told: Mutex<Told>,
}

#[derive(Default)]
struct Told {
    radius: Radius,
    skips: Option<String>,
}

/// Where a session stands among its checkpoints.
#[derive(Clone, Copy)]
pub struct Marks {
    turn: u32,
    /// The turn's first.
    baseline: Option<CheckpointId>,
    latest: Option<CheckpointId>,
}

impl Marks {
    pub fn of(session: &Session) -> Self {
        let parse = |id: Option<&str>| id?.parse().ok();
        let (turn, baseline) = session.turn_baseline();
        Self { turn, baseline: parse(baseline), latest: parse(session.checkpoints().latest.as_deref()) }
    }

    /// The journal's record of a checkpoint that follows these.
    pub fn snapshot(&self, store: &Store, id: CheckpointId) -> Snapshot {
        Snapshot { id: id.to_string(), changed: tally(store, self.latest, id).changed }
    }
}

/// A count is no reason to fail, so it is zero if the earlier checkpoint cannot be read.
fn tally(store: &Store, from: Option<CheckpointId>, to: CheckpointId) -> Tally {
    from.and_then(|from| store.changes(from, to).ok()).map(|changes| Tally::of(&changes)).unwrap_or_default()
}

impl Recorder {
    pub fn new(store: SharedStore) -> Self {
        Self { store, told: Mutex::default() }
    }

    fn told(&self) -> MutexGuard<'_, Told> {
        self.told.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Context {
    /// `also` is a file to save even if it is ignored.
    pub async fn checkpoint(self: Arc<Self>, occasion: Occasion, marks: Marks, also: Option<PathBuf>) -> Input {
        let context = self.clone();
        let taken = self.checkpoints.store.with(move |store| {
            // Its own session completes a restore, unless that session can no longer be opened.
            if occasion == Occasion::TurnStart && store.pending_restore()?.is_some() {
                store.apply_restore(&|_, _| {})?;
                store.end_restore()?;
            }
            let checkpoint = context.save(store, marks, also.as_slice())?;
            context.tell_of_skips(&checkpoint);
            if let Some(warning) = context.measure_turn(store, marks, checkpoint.id)
                && occasion != Occasion::TurnEnd
            {
                context.post(Input::Notice { topic: "blast_radius", text: warning, to_model: true });
            }
            Ok(marks.snapshot(store, checkpoint.id))
        });
        let taken = taken.await.map_err(|error| self.mask(&error.to_string()));
        if occasion == Occasion::TurnEnd && taken.is_ok() {
            let retention = self.setup.config.checkpoints.retention();
            tokio::spawn(tidy(self.daemon.clone(), self.checkpoints.store.clone(), retention));
        }
        Input::Checkpointed(taken)
    }

    /// Adds a warning to the result of a call that took its turn past a limit. What this saves is
    /// what the next checkpoint would have, so that one needs no sync.
    pub async fn warn_of_blast(self: &Arc<Self>, marks: Marks, result: &mut CallResult) {
        if marks.baseline.is_none() || self.checkpoints.told().radius.is_spent(marks.turn) {
            return;
        }
        let context = self.clone();
        let measured = self.checkpoints.store.with(move |store| {
            let now = context.save(store, marks, &[])?;
            Ok(context.measure_turn(store, marks, now.id))
        });
        if let Ok(Some(warning)) = measured.await {
            result.output = format!("{}\n[Warning: {warning} Check that the task needs that.]", result.output).into();
        }
    }

    fn save(&self, store: &mut Store, marks: Marks, also: &[PathBuf]) -> Result<Checkpoint, StoreError> {
        let settings = &self.setup.config.checkpoints;
        let meter = Meter::new(self, "taking a checkpoint");
        let scan = Scan { limits: settings.limits(), also, progress: &|done, total| meter.report(done, total) };
        store.take(settings.claim(self.id(), marks.latest.is_none()), scan)
    }

    /// Tells the user, and gives the warning for the model.
    fn measure_turn(&self, store: &Store, marks: Marks, now: CheckpointId) -> Option<String> {
        let tally = tally(store, marks.baseline, now);
        let warning = self.checkpoints.told().radius.warning(marks.turn, tally, &self.setup.config.checkpoints)?;
        let text = format!("{warning} See the session's changes with `grinta diff {} --stat`.", self.id());
        self.post(Input::Notice { topic: "blast_radius", text, to_model: false });
        Some(warning)
    }

    fn tell_of_skips(&self, checkpoint: &Checkpoint) {
        let mut skips = checkpoint.skipped.iter().filter(|skipped| skipped.reason.is_surprising());
        let named: Vec<_> = skips.by_ref().take(NAMED_SKIPS).map(ToString::to_string).collect();
        let more = if skips.next().is_some() { " and more" } else { "" };
        let text = format!("Checkpoints do not hold {}{more}, so a rewind cannot bring that back.", named.join(", "));
        if !named.is_empty() && self.checkpoints.told().skips.replace(text.clone()).as_ref() != Some(&text) {
            self.post(Input::Notice { topic: "checkpoints", text: self.mask(&text), to_model: false });
        }
    }
}
