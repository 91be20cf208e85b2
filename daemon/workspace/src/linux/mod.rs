//! Every call of this crate that only Linux has. The other modules use POSIX alone.

mod attributes;
mod directories;
mod disk;
mod mounts;
mod notifier;

use rustix::time::{ClockId, clock_gettime};

pub(crate) use self::attributes::copy_attributes;
pub(crate) use self::directories::{open_without_links, read_entries};
pub(crate) use self::disk::{MountId, punch_hole, set_entry_permissions};
pub(crate) use self::mounts::Mounts;
pub(crate) use self::notifier::{Notifier, WatchId};
use crate::directory::{Directory, NANOS_PER_SECOND};

/// Reads the clock that the kernel stamps files with, in nanoseconds since the epoch. It lags the precise clock by up
/// to one tick.
pub(crate) fn file_clock_ns() -> i64 {
    let now = clock_gettime(ClockId::RealtimeCoarse);
    now.tv_sec * NANOS_PER_SECOND + now.tv_nsec
}

/// Waits until all that any program has written to the file system that holds `directory` is on disk.
pub(crate) fn sync_file_system(directory: &Directory) -> std::io::Result<()> {
    Ok(rustix::fs::syncfs(directory)?)
}
