//! Starts checkpoints for the actor, and picks the ones that a call is measured against.
//!
//! Invariant: the store is only ever used off the actor.

use grinta_engine::event::Occasion;
use grinta_engine::{CallId, CallKind, Event, Input};
use grinta_policy::Level;

use super::Actor;
use crate::checkpoints::{Baselines, Wanted};

impl Actor {
    /// Starts the checkpoint that the engine has asked for.
    pub(super) fn take_checkpoint(&mut self, occasion: Occasion) {
        let open = match occasion {
            Occasion::Before(action) => self.session.calls().get(&action),
            Occasion::TurnStart | Occasion::TurnEnd | Occasion::BeforeRewind | Occasion::BeforeCheck => None,
        };
        let also =
            open.and_then(|open| open.assessment.as_ref()).filter(|assessment| assessment.kind == CallKind::Edit);
        let also = also.into_iter().flat_map(|edit| &edit.paths).map(Into::into).collect();
        let level = open.and_then(|open| open.assessment.as_ref()).map(|assessment| assessment.level);
        let is_thorough = level.is_none_or(|level| level >= Level::High);
        let wanted = Wanted { occasion, baselines: Baselines::of(&self.session), also, is_thorough };
        let take = self.context.checkpoints.clone().take(wanted);
        self.spawn(take);
    }

    /// Lets a long checkpoint be abandoned, if `input` tells the turn to end.
    pub(super) fn hurry_checkpoints(&self, input: &Input) {
        if matches!(input, Input::Stop | Input::Interrupt) && self.session.in_turn() {
            self.context.checkpoints.hurry();
        }
    }

    /// Starts the store's upkeep, if one of `events` ends a turn.
    pub(super) fn rest_checkpoints(&self, events: &[Event]) {
        if events.iter().any(|event| matches!(event, Event::TurnEnded(_))) {
            self.context.checkpoints.rest();
        }
    }

    /// Returns the checkpoints to measure a call's effect against, unless it is read-only.
    pub(super) fn baselines_before(&self, action: CallId) -> Option<Baselines> {
        let assessment = self.session.calls().get(&action)?.assessment.as_ref()?;
        (!assessment.is_read_only()).then(|| Baselines::of(&self.session))
    }

    /// Like [`Self::baselines_before`], if the call is a command and whatever differs from them is its doing.
    pub(super) fn baselines_of_command(&self, action: CallId) -> Option<Baselines> {
        let open = self.session.calls().get(&action)?;
        open.assessment.as_ref()?.command()?;
        let is_alone = self.session.calls().values().filter(|open| open.is_started()).count() == 1;
        self.baselines_before(action).filter(|_| open.is_started() && open.has_checkpoint() && is_alone)
    }
}
