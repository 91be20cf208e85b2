//! Who answers for a session's processes, and how many attempts its turn has used.
//!
//! Invariant: once a proof is owed, only a proof or the user's override lets anything start again.

use serde::{Deserialize, Serialize};

use crate::Event;
use crate::event::Refusal;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Recovery {
    custody: Custody,
    /// The attempt that the latest turn is on, from 1.
    attempt: u32,
    /// Whether a call has started under settings that may write, with no proof since.
    may_have_writers: bool,
}

/// What is known of the session's processes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Custody {
    /// Whatever runs is supervised by the daemon that wrote the latest event.
    Supervised,
    /// They were left running on purpose, and no daemon has taken them up yet.
    HandedOver,
    /// They must be proved gone before anything starts.
    ProofOwed,
    /// That proof was refused, and is tried again until it is given or overridden.
    Quarantined(Refusal),
}

impl Default for Recovery {
    fn default() -> Self {
        Self { custody: Custody::Supervised, attempt: 1, may_have_writers: false }
    }
}

impl Recovery {
    /// `may_write` is whether the session's present settings allow changes to the workspace.
    pub(super) fn apply(&mut self, event: &Event, may_write: bool) {
        if let Some(custody) = self.custody.after(event) {
            self.custody = custody;
        }
        match event {
            Event::TurnStarted { .. } => self.attempt = 1,
            Event::Resumed { attempt, .. } => self.attempt = *attempt,
            Event::CallStarted { .. } | Event::CheckStarted { .. } => self.may_have_writers |= may_write,
            Event::ProofObtained { .. } | Event::ProofOverridden => self.may_have_writers = false,
            _ => {}
        }
    }

    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    pub fn may_have_writers(&self) -> bool {
        self.may_have_writers
    }

    pub fn owes_proof(&self) -> bool {
        matches!(self.custody, Custody::ProofOwed | Custody::Quarantined(_))
    }

    pub fn is_handed_over(&self) -> bool {
        self.custody == Custody::HandedOver
    }

    pub fn quarantine(&self) -> Option<&Refusal> {
        match &self.custody {
            Custody::Quarantined(refusal) => Some(refusal),
            Custody::Supervised | Custody::HandedOver | Custody::ProofOwed => None,
        }
    }
}

impl Custody {
    /// Returns the custody that `event` leads to, or `None` where it stays as it is.
    fn after(&self, event: &Event) -> Option<Self> {
        match (self, event) {
            (_, Event::ProofObtained { .. } | Event::ProofOverridden) => Some(Self::Supervised),
            (_, Event::ProofRefused(refusal)) => Some(Self::Quarantined(refusal.clone())),
            (Self::ProofOwed | Self::Quarantined(_), _) => None,
            (_, Event::RunnerLost { .. } | Event::Suspended) => Some(Self::ProofOwed),
            (_, Event::Ending(ending)) if ending.reap => Some(Self::ProofOwed),
            (_, Event::HandedOver) => Some(Self::HandedOver),
            (_, Event::Adopted | Event::Resumed { .. } | Event::TurnStarted { .. }) => Some(Self::Supervised),
            (Self::Supervised | Self::HandedOver, _) => None,
        }
    }
}
