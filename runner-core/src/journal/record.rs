//! The files of the lineage journal, and their names.
//!
//! A name holds whatever must be known when the content cannot be read: the boot, which a power
//! cut may leave as the only thing written, and the owner, so that damage stops one owner only.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::host::{Boot, Host, digest};
use crate::mark::{Mark, Reading};
use crate::process::{Identity, Process};
use crate::spawn::{Exit, Io};

pub(crate) const SCHEMA: u32 = 1;

/// Names a lineage, across daemons.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct LineageId(u64);

impl LineageId {
    /// Draws an id that is small enough to be exact in any JSON reader.
    pub(crate) fn new() -> Self {
        Self(crate::random() >> 12)
    }

    /// The file name of the keeper's socket.
    pub(crate) fn socket(self) -> String {
        format!("keeper-{self}.sock")
    }

    /// The byte of the journal's directory on which the keeper holds a lock.
    pub(crate) fn lock_offset(self) -> i64 {
        self.0 as i64
    }
}

impl fmt::Display for LineageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:013x}", self.0)
    }
}

/// What it takes to find a lineage's processes without its daemon, and even without its keeper.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Record {
    pub schema: u32,
    pub id: LineageId,
    pub owner: String,
    pub label: String,
    pub host: Host,
    pub writer: WriterId,
    pub keeper: Identity,
    /// The processes above the daemon. If the keeper dies, one of them gets its orphans.
    pub ancestors: Vec<Identity>,
    pub mark: Mark,
    pub io: Io,
    pub root: Option<Identity>,
    /// The processes seen so far, sorted. The groups and sessions that they lead go by their pids.
    pub members: Vec<Identity>,
    /// Every member that started at or before this tick, and still lives, is in `members`.
    pub sampled_through: u64,
    /// A reaper found the root running and set out to stop it. If that reaper was cut short, the
    /// exit that the keeper now holds is the reaper's doing, and not a result.
    pub interrupted: bool,
}

impl Record {
    pub fn name(&self) -> RecordName {
        RecordName { boot: self.host.boot.clone(), owner: digest(self.owner.as_bytes()), id: self.id }
    }

    pub fn is_consistent(&self) -> bool {
        let below_keeper = |member: &Identity| member.pid > 1 && member.start_ticks >= self.keeper.start_ticks;
        self.mark.is_well_formed()
            && self.keeper.pid > 1
            && self.members.is_sorted()
            && self.members.iter().chain(&self.root).all(below_keeper)
    }

    pub fn lists(&self, identity: Identity) -> bool {
        identity == self.keeper || self.members.binary_search(&identity).is_ok()
    }
}

/// The first of `records` whose lineage holds the process `pid`.
pub(crate) fn holding<'a>(records: &'a [Record], host: &Host, pid: u32) -> Option<&'a Record> {
    let here = records.iter().filter(|record| record.host.boot.id == host.boot.id);
    Process::ancestry(pid).find_map(|process| {
        let limit = process.lock_limit().ok().flatten();
        here.clone().find(|record| {
            limit.is_some_and(|limit| record.mark.read(limit) == Reading::Claims)
                || (host.shares_pids_with(&record.host) && record.lists(process.stat.identity))
        })
    })
}

/// The parts of a record's file name. The owner is there only as a digest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RecordName {
    pub boot: Boot,
    owner: String,
    pub id: LineageId,
}

impl RecordName {
    pub fn parse(name: &str) -> Option<Self> {
        let (boot, owner, id) = split(name.strip_prefix("lineage-")?)?;
        // A file under any other spelling of its numbers would never be removed.
        Some(Self { boot, owner: owner.to_owned(), id: LineageId(id) }).filter(|parsed| parsed.to_string() == name)
    }

    pub fn belongs_to(&self, owner: &str) -> bool {
        self.owner == digest(owner.as_bytes())
    }
}

impl fmt::Display for RecordName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "lineage-{}-{}-{}-{}.json", self.boot.machine, self.boot.id, self.owner, self.id)
    }
}

/// One run of one daemon.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct WriterId {
    pub boot: Boot,
    pub pid: u32,
    nonce: u64,
}

impl WriterId {
    pub fn new(boot: Boot) -> Self {
        Self { boot, pid: std::process::id(), nonce: crate::random() >> 32 }
    }

    pub fn parse(name: &str, kind: &str) -> Option<Self> {
        let (boot, pid, nonce) = split(name.strip_prefix(kind)?.strip_prefix('-')?)?;
        Some(Self { boot, pid: pid.parse().ok()?, nonce }).filter(|parsed| parsed.file(kind) == name)
    }

    /// The file name of this daemon's writer marker.
    pub fn marker(&self) -> String {
        self.file("writer")
    }

    /// The file name of this daemon's receipt.
    pub fn receipt(&self) -> String {
        self.file("receipt")
    }

    fn file(&self, kind: &str) -> String {
        let Self { boot, pid, nonce } = self;
        format!("{kind}-{}-{}-{pid}-{nonce:08x}.json", boot.machine, boot.id)
    }
}

/// Takes apart `MACHINE-BOOT-MIDDLE-HEX.json`, the form that all the names share.
fn split(name: &str) -> Option<(Boot, &str, u64)> {
    let parts: Vec<&str> = name.strip_suffix(".json")?.split('-').collect();
    let [machine, id, middle, number] = parts[..] else { return None };
    let boot = Boot { machine: machine.to_owned(), id: id.to_owned() };
    Some((boot, middle, u64::from_str_radix(number, 16).ok()?))
}

/// The content of a writer marker and of a receipt. They are alike so that, on a full disk,
/// renaming the one makes the other.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Attestation {
    pub schema: u32,
    pub exits: Vec<KeptExit>,
}

impl Attestation {
    pub fn new(exits: Vec<KeptExit>) -> Self {
        Self { schema: SCHEMA, exits }
    }
}

/// The status of a root that ended by itself while no daemon was there to hear of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeptExit {
    /// The lineage whose root ended.
    pub lineage: LineageId,
    /// Whose lineage it was.
    pub owner: String,
    /// The label that the lineage was started with.
    pub label: String,
    /// How the root ended.
    pub exit: Exit,
}
