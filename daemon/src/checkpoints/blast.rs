//! Notices when a turn has changed or deleted more files than its user would expect.
//!
//! Each of the two warnings is given once in a turn, or twice across a restart.

use std::sync::Arc;

use grinta_engine::{CallResult, Input};
use grinta_workspace::{CheckpointId, Store, Tally};

use super::baselines::tally;
use super::{Baselines, Recorder};
use crate::config::CheckpointConfig;

/// The warnings that one turn has had, and how far it has been counted.
#[derive(Debug, Default)]
pub(super) struct BlastRadius {
    turn: u32,
    has_warned_of_changes: bool,
    has_warned_of_deletions: bool,
    /// The checkpoint up to which the turn has been counted.
    pub measured: Option<CheckpointId>,
}

impl BlastRadius {
    fn has_had_both_warnings(&self, turn: u32) -> bool {
        self.turn == turn && self.has_warned_of_changes && self.has_warned_of_deletions
    }

    /// Whether the changes of one `step` could bring a warning that `turn` has not had.
    fn may_warn(&self, turn: u32, step: Tally) -> bool {
        self.turn != turn
            || step.changed > 0 && !self.has_warned_of_changes
            || step.deleted > 0 && !self.has_warned_of_deletions
    }

    /// Returns a warning if `total`, the changes since the turn's start, is past a limit for the first time.
    fn warning(&mut self, turn: u32, total: Tally, config: &CheckpointConfig) -> Option<String> {
        if self.turn != turn {
            *self = Self { turn, measured: self.measured, ..Self::default() };
        }
        let has_many_changes = total.changed > config.warn_changed_files;
        let has_many_deletions = total.deleted > config.warn_deleted_files;
        let is_news =
            has_many_changes && !self.has_warned_of_changes || has_many_deletions && !self.has_warned_of_deletions;
        if !is_news {
            return None;
        }
        self.has_warned_of_changes |= has_many_changes;
        self.has_warned_of_deletions |= has_many_deletions;

        let files = if total.changed == 1 { "1 file".to_owned() } else { format!("{} files", total.changed) };
        let deleted =
            if total.deleted > 0 { format!(", and deleted {} of them", total.deleted) } else { String::new() };
        Some(format!("This turn has changed {files}{deleted}."))
    }
}

impl Recorder {
    /// Adds a warning to the result of a call that took its turn past a limit.
    pub async fn warn_of_blast(self: &Arc<Self>, baselines: Baselines, result: &mut CallResult) {
        if baselines.turn_start.is_none() || self.warned().blast.has_had_both_warnings(baselines.turn) {
            return;
        }
        let measured =
            self.after_call(baselines, move |recorder, store, now| recorder.measure_turn(store, baselines, now));
        if let Some(warning) = measured.await {
            result.output = format!("{}\n[Warning: {warning} Check that the task needs that.]", result.output).into();
        }
    }

    /// Counts the turn's changes up to `now`. Past a limit, it tells the user and returns the warning for the model.
    pub(super) fn measure_turn(&self, store: &Store, baselines: Baselines, now: CheckpointId) -> Option<String> {
        // Counting from the turn's start costs all that the turn has changed, so the last step is counted first.
        let last = self.warned().blast.measured.replace(now);
        let step = tally(store, last, now);
        if last.is_some() && !self.warned().blast.may_warn(baselines.turn, step) {
            return None;
        }

        let total = tally(store, baselines.turn_start, now);
        let warning = self.warned().blast.warning(baselines.turn, total, &self.config)?;
        let text =
            format!("{warning} See the session's changes with `grinta diff {} --stat`.", self.reporter.session());
        self.reporter.post(Input::Notice { topic: "blast_radius", text, to_model: false });
        Some(warning)
    }
}
