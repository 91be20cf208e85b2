//! A blocking connection to a keeper, for those who only look: the reaper and recovery.

use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use crate::journal::{Journal, LineageId};
use crate::process::Identity;
use crate::wire::{self, Inbox, Notice, Request, Status, VERSION};

/// A keeper that has not answered by then is treated as lost.
pub(crate) const ANSWER_PATIENCE: Duration = Duration::from_secs(5);

pub(crate) struct Link {
    stream: UnixStream,
    inbox: Inbox,
    /// The keeper's identity, once it has greeted.
    pub keeper: Option<Identity>,
}

impl Link {
    /// Connects and greets. With `output`, the keeper also sends all the output that it holds.
    pub fn open(journal: &Journal, id: LineageId, output: bool) -> io::Result<Self> {
        let mut stream = journal.connect(id)?;
        stream.write_all(&wire::frame(&Request::Hello { version: VERSION, output }, &[]))?;
        Ok(Self { stream, inbox: Inbox::default(), keeper: None })
    }

    /// Returns the next status, or `None` at the deadline. Output that comes before it goes to `output`.
    pub fn status(&mut self, deadline: Instant, mut output: impl FnMut(u64, Vec<u8>)) -> io::Result<Option<Status>> {
        loop {
            match self.inbox.take()? {
                Some((Notice::Hello { version, keeper, .. }, _)) => {
                    wire::check_version(version)?;
                    self.keeper = Some(keeper);
                }
                Some((Notice::Output { offset }, bytes)) => output(offset, bytes),
                Some((Notice::Stderr | Notice::ExitOffset, _)) => {}
                Some((Notice::Status(status), _)) => return Ok(Some(status)),
                None if self.readable(deadline)? => self.inbox.fill(&self.stream)?,
                None => return Ok(None),
            }
        }
    }

    fn readable(&self, deadline: Instant) -> io::Result<bool> {
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            let left = Timespec::try_from(left).map_err(io::Error::other)?;
            match poll(&mut [PollFd::new(&self.stream, PollFlags::IN)], Some(&left)) {
                Err(Errno::INTR) => {}
                ready => return Ok(ready? > 0),
            }
        }
    }
}
