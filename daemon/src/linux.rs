//! What this crate asks of Linux alone. What concerns processes is in `runner-core`.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::SocketAddr;
use std::path::{Path, PathBuf};

use nix::libc::{O_DIRECTORY, O_PATH};
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

/// A path that runs this very program, even after an upgrade has replaced its file.
pub const OWN_PROGRAM: &str = "/proc/self/exe";

/// Whether the file that this program was started from has been replaced or deleted.
pub fn is_own_program_replaced() -> bool {
    // The kernel answers from memory, so this does not wait for the file system that holds the program.
    fs::read_link(OWN_PROGRAM).is_ok_and(|program| program.as_os_str().as_encoded_bytes().ends_with(b" (deleted)"))
}

/// The address of a socket in the abstract namespace.
pub fn abstract_socket(name: &[u8]) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(name)
}

/// Makes everything durable that has been written to the file system that holds `path`.
pub fn sync_file_system(path: &Path) -> io::Result<()> {
    Ok(nix::unistd::syncfs(File::open(path)?)?)
}

/// Stays with a directory wherever that is moved.
pub struct DirectoryHandle(File);

impl DirectoryHandle {
    pub fn open(path: &Path) -> io::Result<Self> {
        File::options().read(true).custom_flags(O_PATH | O_DIRECTORY).open(path).map(Self)
    }

    /// Where the directory is now. The kernel answers from memory, so this does not wait for a hung file system.
    pub fn path(&self) -> io::Result<PathBuf> {
        fs::read_link(format!("/proc/self/fd/{}", self.0.as_raw_fd()))
    }
}

/// Hears when a name leaves a directory, or the directory is itself moved.
pub struct RemovalWatch(pipe::Receiver);

impl RemovalWatch {
    pub fn new(directory: &Path) -> io::Result<Self> {
        let inotify = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC)?;
        let removals = AddWatchFlags::IN_DELETE | AddWatchFlags::IN_MOVED_FROM | AddWatchFlags::IN_MOVE_SELF;
        inotify.add_watch(directory, removals)?;
        pipe::Receiver::from_owned_fd_unchecked(inotify.as_fd().try_clone_to_owned()?).map(Self)
    }

    /// Waits for the next removal. Which name went is not told: looking is as cheap as parsing the event.
    pub async fn next(&mut self) -> io::Result<()> {
        self.0.read(&mut [0; 512]).await.map(|_length| ())
    }
}
