//! Reasoning and calls that a model wrote into its text, because its server has no parser for them.

mod calls;
mod shapes;
mod think;

use grinta_engine::conversation::{Reply, StopReason, ToolSpec};

pub(crate) use self::think::ThinkFilter;

/// Moves such reasoning and calls to their own fields. A reply whose call cannot be read is malformed.
pub(crate) fn extract(reply: &mut Reply, tools: &[ToolSpec]) {
    think::extract(reply);
    if reply.stop == StopReason::Complete && reply.calls.is_empty() {
        calls::extract(reply, tools);
    }
}

/// Gives each line of `text` that is outside a fenced block of code, with its offset.
fn unfenced_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut lines = Vec::new();
    let mut offset = 0;
    let mut is_fenced = false;
    for line in text.split_inclusive('\n') {
        if ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence)) {
            is_fenced = !is_fenced;
        } else if !is_fenced {
            lines.push((offset, line));
        }
        offset += line.len();
    }
    lines.into_iter()
}
