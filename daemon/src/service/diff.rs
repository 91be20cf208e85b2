//! What has changed since a checkpoint. The store is taken for one file at a time, so a slow reader delays no session.

use std::sync::Arc;

use futures::{Stream, StreamExt, stream};
use grinta_workspace::{Change, ChangeKind, Filter};

use super::Service;
use crate::checkpoints::Caveats;
use crate::error::{Error, Result};
use crate::session::Context;

/// How to render a diff.
#[derive(Clone, Copy)]
pub struct DiffOptions {
    /// Whether to count the lines, and give no patch.
    pub stat: bool,
    /// Whether to leave secrets unmasked, so that the patch applies.
    pub raw: bool,
    /// A longer patch is left out, and its file is shown as if it were binary.
    pub patch_bytes: usize,
}

/// The change to one file.
pub struct FileDiff {
    pub path: String,
    pub kind: ChangeKind,
    /// How many lines were added.
    pub added: u64,
    /// How many lines were removed.
    pub removed: u64,
    pub is_binary: bool,
    pub patch: Vec<u8>,
}

impl Service {
    /// Returns what cannot be shown, and each file that differs between a session's `checkpoint` and its workspace as
    /// it is now.
    pub async fn diff(
        &self,
        session: &str,
        checkpoint: &str,
        options: DiffOptions,
    ) -> Result<(Caveats, impl Stream<Item = Result<FileDiff>> + use<>)> {
        let context = self.find(session).await?.context().await?;
        let catalogue = context.checkpoints.catalogue().await?;
        let from = &catalogue.find(checkpoint)?;
        let plan = context.checkpoints.plan(&catalogue, from).await?;
        let caveats = context.checkpoints.diff_caveats(&catalogue, from, &plan);

        // A file that a rewind would leave is still one that has changed.
        let mut changes = [plan.changes, plan.withheld].concat();
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        let files = changes.into_iter().filter(|change| !change.is_directory()).map(Change::reversed);
        Ok((caveats, stream::iter(files).then(move |change| describe(context.clone(), change, options))))
    }
}

async fn describe(context: Arc<Context>, change: Change, options: DiffOptions) -> Result<FileDiff> {
    let DiffOptions { stat, raw, patch_bytes } = options;
    let store = context.checkpoints.store.clone();
    let described = store.with(move |store| {
        let mask: Filter = &|text| context.secrets.mask(text);
        let diff = store.diff(&change, (!raw && !stat).then_some(mask))?;
        let path = context.secrets.mask(&change.path.to_string_lossy());
        let is_too_long = diff.patch.len() > patch_bytes && !stat;
        let patch = if stat {
            Vec::new()
        } else if is_too_long {
            format!("Files {path:?} differ, in more lines than can be shown\n").into_bytes()
        } else {
            diff.patch
        };
        let is_binary = diff.binary || is_too_long;
        Ok(FileDiff { path, kind: change.kind(), added: diff.added, removed: diff.removed, is_binary, patch })
    });
    described.await.map_err(Error::from)
}
