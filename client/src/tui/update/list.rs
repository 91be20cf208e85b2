//! The session list: its keys, and the news that rings the bell.

use std::collections::HashMap;

use grinta_proto::v1::{Answer, AnswerRequest, ListResponse, Outcome, Session};

use super::approval::ARMING_MS;
use super::{navigation, review};
use crate::describe;
use crate::tui::key::Key;
use crate::tui::message::{Effect, TerminalEffect};
use crate::tui::state::list::{Question, SessionList, Subject};
use crate::tui::state::{App, Pane};

/// Takes a new list. If the selected session now has another approval request, its keys wait to be armed again.
pub fn changed(app: &mut App, response: ListResponse) {
    app.daemon_lost = false;
    if app.list.loaded {
        notify_of_news(app, &response.sessions);
    }

    let request =
        |list: &SessionList| list.selected().and_then(|session| Some((session.id.clone(), waiting_on(session)?)));
    let before = request(&app.list);
    let was_loaded = app.list.loaded;
    app.list.replace(response.sessions, response.total);
    if was_loaded && request(&app.list).is_some_and(|now| Some(now) != before) {
        app.list.armed_at_ms = app.now_ms + ARMING_MS;
    }
}

/// Applies a key to the list. Only one that was `typed` on its own answers a request or confirms a stop.
pub fn press(app: &mut App, key: Key, typed: bool) {
    if let Some((subject, question)) = app.list.asking.take() {
        return review::answer(app, subject, question, key, typed);
    }
    if app.list.selected().cloned().is_some_and(|chosen| review::press(app, key, &chosen)) {
        return;
    }
    let list = &mut app.list;
    if let Some(rows) = key.motion(list.height) {
        list.at = list.at.saturating_add_signed(rows).min(list.sessions.len().saturating_sub(1));
        return;
    }
    match (key, list.selected().cloned()) {
        (Key::Esc | Key::Ctrl('s'), _) if app.conversation.is_some() => navigation::hide_list(app),
        (Key::Esc | Key::Char('q') | Key::Ctrl('c' | 'd'), _) => navigation::quit(app),
        (Key::Char('c'), _) => navigation::start_new(app),
        (Key::Enter, Some(chosen)) if app.conversation.as_ref().is_some_and(|open| open.session.id == chosen.id) => {
            navigation::hide_list(app);
        }
        (Key::Enter, Some(chosen)) => navigation::open(app, chosen),
        (Key::Char('s'), Some(chosen)) => list.asking = Some((Subject::of(&chosen), Question::Stop)),
        (Key::Char(letter @ ('y' | 'n')), Some(Session { id, approval: Some(request), .. }))
            if typed && app.now_ms >= list.armed_at_ms =>
        {
            let answer = if letter == 'y' { Answer::Once } else { Answer::Deny }.into();
            let request = AnswerRequest { session: id, action: request.action, answer, message: String::new() };
            app.effects.push(Effect::Answer(request));
        }
        _ => {}
    }
}

/// Rings the bell for each session that has come to need a person, failed or finished, unless the user is looking at
/// it.
fn notify_of_news(app: &mut App, sessions: &[Session]) {
    let progress = |session: &Session| (session.outcome, session.turns, waiting_on(session));
    let merging = app.list.sessions.iter().filter(|session| session.reason() == "merging");
    let merging: Vec<_> = merging.map(|session| (session.id.clone(), session.turns)).collect();
    let known: HashMap<_, _> = app.list.sessions.iter().map(|session| (&session.id, progress(session))).collect();
    let newest_known = app.list.sessions.iter().map(|session| session.updated_ms).max().unwrap_or(0);
    let in_front = app.conversation.as_ref().filter(|_| app.focused && !matches!(app.pane, Pane::List));

    for session in sessions {
        // A session that was not listed before may only have been past the limit.
        let is_news = known.get(&session.id).map_or(session.updated_ms > newest_known, |old| *old != progress(session));
        let what = match session.outcome() {
            _ if !is_news || in_front.is_some_and(|open| open.session.id == session.id) => continue,
            // The end of a merge only shows again how the last turn ended.
            _ if merging.contains(&(session.id.clone(), session.turns)) => continue,
            Outcome::NeedsPerson => "needs you",
            Outcome::Quarantined => "is quarantined",
            Outcome::Failed => "failed",
            Outcome::Finished if session.turns > 0 => "finished",
            _ => continue,
        };
        let name = describe::name(session);
        app.effects.push(Effect::Terminal(TerminalEffect::Notify(format!("Grinta: {name} {what}: {}", session.title))));
    }
}

/// Returns the number of the call whose approval the session waits for.
fn waiting_on(session: &Session) -> Option<u64> {
    session.approval.as_ref().map(|request| request.action)
}
