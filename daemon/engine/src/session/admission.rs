//! Where a queued task stands with the queue.
//!
//! Invariant: a task gets a place only by [`Event::Admitted`], so the journals alone say how many are at work.

use serde::{Deserialize, Serialize};

use super::Phase;
use crate::state::Status;
use crate::{Event, Session, Spec, State};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Admission {
    seat: Seat,
    /// The prerequisites that have yet to succeed.
    awaited: Vec<String>,
    missing_secrets: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Seat {
    /// The task has not been admitted since its last turn ended.
    #[default]
    Outside,
    Held,
    /// The task gave up its place in the middle of a turn, to wait for a person.
    GivenUp,
}

/// What the queue needs to know of a task.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct QueueStanding {
    /// The task's rank in the queue. A lower one goes first.
    pub ticket: u64,
    /// Whether the task is at work, and so counts towards the queue's limit.
    pub holds_place: bool,
    /// Whether the task would work if it were admitted.
    pub wants_place: bool,
    /// Whether [`Session::only_waits_in_queue`] holds.
    pub only_waits: bool,
    /// Whether [`Session::needs_lease_for_admission`] holds.
    pub needs_lease: bool,
    /// The ids of the sessions that have yet to succeed before the task may start.
    pub after: Vec<String>,
    /// The names of the secret variables that the task cannot start without.
    pub missing_secrets: Vec<String>,
}

impl Admission {
    pub(super) fn new(spec: &Spec) -> Self {
        Self { awaited: spec.queue.as_ref().map(|queue| queue.after.clone()).unwrap_or_default(), ..Self::default() }
    }

    pub(super) fn apply(&mut self, event: &Event) {
        match event {
            Event::Admitted => {
                self.seat = Seat::Held;
                self.missing_secrets.clear();
            }
            Event::StateChanged {
                state: State::AwaitingApproval | State::AwaitingInput | State::Quarantined, ..
            } if self.seat == Seat::Held => {
                self.seat = Seat::GivenUp;
            }
            Event::TurnEnded(_) => {
                self.seat = Seat::Outside;
                self.missing_secrets.clear();
            }
            Event::PrerequisiteMet { session, .. } => self.awaited.retain(|awaited| awaited != session),
            Event::SecretsMissing { names } => {
                self.missing_secrets.clone_from(names);
                if !names.is_empty() && self.seat == Seat::Held {
                    self.seat = Seat::GivenUp;
                }
            }
            _ => {}
        }
    }

    pub fn awaited(&self) -> &[String] {
        &self.awaited
    }

    pub fn missing_secrets(&self) -> &[String] {
        &self.missing_secrets
    }
}

impl Session {
    /// Whether the session is a queued task with no place, so that it may do no work.
    pub(crate) fn lacks_place(&self) -> bool {
        self.spec.queue.is_some() && self.admission.seat != Seat::Held
    }

    /// Whether the session is a queued task that has not been admitted since its last turn ended. Such a task has no
    /// claim on its workspace.
    pub fn is_unadmitted(&self) -> bool {
        self.spec.queue.is_some() && self.admission.seat == Seat::Outside
    }

    /// Whether the session has work to do, and nothing but the queue keeps it from that.
    pub fn wants_place(&self) -> bool {
        let has_work = match &self.turn {
            None => self.inbox.wants_turn(),
            Some(turn) => {
                let is_asking = turn.question.is_some() || self.approval().is_some();
                matches!(turn.phase, Phase::Working | Phase::Suspended) && !is_asking
            }
        };
        self.lacks_place() && has_work && self.recovery.quarantine().is_none()
    }

    /// Whether the session waits for a turn and has nothing else outstanding, so that it needs no actor or lease.
    pub fn only_waits_in_queue(&self) -> bool {
        let has_more = self.in_turn() || self.jobs.any_running() || self.is_recovering();
        self.wants_place() && !has_more && self.status == Status::QUEUED
    }

    /// Whether the task must get the lease on its present workspace when it is admitted.
    pub fn needs_lease_for_admission(&self) -> bool {
        self.is_unadmitted() && self.may_write(&self.settings)
    }

    /// Whether this is a queued task that is at work, and so counts towards the queue's limit.
    pub fn holds_place(&self) -> bool {
        self.spec.queue.is_some() && !self.lacks_place() && (self.in_turn() || self.inbox.wants_turn())
    }

    pub(super) fn queue_standing(&self) -> Option<QueueStanding> {
        Some(QueueStanding {
            ticket: self.spec.queue.as_ref()?.ticket,
            holds_place: self.holds_place(),
            wants_place: self.wants_place(),
            only_waits: self.only_waits_in_queue(),
            needs_lease: self.needs_lease_for_admission(),
            after: self.admission.awaited.clone(),
            missing_secrets: self.admission.missing_secrets.clone(),
        })
    }
}
