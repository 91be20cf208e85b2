//! Gathers what the queue's [`plan`] needs to know, from the registry and the leases. No session is opened for it.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use grinta_engine::event::TurnOutcome;
use grinta_engine::{Outcome, QueueStanding, State, Summary};

use super::scheduler::Attempts;
use crate::id::SessionId;
use crate::queue::plan::{Candidate, Progress, Room, Verdict, plan};
use crate::registry::{Entry, Status, View};
use crate::session::Shared;

/// The queued tasks that are not at rest, each list in the order of the queue.
#[derive(Default)]
pub(super) struct Survey {
    /// The tasks that hold a place.
    pub working: Vec<Arc<View>>,
    /// The tasks that wait for a person, and so hold none.
    pub aside: Vec<Arc<View>>,
    /// The tasks that want a place.
    pub waiting: Vec<Task>,
}

/// A session that was created with `--queue`, as it stood at one moment.
pub(super) struct Task {
    pub entry: Arc<Entry>,
    pub view: Arc<View>,
}

impl Task {
    pub fn standing(&self) -> &QueueStanding {
        self.view.summary.queue.as_ref().expect("only a queued task is made a Task")
    }
}

impl Survey {
    /// Gives every queued task, also those at rest.
    pub async fn tasks_in_order(shared: &Shared) -> Vec<Task> {
        let task = |entry: Arc<Entry>| {
            let view = entry.status().view().filter(|view| view.summary.queue.is_some())?.clone();
            Some(Task { entry, view })
        };
        let mut tasks: Vec<_> = shared.registry.all().await.into_iter().filter_map(task).collect();
        tasks.sort_by_key(|task| task.standing().ticket);
        tasks
    }

    pub async fn take(shared: &Shared) -> Self {
        let mut survey = Self::default();
        for task in Self::tasks_in_order(shared).await {
            // A place is free only once that is on disk, since a crash would otherwise give it back.
            if task.standing().holds_place || task.view.has_stored_place {
                survey.working.push(task.view);
            } else if task.standing().wants_place {
                survey.waiting.push(task);
            } else if matches!(task.view.summary.outcome, Outcome::NeedsPerson | Outcome::Quarantined) {
                survey.aside.push(task.view);
            }
        }
        survey
    }

    /// Gives the verdict on each task that waits.
    pub fn verdicts(&self, shared: &Shared, attempts: &Attempts) -> Vec<Verdict> {
        let settings = shared.queue.settings();
        let is_counted = |id: &SessionId| self.working.iter().any(|view| view.summary.id == id.as_str());
        let taken = self.working.len() + attempts.entering.iter().filter(|id| !is_counted(id)).count();
        let free_places = (settings.config.max_running.get() as usize).saturating_sub(taken);

        let mut holders = HashMap::new();
        let candidates = self.waiting.iter().map(|task| {
            let id = task.entry.id();
            let standing = task.standing();
            let needs_lease = standing.needs_lease && !shared.leases.is_holder(id);
            let workspace = needs_lease.then(|| Path::new(&task.view.summary.workspace));
            Candidate {
                id,
                workspace,
                holder: workspace
                    .and_then(|path| holders.entry(path).or_insert_with(|| firm_holder(shared, path)).clone()),
                after: standing.after.iter().map(|id| (id.as_str(), progress_of(shared, id))).collect(),
                lacks_secrets: !standing.missing_secrets.is_empty(),
                is_entering: attempts.entering.contains(id),
                was_refused: attempts.refused.contains_key(id),
            }
        });
        plan(Room { is_paused: settings.paused, free_places }, &candidates.collect::<Vec<_>>())
    }
}

/// Names the session that holds the lease on `workspace`, unless it has no work and so will yield.
fn firm_holder(shared: &Shared, workspace: &Path) -> Option<String> {
    let holder = shared.leases.holder_of_path(workspace)?;
    let status = shared.registry.get(&holder).map(|entry| entry.status());
    let would_yield = matches!(status, Some(Status::Open(view))
        if view.summary.at_rest || view.summary.queue.as_ref().is_some_and(|standing| standing.only_waits));
    (!would_yield).then(|| holder.to_string())
}

/// Says how the prerequisite with this id stands. Every session must be in the registry.
pub(super) fn progress_of(shared: &Shared, id: &str) -> Progress {
    match shared.registry.get(id).map(|entry| entry.status()) {
        None | Some(Status::Removed) => Progress::Failed("was removed"),
        Some(Status::Unreadable(_)) => Progress::Failed("cannot be read"),
        Some(Status::Pending | Status::Loading | Status::Stalled(_)) => Progress::Pending,
        // What is not on disk yet could be undone by a crash.
        Some(Status::Open(view)) if view.seq < view.summary.seq => Progress::Pending,
        Some(Status::Open(view)) => progress(&view.summary),
    }
}

fn progress(summary: &Summary) -> Progress {
    if matches!(summary.outcome, Outcome::Working | Outcome::NeedsPerson | Outcome::Quarantined) {
        return Progress::Pending;
    }
    match summary.last_turn.as_ref().map(|end| end.outcome) {
        Some(TurnOutcome::Finished) => Progress::Succeeded,
        Some(TurnOutcome::Failed) => Progress::Failed("failed"),
        Some(TurnOutcome::Limited) => Progress::Failed("reached a limit"),
        Some(TurnOutcome::Interrupted) => Progress::Failed("was interrupted"),
        Some(TurnOutcome::Stopped) => Progress::Failed("was stopped"),
        None if summary.state == State::AwaitingInput => Progress::Pending,
        None => Progress::Failed("was stopped"),
    }
}
