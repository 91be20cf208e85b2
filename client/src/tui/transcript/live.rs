//! What is being streamed, until a journalled event replaces it.

use std::collections::HashMap;

use grinta_proto::v1::event::Kind;

/// Of a running call's output, at least this much is kept, and at most twice as much.
const OUTPUT_TAIL_BYTES: usize = 32 << 10;

#[derive(Default)]
pub struct Live {
    pub text: String,
    pub reasoning: String,
    pub output: HashMap<u64, String>,
    /// By call, or under `None` for the session's own work.
    pub progress: HashMap<Option<u64>, String>,
}

impl Live {
    pub fn apply(&mut self, kind: &Kind) {
        if !matches!(kind, Kind::Progress(_) | Kind::StateChanged(_) | Kind::OutputDelta(_)) {
            self.progress.remove(&None);
        }
        match kind {
            Kind::TextDelta(delta) => self.text.push_str(&delta.text),
            Kind::ReasoningDelta(delta) => self.reasoning.push_str(&delta.text),
            Kind::OutputDelta(delta) => {
                let output = self.output.entry(delta.action).or_default();
                output.push_str(&delta.text);
                if output.len() > 2 * OUTPUT_TAIL_BYTES {
                    output.drain(..output.ceil_char_boundary(output.len() - OUTPUT_TAIL_BYTES));
                }
            }
            Kind::Progress(progress) => drop(self.progress.insert(progress.action, progress.text.clone())),
            Kind::ModelReplied(_) | Kind::ModelFailed(_) => (self.text, self.reasoning) = Default::default(),
            Kind::CallFinished(call) => {
                self.output.remove(&call.action);
                self.progress.remove(&Some(call.action));
            }
            Kind::TurnEnded(_) | Kind::RunnerLost(_) | Kind::Suspended(_) => *self = Self::default(),
            _ => {}
        }
    }
}
