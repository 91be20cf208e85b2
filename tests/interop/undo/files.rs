//! Random changes to a workspace, and pictures of it, for the model test.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use fastrand::Rng;
use grinta_workspace::Limits;

/// The limits are small, so that files of each class are quick to make.
pub const LIMITS: Limits = Limits { file_bytes: 1300 << 10, ignored_file_bytes: 2000, files: 40, total_bytes: 2 << 20 };
/// Files are tiny, past the limit on ignored files, too large to save on a nearly full disk, or past the limit on a file.
const SIZES: [usize; 12] = [0, 10, 10, 10, 10, 10, 10, 5000, 5000, 5000, 1100 << 10, 1400 << 10];
/// The names are few, so that files, directories and links keep taking each other's places.
const NAMES: [&str; 4] = ["a", "b", "out", "x.log"];
const IGNORE_RULES: [&str; 5] = ["out/", "*.log", "app.db*", "b", "!a"];

/// Files that are always small and never ignored, so that nothing excuses a rewind from restoring them.
pub const SOURCES: [&str; 2] = ["src/lib.rs", "src/main.rs"];
/// Files in a directory that is always ignored. Only a file tool changes them, so they too must be restored.
pub const VENDORED: [&str; 2] = ["vendor/patched", "vendor/added"];
/// A database and its log.
pub const DATABASE: [&str; 2] = ["app.db", "app.db-wal"];

/// What is at one path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Entry {
    pub mode: u32,
    /// The checksum of a file's bytes, or of a link's target.
    pub content: u32,
}

impl Entry {
    pub fn is_directory(self) -> bool {
        self.mode & 0o170_000 == 0o040_000
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:o} {:08x}", self.mode, self.content)
    }
}

/// Every entry beneath a directory, by its relative path.
pub type Picture = BTreeMap<PathBuf, Entry>;

pub fn picture(root: &Path) -> Picture {
    let mut picture = Picture::new();
    let mut pending = vec![root.to_owned()];
    while let Some(directory) = pending.pop() {
        for entry in fs::read_dir(directory).into_iter().flatten() {
            let path = entry.unwrap().path();
            let metadata = path.symlink_metadata().unwrap();
            let content = if metadata.is_dir() {
                pending.push(path.clone());
                0
            } else if metadata.is_symlink() {
                crc32fast::hash(path.read_link().unwrap().as_os_str().as_bytes())
            } else {
                crc32fast::hash(&fs::read(&path).unwrap())
            };
            picture.insert(path.strip_prefix(root).unwrap().to_owned(), Entry { mode: metadata.mode(), content });
        }
    }
    picture
}

/// A file that not even root can change, until this is dropped.
pub struct Immutable(PathBuf);

impl Immutable {
    /// Returns `None` if there is no file at `path`.
    pub fn make(path: PathBuf) -> Option<Self> {
        path.is_file().then(|| {
            assert!(Command::new("chattr").arg("+i").arg(&path).status().unwrap().success());
            Self(path)
        })
    }
}

impl Drop for Immutable {
    fn drop(&mut self) {
        let _ = Command::new("chattr").arg("-i").arg(&self.0).status();
    }
}

/// Makes a workspace in which `vendor` is ignored.
pub fn furnish(root: &Path, rng: &mut Rng) {
    fs::create_dir_all(root.join("src")).unwrap();
    fs::create_dir_all(root.join("vendor")).unwrap();
    fs::write(root.join(".gitignore"), "/vendor/\n").unwrap();
    write(&root.join(VENDORED[0]), 10, rng);
    for _ in 0..8 {
        change(root, rng);
    }
}

/// Writes `size` bytes that do not compress, and that no other file has.
pub fn write(path: &Path, size: usize, rng: &mut Rng) {
    let mut bytes = vec![0; size];
    rng.fill(&mut bytes);
    fs::write(path, bytes).unwrap();
}

/// Makes one change, as a shell command or a person might.
pub fn change(root: &Path, rng: &mut Rng) {
    let size = rng.choice(SIZES).unwrap();
    match rng.u8(..10) {
        0..2 => write(&root.join(rng.choice(SOURCES).unwrap()), 10, rng),
        2 => {
            let rules: Vec<_> = IGNORE_RULES.into_iter().filter(|_| rng.bool()).collect();
            fs::write(root.join(".gitignore"), format!("/vendor/\n{}", rules.join("\n"))).unwrap();
        }
        3 => write(&root.join(rng.choice(DATABASE).unwrap()), size, rng),
        4 if rng.bool() => remove(&root.join(DATABASE[1])),
        _ => change_anywhere(&place(root, rng), size, rng),
    }
}

fn change_anywhere(path: &Path, size: usize, rng: &mut Rng) {
    let choice = rng.u8(..8);
    if choice == 0 && path.symlink_metadata().is_ok_and(|found| !found.is_symlink()) {
        fs::set_permissions(path, Permissions::from_mode(rng.choice([0o700, 0o755, 0o555]).unwrap())).unwrap();
        return;
    }
    remove(path);
    match choice {
        0 | 1 => {}
        2 => fs::create_dir(path).unwrap(),
        3 => symlink(rng.choice(NAMES).unwrap(), path).unwrap(),
        _ => write(path, size, rng),
    }
}

/// Picks a random path, and makes its parents real directories.
fn place(root: &Path, rng: &mut Rng) -> PathBuf {
    let mut path = root.to_owned();
    for _ in 0..rng.usize(..3) {
        path.push(rng.choice(NAMES).unwrap());
        if !path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            remove(&path);
            fs::create_dir(&path).unwrap();
        }
    }
    path.join(rng.choice(NAMES).unwrap())
}

fn remove(path: &Path) {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).unwrap(),
        Ok(_) => fs::remove_file(path).unwrap(),
        Err(_) => {}
    }
}
