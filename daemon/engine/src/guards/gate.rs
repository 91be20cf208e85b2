//! The grounding gate: after an edit that is followed by failing feedback, the model looks before
//! it writes blindly or says that it is done.
//!
//! Invariant: the result that closes the gate states the rule, and a file that the model has read since it
//! last changed may always be written.

use grinta_policy::text::first_chars;
use serde::{Deserialize, Serialize};

use super::read_files::ReadFiles;
use super::{Ended, GuardConfig, command};
use crate::{CallKind, CallResult, CallRole, CallStatus, OpenCall};

/// What tests, compilers and linters say when they are unhappy, in lower case.
const COMPLAINTS: &[&str] = &["error", "fail", "panicked", "traceback"];
/// The exit codes with which a shell says that it could not start a program.
const NOT_STARTED_CODES: [i32; 2] = [126, 127];
/// What a launcher says in its first line when it lacks the check that it was asked for, in lower case.
const NOT_STARTED_WORDS: &[&str] =
    &[": no module named ", "can't open file", "missing script", "no rule to make target", "no such command"];
/// The words in a file's path that show it to hold tests, in lower case.
const TEST_WORDS: &[&str] = &["conftest", "spec", "specs", "test", "testdata", "tests"];
/// A longer command is cut where the prompt quotes it.
const QUOTED_CHARS: usize = 80;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Gate {
    read_files: ReadFiles,
    /// What has been edited since the last feedback.
    edited: Edited,
    /// Whether the present reply's last edit has diagnostics. They close the gate only for the next reply,
    /// since a change made in several edits is broken in between.
    diagnosed: bool,
    /// What closed the gate, while it is closed.
    closed: Option<Feedback>,
    /// Whether the gate has held back some of the present reply, which the model does not know yet.
    prompted: bool,
    /// How many earlier replies the gate has held back since it closed.
    prompts: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Edited {
    #[default]
    Nothing,
    /// Only tests were edited, and a new test may well be meant to fail.
    Tests,
    Code,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Feedback {
    /// The words that follow "After your last edit,".
    what: String,
    /// The fingerprint of the command that failed, which may always be run again.
    call: Option<u64>,
    /// What had been edited before it.
    edited: Edited,
}

impl Gate {
    /// Returns the prompt, if this call is a blind write that must wait.
    pub fn objection(&self, call: &OpenCall, config: &GuardConfig) -> Option<String> {
        let feedback = self.holding(config)?;
        if !self.is_blind_write(call) || feedback.call == Some(call.fingerprint()) {
            return None;
        }
        Some(format!(
            "Grounding gate: this write was not made. After your last edit, {}. First read the code concerned with \
             `read_file`, or run a check. Then make the write again if it is still right.",
            feedback.what
        ))
    }

    /// Returns the prompt, if the turn may not finish yet.
    pub fn objection_to_finishing(&self, config: &GuardConfig) -> Option<String> {
        let feedback = self.holding(config).filter(|feedback| feedback.edited == Edited::Code)?;
        Some(format!(
            "Grounding gate: after your last edit, {}, and you have not looked since. Before you finish, read the code \
             concerned with `read_file`, or run a check. If something still fails, say so in your answer.",
            feedback.what
        ))
    }

    /// Returns the rule to state with a call's result, if that result closes the gate.
    pub fn advice(&self, call: &OpenCall, result: &CallResult, config: &GuardConfig) -> Option<String> {
        let ended = Ended { call, result };
        let is_diagnosed = call.kind() == CallKind::Edit && ended.succeeded() && result.diagnosed;
        let is_on = config.grounding && config.grounding_prompts > 0;
        if !is_on || !is_diagnosed && !self.is_failing_feedback(&ended) {
            return None;
        }

        let mut rule = "Until you read the code concerned or run a check, a write to a file that you have not read \
                        since it last changed is not made."
            .to_owned();
        if self.edited_after(&ended) == Edited::Code {
            rule.push_str(" Look before you finish, too.");
        }
        Some(rule)
    }

    fn holding(&self, config: &GuardConfig) -> Option<&Feedback> {
        self.closed.as_ref().filter(|_| config.grounding && self.prompts < config.grounding_prompts)
    }

    fn is_blind_write(&self, call: &OpenCall) -> bool {
        let is_unread = |path: &str| !self.read_files.contains(path);
        match (call.kind(), call.command()) {
            (CallKind::Edit, _) if call.role() == Some(CallRole::Creation) => false,
            (CallKind::Edit, _) => call.paths().is_empty() || call.paths().iter().any(|path| is_unread(path)),
            (_, Some(command)) => command::edited_files(command).any(|path| is_unread(&path)),
            _ => false,
        }
    }

    /// Returns an open gate that still knows which files the model has read.
    pub(super) fn reopened(self) -> Self {
        Self { read_files: self.read_files, ..Self::default() }
    }

    pub(super) fn note_prompt(&mut self) {
        self.prompted = true;
    }

    pub(super) fn note_reply(&mut self) {
        if self.prompted {
            self.prompted = false;
            self.prompts += 1;
        }
        if self.diagnosed {
            self.close("the language server reported errors".to_owned(), None);
        }
    }

    pub(super) fn record(&mut self, ended: &Ended) {
        if !ended.ran() {
            return;
        }
        self.read_files.record(ended);
        let is_failing_feedback = self.is_failing_feedback(ended);
        self.edited = self.edited_after(ended);
        if self.is_look(ended) {
            self.closed = None;
            self.diagnosed = false;
        }

        match ended.call.command() {
            Some(command) if is_failing_feedback => {
                let quoted = first_chars(command.lines().next().unwrap_or_default(), QUOTED_CHARS);
                self.close(format!("`{quoted}` failed"), Some(ended.call.fingerprint()));
            }
            Some(command) if ended.succeeded() && command::checks(command) && !command::edits(command) => {
                self.edited = Edited::Nothing;
            }
            None if ended.succeeded() && ended.call.kind() == CallKind::Edit => self.diagnosed = ended.result.diagnosed,
            Some(_) | None => {}
        }
    }

    fn close(&mut self, what: String, call: Option<u64>) {
        let feedback = Feedback { what, call, edited: self.edited };
        *self = Self { closed: Some(feedback), ..std::mem::take(self).reopened() };
    }

    /// Whether a call repeats the command that closed the gate.
    fn is_rerun(&self, call: &OpenCall) -> bool {
        self.closed.as_ref().is_some_and(|feedback| feedback.call == Some(call.fingerprint()))
    }

    /// Returns what has been edited since the last feedback, this call included.
    fn edited_after(&self, ended: &Ended) -> Edited {
        let sort = |path: &str| if holds_tests(path) { Edited::Tests } else { Edited::Code };
        let by_call = match ended.call.command() {
            Some(command) if !self.is_rerun(ended.call) => command::edited_files(command).map(|path| sort(&path)).max(),
            None if ended.succeeded() && ended.call.kind() == CallKind::Edit => {
                ended.call.paths().iter().map(|path| sort(path)).max().or(Some(Edited::Code))
            }
            Some(_) | None => None,
        };
        self.edited.max(by_call.unwrap_or_default())
    }

    /// Whether a call showed the model something of the code or of how it behaves.
    fn is_look(&self, ended: &Ended) -> bool {
        let call = ended.call;
        let Some(command) = call.command() else {
            let shows_content = matches!(call.kind(), CallKind::Read | CallKind::Search | CallKind::Execute);
            return ended.succeeded() && shows_content && call.role() != Some(CallRole::Listing);
        };
        let explores = || !command::edits(command) && (!call.is_read_only() || command::reads(command));
        self.is_rerun(call) || command::checks(command) || explores()
    }

    /// Whether a call is a command whose failure says that an edit is wrong.
    fn is_failing_feedback(&self, ended: &Ended) -> bool {
        let Some(command) = ended.call.command().filter(|_| ended.result.status == CallStatus::Failed) else {
            return false;
        };
        if self.edited_after(ended) == Edited::Nothing || command::ends_in_query(command) || never_started(ended.result)
        {
            return false;
        }
        command::checks(command) || mentions(&ended.result.output, COMPLAINTS)
    }
}

/// Whether a command failed before it could judge the code.
fn never_started(result: &CallResult) -> bool {
    let first_line = result.output.lines().next().unwrap_or_default();
    result.exit_code.is_none_or(|code| NOT_STARTED_CODES.contains(&code)) || mentions(first_line, NOT_STARTED_WORDS)
}

fn holds_tests(path: &str) -> bool {
    let mut words = path.split(|each: char| !each.is_alphanumeric());
    words.any(|word| TEST_WORDS.contains(&word.to_ascii_lowercase().as_str()) || word.ends_with("Test"))
}

fn mentions(text: &str, phrases: &[&str]) -> bool {
    let text = text.to_ascii_lowercase();
    phrases.iter().any(|phrase| text.contains(phrase))
}
