//! `Checkpoints.Diff`. The store is taken for one file at a time, so a slow reader delays no session.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use grinta_proto::v1;
use grinta_workspace::{Change, Filter};

use crate::error::{Error, Result};
use crate::rpc::Replies;
use crate::session::Context;

/// A longer patch is left out, since a client's default limit on a message is 4 MiB.
const PATCH_BYTES: usize = (4 << 20) - (64 << 10);

pub async fn diff(context: Arc<Context>, request: v1::DiffRequest) -> Result<Replies<v1::FileDiff>> {
    let catalogue = context.checkpoints.catalogue().await?;
    let from = catalogue.find(&request.checkpoint)?;
    let changes = context.checkpoints.changes_to(catalogue, from).await?;
    let files = changes.into_iter().filter(|change| !change.is_directory()).map(Change::reversed);
    let describe = move |change| describe(context.clone(), change, request.stat, request.raw);
    Ok(stream::iter(files).then(describe).err_into().boxed())
}

async fn describe(context: Arc<Context>, change: Change, stat: bool, raw: bool) -> Result<v1::FileDiff> {
    let store = context.checkpoints.store.clone();
    let described = store.with(move |store| {
        let mask: Filter = &|text| context.secrets.mask(text);
        let diff = store.diff(&change, (!raw && !stat).then_some(mask))?;
        let path = context.secrets.mask(&change.path.to_string_lossy());
        let is_too_long = diff.patch.len() > PATCH_BYTES && !stat;
        let patch = match (stat, is_too_long) {
            (true, _) => Vec::new(),
            (false, true) => format!("Files {path:?} differ, in more lines than can be shown\n").into_bytes(),
            (false, false) => diff.patch,
        };
        Ok(v1::FileDiff {
            path,
            change: super::change(change.kind()),
            added: diff.added,
            removed: diff.removed,
            binary: diff.binary || is_too_long,
            patch,
        })
    });
    described.await.map_err(Error::from)
}
