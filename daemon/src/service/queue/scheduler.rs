//! The one task that carries out the queue's verdicts. It sleeps for as long as no task waits.
//!
//! Invariant: an admission counts as a place from the moment it is picked until the task's own view shows how it went.
//! The scheduler never waits for a session, so one that hangs holds up no other.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use grinta_engine::event::Problem;
use grinta_engine::{QueueNews, Reason};
use tokio::sync::{Semaphore, SetOnce};
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::survey::{Survey, progress_of};
use crate::error::{Error, Result};
use crate::id::SessionId;
use crate::queue::plan::{Progress, Verdict};
use crate::service::Service;
use crate::session::{Handle, Shared};
use crate::{blocking, lock};

/// A task that refused its admission or its news is tried again after this long.
const RETRY: Duration = Duration::from_secs(2);
/// This many waiting tasks are opened at once to be told news. The others wait their turn.
const OPEN_TASKS: usize = 4;
/// A task that takes longer to hear its news, as in a hung workspace, no longer keeps the others from theirs.
const PATIENCE: Duration = Duration::from_secs(1);
/// Changes that come closer together than this are looked at in one round.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);
/// No change waits longer than this for its round.
const LONGEST_INTERVAL: Duration = Duration::from_millis(250);

/// What the scheduler shares with those who ask about the queue.
#[derive(Default)]
pub struct Scheduler {
    pub(super) attempts: Mutex<Attempts>,
    /// Set once the tasks that an earlier daemon left have been looked over.
    pub(super) has_reviewed: SetOnce<()>,
    /// How many tasks are being created, and so are not in the registry's views yet.
    pub(super) joining: Mutex<usize>,
}

/// What has been asked of tasks and does not show in their views.
#[derive(Clone, Default)]
pub(super) struct Attempts {
    /// The tasks that are being admitted.
    pub entering: HashSet<SessionId>,
    /// The tasks that refused, each with its reason. They are left alone until the next retry.
    pub refused: HashMap<SessionId, Error>,
}

/// The scheduler's own state.
struct Rounds {
    shared: Arc<Shared>,
    scheduler: Arc<Scheduler>,
    /// The requests to tasks that are under way.
    requests: JoinSet<(SessionId, Result<()>)>,
    /// The tasks that are being told news.
    hearing: HashSet<SessionId>,
    open_tasks: Arc<Semaphore>,
    retry_at: Option<Instant>,
    /// The tasks that were at work when the limit was last read.
    working: Option<Vec<String>>,
}

impl Service {
    /// Admits tasks until the daemon's shutdown begins.
    pub async fn run_queue(self) {
        let rounds = Rounds {
            shared: self.shared.clone(),
            scheduler: self.scheduler.clone(),
            requests: JoinSet::new(),
            hearing: HashSet::new(),
            open_tasks: Semaphore::new(OPEN_TASKS).into(),
            retry_at: None,
            working: None,
        };
        let _ = self.shutdown().until_begun(rounds.run()).await;
    }

    /// Has the tasks that come after this session record its success, which they could not learn once it is removed.
    pub(in crate::service) async fn pass_success_on(&self, prerequisite: &Handle) {
        let id = prerequisite.id().to_string();
        if prerequisite.view().await.is_err() || progress_of(&self.shared, &id) != Progress::Succeeded {
            return;
        }
        let shared = self.shared.clone();
        if blocking::run(move || shared.queue.markers().is_empty()).await {
            return;
        }
        for task in Survey::take(&self.shared).await.waiting {
            if task.standing().after.contains(&id) {
                let news = vec![QueueNews::PrerequisiteMet(id.clone())];
                let handle = Handle::new(&self.shared, task.entry);
                briefly(async move { handle.tell_queue_news(news).await }).await;
            }
        }
    }
}

