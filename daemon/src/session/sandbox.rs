//! Keeps a session's sandbox in step with its engine and its journal.

use futures::FutureExt;
use grinta_engine::{Event, Input};
use runner_core::Lineage;

use super::{Actor, Context};
use crate::processes::SANDBOX_TOPIC;
use crate::setup;

impl Actor {
    /// Tells the sandbox, if there is one, of a decision that has these `events`.
    pub(super) fn inform_sandbox(&mut self, events: &[Event]) {
        let Some(sandbox) = self.context.launcher.sandbox() else { return };
        sandbox.note_phase(self.session.turn_started_at(), self.session.may_write(self.session.settings()));
        // A session that keeps its processes has no reap after which its repository would be mended.
        if events.iter().any(|event| matches!(event, Event::CallFinished { .. } | Event::JobEnded { .. })) {
            self.tasks.spawn(sandbox.clone().mend().boxed());
        }
    }

    /// Tells a new session's third-party agent of its sandbox. Grinta's own loop has that in its system prompt.
    pub(super) fn describe_sandbox_to_agent(&mut self) {
        let setup = &self.context.setup;
        let description = setup::sandbox::description(&setup.config, self.session.settings().profile, false);
        if let Some(text) = description.filter(|_| setup.agent.is_some()) {
            self.tell(Input::Notice { topic: SANDBOX_TOPIC, text, to_model: true });
        }
    }

    /// Passes on the engine's answer about a host that the sandbox's proxy has asked for.
    pub(super) fn answer_host(&self, host: String, allow: bool) {
        if let Some(sandbox) = self.context.launcher.sandbox() {
            sandbox.shared.network.answer(host, allow);
        }
    }
}

impl Context {
    /// Goes on with the network that an earlier daemon's gateway holds.
    pub(super) fn adopt_network(&self, gateway: Lineage) {
        if let Some(sandbox) = self.launcher.sandbox() {
            sandbox.adopt_network(gateway);
        }
    }
}
