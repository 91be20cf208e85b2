//! Opening a session, and keeping up with it.

use grinta_proto::v1::event::Kind;
use grinta_proto::v1::{CreateRequest, CreateResponse, Driver, Session};

use super::{approval, composer, list, outbox};
use crate::error::{Error, Result};
use crate::follow::Update;
use crate::tui::message::Effect;
use crate::tui::state::conversation::Conversation;
use crate::tui::state::{App, Leave, Note, Pane};

/// Events in a page: enough for a few screens, and the most there is for a search or a jump.
const SCROLL_PAGE_EVENTS: u32 = 200;
const SEEK_PAGE_EVENTS: u32 = 1000;

pub fn open(app: &mut App, session: Session) {
    if session.driver() == Driver::Command {
        return app.exit = Some(Leave::ToTerminal(session.id));
    }
    let id = session.id.clone();
    replace(app, session);
    app.effects.push(Effect::Open(id));
}

/// Shows an empty session, which the first message creates.
pub fn start_new(app: &mut App) {
    replace(app, Session { workspace: app.template.workspace.clone(), ..Session::default() });
    preview(app);
}

pub fn preview(app: &mut App) {
    app.effects.push(Effect::Preview(CreateRequest { preview: true, ..app.template.clone() }));
}

fn replace(app: &mut App, session: Session) {
    outbox::save_draft(app);
    let conversation = Conversation { session, ..Conversation::default() };
    app.effects.extend([Effect::Close, Effect::LoadDraft(conversation.draft_subject())]);
    app.conversation = Some(conversation);
    list::hide(app);
}

pub fn previewed(app: &mut App, result: Result<CreateResponse>) {
    let Some(open) = app.conversation.as_mut().filter(|open| !open.exists()) else { return };
    match result {
        Ok(CreateResponse { session: Some(session), notices }) if !session.model.is_empty() => {
            open.session = session;
            if !notices.is_empty() && !matches!(app.note, Some(Note::Failed(_))) {
                app.say(notices.join("\n"));
            }
        }
        Ok(_) => app.effects.push(Effect::ListChoices),
        Err(error) => app.fail(error),
    }
}

pub fn described(app: &mut App, session: Session) {
    let Some(open) = app.conversation.as_mut().filter(|open| open.session.id == session.id) else { return };
    if session.last_seq < open.session.last_seq {
        return;
    }
    let changed = open.session.approval != session.approval;
    open.session = session;
    if changed {
        approval::changed(open, app.now_ms);
    }
}

/// A new session in the same workspace takes its place, and what was being typed.
pub fn removed(app: &mut App) {
    let Some(old) = app.conversation.take() else { return };
    let (draft, was_listing) = (old.draft(), matches!(app.pane, Pane::List));
    // A worktree goes with its session.
    app.template.workspace = old.session.worktree.map_or(old.session.workspace, |worktree| worktree.repository);
    start_new(app);
    composer::edited(app, &draft);
    if was_listing {
        list::show(app);
    }
    app.fail(Error::new(format!("session {} was removed", old.session.id)).hint("a message starts a new one"));
}

pub fn followed(app: &mut App, update: Update) {
    let Some(open) = &mut app.conversation else { return };
    match update {
        Update::Event(event) => {
            if let Some(Kind::PersistenceChanged(change)) = &event.kind {
                open.session.persistence_health = change.health;
            }
            if matches!(&event.kind, Some(Kind::ApprovalAnswered(answer)) if open.answered == Some(answer.action)) {
                open.answered = None;
            }
            open.transcript.apply(event);
        }
        Update::Lost => open.transcript.forget_live(),
        Update::Retracted => open.transcript.retract(),
        Update::Back => {}
    }
}

pub fn fetch_missing(app: &mut App) {
    let (Some(open), Pane::Conversation) = (&mut app.conversation, &app.pane) else { return };
    if let Some(before_seq) = open.transcript.take_wanted_page() {
        let limit = if open.transcript.is_seeking() { SEEK_PAGE_EVENTS } else { SCROLL_PAGE_EVENTS };
        app.effects.push(Effect::LoadOlder { session: open.session.id.clone(), before_seq, limit });
    }
    app.effects.extend(open.transcript.highlights.take_wanted().map(Effect::Highlight));
}
