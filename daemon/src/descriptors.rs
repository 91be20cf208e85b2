//! The daemon's limit on open files. The usual 1,024 is for programs that use `select`, and is too few for hundreds
//! of sessions and their clients.

use nix::sys::resource::{Resource::RLIMIT_NOFILE, getrlimit, setrlimit};

const WANTED: u64 = 1 << 16;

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

impl Drop for Raised {
    fn drop(&mut self) {
        if let Some((soft, hard)) = self.0 {
            let _ = setrlimit(RLIMIT_NOFILE, soft, hard);
        }
    }
}
