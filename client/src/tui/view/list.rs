//! The session list, with what the selected session waits for.

use grinta_proto::v1::{Driver, Outcome, Session};
use ratatui::style::Style;
use ratatui::text::Span;

use super::approval::Summary;
use super::layout::{Panel, Size, footer, header, margin, option, rule, window};
use super::{composer, status};
use crate::describe;
use crate::describe::listing::{Column, Listing, Waits, Wording};
use crate::text::{self, age, count};
use crate::tui::rows::{Row, barred, clip, faint, fold, keys, prefixed, problem, span, theme, warning};
use crate::tui::state::list::{Question, SessionList, Subject, needs_person};

/// The most rows of a command, a question or an error that are shown under the list.
const DETAIL_ROWS: usize = 4;
/// The most rows that a reply grows to.
const REPLY_ROWS: usize = 4;
/// The space between two columns.
const GAP_CELLS: usize = 2;

pub fn view(list: &mut SessionList, can_go_back: bool, note: Vec<Row>, size: Size, now_ms: i64) -> Panel {
    let footer = match &mut list.asking {
        Some((subject, question)) => asking(subject, question, note, size),
        None => {
            let detail = list.selected().map_or(Vec::new(), |session| detail(session, size));
            let detail = margin(barred(detail));
            let branch = list.selected().and_then(|session| branch(session, size)).unwrap_or_default();
            footer([detail, note].concat(), &branch, hints(list, can_go_back, size, now_ms), size)
        }
    };

    list.height = size.above(&footer).saturating_sub(3);
    let body = if list.loaded && list.sessions.is_empty() {
        vec![faint("   No sessions yet.").into()]
    } else {
        let shown = window(list.at, list.sessions.len(), list.height);
        let rows = table(&list.sessions[shown.clone()], &list.waits, size.width.saturating_sub(4), now_ms);
        rows.into_iter().enumerate().map(|(row, text)| option(text, shown.start + row == list.at + 1)).collect()
    };

    let waiting = list.sessions.iter().filter(|session| needs_person(session)).count();
    let aside = if waiting > 0 { format!("{waiting} waiting for you") } else { String::new() };
    let total = if list.loaded { count(list.total, "session") } else { String::new() };
    let header = header("grinta", &total, span(&aside, theme::ATTENTION), size);
    Panel::screen(header, [vec![Row::default()], body].concat(), footer, size)
}

/// Returns the keys that merge, answer or delete a session's work.
pub fn review_keys(session: &Session) -> Vec<(&'static str, &'static str)> {
    let merge = session.worktree.is_some().then_some(("m", "merge"));
    let reply = (session.driver() != Driver::Command).then_some(("r", "reply"));
    merge.into_iter().chain(reply).chain([("x", "discard")]).collect()
}

/// Lists the keys for the selected session. The least needed give way on a narrow screen.
fn hints(list: &SessionList, can_go_back: bool, size: Size, now_ms: i64) -> Row {
    let mut hints = Vec::new();
    if let Some(session) = list.selected() {
        hints.push(("Enter", "attach"));
        if now_ms >= list.armed_at_ms && session.approval.is_some() {
            hints.extend([("y", "allow"), ("n", "deny")]);
        }
        hints.push(("d", "diff"));
        let has_turn = matches!(session.outcome(), Outcome::Working | Outcome::NeedsPerson | Outcome::Quarantined);
        if session.question.is_some() {
            hints.push(("r", "reply"));
        }
        if !has_turn {
            hints.extend(review_keys(session));
        }
        if has_turn || !session.jobs.is_empty() {
            hints.push(("s", "stop"));
        }
    }
    hints.push(("c", "new session"));
    if can_go_back {
        hints.push(("Esc", "back"));
    }
    hints.push(("q", "quit"));
    for spared in ["c", "Esc", "q"] {
        if keys(&hints).width() > size.inner() {
            hints.retain(|(key, _)| *key != spared);
        }
    }
    keys(&hints)
}

/// Draws the question that the next key answers.
fn asking(subject: &Subject, question: &mut Question, note: Vec<Row>, size: Size) -> Panel {
    let name = &subject.name;
    let ask = |note, label: &str, hints: &[(&str, &str)]| footer(note, label, keys(hints), size);
    match question {
        Question::Stop => ask(note, "", &[("y", &format!("stop {name} and all its processes")), ("n", "keep it")]),
        Question::Merge => {
            let label = format!("Merge {name} into {}?", subject.base.as_deref().unwrap_or("its base"));
            ask(
                note,
                &label,
                &[("y", "merge"), ("s", "squash"), ("a", "merge, or have the agent resolve"), ("n", "no")],
            )
        }
        Question::Discard => ask(note, "", &[("y", &format!("delete {name} and its history")), ("n", "keep it")]),
        Question::DiscardWork(why) => {
            let why = margin(fold(problem(why, None, size.inner()), DETAIL_ROWS, ""));
            ask([note, why].concat(), "", &[("!", &format!("delete {name} and lose that")), ("n", "keep it")])
        }
        Question::Reply(editor) => {
            let mut panel =
                Panel::from([note, vec![rule(&format!("Reply to {name}"), theme::FAINT, size.width)]].concat());
            let placeholder = "Enter sends, Esc goes back";
            panel.add(composer::field(span(" › ", theme::KEY), editor, placeholder, size.width, REPLY_ROWS));
            panel
        }
    }
}

