//! One run of an agent's process: the I/O around a [`Dialect`](crate::dialect::Dialect).
//!
//! A run ends with exactly one `Failed`, `Gone` or `Parked` report. It leaves the process as it is, for the
//! session's reap to stop and prove gone, or for the next daemon.

mod parking;
mod troubles;
mod watch;

use std::sync::Arc;
use std::time::Duration;

use grinta_engine::CallStatus;
use grinta_engine::agent::{Order, Report, Resume};
use grinta_engine::event::Runner;
use runner_core::task::blocking;
use runner_core::{Event, Exit, Io, Lineage, SpawnError};
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};

use crate::any_dialect::{AnyDialect, wanted};
use crate::config::Launch;
use crate::failure::{Failure, stderr_note};
use crate::heard::Heard;
use crate::host::Host;
use crate::lines::{Lines, Writer};
use crate::presets;
use crate::prompt::Prompt;
use crate::rpc::Fault;
use crate::services::{self, Served, Terminals, Unsupervised};
use crate::transcript::{Phase, Service, Step, Transcript};

/// The label of an agent's own lineage, by which a later daemon tells it from those of the agent's commands.
pub const LABEL: &str = "agent";

/// How long an agent is silent before a running call is taken to have no permission request coming.
const LULL: Duration = Duration::from_millis(200);

/// How long a cancelled agent has to end its prompt and save its conversation.
const CANCEL_GRACE: Duration = Duration::from_secs(2);

/// How long an agent that has closed its stdout has to exit.
const EXIT_WAIT: Duration = Duration::from_secs(2);

/// One run of an agent's process. It makes progress only while [`Agent::next`] is awaited.
pub struct Agent {
    host: Arc<Host>,
    launch: Launch,
    lineage: Lineage,
    lines: Lines,
    writer: Writer,
    dialect: AnyDialect,
    transcript: Transcript,
    terminals: Terminals,
    /// When the handshake, stop or parking in progress times out.
    deadline: Instant,
    /// When the agent's silence will count as a lull. It is `None` from then until the agent speaks again.
    lull: Option<Instant>,
    /// When the agent last wrote a line, or was last given something to go on with.
    heard: Instant,
    /// When the agent's silence and its jobs are next looked at.
    next_watch: Instant,
    /// Whether the agent has been asked for a sign of life since it was last heard.
    pinged: bool,
    /// Whether the engine has ordered a stop.
    stopping: bool,
    /// Whether the engine has ordered the agent to be parked, and that is still to be done.
    parking: bool,
    /// Whether the report that ends the run has been queued.
    ended: bool,
}

