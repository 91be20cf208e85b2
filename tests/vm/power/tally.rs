//! What a round counts.

use std::collections::BTreeMap;
use std::fmt;

/// A broken promise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    EventLost,
    EffectRunTwice,
    TornInSilence,
    UserEditReverted,
    ModelNotTold,
    Unfinished,
}

const FAULTS: [(Fault, &str); 6] = [
    (Fault::EventLost, "acknowledged events lost"),
    (Fault::EffectRunTwice, "effects run twice"),
    (Fault::TornInSilence, "torn files neither repaired nor reported"),
    (Fault::UserEditReverted, "user's later edits reverted"),
    (Fault::ModelNotTold, "repairs that the model did not hear of"),
    (Fault::Unfinished, "sessions that did not end as they should"),
];

#[derive(Default)]
pub struct Tally {
    faults: Vec<Fault>,
    /// What shows that the round had something to find.
    counts: BTreeMap<String, usize>,
}

impl Tally {
    /// Counts a fault, and prints it at once.
    pub fn fault(&mut self, fault: Fault, detail: &str) {
        println!("{fault:?}: {detail}");
        self.faults.push(fault);
    }

    pub fn add(&mut self, what: &str, count: usize) {
        *self.counts.entry(what.to_owned()).or_default() += count;
    }

    pub fn count(&self, what: &str) -> usize {
        self.counts.get(what).copied().unwrap_or_default()
    }

    pub fn faults(&self) -> usize {
        self.faults.len()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (what, count) in &self.counts {
            writeln!(f, "{count:>7}  {what}")?;
        }
        writeln!(f)?;
        for (kind, what) in FAULTS {
            writeln!(f, "{:>7}  {what}", self.faults.iter().filter(|fault| **fault == kind).count())?;
        }
        Ok(())
    }
}
