//! The daemon's limit on open files. The usual 1,024 is for programs that use `select`, and is too few for hundreds
//! of sessions and their clients.

use std::io;
use std::time::Duration;

use nix::libc::{EMFILE, ENFILE};
use nix::sys::resource::{Resource::RLIMIT_NOFILE, getrlimit, setrlimit};

/// The soft limit is raised to this, or to the hard limit if that is lower.
const WANTED: u64 = 1 << 16;
/// How often an open that found no descriptor is tried again.
const SHORTAGE_RETRY: Duration = Duration::from_millis(100);

/// Puts the old limit back when it is dropped, for a successor that runs in this process.
pub struct Raised(Option<(u64, u64)>);

/// Raises the soft limit. Call it only after the supervisor has noted the limit that commands get.
pub fn raise() -> Raised {
    let Ok((soft, hard)) = getrlimit(RLIMIT_NOFILE) else { return Raised(None) };
    let is_raised = setrlimit(RLIMIT_NOFILE, WANTED.clamp(soft, hard), hard).is_ok();
    Raised(is_raised.then_some((soft, hard)))
}

/// How many descriptors the daemon may have open.
pub fn limit() -> usize {
    getrlimit(RLIMIT_NOFILE).map_or(WANTED, |(soft, _)| soft) as usize
}

/// Whether the process or the system has run out of descriptors.
pub fn is_shortage(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(EMFILE | ENFILE))
}

/// Repeats `open` until a descriptor is free. It is for where a failure would make a sound session look lost.
pub fn retry_if_out_of_descriptors<T>(open: impl Fn() -> io::Result<T>) -> io::Result<T> {
    loop {
        match open() {
            Err(error) if is_shortage(&error) => std::thread::sleep(SHORTAGE_RETRY),
            opened => return opened,
        }
    }
}

impl Drop for Raised {
    fn drop(&mut self) {
        if let Some((soft, hard)) = self.0 {
            let _ = setrlimit(RLIMIT_NOFILE, soft, hard);
        }
    }
}
