//! Counts what a campaign did, and what it found.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Mutex, MutexGuard};

use crate::table::Role;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Survivor,
    BystanderSignalled,
    OverlappingWriter,
    EffectRunTwice,
    AcknowledgedLost,
    InvalidRequest,
    NeedlessQuarantine,
    FalseResult,
    Unfinished,
    Panic,
    OutOfTurn,
    TaskLostOrDoubled,
    PaidBeforeSetUp,
    FalsePass,
    UncheckedBase,
    HalfMerged,
    UsersWorkHarmed,
}

const FAULTS: [(Fault, &str); 17] = [
    (Fault::Survivor, "survivors"),
    (Fault::BystanderSignalled, "bystanders signalled"),
    (Fault::OverlappingWriter, "overlapping writers"),
    (Fault::EffectRunTwice, "effects run twice"),
    (Fault::AcknowledgedLost, "acknowledged events lost"),
    (Fault::InvalidRequest, "invalid model requests"),
    (Fault::NeedlessQuarantine, "needless quarantines"),
    (Fault::FalseResult, "results that were not true"),
    (Fault::Unfinished, "sessions that did not finish"),
    (Fault::Panic, "panics"),
    (Fault::OutOfTurn, "tasks at work past the limit or out of turn"),
    (Fault::TaskLostOrDoubled, "tasks lost or started twice"),
    (Fault::PaidBeforeSetUp, "work begun before its set-up had passed"),
    (Fault::FalsePass, "passes that did not happen"),
    (Fault::UncheckedBase, "bases that held unchecked work"),
    (Fault::HalfMerged, "merges neither done nor undone"),
    (Fault::UsersWorkHarmed, "uncommitted files harmed"),
];

#[derive(Default)]
pub struct Tally(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    /// How many kills hit, by the victim's role and by whether a call was running.
    kills: BTreeMap<(Role, bool), u64>,
    happenings: BTreeMap<String, u64>,
    faults: BTreeSet<(Fault, String)>,
}

impl Tally {
    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.0.lock().unwrap()
    }

    pub fn kill(&self, victim: Role, mid_call: bool) {
        *self.counts().kills.entry((victim, mid_call)).or_default() += 1;
    }

    pub fn count(&self, what: &str) {
        self.add(what, 1);
    }

    pub fn add(&self, what: &str, number: usize) {
        *self.counts().happenings.entry(what.to_owned()).or_default() += number as u64;
    }

    /// Records a fault. The same finding twice counts once.
    pub fn fault(&self, fault: Fault, finding: String) {
        self.counts().faults.insert((fault, finding));
    }

    pub fn kills(&self) -> u64 {
        self.counts().kills.values().sum()
    }

    pub fn kills_of(&self, victim: Role) -> u64 {
        self.counts().kills.iter().filter(|((role, _), _)| *role == victim).map(|(_, kills)| kills).sum()
    }

    /// Returns the kinds of victim that no kill has hit.
    pub fn spared(&self) -> Vec<Role> {
        Role::VICTIMS.into_iter().filter(|victim| self.kills_of(*victim) == 0).collect()
    }

    /// Returns how often `what` has happened.
    pub fn times(&self, what: &str) -> u64 {
        self.counts().happenings.get(what).copied().unwrap_or(0)
    }

    pub fn faults(&self) -> usize {
        self.counts().faults.len()
    }

    /// Returns every finding, as a line of text.
    pub fn all_findings(&self) -> Vec<String> {
        self.counts().faults.iter().map(|(fault, text)| format!("{fault:?}: {text:.700}")).collect()
    }

    pub fn findings(&self, wanted: Fault) -> Vec<String> {
        self.counts().faults.iter().filter(|(fault, _)| *fault == wanted).map(|(_, text)| text.clone()).collect()
    }

    /// Adds a round's tally, whose findings are to be looked into at `evidence`.
    pub fn absorb(&self, round: Self, evidence: &str) {
        let mut total = self.counts();
        let round = round.0.into_inner().unwrap();
        for (key, kills) in round.kills {
            *total.kills.entry(key).or_default() += kills;
        }
        for (key, count) in round.happenings {
            *total.happenings.entry(key).or_default() += count;
        }
        total.faults.extend(round.faults.into_iter().map(|(fault, text)| (fault, format!("{evidence}: {text}"))));
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mid_call = |victim| self.counts().kills.get(&(victim, true)).copied().unwrap_or(0);
        writeln!(out, "{:>7} {:>9}", "kills", "mid-call")?;
        for victim in Role::VICTIMS {
            writeln!(out, "{:>7} {:>9}  {victim:?}", self.kills_of(victim), mid_call(victim))?;
        }
        writeln!(out, "{:>7} {:>9}  in all\n", self.kills(), Role::VICTIMS.map(mid_call).iter().sum::<u64>())?;
        for (what, count) in &self.counts().happenings {
            writeln!(out, "{count:>7}  {what}")?;
        }
        writeln!(out)?;
        for (fault, name) in FAULTS {
            let findings = self.findings(fault);
            writeln!(out, "{:>7}  {name}", findings.len())?;
            findings.iter().take(10).try_for_each(|finding| writeln!(out, "           {finding:.700}"))?;
        }
        Ok(())
    }
}