impl Rounds {
    async fn run(mut self) {
        let shared = self.shared.clone();
        self.review_inherited().await;
        let _ = self.scheduler.has_reviewed.set(());

        let mut changes = shared.registry.changes();
        let mut has_waiting = false;
        loop {
            tokio::select! {
                () = shared.queue.news.notified() => {}
                Some(ended) = self.requests.join_next() => self.note_answer(ended.expect("a request does not panic")),
                _ = changes.changed(), if has_waiting => {}
                () = shared.leases.freed.notified(), if has_waiting => {}
                () = tokio::time::sleep_until(self.retry_at.unwrap_or_else(Instant::now)), if self.retry_at.is_some() => {
                    self.retry_at = None;
                    lock(&self.scheduler.attempts).refused.clear();
                }
            }
            while let Some(ended) = self.requests.try_join_next() {
                self.note_answer(ended.expect("a request does not panic"));
            }
            changes.mark_unchanged();
            let began = Instant::now();
            has_waiting = self.round().await;
            // Every event of every session calls for a round, so a long queue is looked at less often.
            tokio::time::sleep((began.elapsed() * 20).clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL)).await;
        }
    }

    /// Finds the tasks that an earlier daemon left waiting, and has each that has lost a key say so.
    async fn review_inherited(&self) {
        let shared = self.shared.clone();
        let marked = blocking::run(move || shared.queue.markers()).await;
        if marked.is_empty() {
            return;
        }
        for task in Survey::take(&self.shared).await.waiting {
            let handle = Handle::new(&self.shared, task.entry);
            if handle.has_lost_secrets().await {
                briefly(async move { handle.review_keys().await }).await;
            }
        }

        for id in marked {
            match self.shared.registry.get(&id) {
                None => blocking::in_place(|| self.shared.queue.remove_marker(&id)),
                // Its actor removes the marker, which a message could otherwise bring back into use meanwhile.
                Some(entry) if entry.status().view().is_some_and(|view| view.summary.at_rest) => {
                    let handle = Handle::new(&self.shared, entry);
                    briefly(async move { handle.context().await.map(drop) }).await;
                }
                Some(_) => {}
            }
        }
        self.shared.queue.news.notify_one();
    }

    /// Starts whatever is due, and says whether any task waits.
    async fn round(&mut self) -> bool {
        let survey = Survey::take(&self.shared).await;
        if survey.waiting.is_empty() {
            self.working = None;
            return false;
        }
        let working = Some(survey.working.iter().map(|view| view.summary.id.clone()).collect());
        if self.working != working {
            self.working = working;
            let shared = self.shared.clone();
            if let Err(error) = blocking::run(move || shared.queue.reload()).await {
                tracing::warn!(error = error.message, "the queue keeps its last limits");
            }
        }

        let attempts = lock(&self.scheduler.attempts).clone();
        for (task, verdict) in survey.waiting.iter().zip(survey.verdicts(&self.shared, &attempts)) {
            let id = task.entry.id();
            if self.hearing.contains(id) || attempts.refused.contains_key(id) {
                continue;
            }
            let handle = || Handle::new(&self.shared, task.entry.clone());
            match verdict {
                Verdict::Admit => self.admit(handle()),
                Verdict::Record(met) => self.tell(handle(), met.into_iter().map(QueueNews::PrerequisiteMet).collect()),
                Verdict::Fail { prerequisite, how } => {
                    let problem = self.failure(id, &prerequisite, how);
                    self.tell(handle(), vec![QueueNews::PrerequisiteFailed(prerequisite, problem)]);
                }
                Verdict::Wait(_) => {}
            }
        }
        true
    }

    fn admit(&mut self, handle: Handle) {
        lock(&self.scheduler.attempts).entering.insert(handle.id().clone());
        self.requests.spawn(async move { (handle.id().clone(), handle.admit().await) }.boxed());
    }

    fn tell(&mut self, handle: Handle, news: Vec<QueueNews>) {
        self.hearing.insert(handle.id().clone());
        let open_tasks = self.open_tasks.clone();
        let request = async move {
            let permit = open_tasks.acquire().await;
            let mut told = Box::pin(handle.tell_queue_news(news));
            let in_time = tokio::time::timeout(PATIENCE, &mut told).await;
            drop(permit);
            let result = match in_time {
                Ok(result) => result,
                Err(_) => told.await,
            };
            (handle.id().clone(), result)
        };
        self.requests.spawn(request.boxed());
    }

    fn note_answer(&mut self, (id, result): (SessionId, Result<()>)) {
        self.hearing.remove(&id);
        let mut attempts = lock(&self.scheduler.attempts);
        attempts.entering.remove(&id);
        if let Err(refusal) = result {
            attempts.refused.insert(id, refusal);
            self.retry_at.get_or_insert_with(|| Instant::now() + RETRY);
        }
    }

    /// Says why task `id` will not start, and what the user can do.
    fn failure(&self, id: &SessionId, prerequisite: &str, how: &str) -> Problem {
        let view = self.shared.registry.get(prerequisite).and_then(|entry| entry.status().view().cloned());
        let name = view.as_ref().and_then(|view| view.summary.name.as_ref());
        let name = name.map_or_else(|| prerequisite.to_owned(), |name| format!("{prerequisite} ({name})"));
        let never_started = view.as_ref().is_some_and(|view| view.summary.reason == Some(Reason::PrerequisiteFailed));
        let how = if never_started { "could not start either" } else { how };

        let without = format!("start without it with `grinta retry --force {id}`");
        let hint = match view {
            Some(_) => format!("run `grinta retry {prerequisite}` and then `grinta retry {id}`, or {without}"),
            None => without,
        };
        Problem { message: format!("the task was to come after session {name}, which {how}"), hint: Some(hint) }
    }
}

/// Makes a request of a task, and waits for it only as long as a healthy task needs. It goes on to its end anyway.
pub(super) async fn briefly(request: impl Future<Output = Result<()>> + Send + 'static) {
    let logged = async move {
        if let Err(error) = request.await {
            tracing::warn!(error = error.message, "a queued task refused a request of the queue");
        }
    };
    let _ = tokio::time::timeout(PATIENCE, runner_core::task::spawn(logged)).await;
}
