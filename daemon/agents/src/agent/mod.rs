//! One run of an agent's process: the I/O around a [`Dialect`](crate::dialect::Dialect).
//!
//! A run ends with exactly one `Failed`, `Gone` or `Parked` report. It leaves the process as it is, for the
//! session's reap to stop and prove gone, or for the next daemon.

mod parking;

use std::sync::Arc;
use std::time::Duration;

use grinta_engine::agent::{Order, Report, Resume};
use grinta_engine::event::Runner;
use grinta_engine::{CallId, CallStatus};
use runner_core::{Event, Exit, Io, Lineage, SpawnError};
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};

use crate::config::Launch;
use crate::dialect::AnyDialect;
use crate::failure::{Failure, last_words};
use crate::host::Host;
use crate::intent::Intent;
use crate::lines::{Lines, Writer};
use crate::opencode;
use crate::services::{self, Service, Terminals, Unsupervised};
use crate::transcript::{Phase, Step, Transcript};

/// How a later daemon tells the agent's lineage from those of its commands.
pub const LABEL: &str = "agent";
/// After this much silence, a call that is running is taken to have no permission request coming.
const LULL: Duration = Duration::from_millis(200);
/// How long a cancelled agent has to end its prompt and save its conversation.
const CANCEL_GRACE: Duration = Duration::from_secs(2);
/// How long an agent that has closed its stdout has to exit.
const EXIT_WAIT: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub enum Heard {
    Report(Report),
    /// Assess the intent, and make a [`Report::Called`] of it.
    Called {
        action: CallId,
        intent: Intent,
        asks: bool,
    },
    // The rest is for live display.
    Text(String),
    Reasoning(String),
    Output {
        action: CallId,
        text: String,
    },
    Progress(String),
}

pub struct Agent {
    host: Arc<Host>,
    launch: Launch,
    lineage: Lineage,
    lines: Lines,
    writer: Writer,
    dialect: AnyDialect,
    transcript: Transcript,
    terminals: Terminals,
    /// Of the handshake, a stop or parking.
    deadline: Instant,
    lull: Option<Instant>,
    stopping: bool,
    parking: bool,
    ended: bool,
}

enum End {
    Failed(Failure),
    Lost(Runner, String),
    Stopped,
}

impl From<Failure> for End {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<Unsupervised> for End {
    fn from(_: Unsupervised) -> Self {
        Self::Lost(Runner::Keeper, "a command of the agent could no longer be supervised".to_owned())
    }
}

impl Agent {
    /// Starts the process and begins the handshake.
    ///
    /// # Errors
    /// The report that ends the run.
    pub async fn start(host: Host, launch: Launch, resume: &Resume) -> Result<Self, Box<Report>> {
        let spawned = async {
            let mut program = host.program(LABEL, &launch.command, Io::Protocol);
            let permissions = opencode::permissions(&host, &launch).await?;
            program.variables.extend(permissions.map(|rules| (opencode::VARIABLE.to_owned(), rules)));
            host.spawner.spawn(program).await.map_err(Failure::Spawn)
        };
        let lineage = spawned.await.map_err(|failure| match failure {
            Failure::Spawn(error @ (SpawnError::KeeperLost | SpawnError::Closed)) => {
                Report::Gone { runner: Runner::Keeper, detail: error.to_string(), output: Vec::new() }
            }
            failure => Report::Failed(failure.explain(&launch, &[], &host.masker)),
        })?;
        let mut dialect = AnyDialect::new(&launch, &host.workspace, resume);
        let mut transcript = Transcript::new(host.masker.clone(), resume.first_action);
        dialect.get().open(&mut transcript);
        Ok(Self::attach(host, launch, lineage, dialect, transcript))
    }

    fn attach(host: Host, launch: Launch, lineage: Lineage, dialect: AnyDialect, transcript: Transcript) -> Self {
        Self {
            lines: Lines::new(lineage.control()),
            writer: Writer::new(lineage.control()),
            terminals: Terminals::new(),
            deadline: Instant::now() + Duration::from_secs_f64(launch.start_timeout_seconds),
            lull: Some(Instant::now() + LULL),
            stopping: false,
            parking: false,
            ended: false,
            host: Arc::new(host),
            launch,
            lineage,
            dialect,
            transcript,
        }
    }

    /// Obeys orders until there is something to tell. `None` once the run has ended.
    pub async fn next(&mut self, orders: &mut mpsc::UnboundedReceiver<Order>) -> Option<Heard> {
        loop {
            let result = match self.transcript.steps.pop_front() {
                Some(Step::Tell(heard)) => return Some(heard),
                Some(Step::Write(message)) => {
                    self.writer.send(message.into_line());
                    Ok(())
                }
                Some(Step::Serve { .. }) if self.ended => Ok(()),
                Some(Step::Serve { id, call, service }) => self.serve(id, &call.unwrap_or_default(), service).await,
                None if self.ended => return None,
                None => self.wait(orders).await,
            };
            if let Err(end) = result {
                self.end(end);
            }
        }
    }

