//! A daemon's lineages: those that it starts, and those that earlier daemons left.

mod delegated;
mod inheritance;
mod launch;
mod members;
mod spares;
mod teardown;

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, RwLock};

use self::delegated::Delegated;
use self::inheritance::Inheritance;
pub use self::inheritance::Inherited;
pub use self::members::Member;
use self::spares::Spares;
use crate::host::Host;
use crate::journal::{Journal, LineageId, Record, Writer, WriterId, holding};
use crate::limits::Limits;
use crate::lineage::Attachment;
use crate::lock::RunnerLock;
use crate::locked;
use crate::process::{Identity, Process};
use crate::reaper::{Reaper, Schedule, Swept};

/// Starts, adopts and reaps the lineages of one state directory. It is cheap to clone, and with no live
/// process it does nothing at all.
#[derive(Clone)]
pub struct Supervisor(Arc<Shared>);

pub(crate) struct Shared {
    pub writer: Arc<Writer>,
    pub attached: Mutex<HashMap<LineageId, Arc<Attachment>>>,
    host: Host,
    /// The processes above this daemon.
    ancestors: Vec<Identity>,
    /// This process's resource limits from before it raised any, which commands get unless they bring their own.
    default_limits: Limits,
    inheritance: Mutex<Inheritance>,
    /// What [`Supervisor::stop_abandoned`] has done. It holds the lock while it works.
    swept: Arc<tokio::sync::Mutex<Swept>>,
    spares: Mutex<Spares>,
    /// The keepers of programs that start in a cgroup come from a nursery of their own, which may live in a scope.
    limited_spares: Mutex<Spares>,
    delegated: tokio::sync::Mutex<Option<Delegated>>,
    /// Spawns are refused. Each holds a read lock while it registers its lineage, so that closing misses none.
    closed: RwLock<bool>,
}

impl Supervisor {
    /// Reads what earlier daemons left, and signals nothing. Keep `lock` until after
    /// [`close`](Self::close) or [`detach`](Self::detach). A full disk is not an error.
    pub fn open(lock: &RunnerLock) -> io::Result<Self> {
        let host = Host::current()?;
        let journal = Journal::in_state_dir(lock.state_dir());
        let contents = journal.read(&host)?;
        let writer = Arc::new(Writer::open(journal, WriterId::new(host.boot.clone()), &contents.markers));
        let inheritance = Inheritance::take_over(contents, writer.clone());
        let ancestors = Process::ancestry(std::process::id()).skip(1);
        Ok(Self(Arc::new(Shared {
            writer,
            attached: Mutex::default(),
            host,
            ancestors: ancestors.map(|process| process.stat.identity).collect(),
            default_limits: Limits::own_resources(),
            inheritance: Mutex::new(inheritance),
            swept: Arc::default(),
            spares: Mutex::default(),
            limited_spares: Mutex::default(),
            delegated: tokio::sync::Mutex::default(),
            closed: RwLock::new(false),
        })))
    }

    /// The owner of the lineage that the process `pid` belongs to, if any.
    pub fn owner_of(&self, pid: u32) -> Option<String> {
        let records = self.0.records(None);
        holding(&records, &self.0.host, pid).map(|record| record.owner.clone())
    }

    /// Whether the records on disk name every member that has been seen, which a failed write can undo for a while.
    pub fn journal_is_complete(&self) -> bool {
        self.0.writer.is_marked()
    }
}

impl Shared {
    pub fn reaper(&self, schedule: Schedule) -> Reaper<'_> {
        Reaper { journal: &self.writer.journal, host: &self.host, schedule }
    }

    /// The attachments of one owner, or of all.
    fn attachments(&self, owner: Option<&str>) -> Vec<Arc<Attachment>> {
        let attached = locked(&self.attached);
        attached.values().filter(|one| is_of(owner, &one.origin)).cloned().collect()
    }

    /// The attached and inherited records of one owner, or of all.
    fn records(&self, owner: Option<&str>) -> Vec<Record> {
        let inherited = locked(&self.inheritance).targets(owner);
        let attached = self.attachments(owner);
        let attached = attached.iter().filter_map(|one| locked(&one.record).clone());
        attached.chain(inherited.into_iter().map(|target| target.record)).collect()
    }
}

/// Whether `record` is `owner`'s. `None` stands for every owner.
fn is_of(owner: Option<&str>, record: &Record) -> bool {
    owner.is_none_or(|owner| owner == record.owner)
}

/// The owner of the lineage of `state_dir` that this process is inside, if it is inside one.
/// A daemon started from there would be a member of a tree that it has to reap.
pub fn enclosing_owner(state_dir: &Path) -> Option<String> {
    let host = Host::current().ok()?;
    let records = Journal::in_state_dir(state_dir).read(&host).ok()?.records;
    holding(&records, &host, std::process::id()).map(|record| record.owner.clone())
}
