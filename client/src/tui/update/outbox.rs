//! Getting a message to the daemon. Until that has acknowledged it, it is part of the saved draft.

use grinta_proto::v1::{CreateRequest, CreateResponse};

use crate::error::{Error, Result};
use crate::tui::message::Effect;
use crate::tui::state::App;
use crate::tui::state::conversation::Outgoing;
use crate::tui::state::editor::Editor;

/// A client that is killed outright loses at most this much typing.
const SAVE_DELAY_MS: i64 = 200;

pub fn submit(app: &mut App, text: String) {
    let Some(open) = &mut app.conversation else { return };
    open.outbox.push_back(Outgoing { text, since_ms: app.now_ms });
    open.transcript.follow();
    if open.outbox.len() == 1 {
        send_first(app);
    }
}

fn send_first(app: &mut App) {
    let Some(open) = &app.conversation else { return };
    let Some(text) = open.outbox.front().map(|message| message.text.clone()) else { return };
    app.effects.push(if open.exists() {
        Effect::Send { session: open.session.id.clone(), text }
    } else {
        Effect::Create(CreateRequest { prompt: text, ..app.template.clone() })
    });
}

pub fn created(app: &mut App, result: Result<CreateResponse>) {
    let Some(open) = &mut app.conversation else { return };
    let response = match result {
        Ok(response) => response,
        Err(error) => return refused(app, error),
    };
    app.effects.push(Effect::SaveDraft { subject: open.draft_subject(), text: String::new() });
    open.saved_draft.clear();
    open.session = response.session.unwrap_or_default();
    app.effects.push(Effect::Open(open.session.id.clone()));
    // Names are unique, so the next new session cannot have this one.
    app.template.name.clear();
    sent(app, Ok(()));
}

pub fn sent(app: &mut App, result: Result<()>) {
    let Some(open) = &mut app.conversation else { return };
    if let Err(error) = result {
        return refused(app, error);
    }
    open.outbox.pop_front();
    save_draft(app);
    send_first(app);
}

/// Everything unsent goes back to the composer.
fn refused(app: &mut App, error: Error) {
    let Some(open) = &mut app.conversation else { return };
    open.composer.set(&open.draft());
    open.menu = None;
    open.outbox.clear();
    app.exit = None;
    app.fail(error);
}

pub fn restore_draft(app: &mut App, text: String) {
    let Some(open) = &mut app.conversation else { return };
    open.composer = Editor::with(&format!("{text}{}", open.composer.text()));
    (open.saved_draft, open.menu) = (text, None);
}

pub fn draft_changed(app: &mut App) {
    if let Some(open) = &mut app.conversation {
        open.save_at_ms.get_or_insert(app.now_ms + SAVE_DELAY_MS);
    }
}

pub fn save_draft_if_due(app: &mut App) {
    if app.conversation.as_ref().and_then(|open| open.save_at_ms).is_some_and(|due| due <= app.now_ms) {
        save_draft(app);
    }
}

pub fn save_draft(app: &mut App) {
    let Some(open) = &mut app.conversation else { return };
    open.save_at_ms = None;
    let text = open.draft();
    // A client that typed nothing must not wipe the draft of another.
    if text != open.saved_draft {
        open.saved_draft.clone_from(&text);
        app.effects.push(Effect::SaveDraft { subject: open.draft_subject(), text });
    }
}
