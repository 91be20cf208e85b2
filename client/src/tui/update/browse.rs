//! Keys while moving through the history block by block, or searching it.

use crate::text::count;
use crate::tui::key::Key;
use crate::tui::message::{Effect, TerminalEffect};
use crate::tui::state::App;
use crate::tui::state::conversation::{Conversation, Focus};
use crate::tui::state::editor::Editor;
use crate::tui::transcript::Direction;

/// Gives the keys to the transcript, with its last block in view selected.
pub fn begin(open: &mut Conversation) {
    open.focus = Focus::Browse;
    open.menu = None;
    open.transcript.select(Direction::Older);
}

/// Asks for the text to search for.
pub fn begin_search(open: &mut Conversation) {
    open.focus = Focus::Search(Editor::default());
    open.menu = None;
}

/// Searches for `query`, and gives the keys to the transcript.
pub fn search(open: &mut Conversation, query: &str) {
    open.focus = Focus::Browse;
    open.transcript.start_search(query);
}

/// Gives the keys back to the composer.
pub fn end(open: &mut Conversation) {
    open.focus = Focus::Composer;
    open.transcript.end_browsing();
}

pub fn press(app: &mut App, key: Key) {
    let Some(open) = &mut app.conversation else { return };
    let transcript = &mut open.transcript;
    if let Some(rows) = key.scroll(transcript.height()) {
        return transcript.scroll(rows);
    }
    match (key, &mut open.focus) {
        (Key::Esc | Key::Ctrl('c' | 't'), _) | (Key::Char('q'), Focus::Browse) => end(open),
        (Key::Enter, Focus::Search(query)) => {
            let query = query.text().to_owned();
            search(open, &query);
        }
        (Key::Newline, Focus::Search(_)) => {}
        (_, Focus::Search(query)) => {
            query.press(key);
        }
        (Key::Char('/'), _) => begin_search(open),
        (Key::Char('n') | Key::Ctrl('r'), _) => transcript.find(Direction::Older),
        (Key::Char('N'), _) => transcript.find(Direction::Newer),
        (Key::Ctrl('o'), _) => transcript.blocks.toggle_all(),
        (Key::Enter | Key::Char(' '), _) => transcript.toggle_selected(),
        (Key::Char('y' | 'c'), _) if let Some(seq) = transcript.selected() => {
            let text = transcript.blocks.source(seq);
            copy(app, text);
        }
        _ => match key.motion(transcript.height()) {
            Some(isize::MIN) => transcript.scroll_to_start(),
            Some(isize::MAX) => transcript.select_last(),
            Some(..0) => transcript.select(Direction::Older),
            Some(_) => transcript.select(Direction::Newer),
            None => {}
        },
    }
}

pub fn copy(app: &mut App, text: String) {
    app.say(format!("Sent {} to the terminal's clipboard.", count(text.lines().count(), "line")));
    app.effects.push(Effect::Terminal(TerminalEffect::Copy(text)));
}
