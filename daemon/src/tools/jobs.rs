//! The commands of a session that run in the background, and what they have written.
//!
//! A job's output is always being read, so a job never blocks on it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use grinta_engine::{CallId, Input};
use regex::Regex;
use runner_core::{Control, Event, Exit, Lineage};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::output::Capture;
use super::{Call, Tool, ToolContext, ToolError, job};
use crate::lock;

/// With this many running, `background` is refused, and what another command leaves running is stopped.
const RUNNING_JOBS: usize = 64;
/// This many ended jobs are remembered, with their unread output.
const ENDED_JOBS: usize = 32;

/// A session's jobs, each under the number of the call that started it.
#[derive(Default)]
pub struct Jobs(Mutex<BTreeMap<CallId, Arc<Job>>>);

/// A command in the background, or what a command left running.
pub(super) struct Job {
    /// The command, with secrets masked.
    pub command: String,
    pub tree: Control,
    /// This fires once none of the job's processes is left.
    pub ended: CancellationToken,
    unread: Mutex<Capture>,
    /// The output that the job's own call returned. The first wait for a pattern looks at it too.
    first_output: Mutex<String>,
    /// This is signalled whenever the job has written.
    written: watch::Sender<()>,
}

impl Jobs {
    pub(super) fn all(&self) -> BTreeMap<CallId, Arc<Job>> {
        lock(&self.0).clone()
    }

    /// Fails if no further job may run.
    pub(super) fn check_room(&self, context: &ToolContext) -> Result<(), ToolError> {
        if lock(&self.0).values().filter(|job| !job.ended.is_cancelled()).count() < RUNNING_JOBS {
            return Ok(());
        }
        let how = if context.offers(job::Job::NAME) { " with the job tool" } else { "" };
        Err(format!("{RUNNING_JOBS} jobs are running already. Kill one{how} first."))
    }

    /// Makes a job of the processes of `call`, and reads on from where the call stopped.
    pub(super) fn start(&self, call: &Call, tree: Lineage, capture: Capture, first_output: String) {
        let command = call.assessment.title.clone();
        call.context.reporter.post(Input::JobStarted { job: call.id, command: command.clone() });

        let job = Job { first_output: Mutex::new(first_output), ..Job::new(command, tree.control(), capture) };
        let job = self.add(call.id, job);
        runner_core::task::spawn(follow(call.context.clone(), call.id, job, tree).in_current_span());
    }

    /// Reads on from a job that the engine knows of already.
    pub(super) fn resume(&self, context: &Arc<ToolContext>, id: CallId, command: String, tree: Lineage) {
        let capture = Capture::of_command(&context.secrets.masker());
        let job = self.add(id, Job::new(command, tree.control(), capture));
        runner_core::task::spawn(follow(context.clone(), id, job, tree).in_current_span());
    }

    /// Lists a background command that ended within its call, since the same reply may already ask about its job.
    pub(super) fn add_ended(&self, call: &Call, tree: Control) {
        let capture = Capture::of_command(&call.context.secrets.masker());
        let job = self.add(call.id, Job::new(call.assessment.title.clone(), tree, capture));
        job.ended.cancel();
    }

    fn add(&self, id: CallId, job: Job) -> Arc<Job> {
        let mut jobs = lock(&self.0);
        let ended: Vec<_> = jobs.iter().filter(|(_, job)| job.ended.is_cancelled()).map(|(&id, _)| id).collect();
        for oldest in ended.iter().rev().skip(ENDED_JOBS) {
            jobs.remove(oldest);
        }

        let job = Arc::new(job);
        jobs.insert(id, job.clone());
        job
    }
}

impl Job {
    fn new(command: String, tree: Control, capture: Capture) -> Self {
        Self {
            command,
            tree,
            ended: CancellationToken::new(),
            unread: Mutex::new(capture),
            first_output: Mutex::default(),
            written: watch::Sender::new(()),
        }
    }

    /// Returns what the job has written since this was last called.
    pub async fn take_output(&self) -> String {
        lock(&self.first_output).clear();
        lock(&self.unread).await_pattern(None);
        let taken = lock(&self.unread).take();
        taken.text().await
    }

    /// Waits until `pattern` matches output that [`Self::take_output`] has not returned. It may never do so.
    pub async fn wait_for(&self, pattern: Regex) {
        if pattern.is_match(&lock(&self.first_output)) {
            return;
        }
        let mut written = self.written.subscribe();
        lock(&self.unread).await_pattern(Some(pattern));
        while lock(&self.unread).is_awaiting() {
            written.changed().await.expect("this job holds the sender");
        }
    }
}

/// Reads a job's output until none of its processes is left, and tells the engine of its end.
async fn follow(context: Arc<ToolContext>, id: CallId, job: Arc<Job>, mut tree: Lineage) {
    let mut is_gone = true;
    while let Some(event) = tree.next().await {
        match event {
            Event::Output(bytes) => {
                lock(&job.unread).push(&bytes);
                job.written.send_replace(());
            }
            Event::Dropped(bytes) => lock(&job.unread).skip(bytes),
            Event::KeeperLost => is_gone = context.launcher.stop(&tree).await,
            Event::Exited(_) | Event::Empty(_) => {}
        }
    }
    lock(&job.unread).finish();
    job.written.send_replace(());

    if is_gone {
        context.reporter.post(Input::JobEnded { job: id, exit_code: tree.exit().map(Exit::shell_code) });
    }
    job.ended.cancel();
}
