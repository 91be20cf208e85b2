//! One connection to a keeper. A peer that does not read holds up nobody else.

use std::io::{self, Write};
use std::os::unix::net::UnixStream;

use rustix::event::{PollFd, PollFlags};

use super::payload::Payload;
use crate::process::Identity;
use crate::wire::{self, CHUNK_BYTES, Inbox, Notice, PACE_FEATURE, Request, Status, VERSION};

pub(super) struct Peer {
    pub stream: UnixStream,
    /// It has sent [`Request::Pace`], so the pace holds for as long as it is connected.
    pub sets_pace: bool,
    inbox: Inbox,
    outbox: Vec<u8>,
    /// It is written to, as it is from its `Hello` until a write to it fails.
    listening: bool,
    cursors: Option<Cursors>,
    /// The last status that it was sent.
    told: Option<Status>,
}

/// How far a peer that asked for output has got.
struct Cursors {
    output: u64,
    stderr: u64,
    /// Where the output stood when it connected.
    joined_at: u64,
    /// It has been sent [`Notice::ExitOffset`].
    past_exit: bool,
}

impl Peer {
    pub fn new(stream: UnixStream) -> io::Result<Self> {
        wire::check_user(&stream)?;
        Ok(Self {
            stream,
            sets_pace: false,
            inbox: Inbox::default(),
            outbox: Vec::new(),
            listening: false,
            cursors: None,
            told: None,
        })
    }

    pub fn wait_for_request(&mut self) -> io::Result<Request> {
        loop {
            if let Some((request, _)) = self.inbox.take()? {
                return Ok(request);
            }
            self.inbox.fill(&self.stream)?;
        }
    }

    pub fn interest(&self) -> PollFd<'_> {
        let write = if self.outbox.is_empty() { PollFlags::empty() } else { PollFlags::OUT };
        PollFd::new(&self.stream, PollFlags::IN | write)
    }

    /// Carries out the requests that have arrived. An error ends the connection.
    pub fn receive(&mut self, keeper: Identity, payload: &mut Payload) -> io::Result<()> {
        let filled = self.inbox.fill(&self.stream);
        while let Some((request, bytes)) = self.inbox.take()? {
            match request {
                // The peer is the newer of the two, so it is the one to judge the versions.
                Request::Hello { version: _, output } => self.greet(keeper, payload, output),
                Request::Start(_) => return Err(io::ErrorKind::InvalidInput.into()),
                Request::Input => payload.queue_input(&bytes),
                Request::CloseInput => payload.close_input(),
                Request::Resize { rows, cols } => payload.resize(rows, cols),
                Request::Read { offset } => payload.note_read(offset),
                Request::Keep { offset } => payload.keep_from(offset),
                Request::Pace { until } => {
                    self.sets_pace = true;
                    payload.pace.set(until);
                }
            }
        }
        filled.or_else(|error| match error.kind() {
            io::ErrorKind::WouldBlock => Ok(()),
            _ => Err(error),
        })
    }

    fn greet(&mut self, keeper: Identity, payload: &Payload, output: bool) {
        let first_offset = payload.output.start();
        let input_received = payload.input_received();
        let hello = Notice::Hello { version: VERSION, keeper, first_offset, input_received };
        self.outbox.extend(wire::frame(&hello, &[PACE_FEATURE]));
        self.listening = true;
        let joined_at = payload.output.end();
        self.cursors = output.then_some(Cursors { output: first_offset, stderr: 0, joined_at, past_exit: false });
    }

    /// Writes until the peer is up to date or its socket is full.
    pub fn send(&mut self, payload: &Payload) {
        while self.listening {
            if self.outbox.len() < CHUNK_BYTES {
                self.compose(payload);
            }
            if self.outbox.is_empty() {
                return;
            }
            match self.stream.write(&self.outbox) {
                Ok(count) => {
                    self.outbox.drain(..count);
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return,
                // What it sent before it went is still to be read.
                Err(_) => {
                    self.listening = false;
                    self.outbox = Vec::new();
                }
            }
        }
    }

    /// Puts the next piece of output in the outbox, and the status too once the output before it has gone.
    fn compose(&mut self, payload: &Payload) {
        let status = payload.status();
        if let Some(cursors) = &mut self.cursors {
            while let Some((offset, bytes)) = payload.stderr.read(cursors.stderr, CHUNK_BYTES) {
                self.outbox.extend(wire::frame(&Notice::Stderr, bytes));
                cursors.stderr = offset + bytes.len() as u64;
            }
            if !cursors.past_exit && status.root.exit().is_some_and(|(_, offset)| cursors.output >= offset) {
                cursors.past_exit = true;
                self.outbox.extend(wire::frame(&Notice::ExitOffset, &[]));
            }
            if let Some((offset, bytes)) = payload.output.read(cursors.output, CHUNK_BYTES) {
                self.outbox.extend(wire::frame(&Notice::Output { offset }, bytes));
                cursors.output = offset + bytes.len() as u64;
            }
            let due_after = match status.root.exit() {
                _ if status.empty || status.output_closed => payload.output.end(),
                Some((_, offset)) => offset.max(cursors.joined_at),
                None => cursors.joined_at,
            };
            if cursors.output < due_after {
                return;
            }
        }
        if self.told.as_ref() != Some(&status) {
            self.outbox.extend(wire::frame(&Notice::Status(status.clone()), &[]));
            self.told = Some(status);
        }
    }
}
