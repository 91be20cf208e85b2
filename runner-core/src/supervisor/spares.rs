//! The daemon's side of the nursery. One spare keeper is kept ready, so that a command waits for none.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{self, UnixListener};
use std::process::Stdio;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;
use tokio::process::Command;

use crate::journal::RecordName;
use crate::keeper;
use crate::keeper::nursery::{Birth, MESSAGE_BYTES, send};
use crate::process::Identity;

/// A nursery that has forked nothing by then has been stopped, and another takes its place.
const BIRTH_PATIENCE: Duration = Duration::from_secs(20);

/// The first order starts the nursery. It and its spare end when this is dropped, or the daemon dies.
#[derive(Default)]
pub(super) struct Spares {
    nursery: Option<net::UnixStream>,
    ordered: Option<UnixStream>,
}

/// A keeper with no lineage yet. Dropping it ends it.
pub(super) struct Spare {
    pub identity: Identity,
    socket: UnixStream,
}

impl Spares {
    /// Gives the socket of a spare that is, or soon will be, there.
    pub fn take(&mut self) -> io::Result<UnixStream> {
        self.ordered.take().map_or_else(|| self.order(), Ok)
    }

    /// A failure is left for the next [`Self::take`] to meet.
    pub fn replenish(&mut self) {
        if self.ordered.is_none() {
            self.ordered = self.order().ok();
        }
    }

    fn order(&mut self) -> io::Result<UnixStream> {
        let nursery = self.nursery.take().map_or_else(start_nursery, Ok)?;
        let (ours, theirs) = net::UnixStream::pair()?;
        send(&nursery, b"+", &[theirs.as_fd()])?;
        self.nursery = Some(nursery);
        ours.set_nonblocking(true)?;
        UnixStream::from_std(ours)
    }
}

impl Spare {
    pub async fn born(mut socket: UnixStream) -> io::Result<Self> {
        let mut message = [0; MESSAGE_BYTES];
        let length = tokio::time::timeout(BIRTH_PATIENCE, socket.read(&mut message)).await??;
        let birth: Birth = postcard::from_bytes(&message[..length]).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(Self { identity: birth.map_err(io::Error::from_raw_os_error)?, socket })
    }

    /// Fails if the spare has died since its birth.
    pub fn assign(self, record: &RecordName, listener: &UnixListener, directory: &File) -> io::Result<()> {
        send(&self.socket, record.to_string().as_bytes(), &[listener.as_fd(), directory.as_fd()])
    }
}

fn start_nursery() -> io::Result<net::UnixStream> {
    let (ours, theirs) = net::UnixStream::pair()?;
    // This path still leads to the running binary after an upgrade has replaced its file.
    let mut child = Command::new("/proc/self/exe")
        .arg0(keeper::NAME)
        .env_clear()
        .current_dir("/")
        .stdin(OwnedFd::from(theirs))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    tokio::spawn(async move { child.wait().await });
    Ok(ours)
}
