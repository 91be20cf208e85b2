//! What a user takes back: a queued message, the turn that is under way, or the whole conversation.
//!
//! Invariant: the model is never left to take a request that the user has cancelled for one that still stands.

use super::Decider;
use crate::{Event, Rejection, topic};

const INTERRUPTED: &str = "The user interrupted your last turn, so whatever you said in it may be cut off. That \
    request is cancelled: do not go on with it unless they ask you to.";

impl Decider<'_> {
    /// Fails unless the session takes messages, and has no turn that is open or due.
    pub(super) fn require_no_work(&self) -> Result<(), Rejection> {
        if self.session.is_command() {
            return Err(Rejection::PlainCommand);
        }
        if self.session.has_work() { Err(Rejection::Busy) } else { Ok(()) }
    }

    pub(super) fn withdraw(&mut self, id: u64) -> Result<(), Rejection> {
        let session = &*self.session;
        let is_queued = session.inbox.user_messages().any(|message| message.id == id);
        // A turn must not be left without the message that it is for.
        let opens_turn = session.turn_goes_on() && session.turn.as_ref().is_some_and(|turn| id <= turn.after_seq);
        if !is_queued || opens_turn || session.inbox.wants_turn() || self.is_steering_with(id) {
            return Err(Rejection::NotWaiting);
        }
        self.emit(Event::MessageWithdrawn { id });
        Ok(())
    }

    pub(super) fn clear_conversation(&mut self) -> Result<(), Rejection> {
        self.require_no_work()?;
        let waiting: Vec<_> = self.session.inbox.user_messages().map(|message| message.id).collect();
        for id in waiting {
            self.emit(Event::MessageWithdrawn { id });
        }
        self.emit(Event::Cleared);

        // An agent's jobs end with its process, which makes way for one with a new conversation.
        let jobs = self.session.jobs.running().map(|(job, command)| format!("\n- Job {job}: {command}"));
        let jobs: String = jobs.collect();
        if !jobs.is_empty() && !self.session.has_agent() {
            self.tell_model("jobs", format!("These jobs of an earlier conversation are yours now:{jobs}"));
        }
        self.tell_mode_if_owed();
        Ok(())
    }

    /// Keeps the text of the awaited reply, for the moment at which its request is abandoned.
    pub(super) fn note_streamed(&mut self, text: String) {
        if self.session.in_flight.request.is_some_and(|request| request.cut.is_none()) {
            self.session.in_flight.streamed = text;
        }
    }

    /// Adds the text of an abandoned reply to the conversation, since the user has read it and may answer it.
    pub(super) fn keep_streamed(&mut self) {
        let text = std::mem::take(&mut self.session.in_flight.streamed);
        if !text.trim().is_empty() {
            self.emit(Event::ReplyInterrupted { text });
        }
    }

    /// Tells the model that the turn which the user is ending is cancelled, if the model has heard of it.
    pub(super) fn tell_of_interrupt(&mut self) {
        let session = &*self.session;
        let Some(turn) = session.turn.as_ref().filter(|_| session.turn_goes_on()) else { return };
        let has_heard = if session.has_agent() {
            session.agent.prompted
        } else {
            turn.steps > 0 || !session.prompt().is_empty() && session.window.last_reply().is_none()
        };
        if has_heard && session.user_command.is_none() && !session.inbox.has_notice(topic::INTERRUPTED) {
            self.tell_model(topic::INTERRUPTED, INTERRUPTED);
        }
    }
}
