//! The open session, and what the user is doing in it.

use std::collections::VecDeque;

use grinta_proto::v1::{ApprovalRequested, Outcome, Session};

use super::completion::Menu;
use super::editor::Editor;
use crate::tui::transcript::Transcript;

#[derive(Default)]
pub struct Conversation {
    /// Before the first message it is only a preview, with no id.
    pub session: Session,
    pub transcript: Transcript,
    pub focus: Focus,
    pub composer: Editor,
    pub menu: Option<Menu>,
    /// The workspace's files, for completion.
    pub files: Vec<String>,
    pub recall: Option<Recall>,
    /// Messages that the daemon has not acknowledged. Only the first is on its way, which keeps their order.
    pub outbox: VecDeque<Outgoing>,
    /// When the keys start to answer the open approval.
    pub armed_at_ms: i64,
    /// The request that this client has answered, until the journal says so too.
    pub answered: Option<u64>,
    pub saved_draft: String,
    pub save_at_ms: Option<i64>,
}

#[derive(Debug, Default)]
pub enum Focus {
    /// With an empty draft, an open approval takes its keys first.
    #[default]
    Composer,
    /// The approval takes its keys although there is a draft.
    Approval,
    /// The draft is the reason for a denial.
    Reason,
    Browse,
    Search(Editor),
}

/// A walk through earlier messages.
pub struct Recall {
    /// Oldest first. The last is the draft that the walk began from.
    pub entries: Vec<String>,
    pub at: usize,
}

pub struct Outgoing {
    pub text: String,
    pub since_ms: i64,
}

impl Conversation {
    pub fn exists(&self) -> bool {
        !self.session.id.is_empty()
    }

    /// Whether there is a turn to interrupt.
    pub fn is_busy(&self) -> bool {
        self.exists() && (self.session.outcome() == Outcome::Working || self.session.approval.is_some())
    }

    /// The description can lag behind the events, which close a request first.
    pub fn approval(&self) -> Option<&ApprovalRequested> {
        self.session.approval.as_ref().filter(|request| {
            let call = self.transcript.history.call(request.action);
            call.answer.is_none() && call.result.is_none() && self.answered != Some(request.action)
        })
    }

    pub fn is_answering(&self, now_ms: i64) -> bool {
        let has_keys = match self.focus {
            Focus::Composer => self.composer.is_empty(),
            Focus::Approval => true,
            Focus::Reason | Focus::Browse | Focus::Search(_) => false,
        };
        has_keys && now_ms >= self.armed_at_ms && self.approval().is_some()
    }

    pub fn is_ticking(&self, now_ms: i64) -> bool {
        self.exists() && self.session.outcome() == Outcome::Working
            || now_ms < self.armed_at_ms
            || self.save_at_ms.is_some()
            || !self.outbox.is_empty()
    }

    pub fn draft_subject(&self) -> String {
        if self.exists() { self.session.id.clone() } else { self.session.workspace.clone() }
    }

    /// All that was typed and is not yet safe with the daemon.
    pub fn draft(&self) -> String {
        let parts = self.outbox.iter().map(|message| message.text.as_str()).chain([self.composer.text()]);
        parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
    }
}
