//! The lineage journal: the directory `process-lineage` in the state directory.
//!
//! | File | Says |
//! |---|---|
//! | `lineage-*.json` | This lineage has not been proved gone. |
//! | `writer-*.json` | This daemon's records are complete. |
//! | `receipt-*.json` | All that this daemon started was proved gone. |
//! | `keeper-*.sock` | Where a lineage's keeper listens. |
//!
//! Files are replaced by rename and never synced: only a reboot loses them, and a reboot ends
//! every process that they name. On a full disk, a record is overwritten in the room that it has, and a
//! marker or a receipt takes over the file of an earlier marker.

mod contents;
mod record;
mod writer;

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use serde::Serialize;

pub(crate) use self::contents::{Contents, Damaged};
pub(crate) use self::record::{Attestation, Record, RecordName, SCHEMA, WriterId, holding};
pub use self::record::{KeptExit, LineageId};
pub(crate) use self::writer::Writer;
use crate::durable::Replacement;

/// A write within a file's first page happens whole or not at all, even if the writer is killed.
const PAGE_BYTES: u64 = 4096;

#[derive(Clone)]
pub(crate) struct Journal {
    directory: PathBuf,
}

impl Journal {
    pub fn in_state_dir(state_dir: &Path) -> Self {
        Self { directory: state_dir.join("process-lineage") }
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    pub fn create(&self) -> io::Result<()> {
        match DirBuilder::new().mode(0o700).create(&self.directory) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            outcome => outcome,
        }
    }

    pub fn write(&self, name: &str, content: &impl Serialize) -> io::Result<()> {
        let draft = self.directory.join(format!("draft-{name}.tmp"));
        let mut line = serde_json::to_vec(content)?;
        line.push(b'\n');

        let mut replacement = Replacement::through(draft, &self.directory.join(name))?;
        replacement.file().write_all(&line)?;
        replacement.commit_unsynced()
    }

    /// Writes a record that is on disk already. That needs no free room while the record fits in one page, unless the
    /// file system copies on write.
    pub fn rewrite(&self, record: &Record) -> io::Result<()> {
        let name = record.name().to_string();
        let error = match self.write(&name, record) {
            Err(error) if matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) => error,
            outcome => return outcome,
        };

        let file = File::options().write(true).open(self.directory.join(name))?;
        let mut content = serde_json::to_vec(record)?;
        let length = file.metadata()?.len().max(content.len() as u64);
        if length > PAGE_BYTES {
            return Err(error);
        }
        // Cutting the file to length would be a second step, and a kill before it would leave a damaged record.
        content.resize(length as usize, b' ');
        file.write_all_at(&content, 0)?;
        // A network file system reports a lack of room only now.
        file.sync_data()
    }

    /// Gives the writer `new` a marker that takes no room, as a second name for the marker of `earlier`.
    pub fn share_marker(&self, earlier: &WriterId, new: &WriterId) -> io::Result<()> {
        fs::hard_link(self.directory.join(earlier.marker()), self.directory.join(new.marker()))
    }

    /// Removes a file. If that fails, a later reaper only has to prove the same thing again.
    pub fn remove(&self, name: &str) {
        if let Err(error) = fs::remove_file(self.directory.join(name))
            && error.kind() != io::ErrorKind::NotFound
        {
            tracing::warn!(name, %error, "cannot remove a file of the lineage journal");
        }
    }

    /// Removes a lineage's record and its keeper's socket.
    pub fn retire(&self, name: &RecordName) {
        self.remove(&name.to_string());
        self.remove(&name.id.socket());
    }

    /// Keeps a damaged file for inspection, under a name that nothing reads.
    pub fn set_aside(&self, name: &str) {
        let aside = self.directory.join(format!("damaged-{name}.txt"));
        if let Err(error) = fs::rename(self.directory.join(name), aside) {
            tracing::warn!(name, %error, "cannot set a damaged lineage record aside");
        }
    }

    /// Replaces a writer's marker by a receipt. A full disk costs the statuses, not the receipt.
    pub fn write_receipt(&self, writer: &WriterId, exits: Vec<KeptExit>) {
        let receipt = writer.receipt();
        match self.write(&receipt, &Attestation::new(exits)) {
            Ok(()) => self.remove(&writer.marker()),
            Err(error) => {
                tracing::warn!(%error, "cannot write a receipt; the writer marker stands in for it");
                let _ = fs::rename(self.directory.join(writer.marker()), self.directory.join(receipt));
            }
        }
    }

    pub fn listen(&self, id: LineageId) -> io::Result<UnixListener> {
        self.at_socket(id, UnixListener::bind)
    }

    pub fn connect(&self, id: LineageId) -> io::Result<UnixStream> {
        let stream = self.at_socket(id, UnixStream::connect)?;
        crate::wire::check_user(&stream)?;
        Ok(stream)
    }

    /// Binds or connects through a descriptor of the directory, whose path may exceed the 107 bytes of an address.
    fn at_socket<T>(&self, id: LineageId, act: fn(String) -> io::Result<T>) -> io::Result<T> {
        let directory = File::open(&self.directory)?;
        act(format!("/proc/self/fd/{}/{}", directory.as_raw_fd(), id.socket()))
    }

    /// Whether the lineage's keeper lives, in whatever PID namespace.
    pub fn keeper_holds_lock(&self, id: LineageId) -> io::Result<bool> {
        Ok(crate::lock::shared(&File::open(&self.directory)?, id.lock_offset(), 1)?.is_some())
    }
}
