//! Keys in the composer.

use grinta_proto::MESSAGE_BYTES;
use grinta_proto::v1::Answer;

use super::completion::{mention, suggest};
use super::{approval, browse, commands, draft, navigation, outbox};
use crate::error::Error;
use crate::tui::key::Key;
use crate::tui::message::{Control, Effect, TerminalEffect};
use crate::tui::state::App;
use crate::tui::state::conversation::{Conversation, Focus, Recall};

pub fn press(app: &mut App, key: Key) {
    draft::schedule_save(app);
    if press_in_menu(app, key) {
        return;
    }
    let Some(open) = &mut app.conversation else { return };
    if let Some(rows) = key.scroll(open.transcript.height()) {
        return open.transcript.scroll(rows);
    }
    if matches!(open.focus, Focus::Approval) {
        open.focus = Focus::Composer;
    }

    let empty = open.composer.is_empty();
    match key {
        Key::Enter => enter(app),
        Key::Esc | Key::Ctrl('c') if matches!(open.focus, Focus::Reason) => open.focus = Focus::Composer,
        Key::Ctrl('c') if !empty => {
            open.composer.set("");
            open.menu = None;
            open.recall = None;
        }
        Key::Esc | Key::Ctrl('c') if open.is_busy() || open.rewind_waits() => {
            app.effects.push(Effect::Control { session: open.session.id.clone(), control: Control::Interrupt });
        }
        Key::Esc | Key::Bottom => open.transcript.follow(),
        Key::Ctrl('c') => navigation::quit(app),
        Key::Ctrl('d') if open.composer.is_at_end() => navigation::quit(app),
        Key::Tab if open.approval().is_some() => open.focus = Focus::Approval,
        Key::BackTab => commands::next_mode(app),
        Key::End if empty => open.transcript.follow(),
        Key::Home if empty => open.transcript.scroll_to_start(),
        Key::Top => open.transcript.scroll_to_start(),
        Key::Ctrl('o') => open.transcript.blocks.toggle_all(),
        Key::Ctrl('t') => browse::begin(open),
        Key::Ctrl('r') => browse::begin_search(open),
        Key::Ctrl('s') => navigation::show_list(app),
        Key::Ctrl('g') => app.effects.push(Effect::Terminal(TerminalEffect::Edit(open.composer.text().to_owned()))),
        _ if open.composer.press(key) => {
            if key == Key::Char('@') && mention(open.composer.before_cursor()) == Some("") {
                app.effects.push(Effect::ListFiles(open.session.workspace.clone()));
            }
            refresh_menu(app);
        }
        Key::Up | Key::Ctrl('p') => recall(open, -1),
        Key::Down | Key::Ctrl('n') => recall(open, 1),
        _ => {}
    }
}

pub fn paste(app: &mut App, text: &str) {
    draft::schedule_save(app);
    let Some(open) = &mut app.conversation else { return };
    match &mut open.focus {
        Focus::Search(query) => {
            query.paste(text.lines().next().unwrap_or_default());
            return;
        }
        Focus::Browse => browse::end(open),
        Focus::Approval => open.focus = Focus::Composer,
        Focus::Composer | Focus::Reason => {}
    }
    open.menu = None;
    if !open.composer.paste(text) {
        let error = Error::new(format!("that paste would take the message past {} MiB", MESSAGE_BYTES >> 20));
        app.fail(error.hint("save it as a file in the workspace, and name that with @"));
    }
}

/// Takes the workspace's files, and updates the completions that are on offer.
pub fn files_listed(app: &mut App, files: Vec<String>) {
    let Some(open) = &mut app.conversation else { return };
    if open.files != files {
        open.files = files;
        refresh_menu(app);
    }
}

/// Takes the draft as a message, a slash command or the reason for a denial.
fn enter(app: &mut App) {
    let Some(open) = &mut app.conversation else { return };
    let cursor = open.composer.before_cursor().len();
    // A backslash before Enter makes a new line, for terminals that cannot tell Shift+Enter from Enter.
    if open.composer.before_cursor().ends_with('\\') {
        return open.composer.replace(cursor - 1..cursor, "\n");
    }

    let text = open.composer.text().trim_end().to_owned();
    open.composer.set("");
    open.menu = None;
    open.recall = None;
    if matches!(open.focus, Focus::Reason) {
        approval::answer(app, Answer::Deny, text);
    } else if commands::is_for_agent(&open.session, &text) {
        outbox::submit(app, text);
    } else if let Some((name, argument)) = commands::split(&text) {
        if let Err(error) = commands::run(app, name, argument) {
            draft::replace(app, &text);
            app.fail(error);
        }
    } else if !text.is_empty() {
        outbox::submit(app, text);
    }
}

/// Applies a key to the completion menu, and returns whether the key was meant for it.
fn press_in_menu(app: &mut App, key: Key) -> bool {
    let Some(open) = &mut app.conversation else { return false };
    let Some(menu) = &mut open.menu else { return false };
    let count = menu.suggestions.len();
    match key {
        Key::Up | Key::Ctrl('p') | Key::BackTab => menu.selected = (menu.selected + count - 1) % count,
        Key::Down | Key::Ctrl('n') => menu.selected = (menu.selected + 1) % count,
        Key::Esc => open.menu = None,
        Key::Tab | Key::Enter => {
            let suggestion = &menu.suggestions[menu.selected];
            let typed = menu.start..open.composer.before_cursor().len();
            let already_whole = menu.start > 0 && open.composer.text()[typed.clone()] == suggestion.text;
            let runs = key == Key::Enter && (suggestion.runs || already_whole);
            open.composer.replace(typed, &format!("{} ", suggestion.text));
            if runs { enter(app) } else { refresh_menu(app) }
        }
        _ => return false,
    }
    true
}

fn refresh_menu(app: &mut App) {
    let Some(open) = &mut app.conversation else { return };
    open.menu = suggest(open.composer.before_cursor(), &open.files, &open.session, &app.list.sessions);
}

/// Puts an earlier message in the composer for a `step` of -1, and a later one for 1.
fn recall(open: &mut Conversation, step: isize) {
    let draft = open.composer.text();
    let recall = open.recall.get_or_insert_with(|| {
        let mut entries: Vec<_> = open.transcript.history().messages().into_iter().map(str::to_owned).collect();
        entries.dedup();
        entries.push(String::new());
        Recall { at: entries.len() - 1, entries }
    });
    if let Some(at) = recall.at.checked_add_signed(step).filter(|at| *at < recall.entries.len()) {
        recall.entries[recall.at] = draft.to_owned();
        recall.at = at;
        open.composer.set(&recall.entries[at]);
    }
}
