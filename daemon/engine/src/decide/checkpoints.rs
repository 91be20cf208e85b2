//! When the workspace is checkpointed. One checkpoint is taken at a time.

use super::Decider;
use crate::event::{Checkpoint, Occasion, Rewind, Snapshot};
use crate::{Effect, Event, Rejection};

/// A longer title is cut in a checkpoint's label.
const LABEL_TITLE_CHARS: usize = 60;

impl Decider<'_> {
    /// Asks for a checkpoint, and says whether one must now be waited for.
    pub(super) fn checkpoint(&mut self, occasion: Occasion) -> bool {
        if !self.session.spec.checkpoints || !self.session.may_write(&self.session.settings) {
            return false;
        }
        if self.session.in_flight.checkpoint.is_none() {
            self.session.in_flight.checkpoint = Some(occasion);
            self.effect(Effect::Checkpoint(occasion));
        }
        true
    }

    /// The model is asked meanwhile. A call that writes waits, as its own checkpoint queues behind this one.
    pub(super) fn checkpoint_turn_start(&mut self) {
        if self.session.turn.as_ref().is_some_and(|turn| !turn.start_checkpointed) {
            self.checkpoint(Occasion::TurnStart);
        }
    }

    pub(super) fn checkpointed(&mut self, result: Result<Snapshot, String>) {
        let Some(occasion) = self.session.in_flight.checkpoint.take() else { return };
        match result {
            Ok(snapshot) => self.record_checkpoint(occasion, snapshot),
            Err(message) => self.emit(Event::CheckpointFailed { occasion, message }),
        }
    }

    fn record_checkpoint(&mut self, occasion: Occasion, snapshot: Snapshot) {
        let session = &*self.session;
        let (label, conversation_seq) = match occasion {
            Occasion::TurnStart => {
                ("turn start".to_owned(), session.turn.as_ref().map_or(session.seq, |turn| turn.after_seq))
            }
            Occasion::Before(action) => {
                let call = session.actions.get(&action).and_then(|open| {
                    let title = open.assessment.as_ref()?.title.lines().next().unwrap_or_default();
                    Some(format!("{} {}", open.call.name, title.chars().take(LABEL_TITLE_CHARS).collect::<String>()))
                });
                (format!("before {}", call.as_deref().unwrap_or("a call")), session.seq)
            }
            Occasion::TurnEnd => ("turn end".to_owned(), session.seq),
            Occasion::BeforeRewind => ("before rewind".to_owned(), session.seq),
        };
        let (number, turn) = (session.checkpoints.count + 1, session.turns);
        self.emit(Event::CheckpointTaken(Checkpoint { number, turn, occasion, label, conversation_seq, snapshot }));
    }

    pub(super) fn rewinding(&mut self, present: Snapshot) -> Result<(), Rejection> {
        if self.session.in_turn() {
            return Err(Rejection::Busy);
        }
        self.record_checkpoint(Occasion::BeforeRewind, present);
        Ok(())
    }

    pub(super) fn rewound(&mut self, rewind: Rewind) -> Result<(), Rejection> {
        if self.session.in_turn() {
            return Err(Rejection::Busy);
        }
        let text = match (rewind.files, rewind.conversation.is_some()) {
            (true, false) => Some("The user put the files back as they were earlier. Read them before you edit."),
            (false, true) => Some("The user took back later messages, but kept the files as that work left them."),
            (true, true) | (false, false) => None,
        };
        self.emit(Event::Rewound(rewind));
        if let Some(text) = text {
            self.tell_model("rewind", text.to_owned());
        }
        Ok(())
    }
}
