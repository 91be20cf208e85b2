//! Mounts and fills the small disk under a site's state directory.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Instant;

use nix::mount::{MntFlags, umount2};

pub struct Disk {
    path: PathBuf,
    /// Each time that it was filled, oldest first.
    spells: Mutex<Vec<Spell>>,
}

struct Spell {
    filled_at: Instant,
    freed_at: Option<Instant>,
}

impl Disk {
    pub fn mount(path: PathBuf) -> Self {
        crate::namespace::mount_tmpfs(&path, "size=24m");
        Self { path, spells: Mutex::default() }
    }

    /// Takes all the free space that the disk has now.
    pub fn fill(&self) {
        if !self.is_filled() {
            self.spells.lock().unwrap().push(Spell { filled_at: Instant::now(), freed_at: None });
        }
        let mut filler = File::options().create(true).append(true).open(self.path.join("filler")).unwrap();
        while filler.write_all(&[0; 1 << 16]).is_ok() {}
    }

    pub fn is_filled(&self) -> bool {
        self.spells.lock().unwrap().last().is_some_and(|spell| spell.freed_at.is_none())
    }

    pub fn was_filled_between(&self, start: Instant, end: Instant) -> bool {
        let overlaps = |spell: &Spell| spell.filled_at <= end && spell.freed_at.is_none_or(|freed| freed >= start);
        self.spells.lock().unwrap().iter().any(overlaps)
    }

    pub fn free(&self) {
        if self.is_filled() {
            fs::remove_file(self.path.join("filler")).unwrap();
            self.spells.lock().unwrap().last_mut().unwrap().freed_at = Some(Instant::now());
        }
    }

    pub fn unmount(&self) {
        umount2(&self.path, MntFlags::MNT_DETACH).unwrap();
    }
}