/// Names a session's agent, cost, branch and base, for which the columns may have no room.
fn branch(session: &Session, size: Size) -> Option<String> {
    let worktree = session.worktree.as_ref()?;
    let branch = worktree.base.as_ref().map_or(worktree.branch.clone(), |base| format!("{} → {base}", worktree.branch));
    let cost = session.cost.map(|cost| text::money(Some(cost)));
    let facts: Vec<_> = session.agent.clone().into_iter().chain(cost).chain([branch]).collect();
    Some(text::clip(&facts.join(" · "), size.width.saturating_sub(6)).into_owned())
}

/// Lays out the headings, and a row for each session.
fn table(sessions: &[Session], waits: &Waits, width: usize, now_ms: i64) -> Vec<Row> {
    // Seconds would redraw an idle list.
    let age = |then| if now_ms - then < 60_000 { "now".to_owned() } else { age(then, now_ms).replace(" ago", "") };
    let state = |session: &Session| match session.outcome() {
        // The next column says what it waits for.
        Outcome::NeedsPerson if session.needs.is_some() => "? waiting".to_owned(),
        _ => status::state(session).content.into_owned(),
    };
    let Listing { columns, rows } = Listing::of(sessions, &Wording { waits, state: &state, age: &age }, Some(width));

    let headings = columns.iter().map(|column| faint(column.heading())).collect();
    let styled = |(session, cells): (&Session, Vec<String>)| {
        columns.iter().zip(cells).map(|(column, cell)| span(&cell, style(*column, &cell, session))).collect()
    };
    let lines: Vec<Vec<_>> = std::iter::once(headings).chain(sessions.iter().zip(rows).map(styled)).collect();
    let widest = |column: usize| lines.iter().map(|line| line[column].width()).max().unwrap_or(0);
    let widths: Vec<_> = (0..columns.len()).map(widest).collect();
    let join = |line: &Vec<Span<'static>>| {
        let padded = line
            .iter()
            .zip(&widths)
            .flat_map(|(cell, width)| [cell.clone(), Span::raw(" ".repeat(width + GAP_CELLS - cell.width()))]);
        clip(padded.take(2 * line.len() - 1).collect::<Vec<_>>().into(), width)
    };
    lines.iter().map(join).collect()
}

fn style(column: Column, cell: &str, session: &Session) -> Style {
    match column {
        Column::State => status::state(session).style,
        Column::Needs if session.needs.is_some() => theme::ATTENTION,
        Column::Check if cell == "passed" => theme::GOOD,
        Column::Check if cell.starts_with("failed") => theme::BAD,
        Column::Check if cell != "none" => theme::ATTENTION,
        Column::Needs | Column::Check | Column::Agent | Column::Cost | Column::Active | Column::Workspace => {
            theme::FAINT
        }
        _ => theme::PLAIN,
    }
}

/// Says what a session waits for, or why it failed.
fn detail(session: &Session, size: Size) -> Vec<Row> {
    const HINT: &str = "; attach to see all";
    let width = size.inner().saturating_sub(2);
    let detail_rows = DETAIL_ROWS.min(size.height / 4).max(1);

    let rows = if let Some(request) = &session.approval {
        return Summary::new(request, width).folded(detail_rows, HINT);
    } else if let Some(question) = &session.question {
        prefixed(span("? ", theme::ATTENTION.bold()), question, theme::PLAIN, width)
    } else if let Some(refusal) = &session.quarantine {
        problem(&refusal.detail, None, width)
    } else if let Some(cause) = describe::cause_of_wait(session) {
        prefixed(span("↻ ", theme::ATTENTION), cause, theme::PLAIN, width)
    } else if let Some(cause) = session.last_turn.as_ref().and_then(|turn| turn.problem.as_ref()) {
        problem(&cause.message, cause.hint.as_deref(), width)
    } else if let Some(doubt) = session.last_turn.as_ref().and_then(describe::doubt) {
        warning(&format!("Finished, but {doubt}"), width)
    } else {
        Vec::new()
    };
    fold(rows, detail_rows, HINT)
}
