//! Getting the proof that a session's processes are gone.
//!
//! Invariant: while a proof is owed nothing starts, and while it is refused the session is quarantined.

use super::Decider;
use super::command::CommandStage;
use super::task::TaskRun;
use crate::event::{ProcessName, Refusal};
use crate::{CallId, ClearReason, Effect, Event, Rejection};

/// A refused proof is tried again after this long, and then twice as late each time.
const FIRST_RETRY_MS: u64 = 500;
/// The wait between tries stops doubling here.
const LONGEST_RETRY_MS: u64 = 15_000;

/// How far this daemon has come with a proof.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Proving {
    /// Whether a proof is wanted although no event calls for one.
    sweep_wanted: bool,
    /// Whether the host is reaping.
    running: bool,
    /// When to try again, on the steady clock. `None` means at once.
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

impl Proving {
    pub(crate) fn is_running(&self) -> bool {
        self.running
    }

    pub(crate) fn is_sweep_wanted(&self) -> bool {
        self.sweep_wanted
    }

    /// Has the session's processes stopped and proved gone, without journalling that a proof is owed.
    pub(super) fn want_sweep(&mut self) {
        self.sweep_wanted = true;
    }

    pub(super) fn next_try(&self) -> Option<u64> {
        self.next_try
    }

    pub(super) fn try_now(&mut self) {
        self.next_try = None;
    }
}

impl Decider<'_> {
    /// Has the host reap, if a proof is due and nothing could overtake it.
    pub(super) fn seek_proof(&mut self) {
        let is_wanted = self.session.is_reaping();
        let in_flight = &mut self.session.in_flight;
        let proof = &mut in_flight.proof;
        proof.next_try.take_if(|at| *at <= self.now.steady);

        let may_start_process = !in_flight.calls.is_empty()
            || in_flight.command == CommandStage::Starting
            || in_flight.agent.is_busy()
            || in_flight.task != TaskRun::None;
        if !is_wanted || proof.running || proof.next_try.is_some() || may_start_process {
            return;
        }

        in_flight.agent.abandon();
        let force = proof.force == Force::Wanted;
        proof.running = true;
        proof.force = if force { Force::Running } else { Force::None };
        self.effect(Effect::Reap { force });
    }

    /// Goes on without a proof. The override is journalled before the lineage records go, so that no later
    /// daemon takes their absence for one.
    pub(super) fn override_proof(&mut self) {
        self.end_jobs();
        self.emit(Event::ProofOverridden);
        self.session.in_flight.proof.force = Force::Wanted;
        self.session.in_flight.proof.want_sweep();
    }

    pub(super) fn left_on_other_machine(&mut self) {
        self.session.in_flight.proof.running = false;
        let text = "This session's earlier processes were on another machine, so nothing here can prove them gone. \
            It goes on all the same, as `recovery.other_machine` says.";
        self.tell_model("other_machine", text);
        self.override_proof();
    }

    pub(super) fn sweep(&mut self) -> Result<(), Rejection> {
        self.require_no_turn()?;
        self.session.in_flight.proof.want_sweep();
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
        self.session.in_flight.proof = Proving::default();
    }

    fn end_jobs(&mut self) {
        let jobs = &self.session.jobs;
        if !jobs.any_running() {
            return;
        }
        let ids: Vec<CallId> = jobs.running().map(|(job, _)| job).collect();
        let names: Vec<_> = jobs.running().map(|(job, command)| format!("job {job} ({command})")).collect();

        let text = format!("Every process of this session was stopped. These are gone: {}.", names.join(", "));
        self.tell_model("jobs", text);
        for job in ids {
            self.emit(Event::JobEnded { job, exit_code: None });
        }
    }

    pub(super) fn unproved(&mut self, refusal: Refusal) {
        let proof = &mut self.session.in_flight.proof;
        proof.next_try = Some(self.now.steady + (FIRST_RETRY_MS << proof.refusals.min(16)).min(LONGEST_RETRY_MS));
        proof.refusals += 1;

        let known = self.session.recovery.quarantine();
        if known.is_none_or(|known| known.reason != refusal.reason || known.remaining != refusal.remaining) {
            self.emit(Event::ProofRefused(refusal));
        }
        self.clear_running(ClearReason::Quarantine);
    }
}
