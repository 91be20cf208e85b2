//! Answering an approval. Only a key that was typed alone, at a request already on the screen, answers.

use grinta_proto::v1::{Answer, AnswerRequest};

use crate::error::Result;
use crate::tui::key::Key;
use crate::tui::message::{Effect, Report};
use crate::tui::state::conversation::{Conversation, Focus};
use crate::tui::state::pager::Pager;
use crate::tui::state::{App, Pane};

/// A key that comes sooner after a request was meant for something else.
pub const ARMING_MS: i64 = 300;

/// Another request is open now, or none is.
pub fn changed(open: &mut Conversation, now_ms: i64) {
    if open.session.approval.is_some() {
        open.armed_at_ms = now_ms + ARMING_MS;
    }
    if matches!(open.focus, Focus::Approval | Focus::Reason) {
        open.focus = Focus::Composer;
    }
}

/// Returns whether the key was for the approval.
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

pub fn answer(app: &mut App, answer: Answer, message: String) {
    let Some(open) = &mut app.conversation else { return };
    open.focus = Focus::Composer;
    let Some(action) = open.approval().map(|request| request.action) else { return };
    open.answered = Some(action);
    let session = open.session.id.clone();
    app.effects.push(Effect::Answer(AnswerRequest { session, action, answer: answer.into(), message }));
}

pub fn answered(app: &mut App, result: Result<()>) {
    if let Err(error) = result {
        if let Some(open) = &mut app.conversation {
            open.answered = None;
        }
        app.fail(error);
    }
}
