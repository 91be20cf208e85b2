//! Looking at what an agent does not say: that it has stalled, has come to rest, or that a job has ended.
//!
//! Invariant: the time that an agent waits for Grinta or a person never counts as its silence.

use std::time::Duration;

use grinta_engine::event::Runner;
use tokio::time::Instant;

use super::{Agent, End};
use crate::linux;
use crate::transcript::Phase;

/// How often a working agent is looked at.
const WATCH_EVERY: Duration = Duration::from_secs(1);

/// After this much silence, a request waits no longer for its arguments, and work with no prompt is over unless the
/// agent says that it is still at it.
const QUIET: Duration = Duration::from_secs(5);

/// After this much silence, an agent's stderr is searched for a limit that it waits out by itself.
const SUSPECT_SILENCE: Duration = Duration::from_secs(10);

impl Agent {
    pub(super) fn note_activity(&mut self) {
        self.heard = Instant::now();
        self.pinged = false;
    }

    /// Whether there is anything to look at. No timer runs for an agent that waits for a message or a person.
    pub(super) fn is_watched(&self) -> bool {
        self.is_expected_to_speak() || self.transcript.has_watched_job()
    }

    fn is_expected_to_speak(&self) -> bool {
        self.transcript.phase == Phase::Prompted && !self.transcript.is_asking()
    }

    pub(super) async fn watch(&mut self) -> Result<(), End> {
        self.next_watch = Instant::now() + WATCH_EVERY;
        let sandbox = self.host.spawner.confines().then(|| self.lineage.root_pid());
        self.transcript.end_vanished_jobs(|pid| linux::process_exists(pid, sandbox));
        if !self.is_expected_to_speak() {
            return Ok(());
        }

        let silence = self.heard.elapsed();
        if silence >= QUIET {
            self.dialect.get().on_quiet(&mut self.transcript);
            if self.transcript.is_asking() {
                return Ok(());
            }
        }
        if self.transcript.has_call_in_progress() || self.terminals.is_awaited() {
            return self.watch_during_call(silence);
        }
        if self.transcript.is_unprompted() && !self.transcript.is_busy() {
            if silence < QUIET {
                return Ok(());
            }
            let outcome = self.dialect.get().end_unprompted(&mut self.transcript);
            return self.handle_failure(outcome).await;
        }

        let limit = self.launch.stall_limit().filter(|limit| silence >= *limit);
        if (silence >= SUSPECT_SILENCE || limit.is_some()) && self.explain_silence(silence).await {
            self.note_activity();
            return Ok(());
        }
        limit.map_or(Ok(()), |limit| Err(stalled(format!("it wrote nothing for {} s", limit.as_secs()))))
    }

    /// A call may take any time. But the agents that have a preset answer requests meanwhile, unless they are frozen.
    fn watch_during_call(&mut self, silence: Duration) -> Result<(), End> {
        let Some(limit) = self.launch.stall_limit().filter(|_| self.transcript.preset.is_some()) else { return Ok(()) };
        if silence < limit {
            return Ok(());
        }
        if self.pinged {
            return Err(stalled(format!("it answered no request for {} s", limit.as_secs())));
        }
        self.dialect.get().ping(&mut self.transcript);
        self.heard = Instant::now();
        self.pinged = true;
        Ok(())
    }
}

fn stalled(sign: String) -> End {
    End::Lost(Runner::Agent, format!("the agent stalled: {sign}"))
}
