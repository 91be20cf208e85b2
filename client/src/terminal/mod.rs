//! Joins a plain command's terminal, and joins it again whenever the daemon has been replaced.

mod display;
mod keys;
mod typist;

use std::io::{self, IsTerminal};

use grinta_proto::v1::terminal_input::Kind;
use grinta_proto::v1::{TerminalInput, TerminalOpen, terminal_output};
use tokio::signal::unix::{Signal, SignalKind};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use self::display::Display;
pub use self::display::size;
use self::keys::Source;
use self::typist::Typist;
use crate::connection::{Connection, Outage, RETURN_WAIT};
use crate::error::{Error, Exit, Result, daemon_is_gone, is_transport_failure};
use crate::follow::Update;
use crate::input::catch;
use crate::systemd::logout;
use crate::{outcome, output, remote, text};

/// The byte for Ctrl-C, which is typed into the command when this client gets SIGINT.
const INTERRUPT_KEY: u8 = 0x03;

/// Shows a new command from its first byte.
pub async fn start(connection: &Connection, id: &str) -> Result<Exit> {
    join(connection, id, Some(0)).await
}

/// Shows a running command's screen, or an ended one's output.
pub async fn attach(connection: &Connection, id: &str) -> Result<Exit> {
    join(connection, id, None).await
}

/// Why the client left the command's terminal.
enum End {
    /// The command ended with this exit code.
    Exited(i32),
    /// The command still runs, and the client exits with this code.
    Detached(Exit),
}

/// Shows the command's output from `offset`, or its screen for `None`, and types stdin into it until one of them ends.
async fn join(connection: &Connection, id: &str, offset: Option<u64>) -> Result<Exit> {
    let mut hangup = catch(SignalKind::hangup());
    let mut terminate = catch(SignalKind::terminate());
    let resizes = catch(SignalKind::window_change());
    let interrupts = catch(SignalKind::interrupt());
    if offset.is_some() && io::stdin().is_terminal() && io::stdout().is_terminal() {
        output::styled_note(output::DIM, &format!("session {id} · Ctrl-\\ detaches"));
    }

    let display = Display::open()?;
    let source = match offset {
        _ if display.is_raw() => Source::Keyboard,
        Some(_) => Source::Whole,
        None => Source::Part,
    };
    let detached = CancellationToken::new();
    let inputs = Inputs { keys: keys::read(source, detached.clone()), typist: Typist::new(), resizes, interrupts };
    let lossless = offset.is_some() && display.is_plain();
    let mut view = View { connection, id, display, offset, lossless, missed: 0 };

    let killed_by = |signal| Ok(End::Detached(Exit::of_signal(signal)));
    let end = tokio::select! {
        end = view.follow(inputs) => end,
        () = detached.cancelled() => Ok(End::Detached(Exit::OK)),
        _ = hangup.recv() => killed_by(SignalKind::hangup()),
        _ = terminate.recv() => killed_by(SignalKind::terminate()),
    };

    // This restores the terminal before anything more is printed.
    let missed = view.missed;
    drop(view);
    let exit = report_end(connection, id, end).await?;
    if lossless && missed > 0 && exit == Exit::OK {
        let error = Error::new(format!("the output is incomplete: {} of it was lost", text::bytes(missed)));
        return Err(error.hint("read it without long pauses, or have the command write to a file itself"));
    }
    Ok(exit)
}

/// Says why the client left the terminal, if that is not plain, and returns the exit code.
async fn report_end(connection: &Connection, id: &str, end: Result<End>) -> Result<Exit> {
    if let Ok(End::Detached(exit)) = end {
        let way_back = output::for_this_daemon(&format!("Come back with `grinta attach {id}`."));
        output::note(format!("\nDetached from session {id}, which is still running. {way_back}"));
        logout::warn(connection.status());
        return Ok(exit);
    }

    // This request is repeated only for a link: the command may have ended because the daemon is going.
    let request = grinta_proto::v1::SessionRequest { session: id.to_owned() };
    let session = match connection.sessions().get(request).await {
        Ok(session) => session.into_inner(),
        // Without the answer, a 0 might hide a time limit.
        Err(status) if end.is_ok() && remote::host().is_some() && is_transport_failure(&status) => {
            connection.get(id).await?
        }
        Err(_) => Default::default(),
    };
    if let Some(quarantine) = outcome::blocker(&session) {
        return Err(quarantine);
    }
    let End::Exited(code) = end? else { unreachable!("a detach has returned") };
    // Its own code only tells how it took the stop, and may even be 0.
    let exit = if session.reason() == "time_limit" { Exit::FAILED } else { Exit(code as u8) };
    match session.last_turn.clone().and_then(|end| end.problem) {
        Some(problem) if session.reason() == "memory_limit" => Err(problem.into()),
        // Like a shell, the client says nothing about a command that ran and failed.
        Some(problem) if session.reason() != "command_failed" => Err(Error::from(problem).exit(exit)),
        _ => Ok(exit),
    }
}

/// The keys and signals that are passed on to the command.
struct Inputs {
    keys: mpsc::Receiver<Vec<u8>>,
    typist: Typist,
    resizes: Signal,
    interrupts: Signal,
}

