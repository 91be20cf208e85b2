//! Sees a started command to its result.
//!
//! When the call returns, each of the command's processes has ended, has been stopped, or belongs to a job.

use std::time::Duration;

use grinta_engine::{CallResult, CallStatus, Input};
use grinta_policy::text::suffix;
use runner_core::{Event, Exit, Lineage};
use tokio::time::{Instant, sleep_until, timeout};

use super::Arguments;
use crate::registry::Live;
use crate::tools::Call;
use crate::tools::output::{Capture, Spill};

/// A background command that exits within this time gives its result like any other.
const BACKGROUND_WAIT: Duration = Duration::from_secs(1);
/// What a command leaves running has this long to end by itself before it becomes a job.
const LEFTOVER_WAIT: Duration = Duration::from_millis(100);
/// Of a command that names more files to show, the further ones are not noted as read.
const SHOWN_FILES: usize = 64;
/// Followers are shown only this much of the end of a larger piece of output.
const LIVE_BYTES: usize = 8 << 10;

/// Why a call stopped following its command.
enum Ending {
    Exited(Exit),
    /// It is a background command, and has outlasted [`BACKGROUND_WAIT`].
    StillRunning,
    Cancelled,
    KeeperLost,
}

pub(super) async fn attend(call: &Call, arguments: &Arguments, mut tree: Lineage) -> CallResult {
    let context = &call.context;
    context.launcher.acknowledge_when_journalled(call.id, tree.control());
    let mut capture = Capture::of_command(&context.secrets.masker()).spilling(Spill::new(context, call.id));

    let exit = match follow(call, arguments.background, &mut tree, &mut capture).await {
        Ending::Exited(exit) => exit,
        Ending::StillRunning => return leave_running(call, arguments, tree, capture).await,
        Ending::Cancelled => return CallResult::new(CallStatus::Interrupted, capture.take().text().await),
        Ending::KeeperLost => return keeper_lost(call, capture.take().text().await),
    };
    let has_leftovers = !tree.is_empty() && !leftovers_end(call, &mut tree, &mut capture).await;

    let mut result = finished(exit, capture.take().text().await);
    note_shown_files(call, &result).await;
    if has_leftovers {
        let note = keep_leftovers(call, tree, capture).await;
        result.output = format!("{}\n{note}", result.output).into();
    } else if arguments.background {
        context.jobs.add_ended(call, tree.control());
    }
    result
}

/// Notes the files that the model has just read with `cat` or its like, so that a later change to them is noticed.
async fn note_shown_files(call: &Call, result: &CallResult) {
    let paths: Vec<_> = grinta_engine::shown_files(&call.assessment.title).take(SHOWN_FILES).collect();
    if paths.is_empty() {
        return;
    }
    let output = result.output.clone();
    let note = move |call: &Call| {
        for path in &paths {
            call.context.seen_files.note_shown(&call.context, path, &output);
        }
    };
    call.look(note).await;
}

/// Reads the command's output until there is a reason to stop.
async fn follow(call: &Call, is_background: bool, tree: &mut Lineage, capture: &mut Capture) -> Ending {
    let context = &call.context;
    let background_deadline = Instant::now() + BACKGROUND_WAIT;
    let mut is_stopped = false;
    loop {
        let is_running = !is_stopped && tree.exit().is_none();
        let event = tokio::select! {
            biased;
            () = call.cancel.cancelled(), if is_running => {
                is_stopped = true;
                // With a proof, what it wrote as it died can still be read.
                if context.launcher.stop(tree).await { continue } else { None }
            }
            () = context.handover.cancelled(), if is_running => {
                context.reporter.post(Input::CallDetached(call.id));
                // The next daemon gives the result.
                std::future::pending().await
            }
            () = sleep_until(background_deadline), if is_background && is_running => return Ending::StillRunning,
            event = tree.next() => event,
        };
        match event {
            Some(Event::Output(bytes)) => {
                let text = capture.push(&bytes);
                context.reporter.live(Live::Output(call.id), suffix(&text, LIVE_BYTES));
            }
            Some(Event::Dropped(bytes)) => capture.skip(bytes),
            end => {
                capture.finish();
                return match end {
                    _ if is_stopped => Ending::Cancelled,
                    Some(Event::Exited(exit)) => Ending::Exited(exit),
                    _ => Ending::KeeperLost,
                };
            }
        }
    }
}

/// Gives what the command left running a moment to end, and says whether it did. Its output is then the command's.
async fn leftovers_end(call: &Call, tree: &mut Lineage, capture: &mut Capture) -> bool {
    call.context.launcher.let_sandbox_close(tree).await;
    if timeout(LEFTOVER_WAIT, tree.emptied()).await.is_err() {
        return false;
    }
    capture.read_to_end(tree).await;
    true
}

/// Makes a job of what the command left running, or stops it if there is no room. Returns what to tell the model.
async fn keep_leftovers(call: &Call, tree: Lineage, capture: Capture) -> String {
    let context = &call.context;
    if let Err(full) = context.jobs.check_room(context)
        && context.launcher.stop(&tree).await
    {
        return format!("What it left running was stopped: {full}");
    }
    context.jobs.start(call, tree, capture, String::new());
    format!("It left processes running in the background as job {}.", call.id)
}

/// Makes a job of a background command, and returns what it has written so far.
async fn leave_running(call: &Call, arguments: &Arguments, tree: Lineage, mut capture: Capture) -> CallResult {
    let first_output = capture.take().text().await;
    let mut text = format!("It is running in the background as job {}.", call.id);
    if arguments.timeout_seconds.is_some() {
        text += " A job has no time limit, so timeout_seconds will not stop it.";
    }
    if !first_output.is_empty() {
        text += &format!(" Its first output:\n{first_output}");
    }

    call.context.jobs.start(call, tree, capture, first_output);
    CallResult::new(CallStatus::Ok, text)
}

/// Tells the engine that the call's keeper died, and returns the result of a call whose outcome is unknown.
pub(super) fn keeper_lost(call: &Call, output: String) -> CallResult {
    call.context.reporter.keeper_died(&format!("call {}", call.id));
    CallResult::new(CallStatus::Interrupted, output)
}

/// Returns the result of a command that wrote `output` and exited.
pub(super) fn finished(exit: Exit, mut output: String) -> CallResult {
    if !output.is_empty() && !output.ends_with('\n') {
        output.push('\n');
    }
    let status = if exit == Exit::Code(0) { CallStatus::Ok } else { CallStatus::Failed };
    CallResult { exit_code: Some(exit.shell_code()), ..CallResult::new(status, format!("{output}[{exit}]")) }
}
