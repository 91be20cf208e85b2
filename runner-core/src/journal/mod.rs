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
//! every process that they name.

mod contents;
mod record;
mod writer;

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use serde::Serialize;

pub(crate) use self::contents::{Contents, Damaged};
pub(crate) use self::record::{Attestation, Record, RecordName, SCHEMA, WriterId, holding};
pub use self::record::{KeptExit, LineageId};
pub(crate) use self::writer::Writer;
use crate::durable::Replacement;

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
        if let Err(error) = self.write(&receipt, &Attestation::new(exits)) {
            tracing::warn!(%error, "cannot write a receipt; the writer marker stands in for it");
            let _ = fs::rename(self.directory.join(writer.marker()), self.directory.join(receipt));
        }
        self.remove(&writer.marker());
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
