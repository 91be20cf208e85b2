//! The conversation as the model reads it.
//!
//! Invariant: a reply enters together with the results of all its calls, so no view of the window
//! separates them, whenever it is taken.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::compaction::{BYTES_PER_TOKEN, bytes};
use crate::conversation::{Message, OWN_WORDS, Reply};
use crate::picture::Picture;
use crate::{CallId, CallResult, CallStatus};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Window {
    /// The request in flight shares these, and has let go by the time there is more to add.
    messages: Arc<Vec<Message>>,
    /// The positions of the messages that the user wrote, in order. Grinta's notices are not among them.
    user_positions: Vec<usize>,
    /// The size of the messages, as [`bytes`] measures it.
    bytes: usize,
    /// The server's last count of the tokens, or an estimate if the window has been rewritten since.
    counted_tokens: u64,
    /// The server's first count since the window was begun or rewritten.
    first_count: Option<u64>,
    batch: Option<Batch>,
}

/// A reply that waits for the results of its calls.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Batch {
    reply: Arc<Reply>,
    /// The number of the reply's first call.
    first: CallId,
    results: Vec<Option<Message>>,
}

impl Window {
    pub fn messages(&self) -> &Arc<Vec<Message>> {
        &self.messages
    }

    pub fn user_positions(&self) -> &[usize] {
        &self.user_positions
    }

    pub fn counted_tokens(&self) -> u64 {
        self.counted_tokens
    }

    /// Returns a low estimate of the messages' tokens, without the system prompt and the tools.
    pub fn estimated_tokens(&self) -> u64 {
        (self.bytes / (BYTES_PER_TOKEN + 1)) as u64
    }

    /// Returns how many tokens the messages take at the least. Hidden reasoning shows only in the server's counts.
    pub fn least_tokens(&self) -> u64 {
        let growth = self.first_count.map_or(0, |first| self.counted_tokens.saturating_sub(first));
        growth.max(self.estimated_tokens())
    }

    /// Returns the model's reply, if the model had the last word.
    pub fn last_reply(&self) -> Option<&Reply> {
        match self.messages.last()? {
            Message::Assistant(reply) => Some(reply),
            Message::User(_) | Message::UserWithPictures { .. } | Message::ToolResult { .. } => None,
        }
    }

    /// Whether any reply carries blocks that go back to its provider unchanged.
    pub fn has_raw_blocks(&self) -> bool {
        self.messages.iter().any(|message| matches!(message, Message::Assistant(reply) if reply.raw.is_some()))
    }

    /// Lists the pictures that are not withheld, oldest first.
    pub fn shown_pictures(&self) -> impl Iterator<Item = &Picture> {
        self.messages.iter().flat_map(Message::pictures).filter(|picture| !picture.is_withheld)
    }

    /// Keeps this many more of the oldest pictures from being sent.
    pub(super) fn withhold_oldest_pictures(&mut self, count: usize) {
        if count > 0 {
            let pictures = Arc::make_mut(&mut self.messages).iter_mut().flat_map(Message::pictures_mut);
            for picture in pictures.filter(|picture| !picture.is_withheld).take(count) {
                picture.is_withheld = true;
            }
            self.bytes = bytes(&self.messages);
        }
    }

    /// Lets every picture be sent again.
    pub(super) fn restore_pictures(&mut self) {
        for picture in Arc::make_mut(&mut self.messages).iter_mut().flat_map(Message::pictures_mut) {
            picture.is_withheld = false;
        }
        self.bytes = bytes(&self.messages);
    }

    pub(super) fn set_counted_tokens(&mut self, tokens: u64) {
        self.counted_tokens = tokens;
        if tokens > 0 {
            self.first_count.get_or_insert(tokens);
        }
    }

    /// Puts back the conversation that a rewind stored.
    pub(super) fn replace(&mut self, messages: Vec<Message>) {
        *self = Self::default();
        for message in messages {
            // A stored conversation has only the prefix to tell a notice by.
            let is_from_user = message.user_text().is_some_and(|text| !text.starts_with(OWN_WORDS));
            self.push_said(message, is_from_user);
        }
        // The model may have changed since a server refused them.
        self.restore_pictures();
    }

    /// Puts `preface` in the place of the first messages. All of it but the summary at its end is the user's.
    pub(super) fn compact(&mut self, dropped: usize, preface: &[Arc<str>]) {
        let messages = Arc::make_mut(&mut self.messages);
        let dropped = dropped.min(messages.len());
        messages.splice(..dropped, preface.iter().cloned().map(Message::User));

        // Signatures are bound to the messages that went.
        for message in messages.iter_mut() {
            if let Message::Assistant(reply) = message
                && reply.raw.as_ref().is_some_and(|raw| !raw.portable)
            {
                Arc::make_mut(reply).raw = None;
            }
        }

        let kept = self.user_positions.iter().filter_map(|at| Some(at.checked_sub(dropped)? + preface.len()));
        self.user_positions = (0..preface.len().saturating_sub(1)).chain(kept).collect();
        self.bytes = bytes(messages);
        self.counted_tokens = self.estimated_tokens();
        self.first_count = None;
    }

    /// Adds a user's message or one of Grinta's notices.
    pub(super) fn push_said(&mut self, message: Message, is_from_user: bool) {
        if is_from_user {
            self.user_positions.push(self.messages.len());
        }
        self.push(message);
    }

    /// Adds a reply whose calls are numbered from `first` on. It shows once they all have their results.
    pub(super) fn push_reply(&mut self, reply: Arc<Reply>, first: CallId) {
        self.batch = Some(Batch { results: vec![None; reply.calls.len()], reply, first });
        self.close_batch();
    }

    pub(super) fn push_result(&mut self, id: CallId, result: &CallResult) {
        let Some(batch) = &mut self.batch else { return };
        let Some(index) = id.checked_sub(batch.first).map(|index| index as usize) else { return };
        let Some(call) = batch.reply.calls.get(index) else { return };

        let text = result.text_for_model();
        let is_error = result.status != CallStatus::Ok;
        let pictures = result.pictures.clone();
        batch.results[index] = Some(Message::ToolResult { call_id: call.id.clone(), text, is_error, pictures });
        self.close_batch();
    }

    /// Adds a line about a third-party agent's call, which belongs to no reply. No model is sent such a window.
    pub fn push_outcome(&mut self, id: CallId, text: Arc<str>, is_error: bool) {
        self.push(Message::ToolResult { call_id: id.to_string(), text, is_error, pictures: Vec::new() });
    }

    fn push(&mut self, message: Message) {
        self.bytes += bytes(std::slice::from_ref(&message));
        Arc::make_mut(&mut self.messages).push(message);
    }

    /// Moves the waiting reply into the window, if it has all its results.
    fn close_batch(&mut self) {
        let Some(batch) = self.batch.take_if(|batch| batch.results.iter().all(Option::is_some)) else { return };
        self.push(Message::Assistant(batch.reply));
        for result in batch.results.into_iter().flatten() {
            self.push(result);
        }
    }
}
