//! What a user says, and the turns that it starts.

use std::sync::Arc;

use grinta_policy::Mode;

use super::Decider;
use crate::{ClearReason, Event, Rejection, Settings, State};

/// More messages than this waiting for one step are refused.
const QUEUED_MESSAGES: usize = 256;

impl Decider<'_> {
    pub(super) fn queue(&mut self, text: Arc<str>, key: Option<String>, preempt: bool) -> Result<(), Rejection> {
        if key.as_ref().is_some_and(|key| self.session.keys.contains_key(key)) {
            return Ok(());
        }
        if self.session.queue.len() >= QUEUED_MESSAGES {
            return Err(Rejection::QueueFull(QUEUED_MESSAGES));
        }
        self.emit(Event::MessageQueued { text, key });
        let Some(turn) = self.session.turn.as_ref().filter(|turn| turn.ending.is_none()) else { return Ok(()) };
        if turn.expired {
            self.resume_afresh();
        } else if preempt {
            self.clear_all(ClearReason::Preempted);
            self.skip_wait();
        }
        Ok(())
    }

    pub(super) fn start_turn(&mut self) {
        self.emit(Event::TurnStarted { turn: self.session.turns + 1 });
        self.transition((State::Running, None));
    }

    /// Only between steps: text that joined the window during a request would come before a reply
    /// that never saw it.
    pub(super) fn deliver_messages(&mut self) {
        while let Some(queued) = self.session.queue.front() {
            self.emit(Event::MessageDelivered { id: queued.id });
        }
    }

    pub(super) fn configure(&mut self, settings: Settings) {
        if settings == self.session.settings {
            return;
        }
        let (old, mode) = (self.session.settings.clone(), settings.mode);
        let new_model = (&old.model, &old.base_url) != (&settings.model, &settings.base_url);
        self.emit(Event::SettingsChanged(settings));
        self.withdraw_judgement();
        if mode != old.mode {
            // The system prompt stays as it is, so that caches hit and signatures hold.
            let text = match mode {
                Mode::Agent => "The user switched to agent mode: you may now edit files and run commands.",
                Mode::Plan => "The user switched to plan mode: read and propose, and change nothing.",
                Mode::Chat => "The user switched to chat mode: read and answer, and change nothing.",
            };
            self.tell_model("mode", text.to_owned());
        }
        if new_model {
            self.skip_wait();
        }
    }
}
