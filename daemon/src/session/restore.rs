//! Runs a restore that has begun to its end, and waits visibly while a disk refuses it.
//!
//! Invariant: a half-restored workspace is no place to work in. So the session keeps the lease until the restore is
//! whole, or has been taken back because the user ended the wait.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use grinta_engine::Input;
use grinta_workspace::{Progress, Restored, Store, StoreError};
use tokio_util::sync::CancellationToken;

use super::{Actor, Context};
use crate::checkpoints::{Hoard, Listed, Meter};
use crate::error::{Error, Kind, Result};
use crate::registry::RewindState;
use crate::{blocking, clock};

/// How often a restore that the disk refuses is tried again.
const RESTORE_RETRY: Duration = Duration::from_secs(5);

/// Applies the pending restore, however long a disk refuses. Once `given_up` fires, it takes the restore back instead of
/// waiting, and fails. The restore is still pending on return.
pub(super) async fn apply(context: &Arc<Context>, target: &Listed, given_up: &CancellationToken) -> Result<Restored> {
    let mut is_waiting = false;
    loop {
        let refusal = match run(context, "restoring", Store::apply_restore).await {
            Ok(restored) => return Ok(restored),
            Err(error @ StoreError::Io { .. }) => error,
            Err(error) => return Err(Error::from(error).hint("the workspace may be partly restored; rewind again")),
        };
        if !is_waiting {
            is_waiting = true;
            show_wait(context, target, &refusal).await?;
        }

        let pause = given_up.run_until_cancelled(tokio::time::sleep(RESTORE_RETRY));
        let paused = context.handle.shared.shutdown.until_begun(pause).await.map_err(|_| Error::shutting_down())?;
        if paused.is_none() {
            return Err(take_back(context).await);
        }
    }
}

/// Tells the user something about a rewind, and journals it.
pub(super) fn notify(context: &Context, text: &str) {
    context.reporter.post(Input::Notice { topic: "rewind", text: context.secrets.mask(text), to_model: false });
}

/// Counts the paths that a restore could not change and names one, if there are any.
pub(super) fn failures(restored: &Restored) -> Option<String> {
    let (path, error) = restored.failed.first()?;
    Some(format!("{}, such as {} ({error})", restored.failed.len(), path.display()))
}

/// Names what has taken the most room on the disk of `disk` since `target`, in the workspace or in a quarantine, and
/// says what to do with it.
pub(super) async fn hoard(context: &Context, disk: PathBuf, target: &Listed) -> Option<String> {
    let layout = context.handle.shared.layout.clone();
    let workspace = context.workspace.clone();
    let since = clock::system_time(target.time);
    let find = move || Hoard::find(&disk, &[&workspace, &layout.quarantine()], layout.root(), since);
    let hoard = blocking::run_in(&context.workspace, find).await?;
    Some(context.secrets.mask(&hoard.to_string()))
}

/// Runs one pass over the pending restore, and shows its progress as `doing`.
async fn run(
    context: &Arc<Context>,
    doing: &'static str,
    pass: fn(&Store, Progress) -> std::result::Result<Restored, StoreError>,
) -> std::result::Result<Restored, StoreError> {
    let reporter = context.reporter.clone();
    let run_pass = move |store: &mut Store| {
        let meter = Meter::new(&reporter, doing);
        pass(store, &|done, total| meter.report(done, total))
    };
    context.checkpoints.store.with(run_pass).await
}

async fn show_wait(context: &Context, target: &Listed, refusal: &StoreError) -> Result<()> {
    let message = context.secrets.mask(&format!("the rewind is held up, and holds the workspace: {refusal}"));
    let id = context.id();
    let mut hint = format!("the rewind goes on once there is room; `grinta stop {id}` ends it and puts the files back");
    if refusal.is_lack_of_room()
        && let Some(step) = hoard(context, context.workspace.clone(), target).await
    {
        hint = format!("{step}; {hint}");
    }
    let notice = format!("{message}; {hint}");

    let state = RewindState::Waiting { message, hint };
    let show = |actor: &mut Actor| {
        actor.set_rewind_state(state);
        Ok(())
    };
    context.handle.ask(show).await?;
    // This comes second, so that a client that hears it finds the session waiting.
    notify(context, &notice);
    Ok(())
}

/// Undoes what the pending restore has changed, and returns the error that says how that went.
async fn take_back(context: &Arc<Context>) -> Error {
    let outcome = match run(context, "taking the rewind back", Store::take_back_restore).await {
        Ok(taken_back) => failures(&taken_back).map(|failures| format!("some paths could not be put back: {failures}")),
        Err(error) => Some(format!("the files could not be put back: {error}")),
    };
    match outcome {
        None => Error::new(Kind::WrongState, "the rewind was ended, and the files are as they were before it")
            .hint("free some space, and rewind again"),
        Some(trouble) => {
            Error::new(Kind::WrongState, context.secrets.mask(&format!("the rewind was ended, and {trouble}")))
                .hint(format!("free some space, and rewind to the newest of `grinta checkpoints {}`", context.id()))
        }
    }
}
