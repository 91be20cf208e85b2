//! The `Processes` service: process trees, and the terminals of plain commands.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use grinta_engine::Driver;
use grinta_policy::Masker;
use grinta_proto::v1::{self, processes_server::Processes, terminal_input, terminal_output};
use runner_core::Member;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use super::{Api, Replies, Reply};
use crate::command;
use crate::daemon::Daemon;
use crate::error::{Error, Kind, Result};
use crate::registry::Entry;
use crate::session;
use crate::terminal::{Size, Terminal, Viewer};

/// A longer command line is cut, after it has been masked.
const COMMAND_CHARS: usize = 1000;
/// How long a viewer waits for the last output of a command whose session has ended.
const LAST_OUTPUT_PATIENCE: Duration = Duration::from_secs(5);
/// The same while the daemon closes, when the command may have been handed over and not end at all.
const CLOSING_PATIENCE: Duration = Duration::from_millis(200);

type Outputs = mpsc::Sender<std::result::Result<v1::TerminalOutput, Status>>;

#[tonic::async_trait]
impl Processes for Api {
    type TerminalStream = Replies<v1::TerminalOutput>;

    async fn list(&self, request: Request<v1::ListProcessesRequest>) -> Reply<v1::ListProcessesResponse> {
        let only = match request.into_inner().session {
            Some(session) => Some(self.0.registry.resolve(&session).await?),
            None => None,
        };
        let mut members = self.0.supervisor.members(only.as_deref().map(Entry::id)).await;
        members.sort_by(|a, b| a.owner.cmp(&b.owner));
        let mut processes = Vec::new();
        for tree in members.chunk_by(|a, b| a.owner == b.owner) {
            let masker = masker(&self.0, &tree[0].owner).await;
            processes.extend(tree.iter().map(|member| process(member, masker.as_ref())));
        }
        Ok(Response::new(v1::ListProcessesResponse { processes }))
    }

    async fn terminal(&self, request: Request<Streaming<v1::TerminalInput>>) -> Reply<Self::TerminalStream> {
        let (daemon, mut inputs) = (self.0.clone(), request.into_inner());
        let Some(terminal_input::Kind::Open(open)) = inputs.message().await?.and_then(|input| input.kind) else {
            return Err(Error::invalid("the first message is not `open`", "begin with a TerminalOpen").into());
        };
        let entry = daemon.registry.resolve(&open.session).await?;
        let terminal = find_terminal(&daemon, &entry).await?;
        let size = open.size.map(|size| Size::new(size.rows, size.columns)).transpose()?;
        let viewer = Viewer { offset: open.from_offset, plain: open.plain };
        let (outputs, stream) = mpsc::channel(1);
        tokio::spawn(async move {
            let outcome = tokio::select! {
                // The new size is taken before the screen is drawn.
                biased;
                Err(error) = type_into(&terminal, size, inputs) => Err(error),
                () = outputs.closed() => return,
                exit_code = show(&daemon, &entry, &terminal, viewer, &outputs) => exit_code,
            };
            let last = |code| v1::TerminalOutput { kind: Some(terminal_output::Kind::ExitCode(code)), offset: 0 };
            let _ = outputs.send(outcome.map(last).map_err(Into::into)).await;
        });
        Ok(Response::new(ReceiverStream::new(stream).boxed()))
    }
}

async fn masker(daemon: &Arc<Daemon>, owner: &str) -> Option<Masker> {
    let entry = daemon.registry.get(owner)?;
    session::ask(daemon, &entry, |actor| Ok(actor.context.secrets.masker())).await.ok()
}

/// With no session to say what its secrets are, only the program's name is shown.
fn process(member: &Member, masker: Option<&Masker>) -> v1::Process {
    let line =
        masker.filter(|_| !member.argv.is_empty()).map(|masker| masker.mask(&member.argv.join(" ")).into_owned());
    v1::Process {
        session: member.owner.clone(),
        lineage: member.label.clone(),
        pid: member.pid,
        parent: member.parent,
        depth: member.depth as u32,
        command: line.as_ref().unwrap_or(&member.name).chars().take(COMMAND_CHARS).collect(),
        escaped: member.escaped,
        cpu_percent: member.cpu_percent,
        memory_bytes: member.resident_bytes,
    }
}

async fn find_terminal(daemon: &Arc<Daemon>, entry: &Arc<Entry>) -> Result<Arc<Terminal>> {
    let view = entry.view().await?;
    if !matches!(view.summary.driver, Driver::Command(_)) {
        let error = Error::new(Kind::WrongState, format!("session {} is an agent's, and has no terminal", entry.id()));
        return Err(error.hint(format!("follow it with `grinta attach {}`", entry.id())));
    }
    if !view.summary.at_rest {
        // Once a recovering actor answers, it has begun any adoption.
        session::ask(daemon, entry, |_| Ok(())).await?;
    }
    Ok(command::terminal(&daemon.layout, entry).await)
}

async fn type_into(terminal: &Terminal, size: Option<Size>, mut inputs: Streaming<v1::TerminalInput>) -> Result<()> {
    if let Some(size) = size {
        terminal.resize(size).await;
    }
    while let Ok(Some(input)) = inputs.message().await {
        match input.kind {
            Some(terminal_input::Kind::Keys(keys)) => {
                // Keys for a command that has ended go nowhere, as they would in any terminal.
                if let Some(control) = terminal.control().await {
                    let _ = control.write(&keys).await;
                }
            }
            Some(terminal_input::Kind::Resize(size)) => terminal.resize(Size::new(size.rows, size.columns)?).await,
            Some(terminal_input::Kind::Open(_)) | None => {
                return Err(Error::invalid("only `keys` and `resize` may follow `open`", "open another stream"));
            }
        }
    }
    Ok(())
}

/// Sends the output until the session has ended, and gives the command's exit code. So whoever
/// sees that code also finds the command's processes gone, and its lease free.
async fn show(
    daemon: &Daemon,
    entry: &Entry,
    terminal: &Terminal,
    mut viewer: Viewer,
    outputs: &Outputs,
) -> Result<i32> {
    let mut changes = terminal.changes();
    let mut ended = std::pin::pin!(daemon.until_closed(entry.wait_until(|view| view.summary.last_turn.is_some())));
    let ended = loop {
        catch_up(terminal, &mut viewer, outputs).await;
        tokio::select! {
            ended = &mut ended => break ended.flatten(),
            _ = changes.changed() => {}
        }
    };
    let patience = if ended.is_ok() { LAST_OUTPUT_PATIENCE } else { CLOSING_PATIENCE };
    let _ = tokio::time::timeout(patience, terminal.disconnected()).await;
    catch_up(terminal, &mut viewer, outputs).await;
    if let Some(exit_code) = terminal.exit_code() {
        return Ok(exit_code);
    }
    let end = ended?.summary.last_turn.clone().expect("it was waited for");
    end.exit_code.ok_or_else(|| match end.problem {
        Some(problem) => Error { kind: Kind::WrongState, message: problem.message, hint: problem.hint },
        None => Error::new(Kind::WrongState, "the command was stopped"),
    })
}

async fn catch_up(terminal: &Terminal, viewer: &mut Viewer, outputs: &Outputs) {
    while let Some(data) = terminal.read(viewer) {
        let kind = Some(terminal_output::Kind::Data(data));
        if outputs.send(Ok(v1::TerminalOutput { kind, offset: viewer.offset.unwrap_or(0) })).await.is_err() {
            return;
        }
    }
}
