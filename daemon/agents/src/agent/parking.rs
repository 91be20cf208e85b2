//! Letting go of a live agent, and taking it up again under another daemon.
//!
//! The keeper holds the agent's stdout from the first line that was not read, and the state says the rest.

use std::time::Duration;

use grinta_engine::agent::Report;
use grinta_engine::event::Runner;
use runner_core::Lineage;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Agent, Host};
use crate::config::Launch;
use crate::dialect::AnyDialect;
use crate::transcript::Transcript;

/// Raise it with any change to what a dialect or a transcript serializes. A daemon that meets another
/// version starts the agent again instead.
const VERSION: u32 = 1;
/// A larger state is not journalled, and the agent is started again instead.
const STATE_BYTES: usize = 1 << 20;
/// So is one that takes longer than this to read what it has been sent.
const WRITE_WAIT: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
struct State {
    version: u32,
    /// Of the next line in the agent's stdout.
    offset: u64,
    dialect: AnyDialect,
    transcript: Transcript,
}

impl Agent {
    pub(super) async fn park(&mut self) {
        self.parking = false;
        let mut state = json!({
            "version": VERSION,
            "offset": self.lines.offset(),
            "dialect": self.dialect,
            "transcript": self.transcript,
        });
        self.host.masker.mask_json(&mut state);
        // Masking would change what is to be written or run, and a terminal's output is only here.
        let serving = self.transcript.awaits_service() || !self.terminals.is_empty();
        self.ended = !serving
            && state.to_string().len() <= STATE_BYTES
            && tokio::time::timeout(WRITE_WAIT, self.writer.flush()).await.is_ok();
        self.transcript.report(Report::Parked(self.ended.then_some(state)));
    }

    /// # Errors
    /// The report that ends the run.
    pub fn adopt(host: Host, launch: Launch, lineage: Lineage, state: Value) -> Result<Self, Box<Report>> {
        let state = serde_json::from_value::<State>(state).ok();
        let state = state.filter(|state| state.version == VERSION && state.offset == lineage.stdout().offset());
        let Some(State { dialect, mut transcript, .. }) = state else {
            let detail = "this daemon cannot take up the agent where the last one left it".to_owned();
            return Err(Report::Gone { runner: Runner::Daemon, detail, output: Vec::new() }.into());
        };
        transcript.masker = host.masker.clone();
        transcript.repeat_requests();
        Ok(Self::attach(host, launch, lineage, dialect, transcript))
    }
}
