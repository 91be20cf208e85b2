//! When the workspace is checkpointed, and what a rewind does to the session.
//!
//! Invariant: one checkpoint is taken at a time, and a rewind happens only between turns.

use grinta_policy::Mode;

use super::Decider;
use super::branch::Measuring;
use crate::event::{Checkpoint, Occasion, Rewind, Snapshot, TurnOutcome};
use crate::{Effect, Event, FileChanges, OpenCall, Rejection, Session, topic};

impl Session {
    /// Whether checkpoints are on, and the present settings allow a change that one could undo.
    pub(super) fn takes_checkpoints(&self) -> bool {
        self.spec.checkpoints && self.may_write(&self.settings) && !self.needs_preparing()
    }

    /// Whether a turn with this `outcome` leaves a person a plan to accept, and the session has no checkpoint by which
    /// to tell what they edit before they do.
    pub(super) fn lacks_baseline_for_plan(&self, outcome: TurnOutcome) -> bool {
        let has_plan = self.spec.interactive && self.settings.mode == Mode::Plan && outcome == TurnOutcome::Finished;
        has_plan && self.spec.checkpoints && self.checkpoints.count == 0
    }

    /// Whether the turn's first checkpoint has yet to say what has changed since the last turn.
    pub(super) fn awaits_outside_edits(&self) -> bool {
        self.in_flight.checkpoint == Some(Occasion::TurnStart) && self.checkpoints.is_latest_at_rest
    }

    /// Returns what the model is told of the `edits` that were made since the newest checkpoint.
    pub(crate) fn note_of_outside_edits(&self, edits: &FileChanges) -> String {
        let jobs = if self.jobs.any_running() { ", or a running job's" } else { "" };
        let advice = if self.checkpoints.has_met_base {
            format!(
                "Grinta has been merging the base branch into your files. Only what that did not change is the user's \
                 work{jobs}. Read a file again before you edit it."
            )
        } else {
            format!(
                "That is the user's work{jobs}. Read a file again before you edit it, keep those changes, and do not \
                 commit or present them as yours unless asked to."
            )
        };
        format!("These files changed after your last turn ended:\n{}\n{advice}", edits.listing())
    }
}

impl Decider<'_> {
    /// Asks for a checkpoint. If another is being taken, the caller asks again once that has come.
    pub(super) fn seek_checkpoint(&mut self, occasion: Occasion) {
        if self.session.in_flight.checkpoint.is_none() {
            self.session.in_flight.checkpoint = Some(occasion);
            self.effect(Effect::Checkpoint(occasion));
        }
    }

    /// Asks for the turn's first checkpoint. In the first turn the model is asked meanwhile, and a call that writes
    /// waits, as its own checkpoint queues behind this one.
    pub(super) fn checkpoint_turn_start(&mut self) {
        let is_due = self.session.turn.as_ref().is_some_and(|turn| !turn.start_checkpointed);
        if is_due && self.session.takes_checkpoints() {
            self.seek_checkpoint(Occasion::TurnStart);
        }
    }

    pub(super) fn checkpointed(&mut self, result: Result<Snapshot, String>) {
        let Some(occasion) = self.session.in_flight.checkpoint.take() else { return };
        match result {
            Ok(snapshot) => {
                // This goes first, so that a crash between the two repeats it and does not lose it.
                if let Some(edits) = snapshot.files.as_ref().filter(|_| occasion == Occasion::TurnStart) {
                    self.tell_of_outside_edits(edits);
                }
                self.record_checkpoint(occasion, snapshot);
            }
            Err(message) => {
                // A checkpoint fails if the workspace hangs, and so would git.
                if occasion == Occasion::TurnEnd {
                    self.session.in_flight.measuring = Measuring::Over;
                }
                self.emit(Event::CheckpointFailed { occasion, message });
            }
        }
    }

    fn tell_of_outside_edits(&mut self, edits: &FileChanges) {
        // An agent that woke by itself may have made them.
        if !self.session.in_flight.agent.has_woken() {
            self.tell_model(topic::OUTSIDE_EDITS, self.session.note_of_outside_edits(edits));
        }
    }

    fn record_checkpoint(&mut self, occasion: Occasion, snapshot: Snapshot) {
        let session = &*self.session;
        let label = match occasion {
            Occasion::TurnStart => "turn start".to_owned(),
            Occasion::Before(id) => {
                let call = session.calls.get(id).map(OpenCall::label);
                format!("before {}", call.as_deref().unwrap_or("a call"))
            }
            Occasion::BeforeCheck => "before the check".to_owned(),
            Occasion::TurnEnd => "turn end".to_owned(),
            Occasion::BeforeRewind => "before rewind".to_owned(),
        };
        let conversation_seq = match &session.turn {
            Some(turn) if occasion == Occasion::TurnStart => turn.after_seq,
            Some(_) | None => session.seq(),
        };
        let number = session.checkpoints.count + 1;
        let turn = session.turns;
        self.emit(Event::CheckpointTaken(Checkpoint { number, turn, occasion, label, conversation_seq, snapshot }));
    }

    pub(super) fn rewinding(&mut self, present: Snapshot) -> Result<(), Rejection> {
        self.require_no_turn()?;
        self.record_checkpoint(Occasion::BeforeRewind, present);
        Ok(())
    }

    pub(super) fn rewound(&mut self, rewind: Rewind) -> Result<(), Rejection> {
        self.require_no_turn()?;
        let text = match (rewind.files, rewind.conversation.is_some()) {
            (true, false) => Some("The user put the files back as they were earlier. Read them before you edit."),
            (false, true) => Some("The user took back later messages, but kept the files as that work left them."),
            (true, true) | (false, false) => None,
        };
        self.emit(Event::Rewound(rewind));
        if let Some(text) = text {
            self.tell_model("rewind", text);
        }
        self.tell_mode_if_owed();
        Ok(())
    }
}
