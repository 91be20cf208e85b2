//! What a journal needs of a disk. Crash tests put in a fake disk that drops unsynced writes.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;

use runner_core::crash::{self, Point};
use runner_core::durable::sync_directory;

use super::{ReplayError, Replayed};
use crate::clock;
use crate::id::SessionId;
use crate::layout::Layout;

pub trait Disk {
    fn write_at(&mut self, bytes: &[u8], offset: u64) -> io::Result<()>;
    fn truncate(&mut self, len: u64) -> io::Result<()>;
    fn sync(&mut self) -> io::Result<()>;
    /// Durably copies everything from `offset` on to where it will not be overwritten.
    fn set_aside(&mut self, offset: u64) -> io::Result<()>;
}

/// A journal on the real disk.
pub struct JournalFile {
    file: File,
    path: PathBuf,
    lost_events: PathBuf,
}

impl JournalFile {
    /// Makes a session's directory, and makes its name durable. A state directory that was deleted is not made again.
    pub fn make_directory(layout: &Layout, id: &SessionId) -> io::Result<()> {
        for directory in [layout.sessions(), layout.session(id)] {
            match fs::create_dir(directory) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
                Ok(()) | Err(_) => {}
            }
        }
        sync_directory(&layout.sessions())?;
        sync_directory(layout.root())
    }

    /// Makes an empty journal, and the session's directory for it.
    pub fn create(layout: &Layout, id: &SessionId) -> io::Result<Self> {
        Self::make_directory(layout, id)?;
        let file = File::options().read(true).write(true).create(true).truncate(true).open(layout.journal(id))?;
        // Until the directory is synced, a power cut can take the file with all that is in it.
        sync_directory(&layout.session(id))?;
        Ok(Self { file, path: layout.journal(id), lost_events: layout.lost_events(id) })
    }

    pub fn open(layout: &Layout, id: &SessionId) -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(layout.journal(id))?;
        // A daemon may have died between a write and its sync, and we are about to act on what it wrote.
        file.sync_data()?;
        Ok(Self { file, path: layout.journal(id), lost_events: layout.lost_events(id) })
    }

    /// Reads the session that the journal holds.
    pub fn load(&self) -> Result<Replayed, ReplayError> {
        super::load(&self.file, &self.path)
    }

    /// Whether the file has been deleted, moved or replaced since it was opened. Writes to it still succeed, but the
    /// next daemon would not find them.
    pub fn is_lost(&self) -> bool {
        match fs::metadata(&self.path) {
            Ok(named) => self.file.metadata().is_ok_and(|open| open.ino() != named.ino() || open.dev() != named.dev()),
            Err(error) => matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory),
        }
    }

    /// Whether the file ends before `len`. If that much was written, something else has cut it.
    pub fn is_shorter_than(&self, len: u64) -> bool {
        self.file.metadata().is_ok_and(|file| file.len() < len)
    }

    /// Saves bytes that could not be written to the journal or read back from it. `label` goes into the file's name.
    pub fn keep_lost(&self, label: &str, mut bytes: impl Read) -> io::Result<()> {
        fs::create_dir_all(&self.lost_events)?;
        let path = self.lost_events.join(format!("{}-{label}.jsonl", clock::wall()));
        let mut file = File::create(&path)?;
        if let Err(error) = io::copy(&mut bytes, &mut file).and_then(|_| file.sync_data()) {
            // The bytes are still where they were, and a full disk would leave a partial file after each try.
            let _ = fs::remove_file(&path);
            return Err(error);
        }
        sync_directory(&self.lost_events)?;
        self.lost_events.parent().map_or(Ok(()), sync_directory)
    }
}

impl Disk for JournalFile {
    fn write_at(&mut self, bytes: &[u8], offset: u64) -> io::Result<()> {
        crash::point(Point::BeforeJournalWrite);
        // The write would succeed, and leave a hole that the next daemon cannot read past.
        if self.is_shorter_than(offset) {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.file.write_all_at(bytes, offset)
    }

    fn truncate(&mut self, len: u64) -> io::Result<()> {
        // Making it longer would hide that it has been cut.
        if self.is_shorter_than(len) { Ok(()) } else { self.file.set_len(len) }
    }

    fn sync(&mut self) -> io::Result<()> {
        self.file.sync_data()?;
        if self.is_lost() {
            return Err(io::ErrorKind::NotFound.into());
        }
        crash::point(Point::JournalSynced);
        Ok(())
    }

    fn set_aside(&mut self, offset: u64) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(offset))?;
        self.keep_lost(&format!("unreadable-from-byte-{offset}"), &self.file)
    }
}
