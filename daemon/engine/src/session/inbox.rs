//! What waits for the model's next step: the user's messages, and Grinta's notices.
//!
//! Invariant: a message leaves only when it is delivered, or when its user takes it back.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use grinta_policy::Mode;
use serde::{Deserialize, Serialize};

use crate::conversation::{Message, OWN_WORDS};
use crate::event::RESOURCE_LIMIT_TOPIC;
use crate::picture::Picture;
use crate::topic;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Inbox {
    queue: VecDeque<Queued>,
    /// The id of each message that was sent with an idempotency key, by that key.
    keys: HashMap<String, u64>,
    /// Whether a message came after the last turn began to end, so that another turn is due.
    wants_turn: bool,
    mode: ModeNews,
}

/// Text that the model reads at its next step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Queued {
    /// The sequence number of the event that queued it.
    pub id: u64,
    pub text: Arc<str>,
    pub pictures: Vec<Picture>,
    /// The topic of a notice, or `None` for a user's message.
    topic: Option<String>,
}

/// What the model knows of the session's mode. The system prompt names only the first one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
enum ModeNews {
    #[default]
    NeverChanged,
    Untold,
    Told,
}

impl Queued {
    /// Returns it as the conversation holds it.
    pub fn message(&self) -> Message {
        Message::user(self.text.clone(), self.pictures.clone())
    }

    pub fn is_from_user(&self) -> bool {
        self.topic.is_none()
    }

    pub(super) fn is_about(&self, topic: &str) -> bool {
        self.topic.as_deref() == Some(topic)
    }
}

impl Inbox {
    pub(super) fn push_message(
        &mut self,
        id: u64,
        text: Arc<str>,
        pictures: Vec<Picture>,
        key: Option<String>,
        wants_turn: bool,
    ) {
        self.remember_key(key, id);
        self.queue.push_back(Queued { id, text, pictures, topic: None });
        self.wants_turn = wants_turn;
    }

    pub(super) fn push_notice(&mut self, id: u64, topic: &str, text: &str) {
        if topic == topic::MODE {
            self.mode = ModeNews::Told;
        }
        // What happened before the user's next words is read before them.
        let is_background = [topic::INTERRUPTED, topic::OUTSIDE_EDITS, topic::USER_COMMAND].contains(&topic);
        let first_message = self.queue.iter().position(Queued::is_from_user).filter(|_| is_background);
        let notice = Queued {
            id,
            text: format!("{OWN_WORDS}{text}").into(),
            pictures: Vec::new(),
            topic: Some(topic.to_owned()),
        };
        self.queue.insert(first_message.unwrap_or(self.queue.len()), notice);
    }

    /// Drops all but the latest `count` notices of a topic.
    pub(super) fn keep_latest_notices(&mut self, topic: &str, count: usize) {
        let notices = self.queue.iter().filter(|queued| queued.is_about(topic));
        let older: Vec<_> = notices.rev().skip(count).map(|notice| notice.id).collect();
        self.queue.retain(|queued| !older.contains(&queued.id));
    }

    pub(super) fn remember_key(&mut self, key: Option<String>, id: u64) {
        if let Some(key) = key {
            self.keys.insert(key, id);
        }
    }

    pub(super) fn remove(&mut self, id: u64) -> Option<Queued> {
        let position = self.queue.iter().position(|queued| queued.id == id)?;
        self.queue.remove(position)
    }

    pub(super) fn wish_for_turn(&mut self) {
        self.wants_turn = true;
    }

    pub(super) fn drop_wish_for_turn(&mut self) {
        self.wants_turn = false;
    }

    pub(super) fn note_new_mode(&mut self) {
        self.mode = ModeNews::Untold;
    }

    /// Drops the notices, which speak of what has been taken back. The note of a mode may have gone too.
    pub(super) fn rewind(&mut self) {
        self.queue.retain(Queued::is_from_user);
        if self.mode == ModeNews::Told {
            self.mode = ModeNews::Untold;
        }
    }

    pub fn wants_turn(&self) -> bool {
        self.wants_turn
    }

    /// Whether the conversation may leave the model believing in another mode than the present one.
    pub fn owes_mode_note(&self) -> bool {
        self.mode == ModeNews::Untold
    }

    pub fn message_with_key(&self, key: &str) -> Option<u64> {
        self.keys.get(key).copied()
    }

    pub fn len(&self) -> usize {
        self.queue.len()
    }

    pub fn oldest(&self) -> Option<&Queued> {
        self.queue.front()
    }

    pub fn user_messages(&self) -> impl Iterator<Item = &Queued> {
        self.queue.iter().filter(|queued| queued.is_from_user())
    }

    /// Lists what a third-party agent should hear in the middle of a prompt, if it can.
    pub fn urgent(&self) -> impl Iterator<Item = &Queued> {
        self.queue.iter().filter(|queued| queued.topic.as_deref().is_none_or(|topic| topic == RESOURCE_LIMIT_TOPIC))
    }

    pub fn notices(&self) -> impl Iterator<Item = &Queued> {
        self.queue.iter().filter(|queued| !queued.is_from_user())
    }

    /// Whether the user has said something that the model has not read yet.
    pub fn has_user_message(&self) -> bool {
        self.user_messages().next().is_some()
    }

    /// Returns the text of the notice with this id, if it has this topic.
    pub fn notice(&self, id: u64, topic: &str) -> Option<Arc<str>> {
        let found = self.queue.iter().find(|queued| queued.id == id && queued.is_about(topic));
        found.map(|queued| queued.text.clone())
    }

    pub fn has_notice(&self, topic: &str) -> bool {
        self.queue.iter().any(|queued| queued.is_about(topic))
    }
}

/// Returns what the model is told when the mode has become `mode`.
pub(crate) fn mode_note(mode: Mode) -> &'static str {
    match mode {
        Mode::Agent => "The user switched to agent mode: you may now edit files and run commands.",
        Mode::Plan => "The user switched to plan mode: read and propose, and change nothing.",
        Mode::Chat => "The user switched to chat mode: read and answer, and change nothing.",
    }
}
