//! A handle on one directory. No symlink is followed, so whatever is reached from a handle lies
//! beneath it.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use crate::linux;
use crate::scope::split;

const OPEN_DIRECTORY: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);
const OPEN_FILE: OFlags = OFlags::NOFOLLOW
    // Opening a FIFO must not wait for its other end.
    .union(OFlags::NONBLOCK)
    .union(OFlags::NOCTTY)
    .union(OFlags::CLOEXEC);
/// The permission bits that let a directory's owner list it, enter it and change it.
pub(crate) const OWNER_PERMISSIONS: u32 = 0o700;
pub(crate) const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// An open directory. Its methods take single names or relative paths, and never follow a symlink.
#[derive(Debug)]
pub(crate) struct Directory(OwnedFd);

/// The part of a file's `stat` that a write, a `chmod` or a replacement changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub size: u64,
    pub modified_ns: i64,
    /// The ctime, which no program can set, in nanoseconds since the epoch.
    pub changed_ns: i64,
    pub inode: u64,
    pub mode: u32,
    /// How many names (hard links) the file has.
    pub links: u32,
}

impl Stamp {
    pub fn of(file: impl AsFd) -> io::Result<Self> {
        Ok(fs::fstat(file)?.into())
    }

    /// Stamps the entry at `path` without following a final symlink. Returns `None` if it is missing or cannot be
    /// reached.
    pub fn at(path: &Path) -> Option<Self> {
        fs::lstat(path).ok().map(Self::from)
    }

    pub fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.mode)
    }

    pub fn permissions(&self) -> u32 {
        self.mode & 0o7777
    }
}

impl From<fs::Stat> for Stamp {
    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between platforms")]
    fn from(stat: fs::Stat) -> Self {
        let nanos = |seconds: i64, rest| seconds.wrapping_mul(NANOS_PER_SECOND).wrapping_add(rest);
        Self {
            size: stat.st_size as u64,
            modified_ns: nanos(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            changed_ns: nanos(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
            inode: stat.st_ino as u64,
            mode: stat.st_mode as u32,
            links: stat.st_nlink as u32,
        }
    }
}

impl Directory {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(fs::open(path, OPEN_DIRECTORY, Mode::empty())?))
    }

    /// Opens the subdirectory `name`. A symlink is an error.
    pub fn child(&self, name: &OsStr) -> io::Result<Self> {
        Ok(Self(fs::openat(self, name, OPEN_DIRECTORY | OFlags::NOFOLLOW, Mode::empty())?))
    }

    /// Opens the directory at a relative path that has no `..` in it, one name at a time.
    pub fn descend(&self, path: &Path) -> io::Result<Self> {
        let mut names = path.iter();
        let first = self.child(names.next().unwrap_or(OsStr::new(".")))?;
        names.try_fold(first, |directory, name| directory.child(name))
    }

    /// Does what [`Self::descend`] does, in one call however deep `path` is. The directories on the way need not be
    /// readable, and the path must be short enough for the kernel.
    pub fn reach(&self, path: &Path) -> io::Result<Self> {
        let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
        match linux::open_without_links(self, path, OPEN_DIRECTORY) {
            Some(opened) => opened.map(Self),
            None => self.descend(path),
        }
    }

    /// Opens a child, which is first created with `permissions` if it is missing.
    pub fn ensure_child(&self, name: &OsStr, permissions: u32) -> io::Result<Self> {
        match fs::mkdirat(self, name, Mode::RWXU) {
            Err(Errno::EXIST) => return self.child(name),
            created => created?,
        }
        let child = self.child(name)?;
        let inherited = Stamp::of(&child)?.mode & Mode::SGID.bits();
        set_permissions(&child, permissions | inherited)?;
        self.sync()?;
        Ok(child)
    }

    /// Opens the directory at a relative path, creating each missing one with `permissions`.
    pub fn ensure_path(&self, path: &Path, permissions: u32) -> io::Result<Self> {
        path.iter().try_fold(self.child(".".as_ref())?, |parent, name| parent.ensure_child(name, permissions))
    }

    /// Lists the names and kinds of the entries, sorted by name.
    pub fn list(&self) -> io::Result<Vec<(OsString, FileType)>> {
        // A directory that may be read but not entered must fail here as a whole, and not at each entry.
        self.stamp(".".as_ref())?;
        let mut entries = linux::read_entries(self)?;
        for (name, kind) in entries.iter_mut().filter(|(_, kind)| *kind == FileType::Unknown) {
            *kind = self.stamp(name)?.map_or(FileType::Unknown, |stamp| stamp.kind());
        }
        // What is still unknown has vanished.
        entries.retain(|(_, kind)| *kind != FileType::Unknown);
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(entries)
    }

    /// Stamps the entry `name`. Returns `None` if there is no such entry.
    pub fn stamp(&self, name: &OsStr) -> io::Result<Option<Stamp>> {
        match fs::statat(self, name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(stat) => Ok(Some(stat.into())),
            Err(Errno::NOENT) => Ok(None),
            Err(errno) => Err(errno.into()),
        }
    }

    pub fn read_link(&self, name: &OsStr) -> io::Result<OsString> {
        Ok(OsString::from_vec(fs::readlinkat(self, name, Vec::new())?.into_bytes()))
    }

    /// Opens a regular file, and gives its stamp as of before the first read.
    pub fn open_file(&self, name: &OsStr, access: OFlags) -> io::Result<(File, Stamp)> {
        let file = File::from(fs::openat(self, name, access | OPEN_FILE, Mode::empty())?);
        let stamp = Stamp::of(&file)?;
        if stamp.kind() != FileType::RegularFile {
            return Err(io::Error::other("not a regular file"));
        }
        Ok((file, stamp))
    }

    /// Opens the regular file at a relative path for reading.
    pub fn file_at(&self, path: &Path) -> io::Result<(File, Stamp)> {
        let (parent, name) = split(path);
        self.descend(parent)?.open_file(name, OFlags::RDONLY)
    }

    /// Creates a file that only its owner can read. The name must be free.
    pub fn create_file(&self, name: &OsStr) -> io::Result<File> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OPEN_FILE;
        Ok(fs::openat(self, name, flags, Mode::RUSR | Mode::WUSR)?.into())
    }

    pub fn rename(&self, from: &OsStr, to: &OsStr) -> io::Result<()> {
        Ok(fs::renameat(self, from, self, to)?)
    }

    pub fn remove_file(&self, name: &OsStr) -> io::Result<()> {
        Ok(fs::unlinkat(self, name, AtFlags::empty())?)
    }

    /// Makes the directory's entries durable.
    pub fn sync(&self) -> io::Result<()> {
        match fs::fsync(self) {
            // Some network and FUSE file systems cannot sync a directory.
            Ok(()) | Err(Errno::INVAL) => Ok(()),
            Err(errno) => Err(errno.into()),
        }
    }
}

impl AsFd for Directory {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// How many more bytes an ordinary user can write on a file system. If it does not say, there is taken to be room.
pub(crate) fn free_bytes(disk: rustix::io::Result<fs::StatVfs>) -> u64 {
    disk.ok().filter(|disk| disk.f_blocks > 0).map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// Sets the permission bits of an open file or directory, where its file system has any.
pub(crate) fn set_permissions(file: impl AsFd, permissions: u32) -> io::Result<()> {
    match fs::fchmod(file, Mode::from_raw_mode(permissions)) {
        // FAT and some mounts of other systems' disks have no modes to set.
        Ok(()) | Err(Errno::PERM | Errno::NOTSUP) => Ok(()),
        Err(errno) => Err(errno.into()),
    }
}
