//! What a keeper holds of its payload: the streams, their backlogs and the root's fate.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Write};

use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::process::{WaitOptions, wait};

use super::launch::{Streams, launch};
use super::pace::Pace;
use crate::backlog::Backlog;
use crate::spawn::{Exit, Io};
use crate::wire::{CHUNK_BYTES, Root, Start, Status};

/// A protocol server that is this far ahead of its reader blocks in `write`.
const UNREAD_BYTES: u64 = 1024 * 1024;
/// A protocol server also blocks when this much is kept for a reader that has not let go of it.
const KEPT_BYTES: u64 = 64 * 1024 * 1024;
/// The most that an unprivileged pipe holds. Reading further after an exit would only chase a
/// background job that is still writing.
const PIPE_BYTES: usize = 1024 * 1024;

pub(super) struct Payload {
    pub output: Backlog,
    pub stderr: Backlog,
    pub pace: Pace,
    streams: Streams,
    io: Io,
    root: Root,
    /// No descendant is left.
    empty: bool,
    /// The input that the payload has not taken yet.
    input: VecDeque<u8>,
    input_taken: u64,
    /// The payload's stdin is to be closed once `input` is written.
    input_ending: bool,
    /// The offset up to which the daemon has read a protocol server's output.
    read: u64,
    /// The offset from which a protocol server's output is kept even after it is read.
    kept_from: u64,
}

impl Payload {
    pub fn never_started() -> Self {
        Self::new(Io::Output, Root::NeverStarted, Streams::default())
    }

    pub fn start(start: Start) -> Self {
        let io = start.spawn.io;
        let pace = if start.paced { Pace::awaiting_reader() } else { Pace::default() };
        match launch(start) {
            Ok((pid, streams)) => Self { pace, ..Self::new(io, Root::Running { pid }, streams) },
            Err(failure) => Self::new(io, Root::Failed(failure), Streams::default()),
        }
    }

    fn new(io: Io, root: Root, streams: Streams) -> Self {
        Self {
            output: if io == Io::Protocol { Backlog::lossless() } else { Backlog::display() },
            stderr: Backlog::stderr(),
            pace: Pace::default(),
            streams,
            io,
            root,
            empty: false,
            input: VecDeque::new(),
            input_taken: 0,
            input_ending: false,
            read: 0,
            kept_from: u64::MAX,
        }
    }

    pub fn status(&self) -> Status {
        Status {
            root: self.root.clone(),
            empty: self.empty,
            io: self.io,
            input_taken: self.input_taken,
            input_closed: self.streams.stdin.is_none(),
            output_closed: self.streams.stdout.is_none(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.empty
    }

    pub fn input_received(&self) -> u64 {
        self.input_taken + self.input.len() as u64
    }

    /// Queues input for the payload. The sender bounds the queue, by watching [`Status::input_taken`].
    pub fn queue_input(&mut self, bytes: &[u8]) {
        if self.streams.stdin.is_some() {
            self.input.extend(bytes);
        }
    }

    pub fn close_input(&mut self) {
        self.input_ending = true;
    }

    pub fn resize(&mut self, rows: u16, cols: u16) {
        if self.streams.terminal.as_ref().is_some_and(|terminal| terminal.resize(rows, cols)) {
            self.io = Io::Pty { rows, cols };
        }
    }

    pub fn note_read(&mut self, offset: u64) {
        self.read = offset;
        self.output.release(self.read.min(self.kept_from));
    }

    pub fn keep_from(&mut self, offset: u64) {
        self.kept_from = offset;
        self.output.release(self.read.min(self.kept_from));
    }

    /// Whether more output may be read now. While none is, the payload blocks in `write`.
    fn has_room(&self) -> bool {
        let end = self.output.end();
        match self.io {
            Io::Protocol => end.saturating_sub(self.read) < UNREAD_BYTES && end - self.output.start() < KEPT_BYTES,
            Io::Output | Io::Pty { .. } => self.pace.allows(end),
        }
    }

    /// Lists the streams that are worth waiting for.
    pub fn interests(&self) -> impl Iterator<Item = PollFd<'_>> {
        let Streams { stdin, stdout, stderr, .. } = &self.streams;
        [
            (stdin.as_ref().filter(|_| !self.input.is_empty()), PollFlags::OUT),
            (stdout.as_ref().filter(|_| self.has_room()), PollFlags::IN),
            (stderr.as_ref(), PollFlags::IN),
        ]
        .into_iter()
        .filter_map(|(file, flags)| Some(PollFd::new(file?, flags)))
    }

    /// Does whatever can be done without waiting.
    pub fn advance(&mut self) {
        self.write_input();
        if self.has_room() {
            transfer(&mut self.streams.stdout, &mut self.output, CHUNK_BYTES);
        }
        transfer(&mut self.streams.stderr, &mut self.stderr, CHUNK_BYTES);
        self.bury_children();
    }

    fn write_input(&mut self) {
        while let Some(stdin) = &mut self.streams.stdin
            && !self.input.is_empty()
        {
            match stdin.write(self.input.as_slices().0) {
                Ok(count) => {
                    self.input.drain(..count);
                    self.input_taken += count as u64;
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return,
                Err(_) => self.streams.stdin = None,
            }
        }
        if self.input_ending {
            self.streams.stdin = None;
        }
    }

    /// Waits for every child that has ended, and notes the root's exit and the end of the whole tree.
    fn bury_children(&mut self) {
        // Without `__WALL`, a child cloned with no exit signal would not count against `ECHILD`.
        let options = WaitOptions::NOHANG | WaitOptions::from_bits_retain(libc::__WALL as u32);
        while !self.empty {
            match wait(options) {
                Ok(Some((child, status))) => {
                    let pid = child.as_raw_pid() as u32;
                    let signal = status.terminating_signal().map(Exit::Signal);
                    // A payload that asks its parent to trace it is reported when it stops, too.
                    if let Some(exit) = status.exit_status().map(Exit::Code).or(signal)
                        && self.root == (Root::Running { pid })
                    {
                        self.drain();
                        self.output.pin();
                        self.root = Root::Exited { pid, exit, offset: self.output.end() };
                    }
                }
                Err(Errno::CHILD) => {
                    self.drain();
                    self.streams = Streams::default();
                    self.empty = true;
                }
                Ok(None) | Err(_) => return,
            }
        }
    }

    fn drain(&mut self) {
        transfer(&mut self.streams.stdout, &mut self.output, PIPE_BYTES);
        transfer(&mut self.streams.stderr, &mut self.stderr, PIPE_BYTES);
    }
}

/// Reads until `source` has nothing ready or `limit` is reached, and closes it at its end.
fn transfer(source: &mut Option<File>, backlog: &mut Backlog, limit: usize) {
    let mut chunk = [0; 16 * 1024];
    let stop = backlog.end() + limit as u64;
    while let Some(file) = source
        && backlog.end() < stop
    {
        match file.read(&mut chunk) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return,
            Ok(0) | Err(_) => *source = None,
            Ok(count) => backlog.push(&chunk[..count]),
        }
    }
}
