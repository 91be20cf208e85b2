//! The session list, with what the selected session waits for.

use grinta_proto::v1::Session;

use super::approval::Summary;
use super::layout::{Panel, Size, footer, header, margin, option, window};
use super::status;
use crate::describe;
use crate::text::{age, count, money, path};
use crate::tui::rows::{Row, beside, faint, fold, keys, prefixed, problem, span, table, theme};
use crate::tui::state::list::{SessionList, needs_person};

/// The most rows of a command, a question or an error that are shown under the list.
const DETAIL_ROWS: usize = 4;

/// The longest workspace path that is shown whole. Of a longer one, only the last name is shown.
const WORKSPACE_CHARACTERS: usize = 24;

pub fn view(list: &mut SessionList, can_go_back: bool, note: Vec<Row>, size: Size, now_ms: i64) -> Panel {
    let selected = list.selected();
    let mut hints = vec![("Enter", "attach"), ("y", "allow"), ("n", "deny"), ("s", "stop"), ("c", "new session")];
    hints.retain(|(key, _)| match *key {
        "y" | "n" => now_ms >= list.armed_at_ms && selected.is_some_and(|session| session.approval.is_some()),
        key => key == "c" || selected.is_some(),
    });
    if can_go_back {
        hints.push(("Esc", "back"));
    }
    hints.push(("q", "quit"));
    let keys = match &list.stopping {
        Some(id) => keys(&[("y", &format!("stop {id} and all its processes")), ("n", "keep it")]),
        None => keys(&hints),
    };

    let detail = selected.map_or(Vec::new(), |session| detail(session, size));
    let detail = margin(beside(span("┃ ", theme::ATTENTION), detail));
    let footer = footer([detail, note].concat(), "", keys, size);

    list.height = size.above(&footer).saturating_sub(3);
    let body = if list.loaded && list.sessions.is_empty() {
        vec![faint("   No sessions yet.").into()]
    } else {
        let shown = window(list.at, list.sessions.len(), list.height);
        let headings = ["Session", "State", "Task", "Workspace", "Active", "Cost"].map(|name| faint(name).into());
        let lines = list.sessions[shown.clone()].iter().map(|session| cells(session, now_ms));
        let rows =
            table::clipped(std::iter::once(headings.to_vec()).chain(lines).collect(), size.width.saturating_sub(4));
        rows.into_iter().enumerate().map(|(row, text)| option(text, shown.start + row == list.at + 1)).collect()
    };

    let waiting = list.sessions.iter().filter(|session| needs_person(session)).count();
    let aside = if waiting > 0 { format!("{waiting} waiting for you") } else { String::new() };
    let total = if list.loaded { count(list.total, "session") } else { String::new() };
    let header = header("grinta", &total, span(&aside, theme::ATTENTION), size);
    Panel::screen(header, [vec![Row::default()], body].concat(), footer, size)
}

/// Returns the cells of a session's row.
fn cells(session: &Session, now_ms: i64) -> Vec<Row> {
    let mut workspace = path(&session.workspace);
    if workspace.chars().count() > WORKSPACE_CHARACTERS {
        workspace = format!("…/{}", workspace.rsplit('/').next().unwrap_or_default());
    }
    // Seconds would redraw an idle list.
    let active = if now_ms - session.updated_ms < 60_000 { "now".to_owned() } else { age(session.updated_ms, now_ms) };
    let cells = [
        span(session.name.as_ref().unwrap_or(&session.id), theme::PLAIN),
        status::state(session),
        span(&session.title, theme::PLAIN),
        faint(&workspace),
        faint(active.trim_end_matches(" ago")),
        faint(&session.cost.map_or("?".to_owned(), |cost| money(Some(cost)))),
    ];
    cells.map(Row::from).to_vec()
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
        prefixed(span("! ", theme::ATTENTION.bold()), &format!("Finished, but {doubt}"), theme::PLAIN, width)
    } else {
        Vec::new()
    };
    fold(rows, detail_rows, HINT)
}
