//! Holds a session back after a reboot, until its workspace has been checked.
//!
//! Invariant: the check is owed until its result is in the journal, so a crash in between only repeats it.

use grinta_engine::{Driver, Input};

use super::Actor;
use crate::blocking;
use crate::checkpoints::Caught;

impl Actor {
    /// Starts the check, if one is owed. It must come before any input that lets the session go on.
    pub(super) fn check_after_reboot(&mut self, may_use_workspace: bool) {
        let shared = self.handle.shared.clone();
        let id = self.handle.id().clone();
        if !shared.reboots.is_unchecked(&id) {
            return;
        }
        // A turn's files are synced before it ends, and only the holder of the lease may repair any.
        if self.session.is_at_rest() || !may_use_workspace || !shared.leases.is_holder(&id) {
            return blocking::in_place(|| shared.reboots.settle(&id));
        }

        let checkpoint = self.session.checkpoints().count;
        let caught = Caught {
            journal: shared.layout.journal(&id),
            journal_bytes: self.journal.len(),
            checkpoint,
            had_free_writer: self.session.spec().driver != Driver::Own || !self.session.summary().jobs.is_empty(),
            list: shared.layout.reboot(&id),
            quarantine: shared.layout.quarantine().join(format!("reboot-{id}-{checkpoint}")),
        };
        self.tell(Input::Rebooted);
        self.spawn(self.context.checkpoints.clone().check_after_reboot(caught));
    }

    /// Ends the debt once the check has answered and its report is on disk. It comes before effects are started.
    pub(super) fn settle_reboot(&self) {
        let reboots = &self.handle.shared.reboots;
        let is_recorded = !self.session.awaits_workspace_check() && self.journal.is_flushed();
        if is_recorded && reboots.is_unchecked(self.handle.id()) {
            blocking::in_place(|| reboots.settle(self.handle.id()));
        }
    }
}
