//! Notices when a turn has changed or deleted more files than its user would expect.

use grinta_workspace::Tally;

use super::Settings;

/// What the turn has been warned of. Each warning is given once, or twice across a restart.
#[derive(Debug, Default)]
pub(super) struct Radius {
    turn: u32,
    changes: bool,
    deletions: bool,
}

impl Radius {
    pub fn is_spent(&self, turn: u32) -> bool {
        self.turn == turn && self.changes && self.deletions
    }

    /// Whether a `step` since the last measure could bring a warning.
    pub fn may_warn(&self, turn: u32, step: Tally) -> bool {
        self.turn != turn || step.changed > 0 && !self.changes || step.deleted > 0 && !self.deletions
    }

    /// `tally` is from the turn's first checkpoint to now.
    pub fn warning(&mut self, turn: u32, tally: Tally, settings: &Settings) -> Option<String> {
        if self.turn != turn {
            *self = Self { turn, ..Self::default() };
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
