//! The daemon's copy of what a keeper has said. The connection never waits for a reader: what
//! nobody has read yet is bounded here as it is in the keeper.

use std::io;
use std::task::Waker;

use crate::backlog::Backlog;
use crate::spawn::Io;
use crate::wire::{self, Notice, PACE_FEATURE, Status};

pub(crate) struct State {
    pub status: Option<Status>,
    pub output: Backlog,
    pub stderr: Backlog,
    /// The offset of the next byte for the reader.
    pub cursor: u64,
    /// How much input has been sent to the keeper, by this daemon and those before it.
    pub input_sent: u64,
    /// The daemon has said that the result is journalled.
    pub acknowledged: bool,
    /// The connection has ended, whether or not the keeper had said "empty".
    pub disconnected: bool,
    /// The output is a protocol server's, of which nothing is dropped.
    pub lossless: bool,
    /// The keeper understands [`Request::Pace`](wire::Request::Pace).
    pub can_pace: bool,
    /// What the last such request said, so that it is not repeated.
    pub last_pace: Option<Option<u64>>,
    wakers: Vec<Waker>,
}

impl State {
    pub fn new(io: Io) -> Self {
        let lossless = io == Io::Protocol;
        Self {
            status: None,
            output: if lossless { Backlog::lossless() } else { Backlog::display() },
            stderr: Backlog::stderr(),
            cursor: 0,
            input_sent: 0,
            acknowledged: false,
            disconnected: false,
            lossless,
            can_pace: false,
            last_pace: None,
            wakers: Vec::new(),
        }
    }

    pub fn apply(&mut self, notice: Notice, bytes: &[u8]) -> io::Result<()> {
        match notice {
            Notice::Hello { version, first_offset, input_received, .. } => {
                wire::check_version(version)?;
                self.output.skip_to(first_offset);
                self.can_pace = bytes.contains(&PACE_FEATURE);
                self.cursor = first_offset;
                self.input_sent = input_received;
            }
            Notice::Output { offset } => {
                self.output.skip_to(offset);
                self.output.push(bytes);
            }
            Notice::Stderr => self.stderr.push(bytes),
            Notice::Status(status) => self.status = Some(status),
            Notice::ExitOffset => self.output.pin(),
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.empty)
    }

    /// Whether the keeper will say nothing more.
    pub fn is_over(&self) -> bool {
        self.is_empty() || self.disconnected
    }

    /// Moves the reader on to `cursor`, and forgets the output before it.
    pub fn advance(&mut self, cursor: u64) {
        self.cursor = cursor;
        self.output.release(cursor);
    }

    pub fn register(&mut self, waker: &Waker) {
        if !self.wakers.iter().any(|known| known.will_wake(waker)) {
            self.wakers.push(waker.clone());
        }
    }

    pub fn wake(&mut self) {
        for waker in self.wakers.drain(..) {
            waker.wake();
        }
    }
}
