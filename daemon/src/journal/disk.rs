//! What a journal needs of a disk. The simulation has one that drops unsynced writes.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use runner_core::crash::{self, Point};

use crate::clock;
use crate::layout::Layout;

pub trait Disk {
    fn write_at(&mut self, bytes: &[u8], offset: u64) -> io::Result<()>;
    fn truncate(&mut self, len: u64) -> io::Result<()>;
    fn sync(&mut self) -> io::Result<()>;
    /// Durably copies everything from `offset` on to where it will not be overwritten.
    fn set_aside(&mut self, offset: u64) -> io::Result<()>;
}

pub struct JournalFile {
    file: File,
    lost_events: PathBuf,
}

impl JournalFile {
    /// Makes an empty journal in the session's directory, which must exist.
    pub fn create(layout: &Layout, id: &str) -> io::Result<Self> {
        let file = File::options().read(true).write(true).create(true).truncate(true).open(layout.journal(id))?;
        // Until these directories are synced, a power cut can take the file with all that is in it.
        sync_directory(&layout.session(id))?;
        sync_directory(&layout.sessions())?;
        sync_directory(layout.root())?;
        Ok(Self { file, lost_events: layout.lost_events(id) })
    }

    pub fn open(layout: &Layout, id: &str) -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(layout.journal(id))?;
        // A daemon may have died between a write and its sync, and we are about to act on what it wrote.
        file.sync_data()?;
        Ok(Self { file, lost_events: layout.lost_events(id) })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// Saves bytes that have no place in the journal.
    pub fn keep_lost(&self, what: &str, mut bytes: impl Read) -> io::Result<()> {
        fs::create_dir_all(&self.lost_events)?;
        let path = self.lost_events.join(format!("{}-{what}.jsonl", clock::wall()));
        let mut file = File::create(&path)?;
        if let Err(error) = io::copy(&mut bytes, &mut file).and_then(|_| file.sync_data()) {
            // The bytes are still where they were, and a full disk would leave one stub for each try.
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
        self.file.write_all_at(bytes, offset)
    }

    fn truncate(&mut self, len: u64) -> io::Result<()> {
        self.file.set_len(len)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.file.sync_data()?;
        crash::point(Point::JournalSynced);
        Ok(())
    }

    fn set_aside(&mut self, offset: u64) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(offset))?;
        self.keep_lost(&format!("unreadable-from-byte-{offset}"), &self.file)
    }
}

pub fn sync_directory(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}
