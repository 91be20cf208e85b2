//! Every session, in the order in which they need a person.

use grinta_proto::v1::{Outcome, Session};

use super::editor::Editor;
use crate::describe;
use crate::describe::listing::Waits;

/// The sessions that the daemon last listed, and the user's place among them.
#[derive(Default)]
pub struct SessionList {
    pub sessions: Vec<Session>,
    /// How many sessions there are, including those past the limit of the watch.
    pub total: u64,
    /// Whether the first list has come.
    pub loaded: bool,
    /// The index of the selected session.
    pub at: usize,
    /// What each queued task waits for.
    pub waits: Waits,
    /// The question that the next key answers, and the session that it is about.
    pub asking: Option<(Subject, Question)>,
    /// When the keys start to answer the selected session's approval.
    pub armed_at_ms: i64,
    /// How many sessions the last frame had room for.
    pub height: usize,
}

/// The session that a question or a request is about.
#[derive(Clone, Debug, PartialEq)]
pub struct Subject {
    pub id: String,
    /// What the list calls it.
    pub name: String,
    /// The branch that its work is merged into, if that is known.
    pub base: Option<String>,
}

impl Subject {
    pub fn of(session: &Session) -> Self {
        Self {
            id: session.id.clone(),
            name: describe::name(session).to_owned(),
            base: session.worktree.as_ref().and_then(|worktree| worktree.base_branch.clone()),
        }
    }
}

/// What the list asks before it acts on a session.
pub enum Question {
    Stop,
    Merge,
    Reply(Editor),
    Discard,
    /// The daemon has refused to remove the session, for this reason.
    DiscardWork(String),
}

impl SessionList {
    pub fn selected(&self) -> Option<&Session> {
        self.sessions.get(self.at)
    }

    /// Moves the selection to the next session, if it is on the one with this id.
    pub fn move_past(&mut self, id: &str) {
        if self.selected().is_some_and(|session| session.id == id) && self.at + 1 < self.sessions.len() {
            self.at += 1;
        }
    }

    /// Takes a new list. The selection stays on its session, wherever that moves.
    pub fn replace(&mut self, mut sessions: Vec<Session>, total: u64) {
        // Busy sessions keep their order, or they would swap places at every step.
        sessions.sort_by_key(|session| match session.outcome() {
            _ if needs_person(session) => (0, -session.created_ms),
            _ if session.needs.is_some() && session.worktree.is_some() => (1, -session.created_ms),
            Outcome::Working => (2, -session.created_ms),
            _ => (3, -session.updated_ms),
        });
        let selected = self.selected().and_then(|old| sessions.iter().position(|new| new.id == old.id));
        self.at = selected.unwrap_or(self.at.min(sessions.len().saturating_sub(1)));
        self.sessions = sessions;
        self.total = total;
        self.loaded = true;
    }
}

pub fn needs_person(session: &Session) -> bool {
    matches!(session.outcome(), Outcome::NeedsPerson | Outcome::Quarantined)
}
