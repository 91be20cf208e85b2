//! Commands that run for an agent, each under a keeper of its own.

use std::collections::BTreeMap;
use std::time::Duration;

use agent_client_protocol::v1::schema::{
    CreateTerminalRequest, CreateTerminalResponse, TerminalExitStatus, TerminalOutputResponse,
};
use grinta_engine::CallStatus;
use grinta_policy::MaskStream;
use grinta_policy::text::suffix;
use runner_core::{Control, Event, Exit, Io, SpawnError};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::host::Host;
use crate::rpc::{Fault, INTERNAL_ERROR, INVALID_PARAMS, Outcome};
use crate::transcript::{TerminalRequest, Transcript};

/// How many terminals an agent may have open. Another is refused until one is released.
const TERMINALS: usize = 64;

/// How much of the end of a command's output the agent can read.
const OUTPUT_BYTES: usize = 1 << 20;

/// How long a command has between SIGTERM and SIGKILL.
const KILL_GRACE: Duration = Duration::from_millis(500);

/// The error for a command that may be running with no keeper to answer for it. The session must then be reaped.
pub(crate) struct Unsupervised;

/// The commands that an agent has started and not yet released, by the id that it knows them by.
pub(crate) struct Terminals {
    open: BTreeMap<String, Terminal>,
    sender: mpsc::Sender<(String, Event)>,
    /// The events of every command, each with its terminal's id.
    events: mpsc::Receiver<(String, Event)>,
    /// One task for each command, which forwards its keeper's events.
    readers: JoinSet<()>,
}

/// One command, and what it has written.
struct Terminal {
    control: Control,
    /// The key of the call that the command belongs to.
    call: String,
    stream: MaskStream,
    /// The masked end of the output. It grows to twice the limit, so that it is seldom trimmed.
    output: Vec<u8>,
    /// How many bytes of output the agent wants kept.
    limit: usize,
    /// Whether the keeper has dropped output.
    truncated: bool,
    exit: Option<Exit>,
    /// The ids of the requests that wait for the command to exit.
    waiting: Vec<Value>,
}

