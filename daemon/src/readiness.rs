//! Telling systemd that the daemon listens, as sd_notify(3) describes.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use crate::linux;

/// Tells the service manager that the daemon is ready, if one asked to be told.
pub fn announce() {
    if let Some(socket) = std::env::var_os("NOTIFY_SOCKET")
        && let Err(error) = send(&socket)
    {
        tracing::warn!(%error, "cannot tell the service manager that the daemon is ready");
    }
}

fn send(socket: &OsStr) -> io::Result<usize> {
    let address = match socket.as_bytes().strip_prefix(b"@") {
        Some(name) => linux::abstract_socket(name),
        None => SocketAddr::from_pathname(socket),
    };
    UnixDatagram::unbound()?.send_to_addr(b"READY=1", &address?)
}
