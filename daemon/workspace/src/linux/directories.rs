//! The quick ways to open and to list a directory, which a walk of a large workspace does thousands of times.

use std::ffi::{OsStr, OsString};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{self, FileType, Mode, OFlags, RawDir, ResolveFlags, SeekFrom};
use rustix::io::Errno;

use crate::directory::Directory;

/// One read of a directory gives up to this much, which is about a thousand entries.
const LISTING_BYTES: usize = 32 << 10;

/// Opens `path` in one call that follows no symlink. Returns `None` where that call cannot be made: before Linux 5.6,
/// and under filters that do not know it.
pub(crate) fn open_without_links(parent: &Directory, path: &Path, flags: OFlags) -> Option<io::Result<OwnedFd>> {
    match fs::openat2(parent, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
        Err(Errno::NOSYS | Errno::PERM) => None,
        opened => Some(opened.map_err(Into::into)),
    }
}

/// Reads the name and the kind of each entry but `.` and `..`. Some file systems give every kind as unknown.
pub(crate) fn read_entries(directory: &Directory) -> io::Result<Vec<(OsString, FileType)>> {
    fs::seek(directory, SeekFrom::Start(0))?;
    let mut buffer = [MaybeUninit::uninit(); LISTING_BYTES];
    let mut reader = RawDir::new(directory, &mut buffer);
    let mut entries = Vec::new();
    while let Some(entry) = reader.next() {
        let entry = match entry {
            Err(Errno::INTR) => continue,
            // The directory has been removed.
            Err(Errno::NOENT) => break,
            entry => entry?,
        };
        let name = entry.file_name().to_bytes();
        if !matches!(name, b"." | b"..") {
            entries.push((OsStr::from_bytes(name).to_owned(), entry.file_type()));
        }
    }
    Ok(entries)
}
