//! What a watch must know of file systems. Another machine or a FUSE server changes files with no
//! event, and so does mounting one.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::directory::Directory;

/// The `statfs` types whose files change only through this kernel's calls: ext4, XFS, Btrfs, F2FS,
/// tmpfs and overlayfs. ZFS is not among them, since a rollback has no event.
const LOCAL_TYPES: [u32; 6] = [0xEF53, 0x5846_5342, 0x9123_683E, 0xF2F5_2010, 0x0102_1994, 0x794C_7630];
/// How the mount table escapes these bytes in a path. The backslash must be undone last.
const ESCAPES: [(&str, &str); 4] = [("\\040", " "), ("\\011", "\t"), ("\\012", "\n"), ("\\134", "\\")];

/// The mount points inside a workspace, and a handle that tells when the mount table changes.
pub(crate) struct Mounts {
    table: File,
    points: Vec<PathBuf>,
}

impl Mounts {
    /// Reads the mount points inside `root`, which is at `path`. Returns `None` unless `root` lies on a local file
    /// system.
    pub fn beneath(path: &Path, root: &Directory) -> Option<Self> {
        if !LOCAL_TYPES.contains(&(rustix::fs::fstatfs(root).ok()?.f_type as u32)) {
            return None;
        }
        let mut table = File::open("/proc/self/mountinfo").ok()?;
        let mut text = Vec::new();
        table.read_to_end(&mut text).ok()?;
        let point = |line: &[u8]| {
            let escaped = line.split_str(" ").nth(4)?.to_vec();
            let point = ESCAPES.iter().fold(escaped, |point, (escape, byte)| point.replace(escape, byte));
            let inside = Path::new(OsStr::from_bytes(&point)).strip_prefix(path).ok()?;
            inside.file_name().map(|_| inside.to_owned())
        };
        Some(Self { table, points: text.lines().filter_map(point).collect() })
    }

    /// Where something is mounted inside the workspace, relative to it.
    pub fn points(&self) -> impl Iterator<Item = &Path> {
        self.points.iter().map(PathBuf::as_path)
    }

    /// Whether anything has been mounted or unmounted, anywhere, since the table was opened.
    pub fn have_changed(&self) -> bool {
        poll(&mut [PollFd::new(&self.table, PollFlags::PRI)], Some(&Timespec::default())) != Ok(0)
    }
}
