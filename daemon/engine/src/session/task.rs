//! How far a session has come with its preparation and its check.
//!
//! Invariant: a check that was open when its runner was lost is begun again, and so is one that had passed without
//! ending the turn. No pass outlives the daemon that saw it unless the turn's end is in the journal too.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::event::Occasion;
use crate::task::{CheckFiles, CheckResult, CheckStatus, CommandRun, Freshness, Verdict};
use crate::{Event, Session, Timestamp, Worktree, topic};

/// A summary has this much of the end of a failed check's output.
const SUMMARY_OUTPUT_BYTES: usize = 2 << 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct TaskState {
    /// The worktree that is being made, of which any part may exist.
    pub planned_worktree: Option<Worktree>,
    /// The check's own files as they were before the agent began. This is `None` until the session is prepared.
    pub scripts: Option<CheckFiles>,
    pub stage: CheckStage,
    /// How many runs of the check have failed since the turn began, or since the user's last message.
    pub failures: u32,
    /// Whether the present answer has passed a run during which files changed.
    pub was_unsettled: bool,
    pub last: Option<Arc<CheckResult>>,
}

/// Where the open turn stands with its check.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum CheckStage {
    /// The agent has not answered.
    #[default]
    Idle,
    /// A run has begun at this time, and waits for its checkpoint.
    Begun(Timestamp),
    /// That checkpoint was taken with this number, or has failed.
    Saved(Timestamp, Option<u64>),
    /// The answer needs another run.
    Again,
    /// The latest result has yet to end the turn or to go back to the agent.
    Judged,
}

impl TaskState {
    pub(super) fn apply(&mut self, event: &Event, at: Timestamp) {
        match (event, self.stage) {
            (Event::WorktreePlanned(worktree), _) => self.planned_worktree = Some(worktree.clone()),
            (Event::WorktreeMade { .. }, _) => self.planned_worktree = None,
            (Event::Prepared { scripts, .. }, _) => self.scripts = Some(scripts.clone()),

            (Event::TurnStarted { .. } | Event::MessageQueued { .. }, _) => self.failures = 0,
            (Event::CheckStarted { .. }, _) => self.stage = CheckStage::Begun(at),
            (Event::CheckpointTaken(taken), CheckStage::Begun(since)) if taken.occasion == Occasion::BeforeCheck => {
                self.stage = CheckStage::Saved(since, Some(taken.number));
            }
            (Event::CheckpointFailed { occasion: Occasion::BeforeCheck, .. }, CheckStage::Begun(since)) => {
                self.stage = CheckStage::Saved(since, None);
            }
            (Event::CheckFinished { result, .. }, _) => self.take_result(result),
            (Event::Resumed { .. }, CheckStage::Begun(_) | CheckStage::Saved(..)) => self.stage = CheckStage::Again,
            (Event::Resumed { .. }, CheckStage::Judged) if self.is_vouched_for() => self.stage = CheckStage::Again,
            (Event::Notice { topic, to_model: true, .. }, _) if topic == topic::CHECK => self.leave_check(),
            (Event::MessageDelivered { .. } | Event::Ending(_), _) => self.leave_check(),
            _ => {}
        }
    }

    fn take_result(&mut self, result: &Arc<CheckResult>) {
        self.last = Some(result.clone());
        self.stage = CheckStage::Judged;
        if result.vouches_for_files() {
            return;
        }
        if result.run.verdict == Verdict::Passed && !self.was_unsettled {
            self.was_unsettled = true;
            self.stage = CheckStage::Again;
        } else {
            self.failures += 1;
        }
    }

    fn leave_check(&mut self) {
        self.stage = CheckStage::Idle;
        self.was_unsettled = false;
    }

    fn is_vouched_for(&self) -> bool {
        self.last.as_ref().is_some_and(|result| result.vouches_for_files())
    }
}

impl Session {
    /// Whether the session is to work in a worktree that has not been made yet. Until then it writes nowhere.
    pub fn awaits_worktree(&self) -> bool {
        self.spec.deferred_worktree.is_some() && self.spec.worktree.is_none()
    }

    /// Whether the next turn, or the open one, must prepare before the agent may work.
    pub(crate) fn needs_preparing(&self) -> bool {
        self.awaits_worktree() || self.spec.prepares && self.task.scripts.is_none()
    }

    /// Whether the agent has answered, and the turn waits for the check.
    pub fn is_checking(&self) -> bool {
        self.task.stage != CheckStage::Idle
    }

    /// Whether the open turn is in the hands of the host, before or after the agent's work.
    pub(crate) fn is_in_task_step(&self) -> bool {
        self.turn_goes_on() && !self.lacks_place() && (self.needs_preparing() || self.is_checking())
    }

    /// Returns when the open run of the check times out.
    pub(crate) fn check_deadline(&self) -> Option<Timestamp> {
        let (CheckStage::Begun(since) | CheckStage::Saved(since, _)) = self.task.stage else { return None };
        Some(since.saturating_add_unsigned(self.spec.check.as_ref()?.timeout_ms))
    }

    pub(super) fn check_status(&self) -> Option<CheckStatus> {
        let shortened = |result: &CheckResult| {
            let bytes = if result.run.verdict == Verdict::Passed { 0 } else { SUMMARY_OUTPUT_BYTES };
            let output = grinta_policy::text::suffix(&result.run.output, bytes).into();
            CheckResult { run: CommandRun { output, ..result.run.clone() }, ..result.clone() }
        };
        Some(CheckStatus {
            check: self.spec.check.clone()?,
            is_running: self.is_checking(),
            last: self.task.last.as_deref().map(shortened),
            freshness: Freshness::Unknown,
        })
    }
}
