//! Rewinding a session, and saying beforehand what that would do. Every path and warning is masked.

use std::path::PathBuf;

use grinta_engine::Driver;
use grinta_workspace::{Change, ChangeKind};

use super::{Service, to_the_end};
use crate::checkpoints::Preview;
use crate::error::{Error, Result};
use crate::session::{Context, Handle, Parts, Rewound};

/// Further changes are only counted. Those that a person made come first, so they are never the ones left out.
const LISTED_CHANGES: usize = 1000;
/// No more paths that cannot be put back are named.
const LISTED_FAILURES: usize = 100;
/// Further changes to what the checkpoint skipped are only counted.
const LISTED_LOSSES: usize = 10;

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
    pub warnings: Vec<String>,
    /// The paths that could not be put back, each with the reason.
    pub failed: Vec<String>,
    /// The checkpoint that undoes the rewind.
    pub undo: Option<u64>,
    /// Where files were moved aside to.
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
    pub async fn rewind(&self, session: &str, request: Rewind) -> Result<RewindReport> {
        to_the_end(rewind(self.find(session).await?, request)).await
    }
}

async fn rewind(handle: Handle, request: Rewind) -> Result<RewindReport> {
    let parts = parts(&handle, &request).await?;
    let context = handle.context().await?;
    let catalogue = context.checkpoints.catalogue().await?;
    let target = catalogue.find(&request.checkpoint)?;
    let mut report = RewindReport { checkpoint: target.event.number, parts, ..RewindReport::default() };

    if request.preview {
        handle.require_rest().await?;
        let preview = context.checkpoints.preview(catalogue, target).await?;
        if parts.files {
            describe(&context, &preview, &mut report);
            report.warnings.extend(blocked(&context, &preview).map(|path| format!("will not be restored: {path}")));
            if context.launcher.has_processes() {
                report.warnings.push("the session's jobs and other processes will be stopped".to_owned());
            }
        }
        return Ok(report);
    }

    let Rewound { preview, undo, restored } = handle.rewind(target, parts).await?;
    if parts.files {
        describe(&context, &preview, &mut report);
        let failed =
            restored.failed.iter().map(|(path, error)| context.secrets.mask(&format!("{} ({error})", path.display())));
        report.failed = blocked(&context, &preview).chain(failed).take(LISTED_FAILURES).collect();
    }
    Ok(RewindReport { undo: Some(undo), quarantine: restored.quarantine, ..report })
}

/// Checks a request, and gives what it is for.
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

fn blocked<'a>(context: &'a Context, preview: &'a Preview) -> impl Iterator<Item = String> + 'a {
    let blocked = preview.plan.blocked.iter().take(LISTED_FAILURES);
    blocked.map(|path| context.secrets.mask(&format!("{path}; move it away, then rewind again")))
}

fn describe(context: &Context, preview: &Preview, report: &mut RewindReport) {
    let Preview { plan, edited_between_turns, beyond_undoing } = preview;
    // A directory that comes or goes with its files is not worth a line of its own.
    let is_implied = |index: usize, change: &Change| {
        let has_content = plan.changes.get(index + 1).is_some_and(|next| next.path.starts_with(&change.path));
        change.is_directory() && change.kind() != ChangeKind::Modified && has_content
    };
    let shown = plan.changes.iter().enumerate().filter(|(index, change)| !is_implied(*index, change));
    let mut shown: Vec<_> = shown.map(|(_, change)| (edited_between_turns.contains(&change.path), change)).collect();
    report.total = shown.len() as u64;
    if shown.len() > LISTED_CHANGES {
        shown.sort_by_key(|(is_edited, _)| !is_edited);
    }
    let restoration = |(edited_between_turns, change): (bool, &Change)| Restoration {
        path: context.secrets.mask(&change.path.to_string_lossy()) + if change.is_directory() { "/" } else { "" },
        kind: change.kind(),
        edited_between_turns,
    };
    report.restorations = shown.into_iter().take(LISTED_CHANGES).map(restoration).collect();

    if !beyond_undoing.is_empty() {
        let mut named: Vec<_> = beyond_undoing.iter().take(LISTED_LOSSES).map(ToString::to_string).collect();
        let unnamed = beyond_undoing.len() - named.len();
        named.extend((unnamed > 0).then(|| format!("and {unnamed} more")));
        let lost = format!("changed or gone, and not in the checkpoint, so left as it is: {}", named.join(", "));
        report.warnings.push(context.secrets.mask(&lost));
    }
    if let (Some(then), Some(now)) = (&plan.target.git_head, &plan.present.git_head)
        && then != now
    {
        let moved = format!("git's HEAD has moved from {then} to {now}, and a rewind does not move it back");
        report.warnings.push(context.secrets.mask(&moved));
    }
}
