//! An open approval request: what would run or change, why it needs a person, and the keys that answer.
//!
//! Where the command or diff does not fit, its end is still shown, under a row that counts what is left out.

use grinta_proto::v1::{ApprovalRequested, CallKind, Level};

use super::layout::Size;
use crate::describe;
use crate::text::word;
use crate::tui::rows::{
    Break, Row, barred, beside, diff, faint, fold, fold_middle, keys, lines, prefixed, span, theme, wrap,
};
use crate::tui::state::conversation::{Conversation, Focus};

/// Draws the open request, if there is one, in at most `room` rows where that is possible.
pub fn panel(open: &Conversation, size: Size, room: usize, now_ms: i64) -> Vec<Row> {
    let Some(request) = open.approval() else { return Vec::new() };
    let width = size.inner().saturating_sub(2);
    let mut hints = wrap(key_hints(open, request, now_ms), width, Break::Words);
    // The spaces after the last key can wrap to a row of their own.
    hints.retain(|row| row.width() == 0 || !row.to_string().trim().is_empty());

    let summary = Summary::new(request, width);
    let limit = summary.limit_to_fit(room.saturating_sub(hints.len()), size.height / 3);
    let rows = [summary.folded(limit, "; v shows all"), hints].concat();
    barred(rows)
}

/// Lists the keys that answer, or says how to get to them.
fn key_hints(open: &Conversation, request: &ApprovalRequested, now_ms: i64) -> Row {
    if open.is_answering(now_ms) {
        let mut answers =
            vec![("y", "allow"), ("a", "allow for the session"), ("n", "deny"), ("r", "deny, saying why")];
        answers.retain(|(key, _)| *key != "a" || request.grantable);
        return keys(&answers);
    }
    match open.focus {
        Focus::Composer if open.composer.is_empty() => Row::default(),
        Focus::Composer | Focus::Approval => keys(&[("Tab", "to answer; your draft stays")]),
        Focus::Reason => keys(&[("Enter", "deny with this reason"), ("Esc", "back")]),
        Focus::Browse | Focus::Search(_) => keys(&[("Esc", "to come back and answer")]),
    }
}

/// A request laid out in full, to be shown whole or folded.
pub struct Summary {
    /// The question, with the level of risk.
    heading: Row,
    /// The command, or the path and the diff.
    subject: Vec<Row>,
    reasons: Vec<Row>,
}

impl Summary {
    pub fn new(request: &ApprovalRequested, width: usize) -> Self {
        let level_style = if request.level() >= Level::High { theme::BAD } else { theme::FAINT };
        let level = format!("{} risk", word(request.level()).replace('_', "-"));
        let heading = vec![span(&question(request), theme::ATTENTION.bold()), faint(" · "), span(&level, level_style)];

        let inner = width.saturating_sub(2);
        // Blank lines at the end would otherwise take the place of the command's last words.
        let title = request.title.trim_end_matches([' ', '\t', '\n']);
        let mut subject = lines(title, theme::STRONG, inner, Break::Anywhere);
        subject.extend(diff::render(request.preview(), inner));

        let reasons = request.reasons.iter().flat_map(|reason| prefixed(faint("• "), reason, theme::PLAIN, width));
        Self { heading: heading.into(), subject, reasons: reasons.collect() }
    }

    /// Returns every row.
    pub fn whole(self) -> Vec<Row> {
        [vec![self.heading], beside(faint("  "), self.subject), self.reasons].concat()
    }

    /// Keeps `limit` rows of the subject and as many of the reasons. The rows that count the rest end in `hint`.
    pub fn folded(self, limit: usize, hint: &str) -> Vec<Row> {
        let subject = fold_middle(self.subject, limit, hint);
        let reasons = fold(self.reasons, limit, hint);
        Self { subject, reasons, ..self }.whole()
    }

    /// Returns the largest limit up to `most` at which [`Self::folded`] fits in `room` rows, and at least 1.
    fn limit_to_fit(&self, room: usize, most: usize) -> usize {
        let height = |limit: usize| 1 + self.subject.len().min(limit + 1) + self.reasons.len().min(limit + 1);
        (1..=most).rev().find(|limit| height(*limit) <= room).unwrap_or(1)
    }
}

fn question(request: &ApprovalRequested) -> String {
    let verb = describe::verb(request.kind(), request.role(), &request.tool);
    match request.kind() {
        kind if describe::is_command(kind, request.role()) => "Run this command?".to_owned(),
        CallKind::Read | CallKind::Edit if request.paths.len() > 1 => format!("{verb} these files?"),
        CallKind::Read | CallKind::Edit => format!("{verb} this file?"),
        _ => format!("Allow {}?", request.tool),
    }
}
