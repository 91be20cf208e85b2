//! The grounding gate: after an edit that is followed by failing feedback, the model looks before
//! it writes again or says that it is done.

use super::{Call, Ended, GuardConfig, command};
use crate::CallStatus;

/// What tests, compilers and linters say when they are unhappy, in lower case.
const COMPLAINTS: &[&str] = &["error", "fail", "panicked", "traceback"];
/// A longer command is cut where the prompt quotes it.
const QUOTED_CHARS: usize = 80;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Gate {
    /// There has been an edit since the last feedback.
    edited: bool,
    /// Diagnostics of the present reply's last edit. They close the gate only for the next reply,
    /// since a change made in several edits is broken in between.
    diagnosed: bool,
    closed: Option<Feedback>,
    /// It has held back some of the present reply, which the model does not know yet.
    pub prompted: bool,
    /// Earlier replies that it has held back since it closed.
    prompts: u32,
}

#[derive(Clone, Debug, PartialEq)]
struct Feedback {
    /// Completes "After your edit, …".
    what: String,
    call: Option<u64>,
}

impl Gate {
    /// The prompt, if this call is a write that must wait.
    pub fn objection(&self, call: &Call, config: &GuardConfig) -> Option<String> {
        let is_write = call.is_file_edit() || call.command().is_some_and(command::edits);
        let feedback = self.holding(config).filter(|feedback| is_write && feedback.call != Some(call.fingerprint()))?;
        Some(format!(
            "Grounding gate: this write was not made. After your last edit, {}. First read the code concerned with \
             `read_file`, or run a check. Then make the write again if it is still right.",
            feedback.what
        ))
    }

    /// The prompt, if the turn may not finish yet.
    pub fn objection_to_finishing(&self, config: &GuardConfig) -> Option<String> {
        Some(format!(
            "Grounding gate: after your last edit, {}, and you have not looked since. Before you finish, read the code \
             concerned with `read_file`, or run a check. If something still fails, say so in your answer.",
            self.holding(config)?.what
        ))
    }

    fn holding(&self, config: &GuardConfig) -> Option<&Feedback> {
        self.closed.as_ref().filter(|_| config.grounding && self.prompts < config.grounding_prompts)
    }

    pub(super) fn replied(&mut self) {
        self.prompts += u32::from(std::mem::take(&mut self.prompted));
        if std::mem::take(&mut self.diagnosed) {
            self.close("the language server reported errors".to_owned(), None);
        }
    }

    fn close(&mut self, what: String, call: Option<u64>) {
        *self = Self { closed: Some(Feedback { what, call }), ..Self::default() };
    }

    pub(super) fn record(&mut self, ended: &Ended) {
        if !ended.ran {
            return;
        }
        let Some(command) = ended.call.command() else {
            if ended.succeeded() && ended.call.is_file_edit() {
                (self.edited, self.diagnosed) = (true, ended.result.diagnosed);
            } else if ended.succeeded() && ended.call.is_look() {
                (self.closed, self.diagnosed) = (None, false);
            }
            return;
        };
        let (edits, checks, call) = (command::edits(command), command::checks(command), ended.call.fingerprint());
        let is_rerun = self.closed.as_ref().is_some_and(|feedback| feedback.call == Some(call));
        if is_rerun || checks || !edits && (!ended.read_only || command::reads(command)) {
            (self.closed, self.diagnosed) = (None, false);
        }
        self.edited |= edits && !is_rerun;
        let failed = ended.result.status == CallStatus::Failed && !command::ends_in_query(command);
        if self.edited && failed && (checks || complains(&ended.result.output)) {
            let quoted: String = command.lines().next().unwrap_or_default().chars().take(QUOTED_CHARS).collect();
            self.close(format!("`{quoted}` failed"), Some(call));
        } else if checks && !edits && ended.succeeded() {
            self.edited = false;
        }
    }
}

fn complains(output: &str) -> bool {
    let output = output.to_ascii_lowercase();
    COMPLAINTS.iter().any(|complaint| output.contains(complaint))
}