/// Why a run ends, other than by parking.
enum End {
    /// The agent cannot be used, and the turn fails.
    Failed(Failure),
    /// A process died, with these words on how, and the turn may be tried again.
    Lost(Runner, String),
    /// The engine ordered it.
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
    /// Returns the report that ends the run, if the process cannot be started.
    pub async fn start(host: Host, launch: Launch, resume: &Resume) -> Result<Self, Box<Report>> {
        let spawned = async {
            let mut program = host.program(LABEL, &launch.command, Io::Protocol);
            if host.spawner.confines() {
                let arguments = presets::of(&launch).map_or(&[][..], |preset| preset.sandbox_arguments);
                program.argv.extend(arguments.iter().map(|&word| word.to_owned()));
            }
            let mcp_servers = launch.quirks().prepare(&mut program, &host).await?;
            Ok((host.spawner.spawn(program).await.map_err(Failure::Spawn)?, mcp_servers))
        };
        let (lineage, mcp_servers) = spawned.await.map_err(|failure| match failure {
            Failure::Spawn(error @ (SpawnError::KeeperLost | SpawnError::Closed)) => {
                Report::Gone { runner: Runner::Keeper, detail: error.to_string(), output: Vec::new() }
            }
            failure => Report::Failed(failure.explain(&launch, &[], &host.masker)),
        })?;

        let mut dialect = AnyDialect::new(&launch, &host.workspace, resume);
        let mut transcript = Transcript::new(host.masker.clone(), resume.first_action);
        transcript.preset = presets::of(&launch);
        transcript.mcp_servers = mcp_servers;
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
            heard: Instant::now(),
            next_watch: Instant::now(),
            pinged: false,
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

    /// Obeys orders until there is something to tell. Returns `None` once the run has ended.
    pub async fn next(&mut self, orders: &mut mpsc::UnboundedReceiver<Order>) -> Option<Heard> {
        loop {
            let result = match self.transcript.steps.pop_front() {
                Some(Step::Tell(heard)) => return Some(heard),
                Some(Step::Write(message)) => {
                    self.writer.send(message.into_line());
                    Ok(())
                }
                Some(Step::Hold | Step::Serve { .. }) if self.ended => Ok(()),
                Some(Step::Hold) => self.hold(orders).await,
                Some(Step::Serve { id, call, service }) => self.serve(id, &call.unwrap_or_default(), service).await,
                None if self.ended => return None,
                None => self.wait(orders).await,
            };
            if let Err(end) = result {
                self.end(end);
            }
        }
    }

    /// Waits for one order, line, terminal event or time-out, and applies it.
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

        let is_watched = self.is_watched();
        tokio::select! {
            // Orders first, so that an agent that never stops talking can be stopped.
            biased;
            order = orders.recv(), if !self.stopping => self.obey(order.unwrap_or(Order::Stop))?,
            () = sleep_until(self.deadline), if matches!(phase, Phase::Handshake | Phase::Cancelling) => {
                return Err(Failure::Silent { noise: self.transcript.noise.clone() }.into());
            }
            line = self.lines.next() => {
                let Some(line) = line? else { return Err(self.cause_of_exit().await) };
                self.lull = Some(Instant::now() + LULL);
                self.note_activity();
                let outcome = self.dialect.get().on_line(&line, &mut self.transcript);
                self.handle_failure(outcome).await?;
            }
            (terminal, event) = self.terminals.next() => {
                if matches!(event, Event::Exited(_)) {
                    self.note_activity();
                }
                self.terminals.on_event(&terminal, event, &mut self.transcript)?;
            }
            () = sleep_until(self.lull.unwrap_or(self.deadline)), if self.lull.is_some() => {
                self.lull = None;
                self.transcript.announce_running();
                self.dialect.get().on_lull(&mut self.transcript);
            }
            () = sleep_until(self.next_watch), if is_watched => self.watch().await?,
        }
        Ok(())
    }

    /// Waits until the session is ready for work that the agent has begun by itself. Its stdout is not read meanwhile.
    async fn hold(&mut self, orders: &mut mpsc::UnboundedReceiver<Order>) -> Result<(), End> {
        let order = tokio::select! {
            order = orders.recv() => order.unwrap_or(Order::Stop),
            _ = self.lineage.next() => {
                self.transcript.steps.clear();
                return Err(End::Lost(Runner::Agent, "the agent ended".to_owned()));
            }
        };
        if !matches!(order, Order::Attend | Order::Prompt(..) | Order::Stop) {
            self.transcript.steps.push_front(Step::Hold);
        }
        if order == Order::Park {
            // The steps that are held back cannot be stored.
            self.transcript.steps.push_front(Step::Tell(Heard::Report(Report::Parked(None))));
            return Ok(());
        }
        Ok(self.obey(order)?)
    }

