//! The conversation as the model reads it.
//!
//! Invariant: a reply enters together with the results of all its calls, so no view of the window
//! separates them, whenever it is taken.

use std::sync::Arc;

use crate::compaction::bytes;
use crate::conversation::{Message, Reply};
use crate::{CallId, CallResult, CallStatus};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Window {
    /// Shared with the request in flight, which has let go by the time there is more to add.
    messages: Arc<Vec<Message>>,
    bytes: usize,
    batch: Option<Batch>,
}

/// A reply that waits for results.
#[derive(Clone, Debug, PartialEq)]
struct Batch {
    reply: Arc<Reply>,
    first: CallId,
    results: Vec<Option<Message>>,
}

impl Window {
    pub fn messages(&self) -> &Arc<Vec<Message>> {
        &self.messages
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn replace(&mut self, messages: Vec<Message>) {
        *self = Self { bytes: bytes(&messages), messages: messages.into(), batch: None };
    }

    fn push(&mut self, message: Message) {
        self.bytes += bytes(std::slice::from_ref(&message));
        Arc::make_mut(&mut self.messages).push(message);
    }

    /// What stays loses its raw blocks, whose signatures are bound to what goes.
    pub fn compact(&mut self, dropped: usize, preface: &[Arc<str>]) {
        let messages = Arc::make_mut(&mut self.messages);
        messages.splice(..dropped.min(messages.len()), preface.iter().cloned().map(Message::User));
        self.bytes = bytes(messages);
        for message in messages {
            if let Message::Assistant(reply) = message
                && reply.raw.as_ref().is_some_and(|raw| !raw.portable)
            {
                Arc::make_mut(reply).raw = None;
            }
        }
    }

    pub fn push_user(&mut self, text: Arc<str>) {
        self.push(Message::User(text));
    }

    /// Its calls are the actions from `first` on.
    pub fn push_reply(&mut self, reply: Arc<Reply>, first: CallId) {
        self.batch = Some(Batch { results: vec![None; reply.calls.len()], reply, first });
        self.close_batch();
    }

    pub fn push_result(&mut self, action: CallId, result: &CallResult) {
        let Some(batch) = &mut self.batch else { return };
        let Some(index) = action.checked_sub(batch.first).map(|index| index as usize) else { return };
        let Some(call) = batch.reply.calls.get(index) else { return };
        batch.results[index] = Some(Message::ToolResult {
            call_id: call.id.clone(),
            text: result.output.clone(),
            is_error: result.status != CallStatus::Ok,
        });
        self.close_batch();
    }

    /// For a third-party agent's call, which belongs to no reply. No model is sent such a window.
    pub fn push_outcome(&mut self, action: CallId, text: Arc<str>, is_error: bool) {
        self.push(Message::ToolResult { call_id: action.to_string(), text, is_error });
    }

    fn close_batch(&mut self) {
        if let Some(batch) = self.batch.take_if(|batch| batch.results.iter().all(Option::is_some)) {
            self.push(Message::Assistant(batch.reply));
            batch.results.into_iter().flatten().for_each(|result| self.push(result));
        }
    }

    /// The model's reply, if it had the last word.
    pub fn last_reply(&self) -> Option<&Reply> {
        match self.messages.last()? {
            Message::Assistant(reply) => Some(reply),
            Message::User(_) | Message::ToolResult { .. } => None,
        }
    }
}
