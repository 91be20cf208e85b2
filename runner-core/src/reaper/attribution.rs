//! Decides whether a process belongs to a lineage whose keeper is dead.

use std::collections::HashSet;
use std::io;

use crate::journal::Record;
use crate::mark::Reading;
use crate::process::{Identity, Process};

/// What a process is to a lineage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    Member,
    Bystander,
    /// It could be either, so it is neither signalled nor ignored.
    Unattributed,
    /// It, or its parent, went while it was being examined.
    Vanished,
}

/// A line of parents longer than this is not followed, and stays unattributed.
const GENERATIONS: u32 = 200;

pub(super) struct Attribution<'a> {
    record: &'a Record,
    /// The record's pids name processes here. When it comes from another PID namespace, only its mark counts.
    same_pids: bool,
    /// The members found so far. One known only through its parent stays a member after that parent is killed.
    claimed: HashSet<Identity>,
}

impl<'a> Attribution<'a> {
    pub fn new(record: &'a Record, same_pids: bool) -> Self {
        Self { record, same_pids, claimed: HashSet::new() }
    }

    pub fn judge(&mut self, process: &Process) -> io::Result<Standing> {
        let standing = self.standing(process, GENERATIONS)?;
        if standing == Standing::Member {
            self.claimed.insert(process.stat.identity);
        }
        Ok(standing)
    }

    fn standing(&self, process: &Process, generations: u32) -> io::Result<Standing> {
        let stat = &process.stat;
        if self.predates(process) || stat.identity.pid == std::process::id() {
            return Ok(Standing::Bystander);
        }
        let Some(reading) = self.reading(process)? else { return Ok(Standing::Vanished) };
        if reading == Reading::Claims || self.follows_a_member(process)? {
            return Ok(Standing::Member);
        }
        let parent = Process::open(stat.parent)?;
        let inherited = match &parent {
            Some(parent) if generations > 0 => self.standing(parent, generations - 1)?,
            Some(_) => Standing::Unattributed,
            // Its parent is outside this PID namespace.
            None if stat.parent == 0 => Standing::Bystander,
            None => Standing::Vanished,
        };
        if inherited == Standing::Member {
            return Ok(Standing::Member);
        }
        if reading == Reading::Clears || !self.same_pids || stat.identity.start_ticks <= self.record.sampled_through {
            return Ok(Standing::Bystander);
        }
        // Orphans go to a process that was above the keeper. They keep their session, which
        // began inside the lineage, so one that shares its parent's was born to that parent.
        let adopted = parent.map(|parent| parent.stat).is_some_and(|parent| {
            (parent.identity.pid == 1 || self.record.ancestors.contains(&parent.identity))
                && parent.session != stat.session
        });
        if !adopted {
            return Ok(inherited);
        }
        if Process::open(stat.session)?.is_some_and(|leader| self.predates(&leader)) {
            return Ok(Standing::Bystander);
        }
        Ok(match process.user()? {
            Some(user) if user == u64::from(rustix::process::getuid().as_raw()) => Standing::Unattributed,
            Some(_) => Standing::Bystander,
            None => Standing::Vanished,
        })
    }

    /// Whether the process is older than the keeper, and so cannot descend from it.
    fn predates(&self, process: &Process) -> bool {
        process.stat.identity.start_ticks < self.record.keeper.start_ticks
    }

    /// What the record and the mark say of the process itself, or `None` if it has gone.
    fn reading(&self, process: &Process) -> io::Result<Option<Reading>> {
        let identity = process.stat.identity;
        if self.claimed.contains(&identity) || (self.same_pids && self.record.lists(identity)) {
            return Ok(Some(Reading::Claims));
        }
        Ok(process.lock_limit()?.map(|limit| self.record.mark.read(limit)))
    }

    /// Whether a member leads its session or its group. A leader counts only while its number still names a member.
    fn follows_a_member(&self, process: &Process) -> io::Result<bool> {
        for leader in [process.stat.session, process.stat.group] {
            if leader != process.stat.identity.pid
                && let Some(leader) = Process::open(leader)?
                && !self.predates(&leader)
                && self.reading(&leader)? == Some(Reading::Claims)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
