//! Holds a session back after a reboot, until its workspace has been checked.
//!
//! Invariant: the check is owed until its result is in the journal, so a crash in between only repeats it.

use std::fs::File;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use grinta_engine::{Driver, Input, State};
use tokio_util::task::AbortOnDropHandle;

use super::{Actor, Handle};
use crate::blocking;
use crate::checkpoints::Caught;
use crate::error::Result;

/// How often a running turn records that it is at work. A long call journals nothing, and a reboot leaves no other sign
/// of when it ended.
const HEARTBEAT: Duration = Duration::from_secs(5);

impl Handle {
    /// Fails if the session's check was put off because its files were not there, and they still are not.
    pub(super) async fn require_files_if_unchecked(&self) -> Result<()> {
        let handle = self.clone();
        let is_postponed = blocking::run(move || handle.shared.reboots.is_postponed(handle.id())).await;
        // A quarantine must be possible to end wherever the workspace has gone.
        if is_postponed && self.view().await?.summary.quarantine.is_none() {
            let (context, newest) =
                self.ask(|actor| Ok((actor.context.clone(), actor.session.checkpoints().count))).await?;
            context.checkpoints.require_occupied(newest).await?;
        }
        Ok(())
    }
}

impl Actor {
    /// Starts the check, if one is owed. It must come before any input that lets the session go on.
    pub(super) fn check_after_reboot(&mut self, may_use_workspace: bool, is_missing: bool) {
        let shared = self.handle.shared.clone();
        let id = self.handle.id().clone();
        if !shared.reboots.is_unchecked(&id) {
            return;
        }
        if is_missing {
            return shared.reboots.postpone(&id);
        }
        // A turn's files are synced before it ends, and only the holder of the lease may repair any.
        let has_no_turn = self.session.is_at_rest() || self.session.is_merging();
        if has_no_turn || !may_use_workspace || !shared.leases.is_holder(&id) {
            return blocking::in_place(|| shared.reboots.settle(&id));
        }
        self.start_check();
    }

    /// Starts a check that was put off, now that the workspace is there and more work is asked for. This blocks.
    pub(super) fn resume_check(&mut self) {
        let shared = self.handle.shared.clone();
        let id = self.handle.id();
        if shared.leases.is_holder(id) && shared.reboots.is_postponed(id) {
            shared.reboots.resume(id);
            self.start_check();
        }
    }

    fn start_check(&mut self) {
        let shared = self.handle.shared.clone();
        let id = self.handle.id().clone();
        let checkpoint = self.session.checkpoints().count;
        let caught = Caught {
            journal: shared.layout.journal(&id),
            last_seq: self.journal.seq(),
            checkpoint,
            had_free_writer: self.session.spec().driver != Driver::Own
                || self.session.is_checking()
                || !self.session.summary().jobs.is_empty(),
            list: shared.layout.reboot(&id),
            quarantine: shared.layout.quarantine().join(format!("reboot-{id}-{checkpoint}")),
        };
        self.tell(Input::Rebooted);
        let check = self.context.checkpoints.clone().check_after_reboot(caught);
        self.spawn(async move {
            let answer = check.await;
            if matches!(answer, Input::WorkspaceMissing(_)) {
                shared.reboots.postpone(&id);
            }
            answer
        });
    }

    /// Keeps a heartbeat for as long as a turn that may write is running. None is written while a check may read it.
    pub(super) fn keep_heartbeat(&mut self) {
        let is_running = self.session.state() == State::Running && !self.session.awaits_workspace_check();
        if !is_running || !self.session.may_write(self.session.settings()) {
            self.heartbeat = None;
        } else if self.heartbeat.is_none() {
            let path = self.handle.shared.layout.heartbeat(self.handle.id());
            self.heartbeat = Some(AbortOnDropHandle::new(runner_core::task::spawn(beat(path))));
        }
    }

    /// Notes that no check is owed any more, once its report is on disk. Call it before effects are started.
    pub(super) fn settle_reboot(&self) {
        let reboots = &self.handle.shared.reboots;
        let is_recorded = !self.session.awaits_workspace_check() && self.journal.is_flushed();
        if is_recorded && reboots.is_unchecked(self.handle.id()) {
            blocking::in_place(|| reboots.settle(self.handle.id()));
        }
    }
}

async fn beat(path: PathBuf) {
    loop {
        tokio::time::sleep(HEARTBEAT).await;
        let path = path.clone();
        let touch = move || {
            let file = File::create(path)?;
            file.set_modified(SystemTime::now())?;
            file.sync_all()
        };
        // Without it, a torn file is named instead of repaired.
        let _ = blocking::run(touch).await;
    }
}
