//! What differs between operating systems: how long a socket's path may be, and how to reach a longer one.

pub use self::system::{SOCKET_PATH_BYTES, short_path};

#[cfg(target_os = "linux")]
mod system {
    use std::fs::File;
    use std::os::fd::AsRawFd;
    use std::path::PathBuf;

    /// The longest path that a socket address holds.
    pub const SOCKET_PATH_BYTES: usize = 107;

    /// Returns a short path that names a directory for as long as it stays open.
    pub fn short_path(directory: &File) -> Option<PathBuf> {
        Some(format!("/proc/self/fd/{}", directory.as_raw_fd()).into())
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::fs::File;
    use std::path::PathBuf;

    /// The longest path that a socket address holds on macOS and the BSDs.
    pub const SOCKET_PATH_BYTES: usize = 103;

    /// Returns `None`, since only Linux lets a path go through an open directory.
    pub fn short_path(_directory: &File) -> Option<PathBuf> {
        None
    }
}
