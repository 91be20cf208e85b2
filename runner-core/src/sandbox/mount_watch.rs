//! Tells a keeper whether bubblewrap gave up before it ran the command.
//!
//! Bubblewrap fails if a path is replaced or removed while it is being mounted, as git does with a ref or the index. It
//! then exits with 1, as the command might have. But once every mount is made, and before the command runs, it reads a
//! byte from its `--block-fd` and closes that. So a byte that was left unread shows that the command never ran.

use std::io::{self, Read, Write};
use std::os::fd::{OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, WaitId, WaitIdOptions, pidfd_open, waitid};

/// The number under which bubblewrap gets its end of the watch. The one before is for a terminal's step.
pub(crate) const DESCRIPTOR: RawFd = 4;
/// A keeper answers nobody while it waits, so after this long it takes the command to be running.
const PATIENCE: Duration = Duration::from_secs(5);
/// Bubblewrap's exit code when it fails by itself. One that was killed was meant to stop.
const GAVE_UP: i32 = 1;

/// The keeper's end of the watch.
pub(crate) struct MountWatch(UnixStream);

impl MountWatch {
    /// Returns a watch and bubblewrap's end of it, whose number is above [`DESCRIPTOR`].
    pub fn new() -> io::Result<(Self, OwnedFd)> {
        let (mut ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(PATIENCE))?;
        ours.write_all(b".")?;
        Ok((Self(ours), rustix::io::fcntl_dupfd_cloexec(theirs, DESCRIPTOR + 1)?))
    }

    /// Waits for the mounts, and says whether the child `bubblewrap` gave up on them. It is left to be waited for.
    pub fn has_failed(mut self, bubblewrap: Pid) -> bool {
        // A socket that is closed with data unread resets its peer.
        let is_unread = self.0.read_exact(&mut [0]).is_err_and(|error| error.kind() == io::ErrorKind::ConnectionReset);
        is_unread && exit_code(bubblewrap) == Some(GAVE_UP)
    }
}

/// Returns the code of a child that is about to exit.
fn exit_code(child: Pid) -> Option<i32> {
    let handle = pidfd_open(child, PidfdFlags::empty()).ok()?;
    poll(&mut [PollFd::new(&handle, PollFlags::IN)], Timespec::try_from(PATIENCE).ok().as_ref()).ok()?;
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    waitid(WaitId::Pid(child), options).ok()??.exit_status()
}
