//! `grinta drill` kills a scratch daemon in the middle of a call, and checks the recovery.

mod scratch;

use std::time::Duration;

use futures::StreamExt;
use grinta_proto::Endpoint;
use grinta_proto::v1::event::Kind;
use grinta_proto::v1::{CallStatus, SessionRequest, TurnOutcome};
use serde_json::json;
use tokio::signal::unix::SignalKind;

use self::scratch::Scratch;
use crate::describe::EventDescriber;
use crate::error::{Error, Exit, Result};
use crate::follow::{Follow, Update};
use crate::platform::Process;
use crate::{input, output, text};

/// How long the drill may take before it has failed. It normally takes about a second.
const DEADLINE: Duration = Duration::from_secs(80);

/// Watch a session survive the death of its daemon, with no key and no network
///
/// It runs a real session with real tools in a scratch directory, kills the daemon in the middle of
/// a call, and checks what follows. Only the model's replies are recorded. Your own daemon and
/// sessions are not touched. It exits with code 1 if any check fails.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  grinta drill")]
pub struct Drill {
    /// Print each observation as a line of JSON
    #[arg(long)]
    json: bool,
}

impl Drill {
    pub async fn run(self, _: &Endpoint) -> Result<Exit> {
        if let Some(host) = crate::remote::host() {
            return host.drill(self.json).await;
        }
        crate::platform::require_daemon_support()?;
        let mut interrupts = input::catch(SignalKind::interrupt());
        let mut terminations = input::catch(SignalKind::terminate());
        let mut scratch = Scratch::create().map_err(|error| {
            Error::new(format!("cannot make a scratch directory: {error}")).hint("set TMPDIR to a writable directory")
        })?;

        let result = tokio::select! {
            result = tokio::time::timeout(DEADLINE, self.perform(&mut scratch)) => {
                result.unwrap_or_else(|_| Err(Error::new(format!("it was not over after {} s", DEADLINE.as_secs()))))
            }
            _ = interrupts.recv() => Err(Error::silent(Exit::INTERRUPTED)),
            _ = terminations.recv() => Err(Error::silent(Exit::FAILED)),
        };
        scratch.stop_everything().await;

        match result {
            Err(error) if !error.message.is_empty() => {
                let kept = format!("its journal and logs are kept in {}", scratch.root.keep().join("state").display());
                Err(Error::new(format!("the drill failed: {}", error.message)).hint(error.hint.unwrap_or(kept)))
            }
            result => result.map(Exit::from),
        }
    }

