//! Every session, in the order in which they need a person.

use grinta_proto::v1::{Outcome, Session};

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
    /// The id of the session that the next `y` stops.
    pub stopping: Option<String>,
    /// When the keys start to answer the selected session's approval.
    pub armed_at_ms: i64,
    /// How many sessions the last frame had room for.
    pub height: usize,
}

impl SessionList {
    pub fn selected(&self) -> Option<&Session> {
        self.sessions.get(self.at)
    }

    /// Takes a new list. The selection stays on its session, wherever that moves.
    pub fn replace(&mut self, mut sessions: Vec<Session>, total: u64) {
        // Busy sessions keep their order, or they would swap places at every step.
        sessions.sort_by_key(|session| match session.outcome() {
            _ if needs_person(session) => (0, -session.created_ms),
            Outcome::Working => (1, -session.created_ms),
            _ => (2, -session.updated_ms),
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
