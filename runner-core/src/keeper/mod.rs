//! The keeper: the parent of one payload, and the subreaper of everything that it starts.
//!
//! While a keeper lives, every descendant stays its descendant, so `ECHILD` proves that none is
//! left. It signals nobody. It is started in the journal's directory, with a listening socket as
//! its stdin and its record's name as its argument, and lives for as long as that record does.

mod launch;
mod payload;
mod peer;

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;
use std::path::Path;

use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use self::payload::Payload;
use self::peer::Peer;
use crate::journal::RecordName;
use crate::process::{Identity, Process};
use crate::wire::Request;

/// A keeper's `argv[0]` and process name.
pub const NAME: &str = "grinta-keeper";

/// How often a keeper with no tree and no daemon looks whether its record is still there.
const ABANDONED_CHECK: Timespec = Timespec { tv_sec: 2, tv_nsec: 0 };

/// Runs the keeper and exits, if this process was started as one. Otherwise returns at once.
///
/// Every program that opens a [`Supervisor`](crate::Supervisor) must call this first thing in
/// `main`, before any thread starts.
pub fn run_if_invoked() {
    let mut arguments = std::env::args_os();
    if arguments.next().is_some_and(|name| name == NAME) {
        let record = arguments.next().unwrap_or_default();
        std::process::exit(i32::from(run(&record.to_string_lossy()).is_err()));
    }
}

fn run(record: &str) -> io::Result<()> {
    let name = RecordName::parse(record).ok_or(io::ErrorKind::InvalidInput)?;
    let signals = isolate()?;
    // Seen from other PID namespaces, where this keeper's pid means nothing.
    let directory = File::open(".")?;
    crate::lock::share(&directory, name.id.lock_offset(), 1)?;
    let listener = UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    let identity = Process::open(std::process::id())?.ok_or(io::ErrorKind::NotFound)?.stat.identity;

    // The daemon connected before this process existed, and asks once the record is written.
    // Nobody else is heard until then, so no status can say "empty" ahead of the payload.
    let mut first = Peer::new(listener.accept()?.0)?;
    let payload = match first.wait_for_request() {
        Ok(Request::Start(start)) => Payload::start(*start),
        _ => Payload::never_started(),
    };
    first.stream.set_nonblocking(true)?;
    listener.set_nonblocking(true)?;

    let mut keeper = Keeper { identity, listener, signals, payload, peers: vec![first] };
    keeper.serve(Path::new(record))?;
    std::fs::remove_file(name.id.socket())
}

/// Sheds what was inherited from the daemon, so that none of it reaches the payload.
#[allow(unsafe_code)]
fn isolate() -> io::Result<SignalFd> {
    portable_pty::unix::close_random_fds();
    SigSet::all().thread_block()?;
    // Not through glibc, whose `posix_spawn` ignores two signals that its `sigaction` refuses.
    let default = [0_u64; 4];
    for signal in 1..=64_usize {
        // SAFETY: all zeroes is the kernel's `sigaction` for the default disposition, which runs
        // no code of ours, and the old action is not asked for.
        unsafe { libc::syscall(libc::SYS_rt_sigaction, signal, default.as_ptr(), 0_usize, size_of::<u64>()) };
    }
    rustix::process::setsid()?;
    nix::sys::prctl::set_child_subreaper(true)?;
    nix::sys::prctl::set_name(&std::ffi::CString::new(NAME)?)?;
    let heard = Signal::SIGCHLD | Signal::SIGTERM;
    Ok(SignalFd::with_flags(&heard, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?)
}

struct Keeper {
    identity: Identity,
    listener: UnixListener,
    signals: SignalFd,
    payload: Payload,
    peers: Vec<Peer>,
}

impl Keeper {
    fn serve(&mut self, record: &Path) -> io::Result<()> {
        // TERM cannot be obeyed while there is a tree to keep, but it is remembered, so that a
        // machine that is shutting down does not wait for keepers.
        let mut terminated = false;
        loop {
            while let Some(signal) = self.signals.read_signal()? {
                terminated |= signal.ssi_signo == Signal::SIGTERM as u32;
            }
            while let Ok((stream, _)) = self.listener.accept() {
                self.peers.extend(stream.set_nonblocking(true).and_then(|()| Peer::new(stream)));
            }
            self.peers.retain_mut(|peer| peer.receive(self.identity, &mut self.payload).is_ok());
            self.payload.advance();
            self.peers.iter_mut().for_each(|peer| peer.send(&self.payload));

            let unneeded = self.peers.is_empty() && self.payload.is_empty();
            if unneeded && (terminated || matches!(record.try_exists(), Ok(false))) {
                return Ok(());
            }
            self.wait(unneeded.then_some(&ABANDONED_CHECK))?;
        }
    }

    fn wait(&self, timeout: Option<&Timespec>) -> io::Result<()> {
        let mut interests = vec![PollFd::new(&self.signals, PollFlags::IN), PollFd::new(&self.listener, PollFlags::IN)];
        interests.extend(self.peers.iter().map(Peer::interest));
        interests.extend(self.payload.interests());
        match poll(&mut interests, timeout) {
            Ok(_) | Err(Errno::INTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}