impl Inputs {
    /// Sends the next input, once there is room for it. It is safe to cancel, and never returns once `stream` has closed.
    async fn send_one(&mut self, stream: &mpsc::Sender<TerminalInput>) {
        let Ok(room) = stream.reserve().await else { return std::future::pending().await };
        let kind = loop {
            if let Some(keys) = self.typist.next_piece() {
                break Kind::Keys(keys);
            }
            tokio::select! {
                Some(keys) = self.keys.recv(), if self.typist.has_room() => self.typist.add(&keys),
                _ = self.interrupts.recv() => self.typist.add(&[INTERRUPT_KEY]),
                _ = self.resizes.recv() => if let Some(size) = size() {
                    break Kind::Resize(size);
                },
            }
        };
        room.send(TerminalInput { kind: Some(kind) });
    }
}

/// This client's view of the command's output, which outlasts any one daemon.
struct View<'a> {
    connection: &'a Connection,
    id: &'a str,
    display: Display,
    /// How many bytes of the output have been shown. `None` asks the daemon to draw the screen.
    offset: Option<u64>,
    /// A file or a pipe is to get all of the output, so the command waits for this client.
    lossless: bool,
    /// How many bytes a file or a pipe did not get.
    missed: u64,
}

impl View<'_> {
    async fn follow(&mut self, mut inputs: Inputs) -> Result<End> {
        let mut outage = None;
        loop {
            match self.stream(&mut inputs, &mut outage).await? {
                Ok(code) => return Ok(End::Exited(code)),
                Err(status) if daemon_is_gone(&status) => {
                    if outage.is_none() && remote::host().is_some() {
                        self.remark(&Update::Lost.notice());
                    }
                    outage.get_or_insert_with(|| Outage::begin(Some(RETURN_WAIT))).pause().await?;
                }
                Err(status) => return Err(status.into()),
            }
        }
    }

    /// Runs one `Terminal` request until the command exits or the stream breaks. The outer error is a failure to write
    /// the output.
    async fn stream(&mut self, inputs: &mut Inputs, outage: &mut Option<Outage>) -> Result<Result<i32, Status>> {
        let (sender, mut receiver) = mpsc::channel(1);
        let open = TerminalOpen {
            typist: Some(inputs.typist.name.clone()),
            distant: remote::host().is_some(),
            session: self.id.to_owned(),
            size: size(),
            from_offset: self.offset,
            plain: self.display.is_plain(),
            lossless: self.lossless,
        };
        sender.try_send(TerminalInput { kind: Some(Kind::Open(open)) }).expect("the channel is new");
        let requests = futures::stream::poll_fn(move |cx| receiver.poll_recv(cx));
        let (headers, mut outputs, _) = match self.connection.processes().terminal(requests).await {
            Ok(response) => response.into_parts(),
            Err(status) => return Ok(Err(status)),
        };
        if outage.take().is_some() && remote::host().is_some() {
            self.remark(&Update::Back.notice());
        }
        if let doubtful @ 1.. = inputs.typist.resume(&headers) {
            let amount = text::bytes(doubtful as u64);
            self.remark(&format!("! the daemon was replaced, and {amount} of input may not have reached the command"));
        }

        loop {
            let output = tokio::select! {
                () = inputs.send_one(&sender) => continue,
                output = outputs.message() => output,
            };
            match output.map(|output| output.and_then(|output| Some((output.kind?, output.offset)))) {
                Ok(Some((terminal_output::Kind::Data(data), offset))) => self.show(&data, offset)?,
                Ok(Some((terminal_output::Kind::ExitCode(code), offset))) => {
                    self.note_gap_before(offset);
                    return Ok(Ok(code));
                }
                Ok(Some((terminal_output::Kind::Typed(bytes), _))) => inputs.typist.confirm(bytes),
                Ok(None) => return Ok(Err(Status::unavailable("the terminal's stream ended"))),
                Err(status) => return Ok(Err(status)),
            }
        }
    }

    /// Prints a line of this client's own. A full-screen program is drawn afresh when the next stream opens.
    fn remark(&mut self, words: &str) {
        let line = output::paint(&io::stderr(), output::NOTABLE, words);
        if self.display.is_full_screen() {
            // It goes on the top line, and the cursor is put back.
            output::raw_stderr(&format!("\x1b7\x1b[H{line}\x1b[K\x1b8"));
            self.offset = None;
        } else if self.display.is_raw() {
            output::raw_stderr(&format!("\r\n{line}\r\n"));
        } else {
            output::raw_stderr(&format!("{line}\n"));
        }
    }

    /// Shows output that ends at `offset`, and warns if some before it was missed.
    fn show(&mut self, data: &[u8], offset: u64) -> Result<()> {
        self.note_gap_before(offset.saturating_sub(data.len() as u64));
        self.offset = Some(offset);
        self.display.show(data)?;
        output::end_if_unread()
    }

    /// Warns if a file or a pipe has not been given all the output before `offset`. A terminal is redrawn instead.
    fn note_gap_before(&mut self, offset: u64) {
        let missed = offset.saturating_sub(self.offset.unwrap_or(0));
        if missed > 0 && self.display.is_plain() {
            self.missed += missed;
            output::warn(&Error::new(format!("{} of output came too fast to be kept", text::bytes(missed))));
        }
    }
}
