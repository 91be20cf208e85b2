//! Starts a keeper, records it, and only then lets it start its payload.

use std::fs::File;
use std::io;
use std::os::unix::net::UnixListener;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use tokio::net::UnixStream;

use super::Supervisor;
use super::spares::{Spare, Spares};
use crate::crash::{self, Point};
use crate::journal::{LineageId, Record, SCHEMA};
use crate::lineage::{Attachment, Lineage};
use crate::locked;
use crate::mark::Mark;
use crate::process::{Identity, now_ticks};
use crate::spawn::{Spawn, SpawnError};
use crate::wire::{self, FRAME_BYTES, Failure, Request, Root, Start};

/// How often a keeper that has not yet answered is continued, in case its payload stopped it.
const WAKE_INTERVAL: Duration = Duration::from_millis(250);
/// A spare or the nursery may have been killed while it waited. After this many, the spawn fails.
const SPARE_ATTEMPTS: u32 = 4;

impl Supervisor {
    /// Returns once the program is running. If this is cancelled, whatever was started stays
    /// with its owner.
    pub async fn spawn(&self, spawn: Spawn) -> Result<Lineage, SpawnError> {
        let program = spawn.argv.first().map(|name| name.to_string_lossy().into_owned());
        let (program, path) = (program.unwrap_or_default(), spawn.cwd.clone());
        let attachment = self.launch(spawn, &program).await?;
        let error = io::Error::from_raw_os_error;
        let root = self.first_status(&attachment).await;
        // Only now, so that the fork does not compete with the payload's start.
        let _ = self.while_open(|| locked(&self.0.spares).replenish());
        let failure = match root {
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

    async fn launch(&self, spawn: Spawn, program: &str) -> Result<Arc<Attachment>, SpawnError> {
        let record = self.draft_record(&spawn);
        let start = self.start_frame(spawn, record.mark, program)?;
        let mut attempts = 0;
        loop {
            attempts += 1;
            let ordered = self.while_open(|| locked(&self.0.spares).take())?;
            let launched = match async { Spare::born(ordered?).await }.await {
                Ok(spare) => self.while_open(|| self.attach(spare, record.clone(), start.clone()))?,
                Err(error) => Err(SpawnError::Keeper(error)),
            };
            match launched {
                Err(SpawnError::Keeper(_)) if attempts < SPARE_ATTEMPTS => *locked(&self.0.spares) = Spares::default(),
                launched => return launched,
            }
        }
    }

    /// Closing waits for `work`, and so misses nothing that it starts.
    fn while_open<T>(&self, work: impl FnOnce() -> T) -> Result<T, SpawnError> {
        let closed = self.0.closed.read().unwrap_or_else(PoisonError::into_inner);
        if *closed { Err(SpawnError::Closed) } else { Ok(work()) }
    }

    fn attach(&self, spare: Spare, record: Record, start: Vec<u8>) -> Result<Arc<Attachment>, SpawnError> {
        // Whatever started before this tick is no member: the payload does not exist yet.
        let record = Record { keeper: spare.identity, sampled_through: now_ticks().saturating_sub(1), ..record };
        let journal = &self.0.writer.journal;
        let listener = journal.create().and_then(|()| journal.listen(record.id));
        let listener = listener.map_err(SpawnError::Unrecorded)?;
        // On any failure the connection closes, and a keeper with no record exits.
        let recorded = self.assign(spare, &record, listener).map_err(SpawnError::Keeper).and_then(|stream| {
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

    fn assign(&self, spare: Spare, record: &Record, listener: UnixListener) -> io::Result<UnixStream> {
        let journal = &self.0.writer.journal;
        let stream = journal.connect(record.id)?;
        stream.set_nonblocking(true)?;
        spare.assign(&record.name(), &listener, &File::open(journal.directory())?)?;
        UnixStream::from_std(stream)
    }
}
