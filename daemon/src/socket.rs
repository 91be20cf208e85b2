//! The daemon's socket. Only the holder of the daemon's lock comes here, so whatever stands at the
//! socket's path is its own or is stale.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use futures::Stream;
use grinta_proto::Endpoint;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use tokio::net::{UnixListener, UnixStream};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::blocking;
use crate::linux::RemovalWatch;
use crate::state_directory::StateDirectory;

/// How long to leave the listener alone when the process is out of descriptors.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);
/// The state directory is looked at this long after a name has left it, so that an `rm -r` of it can end first.
const REMOVAL_DELAY: Duration = Duration::from_millis(100);

pub struct Socket {
    endpoint: Endpoint,
    listener: UnixListener,
    directory: StateDirectory,
    removals: Option<RemovalWatch>,
    /// When to look at what a removal has left of the state directory.
    look_at: Option<Instant>,
    /// Fires if the state directory is lost.
    lost: CancellationToken,
    /// Given up for a client when no other descriptor is left, so that someone can still look, and stop sessions.
    spare: Option<File>,
}

impl Socket {
    pub fn bind(endpoint: &Endpoint, directory: StateDirectory) -> io::Result<Self> {
        let removals = RemovalWatch::new(endpoint.state_dir());
        if let Err(error) = &removals {
            tracing::warn!(%error, "the socket will not come back if it is deleted");
        }
        Ok(Self {
            endpoint: endpoint.clone(),
            listener: listen(endpoint)?,
            directory,
            removals: removals.ok(),
            look_at: None,
            lost: CancellationToken::new(),
            spare: None,
        })
    }

    /// Gives a token that fires if the state directory is deleted or moved while connections are being accepted.
    pub fn directory_lost(&self) -> CancellationToken {
        self.lost.clone()
    }

    /// Gives the clients as they connect. It binds again whenever the socket is deleted: the lock would keep a new
    /// daemon from starting, and nobody could reach this one.
    pub fn connections(self) -> impl Stream<Item = io::Result<UnixStream>> {
        futures::stream::unfold(self, |mut socket| async move { Some((Ok(socket.accept().await), socket)) })
    }

    async fn accept(&mut self) -> UnixStream {
        let mut has_warned = false;
        loop {
            match self.try_accept().await {
                Ok(Some(stream)) => return stream,
                Ok(None) => {}
                Err(error) => {
                    if !has_warned {
                        tracing::warn!(%error, "cannot accept connections");
                    }
                    has_warned = true;
                    tokio::time::sleep(ACCEPT_BACKOFF).await;
                }
            }
        }
    }

    /// Gives `None` if it was not a client that ended the wait.
    async fn try_accept(&mut self) -> io::Result<Option<UnixStream>> {
        if self.spare.is_none() {
            self.spare = File::open("/dev/null").ok();
        }
        let removal = async {
            match &mut self.removals {
                Some(removals) => removals.next().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            accepted = self.listener.accept() => match accepted {
                Ok((stream, _)) => Ok(Some(stream)),
                Err(error) => self.accept_with_spare().await.map(Some).ok_or(error),
            },
            removal = removal => {
                self.look_at = Some(Instant::now() + REMOVAL_DELAY);
                removal.map(|()| None)
            }
            () = sleep_until(self.look_at.unwrap_or_else(Instant::now)), if self.look_at.is_some() => {
                self.look_at = None;
                blocking::in_place(|| self.look_after_removal()).map(|()| None)
            }
        }
    }

    async fn accept_with_spare(&mut self) -> Option<UnixStream> {
        // Linux says that no descriptor is left before it looks for a client.
        let waiting = poll(&mut [PollFd::new(self.listener.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO).ok()?;
        if waiting == 0 || self.spare.is_none() {
            return None;
        }
        self.spare = None;
        let (stream, _) = self.listener.accept().await.ok()?;
        Some(stream)
    }

    fn look_after_removal(&mut self) -> io::Result<()> {
        if self.directory.is_lost() {
            self.lost.cancel();
        } else if !self.endpoint.socket().exists() {
            self.listener = listen(&self.endpoint)?;
            tracing::warn!("the socket was deleted, and has been made again");
        }
        Ok(())
    }
}

fn listen(endpoint: &Endpoint) -> io::Result<UnixListener> {
    let _ = fs::remove_file(endpoint.socket());
    let listener = UnixListener::bind(endpoint.address()?.path())?;
    // The daemon's umask has kept others out until now.
    fs::set_permissions(endpoint.socket(), Permissions::from_mode(0o600))?;
    Ok(listener)
}
