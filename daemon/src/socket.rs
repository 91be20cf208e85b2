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
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::net::{UnixListener, UnixStream};

/// How long to leave the listener alone when the process is out of descriptors.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

pub struct Socket {
    endpoint: Endpoint,
    listener: UnixListener,
    deletions: Option<pipe::Receiver>,
    /// Given up for a client when no other descriptor is left, so that someone can still look, and stop sessions.
    spare: Option<File>,
}

impl Socket {
    pub fn bind(endpoint: &Endpoint) -> io::Result<Self> {
        let deletions = watch_deletions(endpoint)
            .inspect_err(|error| tracing::warn!(%error, "the socket will not come back if it is deleted"))
            .ok();
        Ok(Self { endpoint: endpoint.clone(), listener: listen(endpoint)?, deletions, spare: None })
    }

    /// Binds again whenever the socket is deleted: the lock would keep a new daemon from starting,
    /// and nobody could reach this one.
    pub fn connections(self) -> impl Stream<Item = io::Result<UnixStream>> {
        futures::stream::unfold(self, |mut socket| async move { Some((Ok(socket.accept().await), socket)) })
    }

    async fn accept(&mut self) -> UnixStream {
        let mut has_warned = false;
        loop {
            self.spare = self.spare.take().or_else(|| File::open("/dev/null").ok());
            let deleted = async {
                let Some(deletions) = &mut self.deletions else { return std::future::pending().await };
                // Which name went does not matter: looking for the socket is as cheap as parsing it.
                deletions.read(&mut [0; 512]).await
            };
            let failure = tokio::select! {
                accepted = self.listener.accept() => match accepted {
                    Ok((stream, _)) => return stream,
                    Err(error) => match self.accept_with_spare().await {
                        Some(stream) => return stream,
                        None => Some(error),
                    },
                },
                deleted = deleted => deleted.and_then(|_| self.rebind()).err(),
            };
            if let Some(error) = failure {
                if !std::mem::replace(&mut has_warned, true) {
                    tracing::warn!(%error, "cannot accept connections");
                }
                tokio::time::sleep(ACCEPT_BACKOFF).await;
            }
        }
    }

    async fn accept_with_spare(&mut self) -> Option<UnixStream> {
        // Linux says that no descriptor is left before it looks for a client.
        poll(&mut [PollFd::new(self.listener.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO)
            .ok()
            .filter(|ready| *ready > 0)?;
        drop(self.spare.take()?);
        Some(self.listener.accept().await.ok()?.0)
    }

    fn rebind(&mut self) -> io::Result<()> {
        if !self.endpoint.socket().exists() {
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

fn watch_deletions(endpoint: &Endpoint) -> io::Result<pipe::Receiver> {
    let inotify = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC)?;
    inotify.add_watch(endpoint.state_dir(), AddWatchFlags::IN_DELETE | AddWatchFlags::IN_MOVED_FROM)?;
    pipe::Receiver::from_owned_fd_unchecked(inotify.as_fd().try_clone_to_owned()?)
}
