//! The box that is typed in, and its completion menu.

use ratatui::text::Span;

use super::layout::{Panel, Size, margin, option, window};
use crate::tui::rows::{Row, faint, hang, keys, span, table, theme};
use crate::tui::state::conversation::{Conversation, Focus, Menu, shell_command};
use crate::tui::state::editor::Editor;

/// The most rows that the composer grows to.
const COMPOSER_ROWS: usize = 8;
/// The most suggestions that are in view at once.
const MENU_ROWS: usize = 7;

/// Draws the composer, or in its place the search field or the keys for browsing.
pub fn panel(open: &mut Conversation, size: Size, now_ms: i64) -> Panel {
    let placeholder = match open.focus {
        Focus::Reason => "Why not, or what to do instead",
        _ if open.approval().is_some() => "",
        _ if open.session.question.is_some() => "Your answer",
        _ if open.transcript.history().waiting().next().is_some() => "↑ edits the queued message; or type another",
        _ if open.is_busy() => "Queue a message for its next step",
        _ => "Describe a task, @ for files, / for commands, ! for the shell",
    };
    let answering = open.is_answering(now_ms);
    let height = COMPOSER_ROWS.min(size.height / 3).max(1);
    let transcript = &open.transcript;
    let hints: &[_] = match &mut open.focus {
        Focus::Search(query) => return field(span(" Search: ", theme::KEY), query, "", size.width, 1),
        Focus::Browse if transcript.search().query.is_empty() => &[
            ("↑↓", "move"),
            ("Enter", "unfold"),
            ("y", "copy"),
            ("/", "search"),
            ("g G", "start, end"),
            ("Esc", "back"),
        ],
        Focus::Browse => &[("n", "older"), ("N", "newer"), ("/", "search"), ("y", "copy"), ("Esc", "back")],
        Focus::Composer | Focus::Approval | Focus::Reason => {
            let prefix = match open.focus {
                _ if answering => faint(" › "),
                Focus::Composer if shell_command(open.composer.text()).is_some() => {
                    span(" $ ", theme::ATTENTION.bold())
                }
                _ => span(" › ", theme::KEY),
            };
            let panel = field(prefix, &mut open.composer, placeholder, size.width, height);
            return Panel { cursor: panel.cursor.filter(|_| !answering), ..panel };
        }
    };
    margin(vec![keys(hints)]).into()
}

/// Draws an editor after `prefix`, with its cursor, or the placeholder while it is empty.
pub fn field(prefix: Span<'static>, editor: &mut Editor, placeholder: &str, width: usize, height: usize) -> Panel {
    // One cell is for a space that hangs over the edge, and one for the cursor after it.
    editor.width = width.saturating_sub(prefix.width() + 2);
    let window = editor.window(height);
    let mut rows: Vec<Row> =
        window.rows.into_iter().map(|row| span(&editor.text()[row], theme::PLAIN).into()).collect();
    if editor.is_empty() {
        rows = vec![faint(placeholder).into()];
    }
    Panel { cursor: Some((prefix.width() + window.cursor_column, window.cursor_row)), rows: hang(prefix, rows) }
}

pub fn menu(menu: &Menu, size: Size) -> Vec<Row> {
    let cells =
        menu.suggestions.iter().map(|offer| vec![span(&offer.text, theme::PLAIN).into(), faint(&offer.detail).into()]);
    let rows = table::clipped(cells.collect(), size.inner().saturating_sub(2));
    let shown = window(menu.selected, rows.len(), MENU_ROWS.min(size.height / 3));
    shown.map(|at| option(rows[at].clone(), at == menu.selected)).collect()
}