    /// Runs the four steps of the drill, and fails at the first check that does not hold.
    async fn perform(&self, scratch: &mut Scratch) -> Result<()> {
        scratch.check_programs().await?;
        self.say(output::PLAIN, "The model's replies are recorded. The daemon, the tools and the crash are real.")?;

        self.say(output::BOLD, "\n1. An agent starts a build, and a server that detaches itself")?;
        self.check(!scratch.test_passes().await, "the project's test fails")?;
        let connection = scratch.start_daemon().await?;
        let id = connection.create(scratch.task()).await?.session.unwrap_or_default().id;
        let (build_pid, server_pid) = tokio::select! {
            pids = async { (scratch.pid_in("build.pid").await, scratch.pid_in("server.pid").await) } => pids,
            ended = async { connection.sessions().wait(SessionRequest { session: id.clone() }).await } => {
                let problem = ended?.into_inner().last_turn.and_then(|end| end.problem).unwrap_or_default();
                return Err(Error::new(format!("the build and the server did not both start. {}", problem.message)));
            }
        };
        let orphans = [build_pid, server_pid].map(Process::open);
        let alive = || orphans.iter().flatten().filter(|process| process.is_alive()).count();
        self.check(alive() == 2, &format!("the build (pid {build_pid}) and the server (pid {server_pid}) run"))?;
        let mut bystander = scratch.start_bystander()?;

        self.say(output::BOLD, &format!("\n2. SIGKILL to the daemon (pid {}), mid-call", connection.status().pid))?;
        scratch.kill_daemon().await;
        scratch.wait_for_lines("server.log", scratch.lines_in("server.log") + 1).await;
        self.check(alive() == 2, "both are orphans now, and the server still writes to the workspace")?;

        self.say(output::BOLD, "\n3. A new daemon recovers the session")?;
        let connection = scratch.start_daemon().await?;
        let mut updates = Follow { id, from_seq: 1, live: false, max_outage: Some(DEADLINE) }.start(&connection);
        let mut describer = EventDescriber::default();
        let mut loss_recorded = false;
        let mut model_told = false;
        let mut proved = false;
        let mut resumed = false;
        let mut events = 0;
        let mut gapless = true;
        let end = loop {
            let Some(Update::Event(event)) = updates.next().await.transpose()? else {
                return Err(Error::new("the new daemon went away"));
            };
            events += u64::from(event.seq.is_some());
            gapless &= event.seq.is_none_or(|seq| seq == events);
            let description = describer.describe(&event).map(|description| description.text).unwrap_or_default();
            match event.kind {
                Some(Kind::RunnerLost(_)) => loss_recorded = true,
                Some(Kind::CallFinished(result)) if !resumed => {
                    model_told = result.status() == CallStatus::Interrupted;
                    self.check(
                        loss_recorded && model_told,
                        "the model is told that its call was interrupted, outcome unknown",
                    )?;
                }
                Some(Kind::ProofObtained(proof)) if loss_recorded && !proved => {
                    proved = true;
                    let stopped = text::count(proof.stopped.len(), "process");
                    self.check(proof.stopped.len() >= 2, &format!("proof: it stopped {stopped}, and none is left"))?;
                    self.check(alive() == 0, "the kernel agrees: both orphans are gone")?;
                }
                Some(Kind::Resumed(again)) => {
                    resumed = true;
                    let retry = format!("only then the retry: attempt {} of {}", again.attempt, again.max_attempts);
                    self.check(model_told && proved && again.attempt == 2, &retry)?;
                    self.say(output::BOLD, "\n4. The agent finishes its work")?;
                }
                Some(Kind::CallFinished(_)) => {
                    self.say(output::DIM, &format!("    {}", description.trim_start_matches("✓ ")))?
                }
                Some(Kind::ProofRefused(_) | Kind::ApprovalRequested(_)) => return Err(Error::new(description)),
                Some(Kind::TurnEnded(end)) => break end,
                _ => {}
            }
        };

        self.check(resumed && end.outcome() == TurnOutcome::Finished, &format!("the turn finished: {}", end.answer))?;
        self.check(scratch.test_passes().await, "the project's test passes")?;
        self.check(scratch.lines_in("build.runs") == 1, "the interrupted command was not run again")?;
        self.check(matches!(bystander.try_wait(), Ok(None)), "a look-alike process outside the session still runs")?;
        self.check(gapless, &format!("the journal holds all {events} events, with no gap"))?;
        self.say(output::BOLD, "\nThe drill passed.")
    }

    /// Prints a claim and whether it holds, and fails if it does not.
    fn check(&self, holds: bool, claim: &str) -> Result<()> {
        if self.json {
            output::json(&json!({ "ok": holds, "observation": claim }))?;
        } else if holds {
            self.say(output::GOOD, &format!("  ✓ {claim}"))?;
        } else {
            self.say(output::BAD, &format!("  ✗ {claim}"))?;
        }
        if holds { Ok(()) } else { Err(Error::new(format!("this does not hold: {claim}"))) }
    }

    /// Prints commentary on stdout, or on stderr if stdout carries JSON.
    fn say(&self, style: clap::builder::styling::Style, words: &str) -> Result<()> {
        if self.json {
            output::note(words);
            return Ok(());
        }
        output::raw(format!("{}\n", output::paint(&std::io::stdout(), style, words)))
    }
}
