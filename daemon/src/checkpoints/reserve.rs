//! Holds back a little of the state directory's disk, so that a rewind can run after an agent has filled it.
//!
//! A rewind deletes nothing, so on one disk it frees nothing. It needs room for its records, for the quarantine's
//! directories and for the files that it brings back.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use nix::fcntl::posix_fallocate;
use nix::sys::statvfs::statvfs;

use crate::layout::Layout;

/// How much of a disk is held back.
#[derive(Clone, Copy)]
struct Room {
    bytes: u64,
    inodes: u64,
}

const RESERVE: Room = Room { bytes: 4 << 20, inodes: 32 };
/// The file that holds the bytes. The others are empty.
const BALLAST: &str = "ballast";

/// Takes the room, unless it is taken already or the disk cannot spare it. This blocks.
pub fn fill(layout: &Layout) {
    let reserve = layout.reserve();
    let is_whole = reserve.join(BALLAST).metadata().is_ok_and(|ballast| ballast.len() == RESERVE.bytes);
    if !is_whole
        && !is_short_of_room(layout.root())
        && let Err(error) = make(&reserve)
    {
        tracing::debug!(%error, "ROOM_NOT_RESERVED");
    }
}

/// Gives the room back if the disk is short of it. This blocks.
pub fn release_if_needed(layout: &Layout) {
    if is_short_of_room(layout.root()) {
        let _ = fs::remove_dir_all(layout.reserve());
    }
}

/// Whether the disk of `path` has less than twice the reserve free. A disk that counts no blocks or inodes has enough.
pub fn is_short_of_room(path: &Path) -> bool {
    let lacks_bytes = statvfs(path).is_ok_and(|disk| {
        disk.blocks() > 0 && disk.blocks_available().saturating_mul(disk.fragment_size()) < 2 * RESERVE.bytes
    });
    lacks_bytes || lacks_inodes(path)
}

/// Whether the disk of `path` has less than twice the reserve's inodes free.
pub(super) fn lacks_inodes(path: &Path) -> bool {
    statvfs(path).is_ok_and(|disk| disk.files() > 0 && disk.files_available() < 2 * RESERVE.inodes)
}

fn make(reserve: &Path) -> io::Result<()> {
    // The state directory itself is not made again, if it has been deleted.
    match fs::create_dir(reserve) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
        Ok(()) | Err(_) => {}
    }
    for number in 0..RESERVE.inodes {
        File::create(reserve.join(number.to_string()))?;
    }
    Ok(posix_fallocate(File::create(reserve.join(BALLAST))?, 0, RESERVE.bytes as _)?)
}
