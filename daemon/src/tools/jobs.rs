//! The commands of a session that run in the background, and what they have written.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use grinta_engine::{CallId, Input};
use runner_core::{Control, Event, Lineage};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::ToolError;
use super::capture::Capture;
use crate::lock;
use crate::tools::ToolContext;

/// With this many running, `background` is refused, and what another command leaves running is stopped.
const RUNNING_JOBS: usize = 64;
/// The output of older ended jobs is forgotten.
const ENDED_JOBS: usize = 32;

#[derive(Default)]
pub struct Jobs(Mutex<BTreeMap<CallId, Arc<Job>>>);

pub(super) struct Job {
    pub command: String,
    pub tree: Control,
    /// Fires once none of its processes is left.
    pub ended: CancellationToken,
    unread: Mutex<Capture>,
}

impl Jobs {
    pub(super) fn all(&self) -> BTreeMap<CallId, Arc<Job>> {
        lock(&self.0).clone()
    }

    pub(super) fn check_room(&self) -> Result<(), ToolError> {
        if lock(&self.0).values().filter(|job| !job.ended.is_cancelled()).count() >= RUNNING_JOBS {
            return Err(format!("{RUNNING_JOBS} jobs are running already. Kill one with the job tool first."));
        }
        Ok(())
    }

    /// Reads on from where the call stopped, so that the job never blocks on its output.
    pub(super) fn follow(
        &self,
        context: &Arc<ToolContext>,
        id: CallId,
        command: String,
        tree: Lineage,
        capture: Capture,
    ) {
        let (ended, unread) = (CancellationToken::new(), Mutex::new(capture));
        let job = Arc::new(Job { command, tree: tree.control(), ended, unread });
        let mut jobs = lock(&self.0);
        let ended: Vec<_> = jobs.iter().filter(|(_, job)| job.ended.is_cancelled()).map(|(&id, _)| id).collect();
        ended.iter().rev().skip(ENDED_JOBS).for_each(|id| drop(jobs.remove(id)));
        jobs.insert(id, job.clone());
        tokio::spawn(follow(context.clone(), id, job, tree).in_current_span());
    }
}

impl Job {
    pub fn take_output(&self) -> String {
        lock(&self.unread).take()
    }
}

async fn follow(context: Arc<ToolContext>, id: CallId, job: Arc<Job>, mut tree: Lineage) {
    let mut gone = true;
    while let Some(event) = tree.next().await {
        match event {
            Event::Output(bytes) => drop(lock(&job.unread).push(&bytes)),
            Event::Dropped(bytes) => lock(&job.unread).skip(bytes),
            Event::KeeperLost => gone = context.launcher.stop(&tree).await,
            Event::Exited(_) | Event::Empty(_) => {}
        }
    }
    lock(&job.unread).finish();
    if gone {
        context.reporter.post(Input::JobEnded { job: id, exit_code: tree.exit().map(|exit| exit.shell_code()) });
    }
    job.ended.cancel();
}
