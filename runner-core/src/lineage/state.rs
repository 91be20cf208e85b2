//! The daemon's copy of what a keeper has said. The connection never waits for a reader: what
//! nobody has read yet is bounded here as it is in the keeper.

use std::io;
use std::task::Waker;

use crate::backlog::Backlog;
use crate::spawn::Io;
use crate::wire::{self, Notice, Status};

pub(crate) struct State {
    pub status: Option<Status>,
    pub output: Backlog,
    pub stderr: Backlog,
    /// The offset of the next byte for the reader.
    pub cursor: u64,
    pub input_sent: u64,
    pub acknowledged: bool,
    /// The connection has ended, whether or not the keeper had said "empty".
    pub disconnected: bool,
    pub lossless: bool,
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
            wakers: Vec::new(),
        }
    }

    pub fn apply(&mut self, notice: Notice, bytes: &[u8]) -> io::Result<()> {
        match notice {
            Notice::Hello { version, first_offset, input_received, .. } => {
                wire::check_version(version)?;
                self.output.skip_to(first_offset);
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
        self.wakers.drain(..).for_each(Waker::wake);
    }
}
