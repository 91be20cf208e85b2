//! Snapshots: what the start of a long journal adds up to, so that only the rest need be read.
//!
//! Invariant: a snapshot is only a cache. It counts only for the program that wrote it and the file that it was made
//! from, and whatever is wrong with it costs a replay and nothing else.
//!
//! Its first line is `VERSION SEQ LEN CRC BODY_BYTES BODY_CRC TIE`, and the rest is the body. `TIE` is a hash of the
//! numbers before it, the program's identity, the journal's inode, and both ends of the journal's first `LEN` bytes.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};
use std::time::SystemTime;

use runner_core::crash::{self, Storing};
use runner_core::durable::Replacement;

use super::Position;
use crate::linux;

/// The version of the first line. A body needs none, since no other build of the program reads it.
const VERSION: u32 = 1;
/// A longer first line is not a snapshot's.
const HEADER_BYTES: u64 = 256;
/// This much of each end of the journal's covered part is compared whenever a snapshot is used.
const END_BYTES: u64 = 4 << 10;
/// No snapshot is written on a disk with less than this free. The room is better spent on the journal or a rewind.
const SPARED_DISK_BYTES: u64 = 128 << 20;

/// Held while a snapshot is opened, written or deleted, so that nobody finds one half replaced.
static FILES: Mutex<()> = Mutex::new(());

/// What tells this program from any other build, whose state may have other fields or follow from events in another
/// way. Without it no snapshot is read or written.
static PROGRAM: LazyLock<Option<String>> = LazyLock::new(|| {
    let file = fs::metadata(linux::OWN_PROGRAM).ok()?;
    Some(format!("{} {} {} {} {}", grinta_proto::VERSION, file.ino(), file.len(), file.mtime(), file.mtime_nsec()))
});

/// The snapshots of one journal.
pub struct Snapshots<'a> {
    pub journal: &'a File,
    pub journal_path: &'a Path,
}

/// A snapshot whose first line has been found to belong to this program and this journal.
pub struct Snapshot {
    /// How much of the journal it covers.
    pub position: Position,
    pub body_bytes: u64,
    body_crc: u32,
    file: BufReader<File>,
}

impl Snapshots<'_> {
    /// Opens the snapshot with this name, if it exists and counts.
    pub fn open(&self, name: &str) -> Option<Snapshot> {
        let opened = {
            let _files = crate::lock(&FILES);
            File::open(directory(self.journal_path).join(name))
        };
        let mut file = BufReader::new(opened.ok()?);
        let mut line = String::new();
        file.by_ref().take(HEADER_BYTES).read_line(&mut line).ok()?;

        let mut numbers = line.split(' ').skip(1).map(str::parse::<u64>);
        let mut next = || numbers.next()?.ok();
        let position = Position { seq: next()?, len: next()?, crc: next()?.try_into().ok()? };
        let body_bytes = next()?;
        let body_crc = next()?.try_into().ok()?;
        let is_genuine = line == self.header(name, position, body_bytes, body_crc).ok()?;
        is_genuine.then_some(Snapshot { position, body_bytes, body_crc, file })
    }

    /// Writes a snapshot in place of any with the same name. Nothing is synced.
    pub fn save(&self, name: &str, position: Position, body: &[u8]) -> io::Result<()> {
        let header = self.header(name, position, body.len() as u64, crc32fast::hash(body))?;
        let disk = nix::sys::statvfs::fstatvfs(self.journal)?;
        if disk.blocks_available().saturating_mul(disk.fragment_size()) < SPARED_DISK_BYTES + body.len() as u64 {
            return Err(io::ErrorKind::StorageFull.into());
        }
        let directory = directory(self.journal_path);
        let path = directory.join(name);

        let _files = crate::lock(&FILES);
        // A removal deletes the journal and then its snapshots, and nothing may come back after that.
        fs::metadata(self.journal_path)?;
        let _ = fs::create_dir(&directory);
        let mut draft = Replacement::through(directory.join("draft"), &path)?;
        draft.file().write_all(header.as_bytes())?;
        draft.file().write_all(body)?;
        crash::storing(Storing::SnapshotDrafted);
        // ext4 writes a file out when it is renamed over another, and the journal's next sync would wait for that.
        let _ = fs::remove_file(&path);
        draft.commit_unsynced()
    }

    /// Makes a snapshot's first line. Fails if the journal ends before `position`.
    fn header(&self, name: &str, position: Position, body_bytes: u64, body_crc: u32) -> io::Result<String> {
        let Position { seq, len, crc } = position;
        let program = PROGRAM.as_ref().ok_or(io::ErrorKind::Unsupported)?;
        let numbers = format!("{VERSION} {seq} {len} {crc} {body_bytes} {body_crc}");

        let mut tie = blake3::Hasher::new();
        tie.update(format!("{numbers} {name} {program} {}\n", self.journal.metadata()?.ino()).as_bytes());
        let mut end = vec![0; END_BYTES.min(len) as usize];
        for offset in [0, len - end.len() as u64] {
            self.journal.read_exact_at(&mut end, offset)?;
            tie.update(&end);
        }
        Ok(format!("{numbers} {}\n", tie.finalize()))
    }
}

impl Snapshot {
    /// Reads the body, unless it is torn or damaged.
    pub fn body(mut self) -> Option<Vec<u8>> {
        let mut body = vec![0; self.body_bytes.try_into().ok()?];
        self.file.read_exact(&mut body).ok()?;
        (crc32fast::hash(&body) == self.body_crc).then_some(body)
    }
}

/// Deletes the snapshots of the journal at this path.
pub fn discard_snapshots(journal: &Path) {
    let _files = crate::lock(&FILES);
    let _ = fs::remove_dir_all(directory(journal));
}

/// Has whoever next wants the journal at this path read all of it, and so meet the damage that has been found there.
pub fn distrust(journal: &Path) {
    discard_snapshots(journal);
    // The index believes its row for as long as the journal's time stays.
    let _ = File::open(journal).and_then(|file| file.set_modified(SystemTime::now()));
}

fn directory(journal: &Path) -> PathBuf {
    journal.with_file_name("snapshots")
}
