//! What an agent offers its user, and what it shows of its steps, its limits and the messages that it takes.

use grinta_engine::agent::{Offer, Report, SlashCommand};
use grinta_policy::text::head;
use serde::{Deserialize, Serialize};

use super::Transcript;

/// The most models, and the most commands, that are kept. The agent still takes the others by name.
const OFFERED: usize = 300;

/// The longest name or description of one. A longer one is cut.
const OFFERED_BYTES: usize = 120;

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Controls {
    offer: Offer,
    /// The id of the message that the agent has been offered, and has not yet taken or refused.
    steering: Option<u64>,
    /// The agent's id for the reply that its model is giving, which is empty if it has none.
    step: Option<String>,
    /// When the limit that the agent has reached resets, in seconds since the Unix epoch.
    resets_at: Option<i64>,
}

impl Transcript {
    pub fn offer_steering(&mut self) {
        self.change_offer(|offer| offer.steers = true);
    }

    pub fn offer_models<'a>(&mut self, models: impl Iterator<Item = &'a str>) {
        let models = models.take(OFFERED).map(|model| self.label(model)).collect();
        self.change_offer(|offer| offer.models = models);
    }

    /// Reports the model that the agent says it uses.
    pub fn name_model(&mut self, model: Option<&str>) {
        let model = model.map(|model| self.label(model));
        self.change_offer(|offer| offer.model = model);
    }

    /// Reports the agent's slash commands, each as its name and its description.
    pub fn offer_commands<'a>(&mut self, commands: impl Iterator<Item = (&'a str, &'a str)>) {
        let command = |(name, about)| SlashCommand { name: self.label(name), description: self.label(about) };
        let commands = commands.take(OFFERED).map(command).collect();
        self.change_offer(|offer| offer.commands = commands);
    }

    fn label(&self, text: &str) -> String {
        head(self.masker.mask(text).lines().next().unwrap_or_default(), OFFERED_BYTES).into_owned()
    }

    /// Changes the offer, and reports it unless the end of the handshake will.
    fn change_offer(&mut self, change: impl FnOnce(&mut Offer)) {
        let before = self.controls.offer.clone();
        change(&mut self.controls.offer);
        if self.phase != super::Phase::Handshake && self.controls.offer != before {
            self.report_offer();
        }
    }

    pub(super) fn report_offer(&mut self) {
        self.report(Report::Offered(self.controls.offer.clone()));
    }

    /// Takes note that a message is to be offered to the agent, and says whether it may be. It may not while another
    /// offer is open, which after a handover is one of the same message.
    pub fn begin_steering(&mut self, id: u64) -> bool {
        let is_free = self.phase == super::Phase::Prompted && self.controls.steering.is_none();
        if is_free {
            self.controls.steering = Some(id);
        }
        is_free
    }

    /// Takes the agent's answer to the offer of a message.
    pub fn steered(&mut self, is_taken: bool) {
        if let Some(id) = self.controls.steering.take().filter(|_| is_taken) {
            self.report(Report::Steered(id));
        }
    }

    /// Reports a step, unless the reply with this id has been counted.
    pub fn begin_step(&mut self, reply: &str) {
        self.wake_for_update();
        if self.is_listening() && self.controls.step.as_deref() != Some(reply) {
            self.controls.step = Some(reply.to_owned());
            self.background.owes_reply = false;
            self.background.error = None;
            self.report(Report::Stepped);
        }
    }

    /// Takes note that the next reply is another, whatever its id.
    pub fn end_step(&mut self) {
        self.controls.step = None;
    }

    /// Keeps the time at which a limit that has been reached resets, or forgets it if none has been.
    pub fn note_reset(&mut self, seconds: Option<i64>) {
        self.controls.resets_at = seconds;
    }

    pub fn resets_at(&self) -> Option<jiff::Timestamp> {
        jiff::Timestamp::from_second(self.controls.resets_at?).ok()
    }
}
