//! Mounts and fills the small disk under a site's state directory.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use nix::mount::{MntFlags, umount2};

pub struct Disk(PathBuf);

impl Disk {
    pub fn mount(path: PathBuf) -> Self {
        crate::namespace::mount_tmpfs(&path, "size=24m");
        Self(path)
    }

    /// Takes all the free space that the disk has now.
    pub fn fill(&self) {
        let mut filler = File::options().create(true).append(true).open(self.0.join("filler")).unwrap();
        while filler.write_all(&[0; 1 << 16]).is_ok() {}
    }

    pub fn is_filled(&self) -> bool {
        self.0.join("filler").exists()
    }

    pub fn free(&self) {
        let _ = fs::remove_file(self.0.join("filler"));
    }

    pub fn unmount(&self) {
        umount2(&self.0, MntFlags::MNT_DETACH).unwrap();
    }
}
