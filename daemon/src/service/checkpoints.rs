//! Listing a session's checkpoints. Only those that its store still has are listed.

use grinta_engine::Timestamp;
use grinta_engine::event::Checkpoint;
use grinta_workspace::{CheckpointId, Store};

use super::Service;
use crate::checkpoints::{Listed, Prompt};
use crate::error::Result;
use crate::session::Context;

/// Past this many, the first and the newest are listed. The others can still be named by their numbers.
const LISTED: usize = 5000;

/// A checkpoint that a session can be rewound to.
pub struct ListedCheckpoint {
    pub event: Checkpoint,
    pub time: Timestamp,
    /// What its turn began with.
    pub prompt: Option<Prompt>,
    /// The paths that it does not hold. They are listed only for the newest checkpoint.
    pub skipped: Vec<String>,
}

impl Service {
    /// Returns a session's checkpoints, oldest first, and a warning if `start` is not the start.
    pub async fn checkpoints(&self, session: &str) -> Result<(Vec<ListedCheckpoint>, Option<String>)> {
        let context = self.find(session).await?.context().await?;
        let catalogue = context.checkpoints.catalogue().await?;
        let warning = catalogue.late_start();
        if catalogue.newest().is_none() {
            return Ok((Vec::new(), warning));
        }

        let store = context.checkpoints.store.clone();
        let checkpoints = store.with(move |store| {
            let listed = catalogue.among(&store.held_by(context.id()), LISTED);
            let newest = listed.last().map(|listed| listed.event.number);
            let describe = |Listed { event, time, id, .. }| {
                let skipped = if Some(event.number) == newest { skipped(&context, store, id) } else { Vec::new() };
                ListedCheckpoint { prompt: catalogue.prompt_of(event.turn).cloned(), event, time, skipped }
            };
            Ok(listed.into_iter().map(describe).collect())
        });
        Ok((checkpoints.await?, warning))
    }
}

fn skipped(context: &Context, store: &Store, id: CheckpointId) -> Vec<String> {
    let checkpoint = match store.describe(id) {
        Ok(checkpoint) => checkpoint,
        Err(error) => return vec![format!("anything ({error})")],
    };
    let unnamed = checkpoint.skipped_count - checkpoint.skipped.len() as u64;
    let named = checkpoint.skipped.iter().map(|skipped| context.secrets.mask(&skipped.to_string()));
    named.chain((unnamed > 0).then(|| format!("and {unnamed} more"))).collect()
}
