//! An open approval: what would run or change, why it needs a person, and the keys that answer.

use grinta_proto::v1::{ApprovalRequested, Level};

use super::call::verb;
use super::{Size, fold};
use crate::text::word;
use crate::tui::state::conversation::{Conversation, Focus};
use crate::tui::text::{Break, Row, beside, diff, faint, keys, lines, marked, span, theme, wrap};

const REASON_ROWS: usize = 3;

pub fn panel(open: &Conversation, size: Size, now_ms: i64) -> Vec<Row> {
    let Some(request) = open.approval() else { return Vec::new() };
    let width = size.inner().saturating_sub(2);
    let mut answers = vec![("y", "allow"), ("a", "allow for the session"), ("n", "deny"), ("r", "deny, saying why")];
    answers.retain(|(key, _)| *key != "a" || request.grantable);
    let hint = match open.focus {
        _ if open.is_answering(now_ms) => keys(&answers),
        Focus::Composer if open.composer.is_empty() => Row::default(),
        Focus::Composer | Focus::Approval => keys(&[("Tab", "to answer; your draft stays")]),
        Focus::Reason => keys(&[("Enter", "deny with this reason"), ("Esc", "back")]),
        Focus::Browse | Focus::Search(_) => keys(&[("Esc", "to come back and answer")]),
    };
    let mut rows = summary(request, width, (size.height / 3).max(1), "; v shows all");
    rows.extend(
        wrap(hint, width, Break::Words)
            .into_iter()
            .filter(|row| row.width() == 0 || !row.to_string().trim().is_empty()),
    );
    beside(span("┃ ", theme::ATTENTION), rows)
}

/// With at most `limit` rows of the command or diff. What is left out is counted, never just cut.
pub fn summary(request: &ApprovalRequested, width: usize, limit: usize, hint: &str) -> Vec<Row> {
    let question = match request.tool.as_str() {
        "shell" => "Run this command?".to_owned(),
        "edit_file" | "write_file" | "read_file" => format!("{} this file?", verb(&request.tool)),
        tool => format!("Allow {tool}?"),
    };
    let risk = if request.level() >= Level::High { theme::BAD } else { theme::FAINT };
    let level = format!("{} risk", word(request.level()).replace('_', "-"));
    let heading = vec![span(&question, theme::ATTENTION.bold()), faint(" · "), span(&level, risk)].into();

    let inner = width.saturating_sub(2);
    let mut subject = lines(&request.title, theme::STRONG, inner, Break::Anywhere);
    subject.extend(diff::render(request.preview(), inner));
    let reasons = request.reasons.iter().flat_map(|reason| marked(faint("• "), reason, theme::PLAIN, width));
    let reasons = fold(reasons.collect(), limit.max(REASON_ROWS), hint);
    [vec![heading], beside(faint("  "), fold(subject, limit, hint)), reasons].concat()
}
