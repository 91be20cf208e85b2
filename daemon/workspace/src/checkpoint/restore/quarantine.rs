//! Moves a file out of the workspace, under its own name, so that a restore deletes nothing.

use std::ffi::OsStr;
use std::io;
use std::path::Path;

use runner_core::crash::{self, Point};
use rustix::fs::{self, FileType, OFlags};
use rustix::io::Errno;

use crate::directory::{Directory, set_permissions};
use crate::scope::split;

const PRIVATE: u32 = 0o700;

/// Moves `path`, which is in `parent`, to the same path under `quarantine`.
pub(super) fn move_aside(parent: &Directory, path: &Path, quarantine: &Path) -> io::Result<()> {
    let name = split(path).1;
    let shelf = free_shelf(path, quarantine)?;
    match fs::renameat(parent, name, &shelf, name) {
        Err(Errno::XDEV) => {
            copy(parent, name, &shelf)?;
            parent.remove_file(name)?;
        }
        moved => moved?,
    }
    crash::point(Point::RestoreMovedAside);
    Ok(())
}

/// The directory for `path`. If a restore that was cut short has used the name, it is under `again-N`.
fn free_shelf(path: &Path, quarantine: &Path) -> io::Result<Directory> {
    let (parents, name) = split(path);
    let existing = quarantine.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(quarantine);
    let missing = quarantine.strip_prefix(existing).unwrap_or(quarantine);
    let top = Directory::open(existing)?.ensure_path(missing, PRIVATE)?;
    let mut parents_here = parents.to_owned();
    for attempt in 2.. {
        match top.ensure_path(&parents_here, PRIVATE) {
            Ok(shelf) if shelf.stamp(name)?.is_none() => return Ok(shelf),
            Err(error) if !matches!(Errno::from_io_error(&error), Some(Errno::NOTDIR | Errno::LOOP)) => {
                return Err(error);
            }
            Ok(_) | Err(_) => parents_here = Path::new(&format!("again-{attempt}")).join(parents),
        }
    }
    unreachable!("some name is free")
}

/// The copy is durable on return, as the original is about to be removed.
fn copy(parent: &Directory, name: &OsStr, shelf: &Directory) -> io::Result<()> {
    if parent.stamp(name)?.is_some_and(|stamp| stamp.kind() == FileType::Symlink) {
        fs::symlinkat(parent.read_link(name)?, shelf, name)?;
    } else {
        let (mut original, stamp) = parent.open_file(name, OFlags::RDONLY)?;
        let mut copy = shelf.create_file(name)?;
        io::copy(&mut original, &mut copy)?;
        set_permissions(&copy, stamp.permissions() & 0o777)?;
        copy.sync_all()?;
    }
    shelf.sync()
}
