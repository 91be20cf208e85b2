//! What a running agent has to tell its session.

use grinta_engine::CallId;
use grinta_engine::agent::Report;

use crate::intent::{Bypass, Intent};

/// One piece of news from an agent. All of it is masked, except an [`Intent`].
#[derive(Debug)]
pub enum Heard {
    /// This is ready to be given to the engine.
    Report(Report),
    /// The agent makes a call. The session assesses its intent, and gives the engine a [`Report::Called`].
    Called {
        /// The number that the call gets in the session.
        action: CallId,
        /// What the agent says that the call will do.
        intent: Intent,
        /// Whether the agent waits for permission. If not, the call already runs.
        asks: bool,
    },
    /// The agent has made this call without permission. The session warns if that went round the user's rules.
    Unasked(Intent, Bypass),
    /// More of the agent's reply has come, for live display.
    Text(String),
    /// More of the agent's reasoning has come, for live display.
    Reasoning(String),
    /// A call has written more output, for live display.
    Output {
        /// The number of the call.
        action: CallId,
        /// The output that follows the piece before.
        text: String,
    },
    /// The agent says what is holding it up, for live display.
    Progress(String),
}
