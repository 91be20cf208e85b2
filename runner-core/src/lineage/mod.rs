//! The daemon's handle on one running lineage.

mod attachment;
mod pipes;
mod sampler;
mod state;

use std::io;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::io::AsyncWriteExt;

pub(crate) use self::attachment::Attachment;
pub use self::pipes::{Stdin, Stdout};
use self::state::State;
use crate::journal::LineageId;
use crate::locked;
use crate::reaper::{Proof, Verdict};
use crate::spawn::{Exit, Io};
use crate::wire::{CHUNK_BYTES, Request};

/// Something that happened in a lineage.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// A piece of output, cut anywhere, even inside a character. A protocol server's goes to [`Stdout`] instead.
    Output(Bytes),
    /// This many bytes are missing here, because the reader was too far behind.
    Dropped(u64),
    /// The root has ended, and all that it wrote has been delivered. Its jobs may write on.
    Exited(Exit),
    /// No process is left. This is the last event.
    Empty(Proof),
    /// The keeper is dead and the tree may still run: [`Control::stop`] reaps it. This is the last event.
    KeeperLost,
}

/// A lineage's events, and by `Deref` its [`Control`].
///
/// Dropping it stops nothing and acknowledges nothing: the lineage stays with its owner until it
/// is acknowledged and empty, stopped, or reaped.
pub struct Lineage {
    control: Control,
    exit_delivered: bool,
    ended: bool,
}

impl Lineage {
    pub(crate) fn new(attachment: Arc<Attachment>) -> Self {
        Self { control: Control(attachment), exit_delivered: false, ended: false }
    }

    /// The next event, or `None` after the last. Cancelling it loses nothing.
    pub async fn next(&mut self) -> Option<Event> {
        if self.ended {
            return None;
        }
        // Events that are always ready must not keep the caller's other work from running.
        tokio::task::coop::consume_budget().await;
        let event = self.control.0.until(|state| next_event(state, self.exit_delivered)).await;
        self.exit_delivered |= matches!(event, Event::Exited(_));
        self.ended = matches!(event, Event::Empty(_) | Event::KeeperLost);
        Some(event)
    }

    /// Returns a handle that can be used while this one waits for an event.
    pub fn control(&self) -> Control {
        self.control.clone()
    }
}

fn next_event(state: &mut State, exit_delivered: bool) -> Option<Event> {
    let exit = state.status.as_ref()?.root.exit().filter(|_| !exit_delivered);
    if let Some((exit, offset)) = exit
        && (state.lossless || state.cursor >= offset)
    {
        return Some(Event::Exited(exit));
    }
    if !state.lossless
        && let Some((offset, bytes)) = state.output.read(state.cursor, CHUNK_BYTES)
    {
        let (event, cursor) = match offset - state.cursor {
            0 => (Event::Output(Bytes::copy_from_slice(bytes)), offset + bytes.len() as u64),
            gap => (Event::Dropped(gap), offset),
        };
        state.advance(cursor);
        return Some(event);
    }
    if state.is_empty() {
        return Some(Event::Empty(Proof::new(Vec::new())));
    }
    state.disconnected.then_some(Event::KeeperLost)
}

impl Deref for Lineage {
    type Target = Control;

    fn deref(&self) -> &Control {
        &self.control
    }
}

/// Everything that can be done to a lineage other than reading its events. Cheap to clone.
#[derive(Clone)]
pub struct Control(Arc<Attachment>);

impl Control {
    /// The id by which a later daemon can adopt the lineage.
    pub fn id(&self) -> LineageId {
        self.0.origin.id
    }

    /// The label that the lineage was started with.
    pub fn label(&self) -> &str {
        &self.0.origin.label
    }

    /// The root's pid, for display only: the number may have gone to another process.
    pub fn root_pid(&self) -> u32 {
        self.0.root_pid().unwrap_or(0)
    }

    /// The kind of its streams, with a terminal's present size.
    pub fn io(&self) -> Io {
        locked(&self.0.state).status.as_ref().map_or(self.0.origin.io, |status| status.io)
    }

    /// How the root ended, if it has, however far the events have been read.
    pub fn exit(&self) -> Option<Exit> {
        Some(locked(&self.0.state).status.as_ref()?.root.exit()?.0)
    }

    /// Whether the keeper has reported that no process is left. For a command that left no job
    /// behind, this is already true at [`Event::Exited`].
    pub fn is_empty(&self) -> bool {
        locked(&self.0.state).is_empty()
    }

    /// Waits until [`Self::is_empty`], which is never if the keeper is lost. It takes no event.
    pub async fn emptied(&self) {
        self.0.until(|state| state.is_empty().then_some(())).await;
    }

    /// Says that the result is journalled, or of no interest. Until then the keeper holds it for
    /// the next daemon; from then on the lineage retires as soon as it is empty.
    pub fn acknowledge(&self) {
        locked(&self.0.state).acknowledged = true;
        self.0.retire_if_done();
    }

    /// Sends TERM, then after `grace` KILL, until no process remains. A proof also retires the lineage,
    /// and its remaining events can still be read. After a refusal it stays with its owner.
    pub async fn stop(&self, grace: Duration) -> Verdict {
        self.0.stop(grace).await
    }

    /// Paces the output: the payload may get `ahead` bytes past the events that have been read, and then blocks in
    /// `write` until this is called again. `None` lets it run free, as it does at first. With `ahead` at no more than
    /// half of [`TAIL_BYTES`](crate::TAIL_BYTES), nothing is dropped.
    ///
    /// The pace outlasts this daemon by ten seconds, for the next to take it up. A keeper of release 0.1.0 ignores it.
    pub fn allow_output(&self, ahead: Option<u64>) {
        let mut state = locked(&self.0.state);
        if state.can_pace {
            let until = ahead.map(|ahead| state.cursor.saturating_add(ahead));
            if state.last_pace != Some(until) {
                state.last_pace = Some(until);
                self.0.send(&Request::Pace { until }, &[]);
            }
        }
    }

    /// Writes to the terminal or the protocol server, waiting while it does not read.
    pub async fn write(&self, bytes: &[u8]) -> io::Result<()> {
        self.stdin().write_all(bytes).await
    }

    /// Gives the terminal a new size. Without a terminal it does nothing.
    pub fn resize(&self, rows: u16, cols: u16) {
        self.0.send(&Request::Resize { rows, cols }, &[]);
    }

    /// Returns a writer to the terminal or the protocol server.
    pub fn stdin(&self) -> Stdin {
        Stdin(self.0.clone())
    }

    /// Returns a reader of an [`Io::Protocol`] server's output. There is one position in the stream, so use one reader.
    pub fn stdout(&self) -> Stdout {
        Stdout(self.0.clone())
    }

    /// The last [`STDERR_BYTES`](crate::STDERR_BYTES) that a protocol server wrote to stderr.
    pub fn stderr_tail(&self) -> Vec<u8> {
        locked(&self.0.state).stderr.tail()
    }

    /// Has the keeper hold a protocol server's stdout from `offset` on, so that a daemon that
    /// adopts it reads from there. Call it with 0 before the first read, and again as messages
    /// are journalled; at 64 MiB held, the server blocks. By default, what is read is let go.
    pub fn keep_stdout_from(&self, offset: u64) {
        self.0.send(&Request::Keep { offset }, &[]);
    }
}
