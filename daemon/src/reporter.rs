//! How work that runs beside a session's actor reports back, without knowing the actor.

use std::sync::Arc;

use grinta_engine::Input;
use grinta_engine::event::Runner;

use crate::id::SessionId;
use crate::registry::{Entry, Live};

/// Reports to one session's engine and followers. It is cheap to clone, and never waits.
#[derive(Clone)]
pub struct Reporter {
    entry: Arc<Entry>,
    deliver: Arc<dyn Fn(Input) + Send + Sync>,
}

impl Reporter {
    /// Makes a reporter that hands each input to `deliver`, which must keep their order.
    pub fn new(entry: Arc<Entry>, deliver: impl Fn(Input) + Send + Sync + 'static) -> Self {
        Self { entry, deliver: Arc::new(deliver) }
    }

    /// Returns the id of the session.
    pub fn session(&self) -> &SessionId {
        self.entry.id()
    }

    /// Returns the session as its clients see it.
    pub fn entry(&self) -> &Entry {
        &self.entry
    }

    /// Gives the engine an input. An actor that has left never gets it, but one leaves only with no process.
    pub fn post(&self, input: Input) {
        (self.deliver)(input);
    }

    /// Tells the engine that the keeper of `program`, such as "the check", has died. The session then recovers.
    pub fn keeper_died(&self, program: &str) {
        self.post(Input::Lost { runner: Runner::Keeper, detail: format!("the keeper of {program} died") });
    }

    /// Shows followers some text, which must be masked already. Nothing is journalled.
    pub fn live(&self, live: Live, text: &str) {
        self.entry.feed.live(live, text);
    }
}
