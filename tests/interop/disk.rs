//! A real file system whose free space a test can set.

use std::fs;
use std::path::PathBuf;

use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sys::statvfs::statvfs;

/// More than the space that checkpoints leave free.
pub const PLENTY: u64 = 1 << 30;

/// A tmpfs, which takes memory only for what is written to it. Dropping it unmounts it.
pub struct Disk {
    pub path: PathBuf,
}

impl Disk {
    pub fn mount(path: PathBuf) -> Self {
        Self::mount_with(path, &format!("size={PLENTY}"))
    }

    /// Mounts a disk with these options of tmpfs, such as `size=1m`.
    pub fn mount_with(path: PathBuf, options: &str) -> Self {
        fs::create_dir_all(&path).unwrap();
        mount(Some("tmpfs"), &path, Some("tmpfs"), MsFlags::empty(), Some(options)).expect("mounting needs root");
        Self { path }
    }

    pub fn used_bytes(&self) -> u64 {
        let disk = statvfs(&self.path).unwrap();
        (disk.blocks() - disk.blocks_free()) * disk.fragment_size()
    }

    /// Gives the disk this many inodes in all.
    pub fn limit_inodes(&self, inodes: u64) {
        let limit = format!("nr_inodes={inodes}");
        mount(None::<&str>, &self.path, None::<&str>, MsFlags::MS_REMOUNT, Some(&*limit)).unwrap();
    }

    /// Resizes the disk so that `free_bytes` are left.
    pub fn leave(&self, free_bytes: u64) {
        // A size of 0 would mean no limit.
        let size = format!("size={}", (self.used_bytes() + free_bytes).max(1));
        mount(None::<&str>, &self.path, None::<&str>, MsFlags::MS_REMOUNT, Some(&*size)).unwrap();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = umount2(&self.path, MntFlags::MNT_DETACH);
    }
}