impl Terminals {
    pub fn new() -> Self {
        let (sender, events) = mpsc::channel(16);
        Self { open: BTreeMap::new(), sender, events, readers: JoinSet::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    /// Returns whether the agent waits for a command to exit.
    pub fn is_awaited(&self) -> bool {
        self.open.values().any(|terminal| !terminal.waiting.is_empty())
    }

    /// Starts a command for the call with the key `call`, and returns the response that names its terminal.
    pub async fn start(
        &mut self,
        host: &Host,
        call: &str,
        argv: &[String],
        request: CreateTerminalRequest,
    ) -> Result<Outcome, Unsupervised> {
        if self.open.len() >= TERMINALS {
            return Ok(Err(Fault::new(INTERNAL_ERROR, format!("{TERMINALS} terminals are open; release one first"))));
        }
        let mut program = host.program("agent command", argv, Io::Output);
        program.directory.extend(&request.cwd);
        program.variables.extend(request.env.into_iter().map(|variable| (variable.name, variable.value)));
        let mut lineage = match host.spawner.spawn(program).await {
            Ok(lineage) => lineage,
            // The command may have run, and an agent that was told otherwise would repeat it.
            Err(SpawnError::KeeperLost) => return Err(Unsupervised),
            Err(error) => return Ok(Err(Fault::new(INTERNAL_ERROR, error))),
        };
        // Its result is the agent's, and means nothing to a later daemon.
        lineage.acknowledge();

        let id = lineage.id().to_string();
        let terminal = Terminal {
            control: lineage.control(),
            call: call.to_owned(),
            stream: host.masker.stream(),
            output: Vec::new(),
            limit: request.output_byte_limit.map_or(OUTPUT_BYTES, |limit| OUTPUT_BYTES.min(limit as usize)),
            truncated: false,
            exit: None,
            waiting: Vec::new(),
        };
        self.open.insert(id.clone(), terminal);
        let response = json!(CreateTerminalResponse::new(id.clone()));

        let events = self.sender.clone();
        // The readers of commands that have ended are forgotten.
        while self.readers.try_join_next().is_some() {}
        self.readers.spawn(async move {
            while let Some(event) = lineage.next().await
                && events.send((id.clone(), event)).await.is_ok()
            {}
        });
        Ok(Ok(response))
    }

    /// Waits for the next event of any command, and returns it with its terminal's id. It is safe to cancel.
    pub async fn next(&mut self) -> (String, Event) {
        self.events.recv().await.expect("it holds a sender itself")
    }

    /// Applies an event from [`Self::next`].
    pub fn on_event(&mut self, id: &str, event: Event, transcript: &mut Transcript) -> Result<(), Unsupervised> {
        match (event, self.open.get_mut(id)) {
            (Event::KeeperLost, _) => return Err(Unsupervised),
            (Event::Output(bytes), Some(terminal)) => {
                let masked = terminal.stream.push(&bytes);
                terminal.append(&masked, transcript);
            }
            (Event::Dropped(_), Some(terminal)) => terminal.truncated = true,
            (Event::Exited(exit), Some(terminal)) => terminal.exited(exit, transcript),
            (Event::Empty(_), _) | (_, None) => {}
        }
        Ok(())
    }

    /// Answers the request `id` about the terminal `name`, now or once its command exits.
    pub async fn serve(
        &mut self,
        id: Value,
        name: &str,
        request: TerminalRequest,
        transcript: &mut Transcript,
    ) -> Result<(), Unsupervised> {
        let Some(terminal) = self.open.get_mut(name) else {
            transcript.respond(id, Err(Fault::new(INVALID_PARAMS, "there is no such terminal")));
            return Ok(());
        };
        match (request, terminal.exit) {
            (TerminalRequest::Output, exit) => {
                let (output, truncated) = terminal.text();
                let response = TerminalOutputResponse::new(output, truncated).exit_status(exit.map(status));
                transcript.respond(id, Ok(json!(response)));
            }
            (TerminalRequest::Wait, Some(exit)) => transcript.respond(id, Ok(json!(status(exit)))),
            (TerminalRequest::Wait, None) => terminal.waiting.push(id),
            (TerminalRequest::Kill | TerminalRequest::Release, _) => {
                terminal.control.stop(KILL_GRACE).await.map_err(|_| Unsupervised)?;
                if request == TerminalRequest::Release {
                    // Once the terminal is removed, its last events are ignored, so its exit is recorded here.
                    terminal.exited(terminal.control.exit().unwrap_or(Exit::Signal(9)), transcript);
                    self.open.remove(name);
                }
                transcript.respond(id, Ok(json!({})));
            }
        }
        Ok(())
    }
}

impl Terminal {
    fn append(&mut self, masked: &[u8], transcript: &mut Transcript) {
        self.output.extend_from_slice(masked);
        if self.output.len() > 2 * self.limit + 4 {
            // The bytes to spare let `text` cut between characters.
            self.output.drain(..self.output.len() - self.limit - 4);
        }
        transcript.append_output(&self.call, &String::from_utf8_lossy(masked));
    }

    /// Returns the end of the output, and whether anything before it is lost.
    fn text(&self) -> (String, bool) {
        let output = String::from_utf8_lossy(&self.output);
        let end = suffix(&output, self.limit);
        (end.to_owned(), self.truncated || end.len() < output.len())
    }

    /// Records the exit, once, and answers the requests that waited for it.
    fn exited(&mut self, exit: Exit, transcript: &mut Transcript) {
        if self.exit.is_some() {
            return;
        }
        self.exit = Some(exit);

        let rest = self.stream.finish();
        self.append(&rest, transcript);
        transcript.replace_output(&self.call, &self.text().0);
        transcript.set_exit_code(&self.call, Some(exit.shell_code()));
        transcript.served(&self.call, CallStatus::Ok, "");
        transcript.end_job(&self.call, Some(exit.shell_code()));
        for id in self.waiting.drain(..) {
            transcript.respond(id, Ok(json!(status(exit))));
        }
    }
}

fn status(exit: Exit) -> TerminalExitStatus {
    match exit {
        Exit::Code(code) => TerminalExitStatus::new().exit_code(code.unsigned_abs()),
        Exit::Signal(_) => {
            TerminalExitStatus::new().signal(exit.to_string().trim_start_matches("killed by ").to_owned())
        }
    }
}
