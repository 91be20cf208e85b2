//! The status line.

use grinta_proto::v1::{Outcome, PersistenceHealth, Session, State};
use ratatui::text::Span;

use crate::text::{count, money, tokens, word};
use crate::tui::rows::{Row, clip, faint, span, theme};

/// The share of the context from which it is shown as nearly full.
const CROWDED_PERCENT: u64 = 80;

/// The least width to which the model's name is cut to make room for the other items.
const MODEL_CELLS: usize = 12;

/// Shows a session's state as a symbol and a few words.
pub fn state(session: &Session) -> Span<'static> {
    let (text, style) = match session.state() {
        _ if session.reason() == "merging" => ("● merging", theme::ACCENT),
        _ if crate::describe::queue::is_queued(session) => ("○ queued", theme::PLAIN),
        _ if session.is_merged() => ("✓ merged", theme::FAINT),
        State::Unspecified | State::Starting if session.id.is_empty() => ("○ new", theme::PLAIN),
        State::Unspecified | State::Starting => ("● starting", theme::ACCENT),
        State::Running => ("● running", theme::ACCENT),
        State::AwaitingApproval => ("? needs approval", theme::ATTENTION),
        State::AwaitingInput if session.question.is_some() => ("? needs an answer", theme::ATTENTION),
        State::AwaitingInput if session.outcome() == Outcome::NeedsPerson => ("? needs a retry", theme::ATTENTION),
        State::AwaitingInput => ("○ idle", theme::PLAIN),
        State::Retrying if session.outage_until_ms.is_some() => ("↻ model outage", theme::ATTENTION),
        State::Retrying => ("↻ retrying", theme::ATTENTION),
        State::RateLimited => ("↻ rate limited", theme::ATTENTION),
        State::Quarantined => ("✗ quarantined", theme::BAD),
        State::Finished => ("✓ finished", theme::GOOD),
        State::Stopped => ("■ stopped", theme::PLAIN),
        State::Error => ("✗ error", theme::BAD),
    };
    span(text, style)
}

/// Names the mode, the autonomy and the profile.
pub fn settings(session: &Session) -> String {
    if session.model.is_empty() {
        return String::new();
    }
    format!("{} · {} · {}", word(session.mode()), word(session.autonomy()), word(session.profile()))
}

/// Draws the status line: the state, the model and the facts.
pub fn line(session: &Session, width: usize) -> Row {
    let facts = if session.id.is_empty() { Vec::new() } else { facts(session) };
    let facts: Row = facts.into_iter().flat_map(|fact| [faint(" · "), fact]).collect();
    let mut row = Row::from(state(session));
    if !session.model.is_empty() {
        row.push_span(faint(" · "));
        let room = width.saturating_sub(row.width() + facts.width()).max(MODEL_CELLS);
        let name = session.model.rsplit('/').next().filter(|_| session.model.len() > room).unwrap_or(&session.model);
        row.spans.extend(clip(faint(name).into(), room).spans);
    }
    row.spans.extend(facts.spans);
    clip(row, width)
}

/// Returns the use of the context, the cost, the attempt, whether all is on disk, and the number of jobs.
fn facts(session: &Session) -> Vec<Span<'static>> {
    let context = match (session.context_tokens * 100).checked_div(session.context_limit) {
        Some(percent) => span(
            &format!("context {percent}%"),
            if percent < CROWDED_PERCENT { theme::FAINT } else { theme::ATTENTION },
        ),
        None => faint(&format!("context {}", tokens(session.context_tokens))),
    };
    let cost = faint(&session.cost.map_or("$?".to_owned(), |cost| money(Some(cost))));
    let attempt = format!("attempt {}/{}", session.attempt.max(1), session.max_attempts);
    let attempt = span(&attempt, if session.attempt > 1 { theme::ATTENTION } else { theme::FAINT });
    let persistence = match session.persistence_health() {
        PersistenceHealth::Ok | PersistenceHealth::Unspecified => faint("saved"),
        PersistenceHealth::Degraded | PersistenceHealth::Failed => span("NOT SAVED", theme::BAD.bold()),
    };
    let jobs = (!session.jobs.is_empty()).then(|| span(&count(session.jobs.len(), "job"), theme::ACCENT));
    [context, cost, attempt, persistence].into_iter().chain(jobs).collect()
}
