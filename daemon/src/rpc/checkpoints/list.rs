//! `Checkpoints.List`.

use std::sync::Arc;

use grinta_proto::v1;
use grinta_workspace::{CheckpointId, Store};

use crate::checkpoints::Listed;
use crate::error::Result;
use crate::session::Context;

/// Past this, the first and the newest are listed. The others can still be named by their numbers.
const LISTED: usize = 5000;

pub async fn list(context: Arc<Context>) -> Result<v1::ListCheckpointsResponse> {
    let mut listed = context.checkpoints.catalogue().await?.checkpoints;
    if listed.is_empty() {
        return Ok(v1::ListCheckpointsResponse::default());
    }
    let store = context.checkpoints.store.clone();
    let checkpoints = store.with(move |store| {
        listed.retain(|listed| store.holds(context.id(), listed.id));
        if listed.len() > LISTED {
            listed.drain(1..=listed.len() - LISTED);
        }
        let newest = listed.last().map(|listed| listed.event.number);
        let describe = |Listed { event, time, id, .. }| v1::Checkpoint {
            number: event.number,
            time_ms: time,
            turn: event.turn,
            label: event.label,
            changed: event.snapshot.changed,
            skipped: if Some(event.number) == newest { skipped(&context, store, id) } else { Vec::new() },
        };
        Ok(listed.into_iter().map(describe).collect())
    });
    Ok(v1::ListCheckpointsResponse { checkpoints: checkpoints.await? })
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
