//! Finds out whether a check's result still holds, by comparing the workspace's files with those that it ran on.
//!
//! Invariant: a result is called fresh only on a look at the files. Where that look is slow or fails, it is unknown.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::future::join_all;
use grinta_engine::task::Freshness;
use grinta_workspace::Workspace;
use tokio::sync::Semaphore;

use super::{Listed, Service};
use crate::registry::View;
use crate::{blocking, lock, task};

/// A list waits this long for a look at the files. A slower look goes on, and serves the next request.
const LIST_PATIENCE: Duration = Duration::from_secs(2);
/// A request about one session waits this long.
const SESSION_PATIENCE: Duration = Duration::from_secs(10);
/// This many workspaces are read at a time. The others wait.
const PARALLEL_LOOKS: usize = 8;
/// Past this many workspaces, what was seen of all is forgotten.
const REMEMBERED_WORKSPACES: usize = 5_000;

/// What was last seen of each workspace that has a check's result.
pub(super) struct Sightings {
    of_workspace: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Option<Sighting>>>>>,
    looks: Arc<Semaphore>,
}

#[derive(Clone)]
struct Sighting {
    began: Instant,
    /// The latest event of the session for which the look was made.
    seq: u64,
    /// While the files' stamps give this number, they need not be read again.
    stamps: Option<u64>,
    fingerprint: Option<String>,
}

impl Default for Sightings {
    fn default() -> Self {
        Self { of_workspace: Mutex::default(), looks: Semaphore::new(PARALLEL_LOOKS).into() }
    }
}

impl Service {
    /// Returns `view` with the freshness of its check's result filled in.
    pub async fn with_freshness(&self, view: Arc<View>) -> Arc<View> {
        self.judge(view, Duration::ZERO, SESSION_PATIENCE).await
    }

    /// Fills in the freshness of each listed check. A look that began less than `max_age` ago is not repeated
    /// for an unchanged session.
    pub(super) async fn add_freshness(&self, sessions: &mut [Listed], max_age: Duration) {
        let views = sessions.iter_mut().filter_map(|listed| match listed {
            Listed::Open(view) if view.summary.check.is_some() => Some(view),
            Listed::Open(_) | Listed::Stalled(_) | Listed::Unreadable(..) => None,
        });
        join_all(views.map(async |view| *view = self.judge(view.clone(), max_age, LIST_PATIENCE).await)).await;
    }

    async fn judge(&self, view: Arc<View>, max_age: Duration, patience: Duration) -> Arc<View> {
        let Some(result) = view.summary.check.as_ref().and_then(|check| check.last.as_ref()) else { return view };
        let freshness = match &result.files.fingerprint {
            _ if !result.files.changed_meanwhile.is_empty() => Freshness::Stale,
            // A turn or a rewind is changing the files, and no answer would last.
            Some(checked) if view.summary.state != grinta_engine::State::Running && view.rewind.is_none() => {
                match tokio::time::timeout(patience, self.sightings.fingerprint(&view, max_age)).await.ok().flatten() {
                    Some(present) if present == *checked => Freshness::Fresh,
                    Some(_) => Freshness::Stale,
                    None => Freshness::Unknown,
                }
            }
            Some(_) | None => Freshness::Unknown,
        };
        let mut view = View::clone(&view);
        if let Some(check) = &mut view.summary.check {
            check.freshness = freshness;
        }
        view.into()
    }
}

impl Sightings {
    async fn fingerprint(&self, view: &View, max_age: Duration) -> Option<String> {
        let asked = Instant::now();
        let workspace = view.summary.workspace.clone();
        let seq = view.seq;
        let slot = {
            let mut slots = lock(&self.of_workspace);
            if slots.len() >= REMEMBERED_WORKSPACES {
                slots.clear();
            }
            slots.entry(workspace.clone()).or_default().clone()
        };
        // The look holds this until it ends, so a workspace that hangs takes one thread.
        let mut slot = slot.lock_owned().await;
        let is_recent = |seen: &&Sighting| seen.began >= asked || seen.seq == seq && seen.began + max_age > asked;
        if let Some(seen) = slot.as_ref().filter(is_recent) {
            return seen.fingerprint.clone();
        }

        let permit = self.looks.clone().acquire_owned().await.ok()?;
        blocking::run(move || {
            let _permit = permit;
            let seen = look(Path::new(&workspace), seq, slot.take());
            slot.insert(seen).fingerprint.clone()
        })
        .await
    }
}

fn look(root: &Path, seq: u64, earlier: Option<Sighting>) -> Sighting {
    let began = Instant::now();
    let workspace = Workspace::open(root, 0).ok();
    // The stamps come first, so that a write during the reading shows in the next ones.
    let stamps = workspace.as_ref().and_then(|workspace| workspace.stamp_digest().ok()?);
    let fingerprint = match earlier {
        Some(earlier) if stamps.is_some() && earlier.stamps == stamps => earlier.fingerprint,
        Some(_) | None => workspace.as_ref().and_then(task::fingerprint),
    };
    Sighting { began, seq, stamps, fingerprint }
}
