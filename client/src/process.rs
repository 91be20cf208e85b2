//! Watching a process that is not a child of this one.

use std::os::fd::AsFd;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use tokio::net::unix::pipe::Receiver;

/// It names one process for good, even after its pid is used again.
pub struct Process(Receiver);

impl Process {
    /// `None` if there is no such process.
    pub fn open(pid: i32) -> Option<Self> {
        let handle = pidfd_open(Pid::from_raw(pid)?, PidfdFlags::empty()).ok()?;
        // It is never read: a pipe's end is just tokio's safe way to await a descriptor.
        Receiver::from_owned_fd_unchecked(handle).ok().map(Self)
    }

    pub fn is_alive(&self) -> bool {
        poll(&mut [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO) != Ok(1)
    }

    pub async fn exited(&self) {
        let _ = self.0.readable().await;
    }
}
