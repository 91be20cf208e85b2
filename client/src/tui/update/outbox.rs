//! Getting a message to the daemon. Until the daemon has acknowledged it, it is part of the saved draft.

use grinta_proto::v1::{CreateRequest, CreateResponse};

use super::draft;
use crate::error::{Error, Result};
use crate::tui::message::Effect;
use crate::tui::state::App;
use crate::tui::state::conversation::Outgoing;

/// Queues a message, and sends it unless an earlier one is still on its way.
pub fn submit(app: &mut App, text: String) {
    let Some(open) = &mut app.conversation else { return };
    open.outbox.push_back(Outgoing { text, since_ms: app.now_ms });
    open.transcript.follow();
    if open.outbox.len() == 1 {
        send_first(app);
    }
}

/// Sends the oldest unsent message. If there is no session yet, it creates one.
fn send_first(app: &mut App) {
    let Some(open) = &app.conversation else { return };
    let Some(text) = open.outbox.front().map(|message| message.text.clone()) else { return };
    app.effects.push(if open.exists() {
        Effect::Send { session: open.session.id.clone(), text }
    } else {
        Effect::Create(CreateRequest { prompt: text, ..app.template.clone() })
    });
}

/// Takes the daemon's reply to the first message, and opens the session that it made.
pub fn created(app: &mut App, result: Result<CreateResponse>) {
    let Some(open) = &mut app.conversation else { return };
    let response = match result {
        Ok(response) => response,
        Err(error) => return refused(app, error),
    };

    // The draft was filed under the workspace, and from now on is filed under the session.
    app.effects.push(Effect::SaveDraft { subject: open.draft_subject(), text: String::new() });
    open.saved_draft.clear();
    open.session = response.session.unwrap_or_default();
    app.effects.push(Effect::Open(open.session.id.clone()));
    // Names are unique, so the next new session cannot have this one.
    app.template.name.clear();
    sent(app, Ok(()));
}

/// Takes the daemon's reply to a message, and sends the next.
pub fn sent(app: &mut App, result: Result<()>) {
    let Some(open) = &mut app.conversation else { return };
    if let Err(error) = result {
        return refused(app, error);
    }
    open.outbox.pop_front();
    draft::save(app);
    send_first(app);
}

/// Shows why a message was refused, and puts everything unsent back in the composer.
fn refused(app: &mut App, error: Error) {
    let Some(open) = &mut app.conversation else { return };
    open.composer.set(&open.draft());
    open.menu = None;
    open.outbox.clear();
    app.exit = None;
    app.fail(error);
}
