//! The daemon's limit on open files. The usual 1,024 is for programs that use `select`, and is too few for hundreds
//! of sessions and their clients.

use std::io;
use std::time::Duration;

use nix::libc::{EMFILE, ENFILE};
use nix::sys::resource::{Resource::RLIMIT_NOFILE, getrlimit, setrlimit};

const WANTED: u64 = 1 << 16;
const SHORTAGE_RETRY: Duration = Duration::from_millis(100);

/// Puts the old limit back when it is dropped, for a successor that runs in this process.
pub struct Raised(Option<(u64, u64)>);

/// Call it once the supervisor has noted the limit that commands get.
pub fn raise() -> Raised {
    let before = getrlimit(RLIMIT_NOFILE).ok();
    Raised(before.filter(|&(soft, hard)| setrlimit(RLIMIT_NOFILE, WANTED.clamp(soft, hard), hard).is_ok()))
}

pub fn limit() -> usize {
    getrlimit(RLIMIT_NOFILE).map_or(WANTED, |(soft, _)| soft) as usize
}

pub fn is_shortage(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(EMFILE | ENFILE))
}

/// Blocks until a descriptor is free, where a failure would make a sound session look lost.
pub fn when_free<T>(open: impl Fn() -> io::Result<T>) -> io::Result<T> {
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
