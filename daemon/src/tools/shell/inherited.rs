//! The commands that an earlier daemon started: going on with them, or collecting their results.

use std::sync::Arc;

use grinta_engine::{CallId, CallResult, CallStatus, Held};
use runner_core::{Fate, Lineage};

use super::{Arguments, LABEL_PREFIX, attend, finished};
use crate::tools::ToolContext;
use crate::tools::capture::Capture;
use crate::tools::{Call, parse};

/// Takes up a call that an earlier daemon started. Its keeper gives the output again from the start.
pub async fn resume_call(call: Call, tree: Lineage) -> CallResult {
    let background = parse::<Arguments>(&call.arguments).is_ok_and(|arguments| arguments.background == Some(true));
    attend(&call, &call.title, background, tree).await
}

pub fn resume_job(context: &Arc<ToolContext>, job: CallId, command: String, tree: Lineage) {
    tree.acknowledge();
    context.jobs.follow(context, job, command, tree, Capture::new(&context.secrets.masker()));
}

/// The action that a lineage with this label was started for, if this tool started it.
pub fn call_of(label: &str) -> Option<CallId> {
    label.strip_prefix(LABEL_PREFIX)?.parse().ok()
}

/// What a keeper held for a call when the daemon died.
pub fn collected(context: &ToolContext, held: runner_core::Held) -> Option<(CallId, Held)> {
    let action = call_of(&held.label)?;
    let output = held.output.map(|output| {
        let mut capture = Capture::new(&context.secrets.masker());
        capture.push(&output.head);
        if output.dropped > 0 {
            capture.skip(output.dropped);
        }
        capture.push(&output.tail);
        capture.finish();
        capture.take()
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
    Some((action, held))
}
