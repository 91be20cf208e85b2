//! Passing a session to the next daemon with its commands still running. No attempt is spent.
//!
//! Where anything cannot be passed on or taken up, the session falls back to what a shutdown or a
//! crash does: its processes are reaped and proved gone.

use super::{Decider, RunningCall};

use crate::{CallId, Driver, Event, Now, Session};

/// A call with no keeper, such as an edit, gets this long to end before it is cancelled.
const FINISH_WITHIN_MS: u64 = 2_000;

impl Session {
    /// Whether its running calls should let go of their keepers and leave them running.
    pub fn is_handing_over(&self) -> bool {
        self.handed_over && self.in_flight.suspending
    }

    /// Whether a new daemon may take up its processes, and not reap them. `after_crash` is the user's
    /// word that it may even if they were not handed over.
    pub fn is_adoptable(&self, now: Now, after_crash: bool) -> bool {
        let waits_for_retry = self.in_turn() && !self.waits_for_person() && self.is_stale(now);
        let passed = match self.spec.driver {
            // Only the driver that let go of an agent knows where its messages stand.
            Driver::Agent => self.handed_over && self.agent.parked.is_some(),
            _ => self.handed_over || after_crash,
        };
        self.can_pass_on() && !waits_for_retry && passed
    }

    fn can_pass_on(&self) -> bool {
        matches!(self.spec.driver, Driver::Own | Driver::Agent) && !self.is_reaping() && !self.is_ending()
    }
}

impl Decider<'_> {
    pub(super) fn hand_over(&mut self) {
        let cancelling = self.session.in_flight.calls.values().any(|running| running.cancelled.is_some());
        if self.session.is_command() && !self.session.is_reaping() && !self.session.is_ending() {
            // Every daemon adopts a command whose keeper lives.
            self.session.in_flight.suspending = true;
            return;
        }
        if !self.session.can_pass_on() || cancelling {
            return self.suspend();
        }
        if self.session.spec.driver == Driver::Agent {
            return self.park_agent();
        }
        self.session.in_flight.suspending = true;
        self.emit(Event::HandedOver);
        self.cancel_model();
        for running in self.session.in_flight.calls.values_mut() {
            running.deadline = self.now.steady + FINISH_WITHIN_MS;
        }
    }

    /// The call stays open, for the next daemon.
    pub(super) fn call_detached(&mut self, action: CallId) {
        self.session.in_flight.calls.remove(&action);
    }

    /// Every started call is running again under this daemon, and so are these jobs.
    pub(super) fn adopted(&mut self, jobs: &[CallId]) {
        self.settle();
        if self.session.spec.driver == Driver::Agent {
            return self.adopt_agent();
        }
        for (&action, open) in &self.session.actions {
            if let Some(left) = open.deadline().map(|at| self.now.until(at)) {
                let running = RunningCall { deadline: self.now.steady + left, cancelled: None };
                self.session.in_flight.calls.insert(action, running);
            }
        }
        let gone = self.session.jobs.iter().filter(|(job, _)| !jobs.contains(job));
        for (job, command) in gone.map(|(&job, command)| (job, command.clone())).collect::<Vec<_>>() {
            self.tell_model("jobs", format!("The supervisor was restarted, and job {job} ({command}) is gone."));
            self.emit(Event::JobEnded { job, exit_code: None });
        }
        self.emit(Event::Adopted);
    }
}
