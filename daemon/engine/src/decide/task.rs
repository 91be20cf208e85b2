//! What the host does around the agent's work: preparing before the first answer, and the check after each.
//!
//! Invariant: the agent is neither started nor asked while one of these steps is due, and only a run that was wanted
//! from its start to its end gives a result.

use std::sync::Arc;

use grinta_policy::Mode;
use grinta_policy::text::head;

use super::Decider;
use crate::event::{Occasion, Problem, TurnOutcome};
use crate::session::{CheckStage, Phase};
use crate::task::{Check, CheckResult, CheckedFiles, CommandRun, TaskNews, TaskStep, Verdict};
use crate::{Effect, Event, Reason, topic};

/// A longer command is cut where an error names it.
const QUOTED_BYTES: usize = 200;
/// Past this many, the files that a check keeps changing are only counted.
const NAMED_FILES: usize = 10;

/// Whether the host is at a step.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum TaskRun {
    #[default]
    None,
    Running,
    /// The host has been told to stop, and has not answered yet.
    Cancelled,
}

impl Decider<'_> {
    /// Does the step that is due, and returns whether the agent must wait for it.
    pub(super) fn attend_to_task(&mut self) -> bool {
        if self.session.in_flight.task != TaskRun::None {
            return true;
        }
        if self.session.needs_preparing() {
            self.prepare();
            return true;
        }
        self.session.is_checking() && self.check()
    }

    fn prepare(&mut self) {
        let session = &*self.session;
        let wish = session.spec.deferred_worktree.as_ref().filter(|_| session.awaits_worktree());
        self.start_task_step(match (wish, &session.task.planned_worktree) {
            (Some(wish), None) => TaskStep::PlanWorktree(wish.clone()),
            (Some(_), Some(planned)) => TaskStep::MakeWorktree(planned.clone()),
            (None, _) => TaskStep::Prepare,
        });
    }

    fn start_task_step(&mut self, step: TaskStep) {
        self.session.in_flight.task = TaskRun::Running;
        self.effect(Effect::Task(step));
    }

    /// Ends the turn of an agent whose answer stands, or begins the check that comes first.
    pub(super) fn finish(&mut self) {
        // In the other modes the agent changes nothing, and the session has no lease to run a command under.
        match self.session.spec.check.clone().filter(|_| self.session.settings.mode == Mode::Agent) {
            Some(check) => self.begin_check(check),
            None => self.end(TurnOutcome::Finished, None, None),
        }
    }

    fn begin_check(&mut self, check: Check) {
        let attempt = self.session.task.failures + 1;
        self.emit(Event::CheckStarted { command: check.command, attempt, max_attempts: check.attempts });
        self.session.in_flight.agent.stop_waiting_for_jobs();

        // They would be stopped with the turn anyway. Until then they could write, or serve what the check asks for.
        let session = &*self.session;
        if !session.spec.keep_alive && (session.jobs.any_running() || session.task.was_unsettled) {
            self.session.in_flight.proof.want_sweep();
            self.seek_proof();
        }
    }

    /// Takes the check as far as it can go. Returns false if the agent is to go on instead.
    fn check(&mut self) -> bool {
        let session = &*self.session;
        let Some(check) = session.spec.check.clone() else { return false };
        match session.task.stage {
            CheckStage::Idle => return false,
            CheckStage::Judged => return self.act_on_result(&check),
            // The agent has more to do, and its next answer is checked.
            _ if session.inbox.has_user_message() => return false,
            CheckStage::Again => self.finish(),
            CheckStage::Begun(_) if session.takes_checkpoints() => self.seek_checkpoint(Occasion::BeforeCheck),
            CheckStage::Begun(_) | CheckStage::Saved(..) => {
                let scripts = session.task.scripts.clone().unwrap_or_default();
                let created = session.task.last.as_ref().map(|last| last.files.created.clone()).unwrap_or_default();
                self.start_task_step(TaskStep::Check { scripts, created });
            }
        }
        true
    }

    /// Ends the turn, or hands a failure to the agent. Returns false if the agent is to go on.
    fn act_on_result(&mut self, check: &Check) -> bool {
        let Some(result) = self.session.task.last.clone() else { return false };
        let has_message = self.session.inbox.has_user_message();
        if result.vouches_for_files() {
            if !has_message {
                self.end(TurnOutcome::Finished, None, None);
            }
            return !has_message;
        }

        // A missing program is not worth paying for, unless the agent's own change may be what names it.
        let lacks_program = result.run.verdict == Verdict::NotRunnable && result.files.changed_scripts.is_empty();
        let is_hopeless = lacks_program || result.run.was_never_started();
        let is_final = !has_message && (is_hopeless || self.session.task.failures >= check.attempts);
        if is_final {
            let reason = if result.run.out_of_memory { Reason::MemoryLimit } else { Reason::CheckFailed };
            self.fail(reason, self.problem_of(check, &result));
        }
        // After the last failure too, for the turn that a retry or a message begins.
        self.tell_model(topic::CHECK, report_for_agent(check, &result));
        is_final
    }

    fn problem_of(&self, check: &Check, result: &CheckResult) -> Problem {
        let id = &self.session.spec.id;
        let attempts = if result.attempt > 1 {
            format!(" (attempt {} of {})", result.attempt, check.attempts)
        } else {
            String::new()
        };
        let message = format!("the check `{}` {}{attempts}", head(&check.command, QUOTED_BYTES), shortfall(result));
        let hint = match result.run.verdict {
            _ if result.run.was_never_started() => format!("correct the cause, then go on with `grinta retry {id}`"),
            Verdict::NotRunnable => format!("install what it lacks, then go on with `grinta retry {id}`"),
            Verdict::TimedOut => format!(
                "go on with `grinta retry {id}`; a slow check needs a longer `--check-timeout`, and must not wait for input"
            ),
            Verdict::Passed => {
                format!("if they are its output, have git ignore them; then go on with `grinta retry {id}`")
            }
            Verdict::Failed => {
                format!("`grinta events {id}` has its output; give the agent more attempts with `grinta retry {id}`")
            }
        };
        Problem { message, hint: Some(hint) }
    }

    /// Cancels the running step if the turn is ending, a proof is owed or the daemon is leaving.
    pub(super) fn cancel_unwanted_task_step(&mut self) {
        let session = &*self.session;
        let is_working = session.phase() == Some(&Phase::Working);
        if !is_working || session.is_reaping() || session.in_flight.is_closing() {
            self.cancel_task_step();
        }
    }

    pub(super) fn cancel_task_step(&mut self) {
        if self.session.in_flight.task == TaskRun::Running {
            self.session.in_flight.task = TaskRun::Cancelled;
            self.effect(Effect::CancelTask);
        }
    }

    pub(super) fn task_news(&mut self, news: TaskNews) {
        let was_wanted = std::mem::take(&mut self.session.in_flight.task) == TaskRun::Running;
        match news {
            // The host has moved the session already.
            TaskNews::WorktreeMade { workspace, setup } => self.emit(Event::WorktreeMade { workspace, setup }),
            _ if !was_wanted => {}
            TaskNews::WorktreePlanned(worktree) => self.emit(Event::WorktreePlanned(worktree)),
            TaskNews::Prepared { scripts, setup } => self.emit(Event::Prepared { scripts, setup }),
            TaskNews::Checked(run, files) => self.record_result(run, files),
            TaskNews::Failed(reason, problem) => self.fail(reason, problem),
            TaskNews::CutShort => {}
        }
    }

    fn record_result(&mut self, run: CommandRun, files: CheckedFiles) {
        let session = &*self.session;
        let Some(check) = &session.spec.check else { return };
        let checkpoint = if let CheckStage::Saved(_, number) = session.task.stage { number } else { None };
        let result = CheckResult { turn: session.turns, attempt: session.task.failures + 1, checkpoint, run, files };
        self.emit(Event::CheckFinished { check: check.clone(), result: Arc::new(result) });
    }
}

/// Says why a result does not finish the turn, in words that follow the check's name.
fn shortfall(result: &CheckResult) -> String {
    if result.run.verdict != Verdict::Passed {
        return result.run.in_words();
    }
    let changed = &result.files.changed_meanwhile;
    let (named, others) = changed.split_at(changed.len().min(NAMED_FILES));
    let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
    format!("passed twice, but never on the final files, since these changed while it ran: {}{more}", named.join(", "))
}

fn report_for_agent(check: &Check, result: &CheckResult) -> String {
    let details = match result.run.output.trim_end() {
        _ if result.run.verdict == Verdict::Passed => {
            "Delete those that are only its output, and stop any job that writes to them.".to_owned()
        }
        "" => "It wrote no output.".to_owned(),
        output => format!("Its output:\n<output>\n{output}\n</output>"),
    };
    format!(
        "The task is not done yet: the user's check `{}` {}. {details}\nFix the cause, and do not weaken or bypass the \
         check. Then give your whole answer again, and the check is run once more.",
        check.command,
        shortfall(result)
    )
}
