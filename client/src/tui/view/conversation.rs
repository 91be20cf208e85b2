//! The session pane: the transcript, and under it whatever concerns the present.

use std::ops::Range;

use ratatui::style::Style;
use ratatui::text::Span;

use super::layout::{Panel, Size, header, margin, rule};
use super::{activity, approval, composer, status};
use crate::describe;
use crate::text::{count, path};
use crate::tui::rows::{Row, beside, faint, keys, prefixed, remark, span, theme};
use crate::tui::state::conversation::{Conversation, Focus};
use crate::tui::state::list::{SessionList, needs_person};
use crate::tui::transcript::{Place, Transcript, occurrences};

pub fn view(open: &mut Conversation, list: &SessionList, note: Vec<Row>, size: Size, now_ms: i64) -> Panel {
    let mut status_rows = margin(activity::rows(open, size.inner(), now_ms));
    if !open.exists() {
        let notices = open.transcript.blocks.opening().iter();
        let rows = notices.flat_map(|notice| remark(notice, size.inner()));
        status_rows.extend(margin(rows.take(size.height / 2).collect()));
    }
    status_rows.extend(note);
    if let Some(menu) = &open.menu {
        status_rows.extend(composer::menu(menu, size));
    }
    let mut input = composer::panel(open, size, now_ms);
    input.add(vec![rule(&status::settings(&open.session), theme::FAINT, size.width)]);
    input.add(margin(vec![status::line(&open.session, size.inner())]));

    // A blank row stands above the approval request, and a rule above the composer.
    let room = size.above(&input).saturating_sub(status_rows.len() + 2);
    let mut footer = Panel::from(vec![Row::default()]);
    footer.add(margin(approval::panel(open, size, room, now_ms)));
    footer.add(status_rows);
    // The rule tells where the transcript is, which is known only once the footer's height is.
    let top_rule = footer.rows.len();
    footer.add(vec![Row::default()]);
    footer.add(input);

    let body = if open.exists() { transcript(open, size.inner(), size.above(&footer), now_ms) } else { welcome(size) };
    footer.rows[top_rule] = rule(&position(&open.transcript), theme::ACCENT, size.width);
    Panel::screen(heading(open, list, size), body, footer, size)
}

fn heading(open: &Conversation, list: &SessionList, size: Size) -> Row {
    let session = &open.session;
    let waiting = list.sessions.iter().filter(|other| other.id != session.id && needs_person(other)).count();
    let aside = match waiting {
        0 => faint(describe::name(session)),
        _ => span(&format!("{} waiting (Ctrl+S)", count(waiting, "other session")), theme::ATTENTION),
    };
    header("grinta", &path(&session.workspace), aside, size)
}

/// Says where in the history the view is, unless it is at the end.
fn position(transcript: &Transcript) -> String {
    let search = transcript.search();
    if transcript.is_seeking() {
        "loading older history…".to_owned()
    } else if search.missed {
        format!("no {}match for “{}”", if search.found.is_some() { "further " } else { "" }, search.query)
    } else if transcript.is_following() {
        String::new()
    } else {
        "↓ more below (End)".to_owned()
    }
}

/// Draws the rows in view, with the selected block and the matches of the search picked out.
fn transcript(open: &mut Conversation, width: usize, height: usize, now_ms: i64) -> Vec<Row> {
    let view = open.transcript.view(width, height, now_ms);
    let selected = open.transcript.selected();
    let search = open.transcript.search();
    let query = if let Focus::Search(typing) = &open.focus { typing.text() } else { &search.query };
    let decorate = |(place, row): (Place, Row)| {
        let style = if Some(place) == search.found { theme::MATCH.patch(theme::ACCENT) } else { theme::MATCH };
        let matches = occurrences(&row.to_string(), query);
        let gutter = if Some(place.seq) == selected && row.width() > 0 { "▌" } else { " " };
        std::iter::once(span(gutter, theme::ACCENT)).chain(restyle(row, &matches, style)).collect()
    };
    view.into_iter().map(decorate).collect()
}

/// Gives `style` to these byte ranges of a row.
fn restyle(row: Row, ranges: &[Range<usize>], style: Style) -> Vec<Span<'static>> {
    if ranges.is_empty() {
        return row.spans;
    }
    let mut pieces = Vec::new();
    let mut start = 0;
    for whole in row.spans {
        let end = start + whole.content.len();
        let mut cut = 0;
        let edges = ranges.iter().flat_map(|range| [(range.start, whole.style), (range.end, style)]);
        for (edge, style_before) in edges.chain([(end, whole.style)]) {
            let edge = edge.clamp(start, end) - start;
            pieces.push(Span::styled(whole.content[cut..edge].to_owned(), style_before));
            cut = edge;
        }
        start = end;
    }
    pieces
}

/// Draws what stands in place of the transcript before the first message.
fn welcome(size: Size) -> Vec<Row> {
    let promise = "Your first message starts a session. It lives in the daemon, so you can leave at any moment and \
                   come back, and /rewind undoes what it does to your files.";
    let mut rows = vec![Row::default()];
    rows.extend(prefixed(Span::raw("   "), promise, theme::PLAIN, size.inner().min(72)));
    rows.push(Row::default());
    let tips = [("/help ", " keys and commands"), ("Ctrl+S", " your other sessions"), ("Ctrl+D", " leave")];
    rows.extend(beside(Span::raw("   "), tips.iter().map(|tip| keys(&[*tip])).collect()));
    rows
}
