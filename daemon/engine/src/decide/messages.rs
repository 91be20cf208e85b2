//! What a user says and sets, and the turns that messages start.
//!
//! Invariant: text joins the window only between steps. During a request it would come before a reply
//! that never saw it.

use std::sync::Arc;

use grinta_policy::Mode;
use grinta_policy::text::first_chars;

use super::Decider;
use crate::agent::slash_command_name;
use crate::picture::Picture;
use crate::session::{Phase, mode_note};
use crate::state::Status;
use crate::{ClearReason, Driver, Event, Rejection, Settings, topic};

/// More messages than this waiting for one step are refused.
const QUEUED_MESSAGES: usize = 256;
/// A longer name of an unknown command is cut where the user is told of it.
const COMMAND_NAME_CHARS: usize = 60;

const PLAN_MAY_ASK: &str = " A command that is not read-only, such as a test run, waits for their approval. End with a plan for them to accept.";

impl Decider<'_> {
    pub(super) fn queue(
        &mut self,
        text: Arc<str>,
        expansion: Option<Arc<str>>,
        pictures: Vec<Picture>,
        key: Option<String>,
        preempt: bool,
    ) -> Result<(), Rejection> {
        if self.session.refuses_to_run_again() {
            return Err(Rejection::PlainCommand);
        }
        if key.as_ref().is_some_and(|key| self.session.message_with_key(key).is_some()) {
            return Ok(());
        }
        if self.session.inbox.len() >= QUEUED_MESSAGES {
            return Err(Rejection::QueueFull(QUEUED_MESSAGES));
        }

        let stray_command = self.unknown_command(&text).filter(|_| expansion.is_none());
        self.emit(Event::MessageQueued { text, expansion, pictures, key });
        if let Some(name) = stray_command {
            self.tell_user(
                "unknown_command",
                format!("There is no command /{name} here, so it is sent as plain text."),
            );
        }
        match self.session.phase() {
            None | Some(Phase::Ending(_)) => {}
            Some(Phase::Expired) => self.resume_afresh(),
            Some(Phase::Working | Phase::Suspended | Phase::Lost { .. }) => {
                if preempt {
                    if self.session.is_checking() {
                        self.cancel_task_step();
                    }
                    self.withdraw_question_on_host();
                    self.clear_all(ClearReason::Preempted);
                    self.skip_wait();
                }
            }
        }
        Ok(())
    }

    /// Returns the name of the slash command that a message begins with, if the session is known to have no such one.
    /// The host has already expanded those of Grinta's own loop.
    fn unknown_command(&self, text: &str) -> Option<String> {
        let name = slash_command_name(text)?;
        let is_unknown = match (&self.session.spec.driver, &self.session.agent.offer) {
            (Driver::Own, _) => true,
            (Driver::Agent, Some(offer)) => offer.commands.iter().all(|command| command.name != name),
            (Driver::Agent, None) | (Driver::Command(_), _) => false,
        };
        is_unknown.then(|| first_chars(name, COMMAND_NAME_CHARS).to_owned())
    }

    pub(super) fn start_turn(&mut self) {
        self.emit(Event::TurnStarted { turn: self.session.turns + 1 });
        self.transition(Status::RUNNING);
    }

    pub(super) fn deliver_messages(&mut self) {
        while let Some(queued) = self.session.inbox.oldest() {
            self.emit(Event::MessageDelivered { id: queued.id });
        }
    }

    pub(super) fn configure(&mut self, settings: Settings) {
        if settings == self.session.settings {
            return;
        }
        let is_new_model = !settings.has_same_model(&self.session.settings);
        self.emit(Event::SettingsChanged(settings));
        self.withdraw_judgement();
        self.tell_mode_if_owed();
        if is_new_model {
            self.skip_wait();
        }
    }

    /// Tells the model the present mode in a message. The system prompt stays as it is, so that caches
    /// hit and signatures hold.
    pub(super) fn tell_mode_if_owed(&mut self) {
        if self.session.inbox.owes_mode_note() {
            let mode = self.session.settings.mode;
            let asking = if mode == Mode::Plan && self.session.spec.interactive { PLAN_MAY_ASK } else { "" };
            self.tell_model(topic::MODE, format!("{}{asking}", mode_note(mode)));
        }
    }

    pub(super) fn rename(&mut self, name: Option<String>) {
        if name != self.session.spec.name {
            self.emit(Event::Renamed { name });
        }
    }

    pub(super) fn move_to(&mut self, workspace: String) -> Result<(), Rejection> {
        if workspace == self.session.spec.workspace {
            return Ok(());
        }
        if !self.session.is_at_rest() {
            return Err(Rejection::Busy);
        }
        // The system prompt still names the old place.
        let text = format!("The workspace has moved from {} to {workspace}.", self.session.spec.workspace);
        self.emit(Event::Moved { workspace });
        self.tell_model("workspace", text);
        Ok(())
    }
}
