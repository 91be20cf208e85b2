//! What becomes of a prompt that fails: a wait, a new process, or the end of the turn.

use std::time::Duration;

use grinta_engine::agent::HeldPrompt;
use grinta_engine::conversation::{ModelFailure, Usage};
use grinta_engine::event::Runner;
use grinta_policy::text::head;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use runner_core::task::blocking;

use super::{Agent, End};
use crate::failure::{Failure, MESSAGE_BYTES};
use crate::rpc::Fault;
use crate::trouble::{Clues, Trouble};

impl Agent {
    /// Ends the run at any failure but a prompt's, which the agent's preset diagnoses first.
    pub(super) async fn handle_failure(&mut self, outcome: Result<(), Failure>) -> Result<(), End> {
        let error = match outcome {
            Err(Failure::Turn(error)) if !self.stopping => error,
            outcome => return Ok(outcome?),
        };
        let quirks = self.transcript.quirks();
        let trouble = self.with_clues(|clues| quirks.diagnose(&error, clues)).await;
        if trouble.class().is_some() {
            let prompt = if quirks.keeps_failed_prompt() { HeldPrompt::Kept } else { HeldPrompt::Dropped };
            self.report_wait(&error, trouble, prompt);
            return Ok(());
        }

        if let Some(cost) = self.dialect.get().take_cost().filter(|cost| *cost > 0) {
            self.transcript.account(Usage::default(), Some(cost));
        }
        match trouble {
            Trouble::OverBudget => {
                self.transcript.over_budget();
                Ok(())
            }
            Trouble::Death => Err(End::Lost(Runner::Agent, format!("the agent ended: {}", self.quote(&error)))),
            _ => Err(Failure::Turn(error).into()),
        }
    }

    /// Reports a failure that the agent is silently waiting out, and says whether there is one.
    pub(super) async fn explain_silence(&mut self, silence: Duration) -> bool {
        let quirks = self.transcript.quirks();
        let found = self.with_clues(|clues| quirks.explain_silence(silence, clues)).await;
        found.is_some_and(|(error, trouble)| self.report_wait(&error, trouble, HeldPrompt::Open))
    }

    /// Reports a trouble if it is one to wait out, and says whether it is.
    fn report_wait(&mut self, error: &Fault, trouble: Trouble, prompt: HeldPrompt) -> bool {
        let Some(class) = trouble.class() else { return false };
        let mut failure = ModelFailure::new(class, format!("agent `{}`: {}", self.launch.name, self.quote(error)));
        if let Trouble::Limit(Some(resets_at)) = trouble {
            let wait_ms = resets_at.as_millisecond() - Timestamp::now().as_millisecond();
            failure.retry_after_ms = u64::try_from(wait_ms).ok();
        }
        failure.cost_micros = self.dialect.get().take_cost().or(failure.cost_micros);
        self.transcript.held_up(failure, prompt);
        true
    }

    /// Returns an error's message as one masked line, without the name of its JSON-RPC code.
    fn quote(&self, error: &Fault) -> String {
        let described = error.describe();
        let words =
            error.message.strip_prefix("Internal error").map_or(&*error.message, |rest| rest.trim_matches([':', ' ']));
        let masked = self.host.masker.mask(if words.is_empty() { &described } else { words });
        head(&masked.split_whitespace().collect::<Vec<_>>().join(" "), MESSAGE_BYTES).into_owned()
    }

    async fn with_clues<T>(&mut self, read: impl FnOnce(&Clues) -> T) -> T {
        // Some agents name the time of a reset on the local clock.
        let zone = self.host.surroundings.variable("TZ").map(str::to_owned);
        let now = blocking(move || local_now(zone.as_deref())).await;
        let stderr = self.lineage.stderr_tail();
        read(&Clues { now, resets_at: self.transcript.resets_at(), stderr: &String::from_utf8_lossy(&stderr) })
    }
}

/// Returns the present as a program sees it whose `TZ` variable is `zone`. This reads the system's files.
fn local_now(zone: Option<&str>) -> ZonedDateTime {
    let named = zone.map(|zone| zone.trim_start_matches(':'));
    let named = named.and_then(|zone| TimeZone::get(zone).or_else(|_| TimeZone::posix(zone)).ok());
    Timestamp::now().to_zoned_datetime(named.unwrap_or_else(TimeZone::system))
}