    async fn wait(&mut self, orders: &mut mpsc::UnboundedReceiver<Order>) -> Result<(), End> {
        let phase = self.transcript.phase;
        if self.stopping && phase != Phase::Cancelling {
            return Err(End::Stopped);
        }
        // A secret that has only half arrived could not be masked in the state.
        let mid_secret = || self.transcript.is_holding() && self.lull.is_some() && Instant::now() < self.deadline;
        if self.parking && !mid_secret() {
            self.park().await;
            return Ok(());
        }
        tokio::select! {
            // Orders first, so that an agent that never stops talking can be stopped.
            biased;
            order = orders.recv(), if !self.stopping => self.obey(order.unwrap_or(Order::Stop)),
            () = sleep_until(self.deadline), if matches!(phase, Phase::Handshake | Phase::Cancelling) => {
                return Err(Failure::Silent.into());
            }
            line = self.lines.next() => {
                let Some(line) = line? else { return Err(self.exit().await) };
                self.lull = Some(Instant::now() + LULL);
                self.dialect.get().on_line(&line, &mut self.transcript)?;
            }
            (terminal, event) = self.terminals.next() => self.terminals.take(&terminal, event, &mut self.transcript)?,
            () = sleep_until(self.lull.unwrap_or(self.deadline)), if self.lull.is_some() => {
                self.lull = None;
                self.transcript.announce_running();
                self.dialect.get().on_lull(&mut self.transcript);
            }
        }
        Ok(())
    }

    fn obey(&mut self, order: Order) {
        let transcript = &mut self.transcript;
        match order {
            Order::Prompt(text) => {
                transcript.phase = Phase::Prompted;
                self.dialect.get().prompt(text, transcript);
            }
            Order::Permit { action, allow } => transcript.permit(action, allow),
            Order::Park => (self.parking, self.deadline) = (true, Instant::now() + LULL),
            Order::Stop => {
                (self.stopping, self.parking, self.deadline) = (true, false, Instant::now() + CANCEL_GRACE);
                if transcript.phase == Phase::Prompted {
                    transcript.phase = Phase::Cancelling;
                    self.dialect.get().cancel(transcript);
                }
            }
        }
    }

    async fn serve(&mut self, id: Value, call: &str, service: Service) -> Result<(), End> {
        let (host, transcript) = (self.host.clone(), &mut self.transcript);
        let served = match service {
            Service::Terminal { terminal, request } => {
                return Ok(self.terminals.serve(id, &terminal, request, transcript).await?);
            }
            Service::Run { argv, request } => match self.terminals.start(&host, call, &argv, request).await {
                Ok(response) => {
                    transcript.respond(id, Ok(response));
                    return Ok(());
                }
                Err(fault) => Err(fault),
            },
            Service::Read(request) => blocking(move || services::read(&host, &request)).await,
            Service::Write(request) => blocking(move || services::write(&host, &request)).await,
        };
        match &served {
            Ok((_, shown)) => transcript.served(call, CallStatus::Ok, shown),
            Err(fault) => transcript.served(call, CallStatus::Failed, &fault.message),
        }
        transcript.respond(id, served.map(|(response, _)| response));
        Ok(())
    }

    /// Why stdout has ended. A signal comes from outside, so even in the handshake it is a loss.
    async fn exit(&mut self) -> End {
        match timeout(EXIT_WAIT, self.lineage.next()).await {
            Ok(Some(Event::Exited(exit @ Exit::Code(_)))) if self.transcript.phase == Phase::Handshake => {
                Failure::Exited(exit).into()
            }
            Ok(Some(Event::Exited(exit))) => End::Lost(Runner::Agent, format!("the agent ended ({exit})")),
            Ok(_) => End::Lost(Runner::Keeper, "the agent's keeper died".to_owned()),
            Err(_) => End::Lost(Runner::Agent, "the agent closed its stdout".to_owned()),
        }
    }

    fn end(&mut self, end: End) {
        self.ended = true;
        let (output, stderr, masker) = (self.transcript.cut(), self.lineage.stderr_tail(), &self.host.masker);
        let report = match if self.stopping { End::Stopped } else { end } {
            End::Failed(failure) => Report::Failed(failure.explain(&self.launch, &stderr, masker)),
            End::Lost(runner, cause) => Report::Gone { runner, detail: cause + &last_words(&stderr, masker), output },
            End::Stopped => Report::Gone { runner: Runner::Agent, detail: "the agent was stopped".to_owned(), output },
        };
        self.transcript.report(report);
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.expect("file access does not panic")
}
