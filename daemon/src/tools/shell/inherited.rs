//! The commands that an earlier daemon started: going on with them, or collecting their results.

use std::sync::Arc;

use grinta_engine::{CallId, CallResult, CallStatus, Held};
use runner_core::{Fate, Lineage};

use super::attend::{attend, finished};
use super::{Arguments, LABEL_PREFIX, Shell};
use crate::tools::output::Capture;
use crate::tools::{Call, ToolContext, arguments};

/// Takes up a call that an earlier daemon started. Its keeper gives the output again from the start.
pub async fn resume_call(call: Call, tree: Lineage) -> CallResult {
    // An earlier version may have run the call with an argument that this one refuses.
    let arguments = arguments::read::<Shell>(&call.request.arguments).unwrap_or_else(|_| {
        let given = arguments::read_unchecked(&call.request.arguments).unwrap_or_default();
        Arguments { background: given.get("background").is_some_and(|value| value == true), ..Arguments::default() }
    });
    attend(&call, &arguments, tree).await
}

/// Takes up a job that an earlier daemon started.
pub fn resume_job(context: &Arc<ToolContext>, job: CallId, command: String, tree: Lineage) {
    tree.acknowledge();
    context.jobs.resume(context, job, command, tree);
}

/// Returns the call that a lineage with this label was started for, if this tool started it.
pub fn call_of(label: &str) -> Option<CallId> {
    label.strip_prefix(LABEL_PREFIX)?.parse().ok()
}

/// Turns what a keeper held when the daemon died into what is known of its call.
pub fn collected(context: &ToolContext, held: runner_core::Held) -> Option<(CallId, Held)> {
    let call = call_of(&held.label)?;
    let output = held.output.map(|output| {
        let mut capture = Capture::of_command(&context.secrets.masker());
        capture.push(&output.head);
        if output.dropped > 0 {
            capture.skip(output.dropped);
        }
        capture.push(&output.tail);
        capture.finish();
        capture.take().text_alone()
    });

    let held = match held.fate {
        Fate::Exited(exit) => {
            let lost = || "[it ended while the supervisor was down, and its output was not kept]".to_owned();
            Held::Finished(finished(exit, output.unwrap_or_else(lost)))
        }
        Fate::NeverStarted => {
            let text = "This call never started: the step was interrupted because the supervisor died.";
            Held::Finished(CallResult::new(CallStatus::NotStarted, text))
        }
        Fate::Running | Fate::Unknown => Held::Partial(output.unwrap_or_default()),
    };
    Some((call, held))
}
