//! Moves a file out of the workspace under its own name, so that a restore deletes nothing, and finds it there again.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use runner_core::crash::{self, Point};
use rustix::fs::{self, FileType};
use rustix::io::Errno;

use super::access::open_to_read;
use super::apply::{STAGING, examine};
use crate::checkpoint::manifest::Node;
use crate::directory::{Directory, OWNER_PERMISSIONS, set_permissions};
use crate::scope::split;
use crate::staged::Staged;

/// A copy is made in pieces of this size. A piece of NULs becomes a hole.
const PIECE_BYTES: usize = 64 << 10;

/// Moves `path`, which is in `parent`, to the same path under `quarantine`.
pub(super) fn move_aside(parent: &Directory, path: &Path, quarantine: &Path) -> io::Result<()> {
    let (_, name) = split(path);
    move_entry(parent, name, &free_shelf(path, quarantine)?)?;
    crash::point(Point::RestoreMovedAside);
    Ok(())
}

/// Opens the directory in which `quarantine` keeps `path`, if what it has there is exactly `wanted`.
pub(super) fn shelf_with(quarantine: &Path, path: &Path, wanted: &Option<Node>) -> Option<Directory> {
    let (parents, name) = split(path);
    let shelf = Directory::open(quarantine).ok()?.descend(parents).ok()?;
    let found = examine(&shelf, name, path).ok()?;
    Node::are_alike(&found, wanted).then_some(shelf)
}

/// Moves the file or symlink `name` to another directory. Between mounts it is copied, durably, and then removed.
pub(super) fn move_entry(from: &Directory, name: &OsStr, to: &Directory) -> io::Result<()> {
    match fs::renameat(from, name, to, name) {
        Err(Errno::XDEV) => {
            stage_copy(from, name, to)?.install(name)?;
            to.sync()?;
            from.remove_file(name)
        }
        moved => Ok(moved?),
    }
}

/// Opens the directory to move `path` into. If a restore that was cut short has used the name, it is under `again-N`.
fn free_shelf(path: &Path, quarantine: &Path) -> io::Result<Directory> {
    let (parents, name) = split(path);
    let existing = quarantine.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(quarantine);
    let missing = quarantine.strip_prefix(existing).unwrap_or(quarantine);
    let top = Directory::open(existing)?.ensure_path(missing, OWNER_PERMISSIONS)?;

    let mut parents_here = parents.to_owned();
    for attempt in 2.. {
        match top.ensure_path(&parents_here, OWNER_PERMISSIONS) {
            Ok(shelf) if shelf.stamp(name)?.is_none() => return Ok(shelf),
            Err(error) if !matches!(Errno::from_io_error(&error), Some(Errno::NOTDIR | Errno::LOOP)) => {
                return Err(error);
            }
            Ok(_) | Err(_) => parents_here = Path::new(&format!("again-{attempt}")).join(parents),
        }
    }
    unreachable!("some name is free")
}

fn stage_copy<'a>(from: &Directory, name: &OsStr, to: &'a Directory) -> io::Result<Staged<'a>> {
    let _ = to.remove_file(STAGING.as_ref());
    if from.stamp(name)?.is_some_and(|stamp| stamp.kind() == FileType::Symlink) {
        return Staged::symlink(to, STAGING.as_ref(), &from.read_link(name)?);
    }

    let (original, stamp) = open_to_read(from, name)?;
    let (staged, copy) = Staged::file(to, STAGING.as_ref())?;
    copy_sparsely(&original, &copy)?;
    set_permissions(&copy, stamp.permissions() & 0o777)?;
    copy.sync_all()?;
    Ok(staged)
}

/// A sparse file that came back with its holes filled might no longer fit on the disk that it left.
fn copy_sparsely(original: &File, copy: &File) -> io::Result<()> {
    let mut piece = Vec::with_capacity(PIECE_BYTES);
    let mut length = 0;
    while original.take(PIECE_BYTES as u64).read_to_end(&mut piece)? > 0 {
        if piece.iter().any(|&byte| byte != 0) {
            copy.write_all_at(&piece, length)?;
        }
        length += piece.len() as u64;
        piece.clear();
    }
    copy.set_len(length)
}
