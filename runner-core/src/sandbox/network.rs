//! A network namespace that several confined commands share, and that has only loopback.
//!
//! The process that holds it stays in the machine's network, so it alone can carry a connection from one to the other.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use nix::sched::{CloneFlags, setns};
use serde::{Deserialize, Serialize};

use super::steps::Step;
use crate::keeper::nursery;

/// A private network. It lasts for as long as this value or any process inside it does.
#[derive(Debug)]
pub struct PrivateNetwork {
    user: File,
    net: File,
}

/// How another process of the same user finds a [`PrivateNetwork`], for as long as its holder lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NetworkHandle {
    holder: u32,
    user: Namespace,
    net: Namespace,
}

/// One of the holder's open namespaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Namespace {
    descriptor: i32,
    inode: u64,
}

impl PrivateNetwork {
    /// Makes a network. Bubblewrap does that, since on some machines no other program may. This blocks.
    ///
    /// The error is [`io::ErrorKind::Interrupted`] if that child was killed, and so it is with [`Self::listen`].
    pub fn create(bubblewrap: &Path) -> io::Result<Self> {
        let mut command = Command::new(bubblewrap);
        command.args(["--unshare-user", "--unshare-net", "--ro-bind", "/", "/"]);
        command.args(["/bin/sh", "-c", "echo $$; read line"]).env_clear();
        let mut first = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;

        let mut pid = String::new();
        BufReader::new(first.stdout.take().expect("it is piped")).read_line(&mut pid)?;
        let open = |kind| File::open(format!("/proc/{}/ns/{kind}", pid.trim()));
        let network = open("user").and_then(|user| Ok(Self { user, net: open("net")? }));

        // This closes its input, and so ends it.
        let output = first.wait_with_output()?;
        if pid.is_empty() || (network.is_err() && was_killed(&output)) { Err(complaint(&output)) } else { network }
    }

    /// Returns the handle by which commands are put in this network.
    pub fn handle(&self) -> io::Result<NetworkHandle> {
        let name =
            |file: &File| io::Result::Ok(Namespace { descriptor: file.as_raw_fd(), inode: file.metadata()?.ino() });
        Ok(NetworkHandle { holder: std::process::id(), user: name(&self.user)?, net: name(&self.net)? })
    }

    /// Listens on a loopback address inside the network. This blocks.
    ///
    /// No process can come back from a user namespace, so a child goes in and passes the socket out.
    pub fn listen(&self, address: SocketAddr) -> io::Result<TcpListener> {
        let (ours, theirs) = UnixStream::pair()?;
        let argv = Step::Listen(self.handle()?, address).command_line();
        let output = Command::new(&argv[0]).args(&argv[1..]).env_clear().stdin(OwnedFd::from(theirs)).output()?;
        let (_, [socket]) = nursery::receive(&ours)?.ok_or_else(|| complaint(&output))?;
        Ok(socket.into())
    }

    /// Moves this process, which must have one thread, into the network. It does not allocate.
    pub(crate) fn enter(&self) -> nix::Result<()> {
        setns(&self.user, CloneFlags::CLONE_NEWUSER)?;
        setns(&self.net, CloneFlags::CLONE_NEWNET)
    }
}

impl NetworkHandle {
    /// Opens the network through its holder.
    pub(super) fn open(self) -> io::Result<PrivateNetwork> {
        Ok(PrivateNetwork { user: self.open_namespace(self.user)?, net: self.open_namespace(self.net)? })
    }

    fn open_namespace(self, namespace: Namespace) -> io::Result<File> {
        let path = format!("/proc/{}/fd/{}", self.holder, namespace.descriptor);
        // The holder's pid may have gone to another process.
        let is_same = |found: io::Result<std::fs::Metadata>| found.is_ok_and(|found| found.ino() == namespace.inode);
        let file = is_same(std::fs::metadata(&path)).then(|| File::open(&path)).transpose()?;
        file.filter(|file| is_same(file.metadata())).ok_or_else(|| io::Error::other("its network is gone"))
    }
}

/// Whether a signal ended the child. Bubblewrap reports one that ended its command as a shell does.
fn was_killed(output: &Output) -> bool {
    output.status.code().is_none_or(|code| code > 128)
}

fn complaint(output: &Output) -> io::Error {
    let stderr = String::from_utf8_lossy(&output.stderr);
    let kind = if was_killed(output) { io::ErrorKind::Interrupted } else { io::ErrorKind::Other };
    io::Error::new(kind, stderr.lines().next().map_or_else(|| output.status.to_string(), str::to_owned))
}

/// Lists the addresses of this machine's network interfaces.
#[allow(unsafe_code)]
pub fn own_addresses() -> io::Result<Vec<IpAddr>> {
    let mut list = std::ptr::null_mut();
    // SAFETY: the argument points to a place for the list's head.
    if unsafe { libc::getifaddrs(&raw mut list) } != 0 {
        return Err(io::Error::last_os_error());
    }

    let mut addresses = Vec::new();
    let mut next = list;
    // SAFETY: each link is null or points into the list, which is freed only below.
    while let Some(entry) = unsafe { next.as_ref() } {
        // SAFETY: an address is null or points into the list, at the structure that its family names.
        addresses.extend(unsafe {
            match entry.ifa_addr.as_ref().map(|address| i32::from(address.sa_family)) {
                Some(libc::AF_INET) => {
                    let address = entry.ifa_addr.cast::<libc::sockaddr_in>().read_unaligned();
                    Some(IpAddr::from(address.sin_addr.s_addr.to_ne_bytes()))
                }
                Some(libc::AF_INET6) => {
                    Some(IpAddr::from(entry.ifa_addr.cast::<libc::sockaddr_in6>().read_unaligned().sin6_addr.s6_addr))
                }
                _ => None,
            }
        });
        next = entry.ifa_next;
    }
    // SAFETY: the list came from `getifaddrs`, and nothing points into it any more.
    unsafe { libc::freeifaddrs(list) };
    Ok(addresses)
}