    fn obey(&mut self, order: Order) -> Result<(), Failure> {
        if matches!(order, Order::Prompt(..) | Order::Permit { .. } | Order::Attend) {
            self.note_activity();
        }
        let transcript = &mut self.transcript;
        match order {
            Order::Prompt(text, pictures) => {
                transcript.begin_prompt(&text);
                let dialect = self.dialect.get();
                let prompt = Prompt::load(text, &pictures, dialect.takes_pictures(), &*self.host.pictures);
                dialect.prompt(prompt, transcript)?;
            }
            Order::Steer { id, text, pictures } => {
                if transcript.begin_steering(id) {
                    let dialect = self.dialect.get();
                    let message = Prompt::load(text, &pictures, dialect.takes_pictures(), &*self.host.pictures);
                    dialect.steer(message, transcript);
                }
            }
            Order::Choose(choice) => self.dialect.get().choose(wanted(&self.launch, &choice), transcript)?,
            Order::NumberCallsFrom(number) => transcript.number_calls_from(number),
            Order::Attend => {}
            Order::Permit { action, allow } => transcript.permit(action, allow),
            Order::Park => {
                self.parking = true;
                self.deadline = Instant::now() + LULL;
            }
            Order::Stop => {
                self.stopping = true;
                self.parking = false;
                self.deadline = Instant::now() + CANCEL_GRACE;
                if transcript.phase == Phase::Prompted {
                    transcript.phase = Phase::Cancelling;
                    self.dialect.get().cancel(transcript);
                }
            }
        }
        Ok(())
    }

    /// Carries out the agent's request `id`, which belongs to the call with the key `call`, and answers it.
    async fn serve(&mut self, id: Value, call: &str, service: Service) -> Result<(), End> {
        let host = self.host.clone();
        match service {
            Service::Terminal { terminal, request } => {
                self.terminals.serve(id, &terminal, request, &mut self.transcript).await?;
            }
            Service::Run { argv, request } => match self.terminals.start(&host, call, &argv, request).await? {
                // The call stays open until the command exits.
                Ok(response) => self.transcript.respond(id, Ok(response)),
                Err(fault) => self.answer(id, call, Err(fault)),
            },
            Service::Read(request) => {
                let served = blocking(move || services::read(&host, &request)).await;
                self.answer(id, call, served);
            }
            Service::Write(request) => {
                let served = blocking(move || services::write(&host, &request)).await;
                self.answer(id, call, served);
            }
        }
        Ok(())
    }

    /// Answers a request whose work is over, and ends Grinta's part in its call.
    fn answer(&mut self, id: Value, call: &str, served: Result<Served, Fault>) {
        match &served {
            Ok(served) => self.transcript.served(call, CallStatus::Ok, &served.summary),
            Err(fault) => self.transcript.served(call, CallStatus::Failed, &fault.message),
        }
        self.transcript.respond(id, served.map(|served| served.response));
    }

    /// Finds out why stdout has ended. A signal comes from outside, so even in the handshake it is a loss.
    async fn cause_of_exit(&mut self) -> End {
        // Bubblewrap turns a signal into an exit code, as a shell does.
        let is_confined = self.host.spawner.confines();
        let is_own_choice =
            |exit: Exit| matches!(exit, Exit::Code(code) if !is_confined || !(129..=192).contains(&code));
        match timeout(EXIT_WAIT, self.lineage.next()).await {
            Ok(Some(Event::Exited(exit))) if is_own_choice(exit) && self.transcript.phase == Phase::Handshake => {
                Failure::Exited(exit).into()
            }
            Ok(Some(Event::Exited(exit))) => End::Lost(Runner::Agent, format!("the agent ended ({exit})")),
            Ok(_) => End::Lost(Runner::Keeper, "the agent's keeper died".to_owned()),
            Err(_) => End::Lost(Runner::Agent, "the agent closed its stdout".to_owned()),
        }
    }

    /// Queues the report that ends the run. During a stop, whatever happened counts as that stop.
    fn end(&mut self, end: End) {
        self.ended = true;
        let output = self.transcript.drain_open_calls();
        let stderr = self.lineage.stderr_tail();
        let masker = &self.host.masker;

        let end = if self.stopping { End::Stopped } else { end };
        let report = match end {
            End::Failed(failure @ Failure::Declined) => {
                Report::Declined(failure.explain(&self.launch, &stderr, masker))
            }
            End::Failed(failure) => Report::Failed(failure.explain(&self.launch, &stderr, masker)),
            End::Lost(runner, cause) => Report::Gone { runner, detail: cause + &stderr_note(&stderr, masker), output },
            End::Stopped => Report::Gone { runner: Runner::Agent, detail: "the agent was stopped".to_owned(), output },
        };
        self.transcript.report(report);
    }
}
