//! Where the actor meets its workspace's checkpoints.

use grinta_engine::ActionId;
use grinta_engine::event::Occasion;

use super::Actor;
use crate::checkpoints::Marks;
use crate::tools;

impl Actor {
    pub(super) fn take_checkpoint(&mut self, occasion: Occasion) {
        let also = match occasion {
            Occasion::Before(action) => {
                self.session.actions().get(&action).and_then(|open| tools::changed_file(&self.context, &open.call))
            }
            Occasion::TurnStart | Occasion::TurnEnd | Occasion::BeforeRewind => None,
        };
        self.spawn(self.context.clone().checkpoint(occasion, Marks::of(&self.session), also));
    }

    /// What to measure a call's effect against, if it may have one.
    pub(super) fn marks_before(&self, action: ActionId) -> Option<Marks> {
        let assessment = self.session.actions().get(&action)?.assessment.as_ref()?;
        (!assessment.is_read_only()).then(|| Marks::of(&self.session))
    }
}
