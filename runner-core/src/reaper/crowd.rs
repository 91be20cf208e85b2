//! Reaps many lineages whose keepers are dead with one scan of the process table.
//!
//! A scan for each would read every other's processes too, and their dying would keep its listings from being clean.
//! The joint scan gives a proof for all or for none. Without one, each is reaped alone, and gets its own verdict.

use std::collections::HashMap;

use super::attribution::Attribution;
use super::sweep::Sweep;
use super::{Named, Reaper, Target, refuse_if_inside, scan};
use crate::host::Origin;
use crate::journal::{LineageId, Record};
use crate::process::{Identity, Process};
use crate::spawn::Io;

/// Fewer lineages than this are reaped one by one, so that one which is slow to end delays no other.
const CROWD: usize = 8;

/// What joint scans did to each lineage.
#[derive(Default)]
pub(crate) struct Swept(HashMap<LineageId, Outcome>);

struct Outcome {
    is_proved: bool,
    signalled: Vec<Named>,
}

impl Swept {
    pub(super) fn proves(&self, id: LineageId) -> bool {
        self.0.get(&id).is_some_and(|outcome| outcome.is_proved)
    }

    pub(super) fn take_signalled(&mut self, id: LineageId) -> Vec<Named> {
        self.0.remove(&id).map(|outcome| outcome.signalled).unwrap_or_default()
    }

    /// Moves out what concerns these targets.
    pub fn take(&mut self, targets: &[Target]) -> Self {
        Self(targets.iter().filter_map(|target| self.0.remove_entry(&target.record.id)).collect())
    }
}

impl Reaper<'_> {
    /// Reaps the targets whose keepers are dead, wherever many of them are alike.
    pub fn sweep_crowds(self, targets: &[Target]) -> Swept {
        let mut swept = Swept::default();
        let mut alike = HashMap::<(&[Identity], bool), Vec<&Record>>::new();
        for Target { record, .. } in targets.iter().filter(|target| self.needs_only_a_scan(target)) {
            alike.entry((&record.ancestors, matches!(record.io, Io::Pty { .. }))).or_default().push(record);
        }
        for ((_, has_terminals), crowd) in alike.into_iter().filter(|(_, crowd)| crowd.len() >= CROWD) {
            swept.0.extend(self.sweep_crowd(&crowd, has_terminals));
        }
        swept
    }

    fn needs_only_a_scan(self, Target { record, vouched }: &Target) -> bool {
        *vouched
            && self.host.shares_pids_with(&record.host)
            && self.host.origin_of(&record.host.boot) == Origin::ThisBoot
            && matches!(Process::find(record.keeper), Ok(None))
            && refuse_if_inside(std::slice::from_ref(record), self.host).is_ok()
    }

    fn sweep_crowd(self, crowd: &[&Record], has_terminals: bool) -> impl Iterator<Item = (LineageId, Outcome)> {
        let mut sweep = Sweep::new(self.schedule, has_terminals).of_lineages(crowd.len());
        let mut attribution = Attribution::new(crowd, true);
        let is_proved = scan::reap(&mut attribution, &mut sweep).is_ok();

        let mut signalled = vec![Vec::new(); crowd.len()];
        for named in sweep.into_signalled() {
            if let Some(index) = attribution.lineage_of(Identity { pid: named.pid, start_ticks: named.start_ticks }) {
                signalled[index].push(named);
            }
        }
        crowd.iter().zip(signalled).map(move |(record, signalled)| (record.id, Outcome { is_proved, signalled }))
    }
}
