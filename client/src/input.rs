//! What the user gives a headless command: a message, an answer typed at the terminal, or a signal.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileTypeExt;

use grinta_proto::MESSAGE_BYTES;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::termios::{FlushArg, LocalFlags, SetArg, tcflush, tcgetattr, tcsetattr};
use tokio::net::unix::pipe::Receiver;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::error::{Error, Exit, Result};
use crate::output;

/// The longest line that a terminal can deliver.
const LINE_BYTES: usize = 4096;

/// Returns `argument`, or all of stdin if it is `-`. Errors call the text `what`, such as "prompt".
pub fn text(argument: &str, what: &str) -> Result<String> {
    let bytes = if argument == "-" { read_stdin(what)? } else { argument.as_bytes().to_vec() };

    if bytes.len() > MESSAGE_BYTES {
        return Err(Error::usage(format!("the {what} is longer than {} MiB", MESSAGE_BYTES >> 20))
            .hint("put the text in a file in the workspace, and name that file instead"));
    }
    let text = str::from_utf8(&bytes).map_err(|error| {
        Error::usage(format!("the {what} is not UTF-8, from byte {}", error.valid_up_to()))
            .hint("convert it first, for example with `iconv -f UTF-16 -t UTF-8`")
    })?;
    let text = text.trim_start_matches('\u{feff}');
    if text.trim().is_empty() {
        return Err(Error::usage(format!("the {what} is empty")).hint("give it as an argument, or pipe it to `-`"));
    }
    Ok(text.to_owned())
}

/// Reads stdin to its end, or to one byte past the longest message.
fn read_stdin(what: &str) -> Result<Vec<u8>> {
    if io::stdin().is_terminal() {
        output::note(format!("Type the {what}, then Ctrl-D on a line of its own."));
    }
    let mut bytes = Vec::new();
    let read = io::stdin().take(MESSAGE_BYTES as u64 + 1).read_to_end(&mut bytes);
    read.map_err(|error| Error::usage(format!("cannot read the {what} from stdin: {error}")))?;
    Ok(bytes)
}

/// Like [`text`], and with `adds_stdin` all of stdin follows the argument. Otherwise stdin is not read, since a `while
/// read` loop may own it, and the user is told if something there is left out.
pub fn message(argument: &str, adds_stdin: bool, what: &str) -> Result<String> {
    if argument == "-" {
        return text(argument, what);
    }
    let given = text(argument, what)?;
    if !adds_stdin {
        if may_have_input() {
            output::note(format!("stdin is not read: to add it to the {what}, use --stdin"));
        }
        return Ok(given);
    }

    // A log need not be UTF-8 throughout, and an empty one is news too.
    let piped = read_stdin(what)?;
    text(&format!("{given}\n\n<stdin>\n{}\n</stdin>", String::from_utf8_lossy(&piped).trim_end_matches('\n')), what)
}

/// Whether stdin is a file or a pipe that has something to read, or may come to. Nothing is read to find out.
fn may_have_input() -> bool {
    let stdin = io::stdin();
    let Ok(found) = stdin.as_fd().try_clone_to_owned().and_then(|stdin| File::from(stdin).metadata()) else {
        return false;
    };
    if !found.is_file() && !found.file_type().is_fifo() {
        return false;
    }
    let mut ends = [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)];
    // An empty pipe is ready only once its writer has gone.
    let has_writer = poll(&mut ends, PollTimeout::ZERO) == Ok(0);
    has_writer || rustix::io::ioctl_fionread(&stdin).is_ok_and(|bytes| bytes > 0)
}

/// Catches a signal from now on, so that it no longer ends this process.
pub fn catch(kind: SignalKind) -> Signal {
    signal(kind).expect("this signal can be caught")
}

/// The terminal of a person who can see stderr, and so can be asked a question.
pub struct Keyboard(File);

impl Keyboard {
    /// Returns the terminal on stdin, or `None` if nobody is there to ask.
    pub fn find() -> Option<Self> {
        Self::on(io::stdin().as_fd())
    }

    /// Like [`Self::find`], but also tries stderr, for a command that has read its message from stdin.
    pub fn find_past_stdin() -> Option<Self> {
        Self::find().or_else(|| Self::on(io::stderr().as_fd()))
    }

    fn on(stream: BorrowedFd) -> Option<Self> {
        let attended = stream.is_terminal() && io::stderr().is_terminal();
        if !attended {
            return None;
        }
        Some(Self(stream.try_clone_to_owned().ok()?.into()))
    }

    /// Shows a prompt, and drops what was typed before it, which cannot have been meant for it.
    pub fn prompt(&self, prompt: &str) {
        let _ = tcflush(&self.0, FlushArg::TCIFLUSH);
        output::raw_stderr(&output::paint(&io::stderr(), output::BOLD, prompt));
    }

    /// Returns the next line, trimmed, or `None` at the end of input. It is safe to cancel.
    pub async fn line(&self) -> Option<String> {
        // The terminal is shared with the shell, so it stays in blocking mode: read only once a line is there.
        let watcher = Receiver::from_file_unchecked(self.0.try_clone().ok()?).ok()?;
        watcher.readable().await.ok()?;

        let mut line = [0; LINE_BYTES];
        let length = (&self.0).read(&mut line).ok().filter(|length| *length > 0)?;
        Some(String::from_utf8_lossy(&line[..length]).trim().to_owned())
    }

    /// Asks a yes-or-no question. Anything but "y" or "yes" means no.
    pub async fn confirm(&self, question: &str) -> bool {
        self.prompt(&format!("{question} [y/N] "));
        self.line().await.is_some_and(|line| ["y", "yes"].contains(&line.to_lowercase().as_str()))
    }

    /// Reads a line that is not echoed.
    pub async fn secret(&self, prompt: &str) -> Result<String> {
        let failed = |errno| Error::new(format!("cannot hide what is typed: {}", io::Error::from(errno)));
        // Caught before the echo goes off, or Ctrl-C would leave it off.
        let mut interrupt = catch(SignalKind::interrupt());
        let usual = tcgetattr(&self.0).map_err(failed)?;
        let mut quiet = usual.clone();
        quiet.local_flags.remove(LocalFlags::ECHO);
        tcsetattr(&self.0, SetArg::TCSANOW, &quiet).map_err(failed)?;

        self.prompt(prompt);
        let line = tokio::select! {
            line = self.line() => line,
            _ = interrupt.recv() => None,
        };

        let _ = tcsetattr(&self.0, SetArg::TCSANOW, &usual);
        output::raw_stderr("\n");
        line.ok_or(Error::silent(Exit::INTERRUPTED))
    }
}
