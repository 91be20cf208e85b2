//! Answering an approval. Only a key that was typed alone, at a request already on the screen, answers.

use grinta_proto::v1::{Answer, AnswerRequest};

use crate::error::Result;
use crate::tui::key::Key;
use crate::tui::message::{Effect, Report};
use crate::tui::state::conversation::Focus;
use crate::tui::state::pager::Pager;
use crate::tui::state::{App, Pane};

/// How long after a request appears its keys start to answer. A key that comes sooner was meant for something else.
pub const ARMING_MS: i64 = 300;

/// Starts afresh after the open request has been closed or replaced, so that no key meant for it answers the next.
pub fn changed(app: &mut App) {
    if matches!(app.pane, Pane::Pager(Pager { report: Some(Report::Approval(_)), .. })) {
        app.pane = Pane::Conversation;
    }
    let Some(open) = &mut app.conversation else { return };
    if open.session.approval.is_some() {
        open.armed_at_ms = app.now_ms + ARMING_MS;
    }
    if matches!(open.focus, Focus::Approval | Focus::Reason) {
        open.focus = Focus::Composer;
    }
}

/// Applies a key to the open request, and returns whether the key was meant for it.
pub fn press(app: &mut App, key: Key) -> bool {
    let Some(open) = app.conversation.as_mut().filter(|open| open.is_answering(app.now_ms)) else { return false };
    let Some(request) = open.approval() else { return false };
    match key {
        Key::Char('y') => answer(app, Answer::Once, String::new()),
        Key::Char('a') if request.grantable => answer(app, Answer::Session, String::new()),
        Key::Char('n') => answer(app, Answer::Deny, String::new()),
        Key::Char('r') => open.focus = Focus::Reason,
        Key::Char('v') => app.pane = Pane::Pager(Pager::new("Approval", Some(Report::Approval(request.clone())))),
        Key::Tab => open.focus = Focus::Composer,
        _ => return false,
    }
    true
}

/// Answers the open request. With a denial, `message` is the reason that the model reads.
pub fn answer(app: &mut App, answer: Answer, message: String) {
    let Some(open) = &mut app.conversation else { return };
    open.focus = Focus::Composer;
    let Some(call) = open.approval().map(|request| request.action) else { return };
    open.answered = Some(call);
    let session = open.session.id.clone();
    app.effects.push(Effect::Answer(AnswerRequest { session, action: call, answer: answer.into(), message }));
}

/// Takes the daemon's reply to an answer. If it was refused, the request is shown again.
pub fn answered(app: &mut App, result: Result<()>) {
    if let Err(error) = result {
        if let Some(open) = &mut app.conversation {
            open.answered = None;
        }
        app.fail(error);
    }
}
