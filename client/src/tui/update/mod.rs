//! How messages change the state. Nothing here does I/O or reads a clock: it leaves effects for the edge.

mod approval;
mod browse;
mod commands;
mod composer;
mod list;
mod outbox;
mod rewind;
mod session;
mod setup;

pub use self::list::show as show_list;
pub use self::session::{open, start_new};
use super::key::Key;
use super::message::{Effect, Input, Message, TerminalEffect};
use super::state::conversation::Focus;
use super::state::setup::Setup;
use super::state::{App, Leave, Pane};

pub fn update(app: &mut App, message: Message, now_ms: i64) {
    app.now_ms = now_ms;
    match message {
        Message::Input(input) => receive(app, input),
        Message::Tick => outbox::save_draft_if_due(app),
        Message::Drawn => session::fetch_missing(app),
        Message::Failed(error) => app.fail(error),

        Message::Sessions(sessions) => list::changed(app, sessions),
        Message::DaemonLost => app.daemon_lost = true,

        Message::Previewed(result) => session::previewed(app, result),
        Message::Created(result) => outbox::created(app, result),
        Message::Sent(result) => outbox::sent(app, result),
        Message::Described(session) => session::described(app, session),
        Message::Removed => session::removed(app),
        Message::Followed(update) => session::followed(app, update),
        Message::Answered(result) => approval::answered(app, result),
        Message::NewestPage(page) if let Some(open) = &mut app.conversation => open.transcript.load_newest(page),
        Message::OlderPage(page) if let Some(open) = &mut app.conversation => open.transcript.load_older(page),
        Message::Highlighted(code) if let Some(open) = &mut app.conversation => open.transcript.learn(code),
        Message::NewestPage(_) | Message::OlderPage(_) | Message::Highlighted(_) => {}

        Message::Draft(text) => outbox::restore_draft(app, text),
        Message::Edited(text) => composer::edited(app, &text),
        Message::Files(files) => composer::files_listed(app, files),

        Message::Report(result) => match (result, &mut app.pane) {
            (Ok(report), Pane::Pager(pager)) => pager.show(report),
            (Ok(report), Pane::Rewind(rewind)) => rewind.preview.show(report),
            (Ok(_), _) => {}
            (Err(error), pane) => {
                if matches!(pane, Pane::Pager(_)) {
                    close_pane(app);
                }
                app.fail(error);
            }
        },
        Message::Checkpoints(result) => rewind::listed(app, result),
        Message::Rewind(result) => rewind::replied(app, result),
        Message::Choices { providers, agents } => app.pane = Pane::Setup(Setup::new(providers, agents)),
        Message::SetUp(result) => setup::saved(app, result),
    }
}

/// The last word before the UI ends, whatever ends it.
pub fn finish(app: &mut App) {
    outbox::save_draft(app);
}

fn receive(app: &mut App, input: Input) {
    let (key, typed) = match input {
        Input::Focus(watched) => return app.watched = watched,
        Input::Paste(text) => {
            app.note = None;
            return match app.pane {
                Pane::Conversation => composer::paste(app, &text),
                Pane::Setup(_) => setup::paste(app, &text),
                Pane::List | Pane::Pager(_) | Pane::Rewind(_) => {}
            };
        }
        Input::Key(key) => (key, true),
        Input::Burst(key) => (key, false),
    };
    app.note = None;
    match (key, &mut app.pane) {
        (Key::Ctrl('z'), _) => app.effects.push(Effect::Terminal(TerminalEffect::Suspend)),
        (Key::Ctrl('l'), _) => app.effects.push(Effect::Terminal(TerminalEffect::Repaint)),
        (_, Pane::Conversation) => {
            if app.conversation.as_ref().is_some_and(|open| matches!(open.focus, Focus::Browse | Focus::Search(_))) {
                browse::press(app, key);
            } else if !(typed && approval::press(app, key)) {
                composer::press(app, key);
            }
        }
        (_, Pane::List) => list::press(app, key, typed),
        (_, Pane::Rewind(_)) => rewind::press(app, key, typed),
        (_, Pane::Setup(_)) => setup::press(app, key),
        (Key::Esc | Key::Enter | Key::Char('q') | Key::Ctrl('c'), Pane::Pager(_)) => close_pane(app),
        (_, Pane::Pager(pager)) => pager.press(key),
    }
}

fn close_pane(app: &mut App) {
    app.pane = Pane::Conversation;
    app.effects.push(Effect::CancelFetch);
}

/// Asking twice leaves without waiting for the daemon. What it has not acknowledged stays a draft.
fn quit(app: &mut App) {
    app.exit = Some(if app.exit.is_some() || app.daemon_lost { Leave::Now } else { Leave::AfterSending });
}
