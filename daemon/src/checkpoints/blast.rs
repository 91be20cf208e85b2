//! Notices when a turn has changed or deleted more files than its user would expect.

use std::sync::Arc;

use grinta_engine::{CallResult, Input};
use grinta_workspace::{CheckpointId, Store, Tally};

use super::marks::tally;
use super::{Marks, Recorder, Settings};

/// What the turn has been warned of. Each warning is given once, or twice across a restart.
#[derive(Debug, Default)]
pub(super) struct Radius {
    turn: u32,
    changes: bool,
    deletions: bool,
    /// The checkpoint up to which the turn has been counted.
    pub measured: Option<CheckpointId>,
}

impl Radius {
    fn is_spent(&self, turn: u32) -> bool {
        self.turn == turn && self.changes && self.deletions
    }

    /// Whether a `step` since the last measure could bring a warning.
    fn may_warn(&self, turn: u32, step: Tally) -> bool {
        self.turn != turn || step.changed > 0 && !self.changes || step.deleted > 0 && !self.deletions
    }

    /// `tally` is from the turn's first checkpoint to now.
    fn warning(&mut self, turn: u32, tally: Tally, settings: &Settings) -> Option<String> {
        if self.turn != turn {
            *self = Self { turn, measured: self.measured, ..Self::default() };
        }
        let changes = tally.changed > settings.warn_changed_files;
        let deletions = tally.deleted > settings.warn_deleted_files;
        let is_news = changes && !self.changes || deletions && !self.deletions;
        self.changes |= changes;
        self.deletions |= deletions;
        let files = if tally.changed == 1 { "1 file".to_owned() } else { format!("{} files", tally.changed) };
        let deleted =
            if tally.deleted > 0 { format!(", and deleted {} of them", tally.deleted) } else { String::new() };
        is_news.then(|| format!("This turn has changed {files}{deleted}."))
    }
}

impl Recorder {
    /// Adds a warning to the result of a call that took its turn past a limit. What this saves is
    /// what the next checkpoint would have, so that one needs no sync.
    pub async fn warn_of_blast(self: &Arc<Self>, marks: Marks, result: &mut CallResult) {
        if marks.baseline.is_none() || self.told().radius.is_spent(marks.turn) {
            return;
        }
        let recorder = self.clone();
        let measured = self.store.with(move |store| {
            let now = recorder.save(marks, &[], |claim, scan| store.take_watched(claim, scan))?;
            Ok(recorder.measure_turn(store, marks, now.id))
        });
        if let Ok(Some(warning)) = measured.await {
            result.output = format!("{}\n[Warning: {warning} Check that the task needs that.]", result.output).into();
        }
    }

    /// Tells the user, and gives the warning for the model.
    pub(super) fn measure_turn(&self, store: &Store, marks: Marks, now: CheckpointId) -> Option<String> {
        // Counting from the turn's start costs all that the turn has changed, so the last step is counted first.
        let last = self.told().radius.measured.replace(now);
        let step = tally(store, last, now);
        if last.is_some() && !self.told().radius.may_warn(marks.turn, step) {
            return None;
        }
        let tally = tally(store, marks.baseline, now);
        let warning = self.told().radius.warning(marks.turn, tally, &self.settings)?;
        let text =
            format!("{warning} See the session's changes with `grinta diff {} --stat`.", self.reporter.session());
        self.reporter.post(Input::Notice { topic: "blast_radius", text, to_model: false });
        Some(warning)
    }
}
