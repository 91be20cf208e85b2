//! `Checkpoints.Rewind`.

use std::sync::Arc;

use grinta_engine::Driver;
use grinta_proto::v1;
use grinta_workspace::{Change, ChangeKind};

use crate::checkpoints::Preview;
use crate::error::{Error, Result};
use crate::session::{self, Context, Parts, Rewound};

/// Further changes are only counted. Those that a person made come first, so they are never the ones left out.
const LISTED_CHANGES: usize = 1000;
/// No more paths that cannot be put back are named.
const LISTED_FAILURES: usize = 100;
/// Further changes to what the checkpoint skipped are only counted.
const LISTED_LOSSES: usize = 10;

pub async fn rewind(context: Arc<Context>, request: v1::RewindRequest) -> Result<v1::RewindResponse> {
    if request.checkpoint.is_empty() {
        return Err(Error::invalid("the checkpoint is not set", "give its number, or \"start\""));
    }
    let converses = matches!(context.entry.view().await?.summary.driver, Driver::Own | Driver::Agent);
    if request.conversation && !converses {
        let message = format!("session {} runs a plain command, and has no conversation", context.id());
        return Err(Error::invalid(message, "rewind the files alone, with --files"));
    }
    let both = !request.files && !request.conversation;
    let parts @ Parts { files, conversation } =
        Parts { files: request.files || both, conversation: request.conversation || both && converses };
    let catalogue = context.checkpoints.catalogue().await?;
    let target = catalogue.find(&request.checkpoint)?;
    let mut response =
        v1::RewindResponse { checkpoint: target.event.number, files, conversation, ..Default::default() };

    if request.preview {
        session::ask(&context.daemon, &context.entry, |actor| actor.require_rest()).await?;
        let preview = context.checkpoints.preview(catalogue, target).await?;
        if files {
            describe(&context, &preview, &mut response);
            let stops = context
                .launcher
                .has_processes()
                .then(|| "the session's jobs and other processes will be stopped".into());
            response.warnings.extend(blocked(&context, &preview).map(|path| format!("will not be restored: {path}")));
            response.warnings.extend(stops);
        }
        return Ok(response);
    }

    let Rewound { preview, undo, restored } = session::rewind(context.clone(), target, parts).await?;
    if files {
        describe(&context, &preview, &mut response);
        let failed =
            restored.failed.iter().map(|(path, error)| context.secrets.mask(&format!("{} ({error})", path.display())));
        response.failed = blocked(&context, &preview).chain(failed).take(LISTED_FAILURES).collect();
    }
    let quarantine = restored.quarantine.map(|path| path.display().to_string());
    Ok(v1::RewindResponse { undo: Some(undo), quarantine, ..response })
}

fn blocked<'a>(context: &'a Context, preview: &'a Preview) -> impl Iterator<Item = String> + 'a {
    let blocked = preview.plan.blocked.iter().take(LISTED_FAILURES);
    blocked.map(|path| context.secrets.mask(&format!("{path}; move it away, then rewind again")))
}

fn describe(context: &Context, preview: &Preview, response: &mut v1::RewindResponse) {
    let Preview { plan, edited_between_turns, beyond_undoing } = preview;
    // A directory that comes or goes with its files is not worth a line of its own.
    let is_implied = |index: usize, change: &Change| {
        let has_content = plan.changes.get(index + 1).is_some_and(|next| next.path.starts_with(&change.path));
        change.is_directory() && change.kind() != ChangeKind::Modified && has_content
    };
    let shown = plan.changes.iter().enumerate().filter(|(index, change)| !is_implied(*index, change));
    let mut shown: Vec<_> = shown.map(|(_, change)| (edited_between_turns.contains(&change.path), change)).collect();
    response.total = shown.len() as u64;
    if shown.len() > LISTED_CHANGES {
        shown.sort_by_key(|(is_edited, _)| !is_edited);
    }
    let restoration = |(edited_between_turns, change): (bool, &Change)| v1::Restoration {
        path: context.secrets.mask(&change.path.to_string_lossy()) + if change.is_directory() { "/" } else { "" },
        change: super::change(change.kind()),
        edited_between_turns,
    };
    response.restorations = shown.into_iter().take(LISTED_CHANGES).map(restoration).collect();

    if !beyond_undoing.is_empty() {
        let mut named: Vec<_> = beyond_undoing.iter().take(LISTED_LOSSES).map(ToString::to_string).collect();
        let unnamed = beyond_undoing.len() - named.len();
        named.extend((unnamed > 0).then(|| format!("and {unnamed} more")));
        let lost = format!("changed or gone, and not in the checkpoint, so left as it is: {}", named.join(", "));
        response.warnings.push(context.secrets.mask(&lost));
    }
    if let (Some(then), Some(now)) = (&plan.target.git_head, &plan.present.git_head)
        && then != now
    {
        let moved = format!("git's HEAD has moved from {then} to {now}, and a rewind does not move it back");
        response.warnings.push(context.secrets.mask(&moved));
    }
}
