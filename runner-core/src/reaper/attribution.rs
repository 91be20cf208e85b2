//! Decides whether a process belongs to a lineage whose keeper is dead, or to one of several.
//!
//! Invariant: with several lineages, a process is a bystander only if it would be one to each of them alone.

use std::collections::HashMap;
use std::io;

use crate::journal::Record;
use crate::mark::Reading;
use crate::process::{Identity, Process};

/// What a process is to the lineages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    /// It belongs to the lineage at this index of the records.
    Member(usize),
    Bystander,
    /// It could be either, so it is neither signalled nor ignored.
    Unattributed,
    /// It, or its parent, went while it was being examined.
    Vanished,
}

/// A line of parents longer than this is not followed, and stays unattributed.
const GENERATIONS: u32 = 200;

pub(super) struct Attribution<'a> {
    /// The lineages' records, which all have the same ancestors.
    records: &'a [&'a Record],
    /// The records' pids name processes here. When they come from another PID namespace, only their marks count.
    same_pids: bool,
    /// The members found so far, with their lineages' indices. One known only through its parent stays a member after
    /// that parent is killed.
    claimed: HashMap<Identity, usize>,
}

/// What the records and the marks say of one process, leaving its relatives aside.
enum Evidence {
    /// It belongs to the lineage at this index.
    Claimed(usize),
    /// Each lineage's mark clears it, or it would be in that lineage's record by now.
    Cleared,
    Lacking,
}

impl<'a> Attribution<'a> {
    pub fn new(records: &'a [&'a Record], same_pids: bool) -> Self {
        Self { records, same_pids, claimed: HashMap::new() }
    }

    pub fn judge(&mut self, process: &Process) -> io::Result<Standing> {
        let standing = self.standing(process, GENERATIONS)?;
        if let Standing::Member(index) = standing {
            self.claimed.insert(process.stat.identity, index);
        }
        Ok(standing)
    }

    /// The index of the lineage that a process was judged to belong to.
    pub fn lineage_of(&self, member: Identity) -> Option<usize> {
        self.claimed.get(&member).copied()
    }

    fn standing(&self, process: &Process, generations: u32) -> io::Result<Standing> {
        let stat = &process.stat;
        if self.predates_all(process) || stat.identity.pid == std::process::id() {
            return Ok(Standing::Bystander);
        }
        let Some(evidence) = self.evidence(process)? else { return Ok(Standing::Vanished) };
        if let Evidence::Claimed(index) = evidence {
            return Ok(Standing::Member(index));
        }
        if let Some(index) = self.lineage_of_leader(process)? {
            return Ok(Standing::Member(index));
        }
        let parent = Process::open(stat.parent)?;
        let inherited = match &parent {
            Some(parent) if generations > 0 => self.standing(parent, generations - 1)?,
            Some(_) => Standing::Unattributed,
            // Its parent is outside this PID namespace.
            None if stat.parent == 0 => Standing::Bystander,
            None => Standing::Vanished,
        };
        if matches!(inherited, Standing::Member(_)) {
            return Ok(inherited);
        }
        if matches!(evidence, Evidence::Cleared) || !self.same_pids {
            return Ok(Standing::Bystander);
        }
        // Orphans go to a process that was above the keeper. They keep their session, which
        // began inside the lineage, so one that shares its parent's was born to that parent.
        let adopted = parent.map(|parent| parent.stat).is_some_and(|parent| {
            (parent.identity.pid == 1 || self.records[0].ancestors.contains(&parent.identity))
                && parent.session != stat.session
        });
        if !adopted {
            return Ok(inherited);
        }
        if Process::open(stat.session)?.is_some_and(|leader| self.predates_all(&leader)) {
            return Ok(Standing::Bystander);
        }
        Ok(match process.user()? {
            Some(user) if user == u64::from(rustix::process::getuid().as_raw()) => Standing::Unattributed,
            Some(_) => Standing::Bystander,
            None => Standing::Vanished,
        })
    }

    /// The lineages that the process could descend from, since it is no older than their keepers, with their indices.
    fn candidates(&self, process: &Process) -> impl Iterator<Item = (usize, &'a Record)> + use<'a> {
        let born = process.stat.identity.start_ticks;
        self.records.iter().copied().enumerate().filter(move |(_, record)| record.keeper.start_ticks <= born)
    }

    fn predates_all(&self, process: &Process) -> bool {
        self.candidates(process).next().is_none()
    }

    /// Returns `None` if the process has gone.
    fn evidence(&self, process: &Process) -> io::Result<Option<Evidence>> {
        let identity = process.stat.identity;
        let listed = || self.candidates(process).find(|(_, record)| self.same_pids && record.lists(identity));
        if let Some(index) = self.lineage_of(identity).or_else(|| listed().map(|(index, _)| index)) {
            return Ok(Some(Evidence::Claimed(index)));
        }

        let Some(limit) = process.lock_limit()? else { return Ok(None) };
        let mut evidence = Evidence::Cleared;
        for (index, record) in self.candidates(process) {
            match record.mark.read(limit) {
                Reading::Claims => return Ok(Some(Evidence::Claimed(index))),
                Reading::Silent if identity.start_ticks > record.sampled_through => evidence = Evidence::Lacking,
                Reading::Silent | Reading::Clears => {}
            }
        }
        Ok(Some(evidence))
    }

    /// The index of the lineage whose member leads the process's session or group. A leader counts only while its
    /// number still names a member.
    fn lineage_of_leader(&self, process: &Process) -> io::Result<Option<usize>> {
        for leader in [process.stat.session, process.stat.group] {
            if leader != process.stat.identity.pid
                && let Some(leader) = Process::open(leader)?
                && !self.predates_all(&leader)
                && let Some(Evidence::Claimed(index)) = self.evidence(&leader)?
                && self.records[index].keeper.start_ticks <= process.stat.identity.start_ticks
            {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }
}
