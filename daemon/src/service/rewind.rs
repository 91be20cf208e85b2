//! Rewinding a session, and saying beforehand what that would do. Every path and warning is masked.

use std::collections::HashSet;
use std::path::PathBuf;

use grinta_engine::Driver;
use grinta_workspace::{Change, ChangeKind};

use super::{Service, to_the_end};
use crate::checkpoints::{Catalogue, Caveats, Listed, Preview, notable_changes};
use crate::error::{Error, Result};
use crate::session::{Context, Handle, Parts, Rewound};

/// Further changes are only counted. Those that a person made come first, so they are never the ones left out.
const LISTED_CHANGES: usize = 1000;
/// At most this many paths that could not be put back are named.
const LISTED_FAILURES: usize = 100;

/// A request to rewind. With neither `files` nor `conversation`, it is for all that the session has.
pub struct Rewind {
    /// A checkpoint's number, or `start`.
    pub checkpoint: String,
    pub files: bool,
    pub conversation: bool,
    /// Whether only to say what would be done.
    pub preview: bool,
}

/// What a rewind did, or would do.
#[derive(Default)]
pub struct RewindReport {
    /// The number of the checkpoint that it goes back to.
    pub checkpoint: u64,
    pub parts: Parts,
    pub restorations: Vec<Restoration>,
    /// How many restorations there are, with those that are not listed.
    pub total: u64,
    /// The warnings, and the paths that are left as they are.
    pub caveats: Caveats,
    /// The paths that could not be put back, each with the reason.
    pub failed: Vec<String>,
    /// The checkpoint that undoes the rewind.
    pub undo: Option<u64>,
    /// Where the files that were replaced or removed are kept.
    pub quarantine: Option<PathBuf>,
}

/// What a rewind does to one path.
pub struct Restoration {
    pub path: String,
    pub kind: ChangeKind,
    /// Whether it was changed while no turn ran, so probably by a person.
    pub edited_between_turns: bool,
}

impl Service {
    /// Rewinds a session, or says what that would do. A rewind runs to its end even if the caller goes away.
    pub async fn rewind(&self, session: &str, request: Rewind) -> Result<RewindReport> {
        to_the_end(rewind(self.find(session).await?, request)).await
    }
}

async fn rewind(handle: Handle, request: Rewind) -> Result<RewindReport> {
    let parts = parts(&handle, &request).await?;
    let context = handle.context().await?;
    let catalogue = context.checkpoints.catalogue().await?;
    let target = &catalogue.find(&request.checkpoint)?;
    let mut report = RewindReport { checkpoint: target.event.number, parts, ..RewindReport::default() };

    if request.preview {
        handle.require_rest().await?;
        let preview = context.checkpoints.preview(&catalogue, target).await?;
        if parts.files {
            report.describe(&context, &catalogue, target, &preview);
            let failures = context.checkpoints.failures(&preview.plan);
            let warnings = &mut report.caveats.warnings;
            warnings.extend(failures.iter().map(|failure| format!("will not be restored: {failure}")));
            if context.launcher.has_processes() {
                warnings.push("the session's jobs and other processes will be stopped".to_owned());
            }
        }
        return Ok(report);
    }

    let Rewound { preview, undo, restored } = handle.rewind(target.clone(), parts).await?;
    if let Some(mut preview) = preview {
        let failed: HashSet<_> = restored.failed.iter().map(|(path, _)| path.as_path()).collect();
        preview.plan.changes.retain(|change| !failed.contains(change.path.as_path()));
        report.describe(&context, &catalogue, target, &preview);
        if preview.plan.changes.iter().any(Change::displaces_unsaved) {
            let kept = "there was no room to save the newest files, so undoing this rewind needs its quarantine";
            report.caveats.warnings.push(kept.to_owned());
        }

        let unforeseen = restored.failed.iter().map(|(path, error)| format!("{} ({error})", path.display()));
        let unforeseen = unforeseen.map(|failure| context.secrets.mask(&failure));
        report.failed = unforeseen.chain(context.checkpoints.failures(&preview.plan)).take(LISTED_FAILURES).collect();
    }
    Ok(RewindReport { undo: Some(undo), quarantine: restored.quarantine, ..report })
}

/// Checks a request, and returns what it is for.
async fn parts(handle: &Handle, request: &Rewind) -> Result<Parts> {
    if request.checkpoint.is_empty() {
        return Err(Error::invalid("the checkpoint is not set", "give its number, or \"start\""));
    }
    let converses = matches!(handle.view().await?.summary.driver, Driver::Own | Driver::Agent);
    if request.conversation && !converses {
        let message = format!("session {} runs a plain command, and has no conversation", handle.id());
        return Err(Error::invalid(message, "rewind the files alone, with --files"));
    }
    let is_for_all = !request.files && !request.conversation;
    Ok(Parts { files: request.files || is_for_all, conversation: request.conversation || is_for_all && converses })
}

impl RewindReport {
    /// Fills in what happens to the files.
    fn describe(&mut self, context: &Context, catalogue: &Catalogue, target: &Listed, preview: &Preview) {
        let is_edited = |change: &Change| preview.edited_between_turns.contains(&change.path);
        let mut changes: Vec<_> = notable_changes(&preview.plan.changes).collect();
        self.total = changes.len() as u64;
        if changes.len() > LISTED_CHANGES {
            changes.sort_by_key(|change| !is_edited(change));
        }

        let restoration = |change: &Change| Restoration {
            path: context.secrets.mask(&change.path.to_string_lossy()) + if change.is_directory() { "/" } else { "" },
            kind: change.kind(),
            edited_between_turns: is_edited(change),
        };
        self.restorations = changes.into_iter().take(LISTED_CHANGES).map(restoration).collect();
        self.caveats = context.checkpoints.rewind_caveats(catalogue, target, preview);
    }
}
