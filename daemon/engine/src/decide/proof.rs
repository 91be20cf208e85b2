//! Proof before anything else: while one is owed nothing starts, and while it is refused the session
//! is quarantined.

use super::Decider;
use crate::event::{ProcessName, Refusal};
use crate::{ClearReason, Effect, Event, Rejection};

/// A refused proof is tried again after this, then twice as late each time up to the longest.
const FIRST_RETRY_MS: u64 = 500;
const LONGEST_RETRY_MS: u64 = 15_000;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Progress {
    running: bool,
    /// On the steady clock. `None` means at once.
    next_try: Option<u64>,
    refusals: u32,
    force: Force,
}

/// How far a user's override has come.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Force {
    #[default]
    None,
    Wanted,
    Running,
}

impl Progress {
    pub(crate) fn is_running(&self) -> bool {
        self.running
    }

    pub(super) fn due(&self) -> Option<u64> {
        self.next_try
    }
}

impl Decider<'_> {
    pub(super) fn seek_proof(&mut self) {
        let in_flight = &mut self.session.in_flight;
        in_flight.proof.next_try.take_if(|at| *at <= self.now.steady);
        // A call that has not returned may yet start a process.
        let ready = !in_flight.proof.running && in_flight.proof.next_try.is_none() && in_flight.calls.is_empty();
        if ready
            && in_flight.command != super::command::Stage::Starting
            && !in_flight.agent.is_busy()
            && self.session.is_reaping()
        {
            self.session.in_flight.agent.abandon();
            let proof = &mut self.session.in_flight.proof;
            let force = proof.force == Force::Wanted;
            (proof.running, proof.force) = (true, if force { Force::Running } else { Force::None });
            self.effect(Effect::Reap { force });
        }
    }

    pub(super) fn prove_now(&mut self) {
        self.session.in_flight.proof.next_try = None;
    }

    /// The override is journalled before the records go, so that no later daemon takes their absence
    /// for a proof.
    pub(super) fn override_proof(&mut self) {
        self.end_jobs();
        self.emit(Event::ProofOverridden);
        (self.session.in_flight.proof.force, self.session.in_flight.sweep) = (Force::Wanted, true);
    }

    pub(super) fn sweep(&mut self) -> Result<(), Rejection> {
        if self.session.in_turn() {
            return Err(Rejection::Busy);
        }
        self.session.in_flight.sweep = true;
        Ok(())
    }

    pub(super) fn reaped(&mut self, result: Result<Vec<ProcessName>, Refusal>) {
        self.session.in_flight.proof.running = false;
        match (self.session.in_flight.proof.force, result) {
            (Force::Wanted, _) => return,
            (Force::None, Err(refusal)) => return self.unproved(refusal),
            (Force::None, Ok(stopped)) => {
                self.end_jobs();
                self.emit(Event::ProofObtained { stopped });
            }
            // A loss that came since the override needs a proof of its own, which is now easy.
            (Force::Running, _) => {}
        }
        (self.session.in_flight.proof, self.session.in_flight.sweep) = (Progress::default(), false);
    }

    fn end_jobs(&mut self) {
        let jobs = self.session.jobs.clone();
        if !jobs.is_empty() {
            let list: Vec<_> = jobs.iter().map(|(job, command)| format!("job {job} ({command})")).collect();
            let text = format!("Every process of this session was stopped. These are gone: {}.", list.join(", "));
            self.tell_model("jobs", text);
        }
        for job in jobs.into_keys() {
            self.emit(Event::JobEnded { job, exit_code: None });
        }
    }

    pub(super) fn unproved(&mut self, refusal: Refusal) {
        let proof = &mut self.session.in_flight.proof;
        proof.next_try = Some(self.now.steady + (FIRST_RETRY_MS << proof.refusals.min(16)).min(LONGEST_RETRY_MS));
        proof.refusals += 1;
        let known = self.session.quarantine.as_ref();
        if known.is_none_or(|known| (&known.reason, &known.remaining) != (&refusal.reason, &refusal.remaining)) {
            self.emit(Event::ProofRefused(refusal));
        }
        self.clear_running(ClearReason::Quarantine);
    }
}
