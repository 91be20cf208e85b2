//! Starts a keeper, records it, and only then lets it start its payload.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixListener;
use std::process::Stdio;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use tokio::net::UnixStream;
use tokio::process::Command;

use super::Supervisor;
use crate::crash::{self, Point};
use crate::journal::{LineageId, Record, SCHEMA};
use crate::keeper;
use crate::lineage::{Attachment, Lineage};
use crate::mark::Mark;
use crate::process::{Identity, Process};
use crate::spawn::{Spawn, SpawnError};
use crate::wire::{self, FRAME_BYTES, Failure, Request, Root, Start};

/// How often a keeper that has not yet answered is continued, in case its payload stopped it.
const WAKE_INTERVAL: Duration = Duration::from_millis(250);

impl Supervisor {
    /// Returns once the program is running. If this is cancelled, whatever was started stays
    /// with its owner.
    pub async fn spawn(&self, spawn: Spawn) -> Result<Lineage, SpawnError> {
        let program = spawn.argv.first().map(|name| name.to_string_lossy().into_owned());
        let (program, path) = (program.unwrap_or_default(), spawn.cwd.clone());
        let attachment = self.launch(spawn, &program)?;
        let error = io::Error::from_raw_os_error;
        let failure = match self.first_status(&attachment).await {
            Some(Root::Running { .. } | Root::Exited { .. }) => {
                crash::point(Point::PayloadStarted);
                return Ok(Lineage::new(attachment));
            }
            Some(Root::Failed(Failure::Exec(libc::ENOENT))) => SpawnError::NotFound { program },
            Some(Root::Failed(Failure::Exec(errno))) => SpawnError::Exec { program, source: error(errno) },
            Some(Root::Failed(Failure::Directory(errno))) => SpawnError::Directory { path, source: error(errno) },
            Some(Root::Failed(Failure::Setup(errno))) => SpawnError::Keeper(error(errno)),
            Some(Root::NeverStarted) | None => SpawnError::KeeperLost,
        };
        // A refusal leaves the lineage with its owner, whose next teardown meets it again.
        let _ = attachment.stop(Duration::ZERO).await;
        Err(failure)
    }

    /// `None` if the keeper is lost first.
    pub(super) async fn first_status(&self, attachment: &Attachment) -> Option<Root> {
        loop {
            let answer = attachment.until(|state| match &state.status {
                Some(status) => Some(Some(status.root.clone())),
                None => state.disconnected.then_some(None),
            });
            match tokio::time::timeout(WAKE_INTERVAL, answer).await {
                Ok(root) => return root,
                Err(_) => crate::held::wake(&self.0.host, &attachment.origin),
            }
        }
    }

    fn launch(&self, spawn: Spawn, program: &str) -> Result<Arc<Attachment>, SpawnError> {
        let closed = self.0.closed.read().unwrap_or_else(PoisonError::into_inner);
        if *closed {
            return Err(SpawnError::Closed);
        }
        let mut record = self.draft_record(&spawn);
        let start = self.start_frame(spawn, record.mark, program)?;
        let journal = &self.0.writer.journal;
        let listener = journal.create().and_then(|()| journal.listen(record.id));
        let listener = listener.map_err(SpawnError::Unrecorded)?;
        // On any failure the connection closes, and a keeper with no record exits.
        let recorded = self.start_keeper(&mut record, listener).map_err(SpawnError::Keeper).and_then(|stream| {
            crash::point(Point::KeeperStarted);
            self.0.writer.create(&record).map_err(SpawnError::Unrecorded)?;
            crash::point(Point::LineageRecorded);
            Ok(stream)
        });
        let stream = recorded.inspect_err(|_| journal.remove(&record.id.socket()))?;
        Ok(Attachment::begin(&self.0, record, stream, Some(start)))
    }

    /// A record that lacks only its keeper.
    fn draft_record(&self, spawn: &Spawn) -> Record {
        Record {
            schema: SCHEMA,
            id: LineageId::new(),
            owner: spawn.owner.clone(),
            label: spawn.label.clone(),
            host: self.0.host.clone(),
            writer: self.0.writer.id.clone(),
            keeper: Identity { pid: 0, start_ticks: 0 },
            ancestors: self.0.ancestors.clone(),
            mark: Mark::allocate(),
            io: spawn.io,
            root: None,
            members: Vec::new(),
            sampled_through: 0,
            interrupted: false,
        }
    }

    fn start_frame(&self, mut spawn: Spawn, mark: Mark, program: &str) -> Result<Vec<u8>, SpawnError> {
        // The keeper works in another directory than the daemon.
        spawn.cwd = std::path::absolute(&spawn.cwd)
            .map_err(|source| SpawnError::Directory { path: spawn.cwd.clone(), source })?;
        let start = Start { spawn, mark, open_files: self.0.open_files };
        let frame = wire::frame(&Request::Start(Box::new(start)), &[]);
        if frame.len() > FRAME_BYTES {
            let source = io::Error::from_raw_os_error(libc::E2BIG);
            return Err(SpawnError::Exec { program: program.to_owned(), source });
        }
        Ok(frame)
    }

    fn start_keeper(&self, record: &mut Record, listener: UnixListener) -> io::Result<UnixStream> {
        let journal = &self.0.writer.journal;
        let stream = journal.connect(record.id)?;
        stream.set_nonblocking(true)?;
        // This path still leads to the running binary after an upgrade has replaced its file.
        let mut child = Command::new("/proc/self/exe")
            .arg0(keeper::NAME)
            .arg(record.name().to_string())
            .env_clear()
            .current_dir(journal.directory())
            .stdin(OwnedFd::from(listener))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        // Until it is waited for, the pid cannot go to another process.
        let keeper = child.id().map(Process::open).transpose();
        tokio::spawn(async move { child.wait().await });
        record.keeper = keeper?.flatten().ok_or(io::ErrorKind::NotFound)?.stat.identity;
        record.sampled_through = record.keeper.start_ticks.saturating_sub(1);
        UnixStream::from_std(stream)
    }
}
