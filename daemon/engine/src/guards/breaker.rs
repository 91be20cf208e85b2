//! The circuit breaker: a call that keeps failing in the same way, or a cycle of calls that keeps
//! giving the same results, is not run again until the workspace changes.
//!
//! Invariant: it remembers a bounded number of calls, and only by their fingerprints.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Ended, command};
use crate::{CallKind, CallResult, CallRole, CallStatus, OpenCall};

/// Past this the failing call that was seen longest ago is forgotten.
const FAILING_CALLS: usize = 256;
/// Past this the oldest change that no checkpoint can see is forgotten.
const UNSEEN_CHANGES: usize = 256;
/// A longer cycle goes unnoticed.
const LONGEST_CYCLE: usize = 8;

/// A hash by which a call or a result is known again.
type Fingerprint = u64;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Breaker {
    /// The calls whose latest result was a failure, with the most recent last.
    failing: VecDeque<Failing>,
    /// The latest calls, each with its result.
    recent: VecDeque<(Fingerprint, Fingerprint)>,
    /// How many calls have ended since the last one that may have written. `None` where there has
    /// been no such call since the last checkpoint.
    since_writer: Option<usize>,
    /// The calls that were taken to have changed what no checkpoint can see. Each counts once, or a model could
    /// install the same package between its failures without end.
    unseen: VecDeque<Fingerprint>,
    /// How many replies have been answered with a recovery prompt since the workspace last changed.
    prompts: u32,
    /// Whether the present reply is one of those. All its prompts count as one, since the model reads them together.
    prompted: bool,
}

/// A call that has failed in the same way several times running.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Failing {
    call: Fingerprint,
    result: Fingerprint,
    count: u32,
    /// How many of those failures came after the last other call that may have written. A call's own
    /// writes, such as a test's log, are no reason to expect another result from it.
    since_writer: u32,
}

impl Breaker {
    /// Returns the recovery prompt, if this call is not to run.
    pub fn objection(&self, call: &OpenCall, threshold: u32) -> Option<String> {
        if threshold == 0 {
            return None;
        }
        let call = call.fingerprint();
        if self.failing.iter().any(|failing| failing.call == call && failing.count >= threshold) {
            return Some(format!(
                "Circuit breaker: this call was not run. It has failed {threshold} times in the same way, and the \
                 workspace has not changed since. Read its error again and work out the cause. Then fix that, try \
                 another approach, or tell the user what blocks you."
            ));
        }
        let length = self.cycle(threshold)?;
        self.recent.iter().rev().take(length).any(|(member, _)| *member == call).then(|| {
            format!(
                "Circuit breaker: this call was not run. You have gone {threshold} times through the same calls with \
                 the same results, so there is nothing more to learn from them. Act on what you know, try another \
                 approach, or tell the user what blocks you."
            )
        })
    }

    /// Returns how many replies have drawn a recovery prompt since the workspace last changed.
    pub fn prompts(&self) -> u32 {
        self.prompts
    }

    pub(super) fn note_reply(&mut self) {
        self.prompted = false;
    }

    pub(super) fn note_prompt(&mut self) {
        if !self.prompted {
            self.prompted = true;
            self.prompts += 1;
        }
    }

    /// Returns how many different calls the breaker would not run.
    pub fn blocked(&self, threshold: u32) -> usize {
        let failing = self.failing.iter().filter(|failing| threshold > 0 && failing.count >= threshold).count();
        failing.max(self.cycle(threshold).unwrap_or(0))
    }

    /// Returns the length of the cycle in which the latest calls have gone round `threshold` times.
    fn cycle(&self, threshold: u32) -> Option<usize> {
        if threshold == 0 {
            return None;
        }
        let rounds = threshold.max(2) as usize;
        (1..=LONGEST_CYCLE).find(|&length| {
            self.recent.len().checked_sub(length * rounds).is_some_and(|start| {
                (start + length..self.recent.len()).all(|at| self.recent[at] == self.recent[at - length])
            })
        })
    }

    pub(super) fn record(&mut self, ended: &Ended, threshold: u32, has_jobs: bool) {
        let unfinished = matches!(ended.result.status, CallStatus::Interrupted | CallStatus::NotStarted);
        if unfinished || !ended.ran() && self.objection(ended.call, threshold).is_some() {
            return;
        }

        let call = ended.call.fingerprint();
        let result = fingerprint(ended.result);
        let earlier = self.failing.iter().position(|failing| failing.call == call);
        let earlier = earlier.and_then(|position| self.failing.remove(position));
        self.since_writer = self.since_writer.map(|calls| calls + 1);
        if ended.ran() && !ended.call.is_read_only() {
            self.note_writer(ended);
        }

        if ended.is_wait(has_jobs) {
            return self.forget_cycles();
        }
        if !ended.succeeded() {
            let same = earlier.filter(|earlier| earlier.result == result);
            let mut failing = same.unwrap_or(Failing { call, result, count: 0, since_writer: 0 });
            failing.count += 1;
            failing.since_writer += 1;
            self.failing.push_back(failing);
            keep_last(&mut self.failing, FAILING_CALLS);
        }
        self.recent.push_back((call, result));
        keep_last(&mut self.recent, LONGEST_CYCLE * threshold.max(2) as usize);
    }

    /// Takes note of a call that ran and may have written.
    fn note_writer(&mut self, ended: &Ended) {
        self.since_writer = Some(0);
        for failing in &mut self.failing {
            failing.since_writer = 0;
        }
        if ended.has_changed_files() {
            self.note_change_by_writer();
        }
        if ended.succeeded() && ended.call.command().is_some_and(command::sets_up) {
            self.note_unseen_change(ended.call);
        }
    }

    /// Takes note of a checkpoint. It shows a change only some time after the change was made, so what has
    /// failed since still counts.
    pub(super) fn note_checkpoint(&mut self, changed: bool, has_jobs: bool) {
        if changed && (has_jobs || self.since_writer.is_none()) {
            *self = Self::default();
        } else if changed {
            self.note_change_by_writer();
        }
        self.since_writer = None;
    }

    /// Starts afresh after a call that may have removed a cause outside the workspace, such as a missing
    /// package or a server that was down.
    pub(super) fn note_unseen_change(&mut self, call: &OpenCall) {
        let call = call.fingerprint();
        if !self.unseen.contains(&call) {
            self.unseen.push_back(call);
            keep_last(&mut self.unseen, UNSEEN_CHANGES);
            self.failing.clear();
            self.recent.clear();
            self.prompts = 0;
        }
    }

    /// Forgets what happened before the last call that may have written, which is now known to have.
    fn note_change_by_writer(&mut self) {
        for failing in &mut self.failing {
            failing.count = failing.since_writer;
        }
        keep_last(&mut self.recent, self.since_writer.unwrap_or(0));
        self.prompts = 0;
    }

    pub(super) fn forget_cycles(&mut self) {
        self.recent.clear();
    }
}

fn keep_last<T>(items: &mut VecDeque<T>, count: usize) {
    items.drain(..items.len().saturating_sub(count));
}

impl OpenCall {
    /// Returns a hash of the call that is the same however the arguments are spaced or ordered.
    pub(super) fn fingerprint(&self) -> Fingerprint {
        let mut hasher = DefaultHasher::new();
        let call = &self.call;
        call.name.hash(&mut hasher);
        match serde_json::from_str::<serde_json::Value>(&call.arguments) {
            Ok(arguments) => arguments.hash(&mut hasher),
            Err(_) => call.arguments.hash(&mut hasher),
        }
        hasher.finish()
    }
}

impl Ended<'_> {
    /// Whether the call is taken to have changed files. Without a checkpoint to tell, any write
    /// that succeeded gets the benefit of the doubt.
    fn has_changed_files(&self) -> bool {
        let has_diff = self.result.diff.as_ref().is_some_and(|diff| !diff.is_empty());
        self.succeeded() && if self.call.kind() == CallKind::Edit { has_diff } else { !self.is_covered() }
    }

    /// Whether the same result again only means "not yet".
    fn is_wait(&self, has_jobs: bool) -> bool {
        match self.call.role() {
            _ if !self.ran() => false,
            Some(CallRole::Job(_)) => has_jobs,
            Some(CallRole::Interactive) => self.result.status != CallStatus::Failed,
            _ => self.call.command().is_some_and(command::sleeps) && (has_jobs || self.succeeded()),
        }
    }
}

/// Hashes a result without what differs between two runs of one command: durations, and the handle of long output.
///
/// Every byte of every result passes through here, at replay too, so the text is hashed in long runs.
fn fingerprint(result: &CallResult) -> Fingerprint {
    let mut hasher = crc32fast::Hasher::new();
    (result.status == CallStatus::Ok, result.exit_code).hash(&mut hasher);
    let mut rest = &*result.output;
    while let Some(word) = next_varying_word(rest) {
        hasher.update(&rest.as_bytes()[..word.start]);
        rest = &rest[word.end..];
    }
    hasher.update(rest.as_bytes());
    hasher.finish()
}

/// Finds the first duration or handle in `text`. Each has a digit, so no other word is looked at.
fn next_varying_word(text: &str) -> Option<Range<usize>> {
    let is_separator = |byte: &u8| matches!(byte, 0..=b' ' | b'(' | b')' | b'[' | b']' | b',' | b';' | b'"' | b'`');
    let bytes = text.as_bytes();
    let end_of_word = |from: usize| bytes[from..].iter().position(is_separator).map_or(text.len(), |at| from + at);
    let mut end = 0;
    loop {
        let digit = end + bytes[end..].iter().position(u8::is_ascii_digit)?;
        let start = bytes[..digit].iter().rposition(is_separator).map_or(0, |at| at + 1);
        end = end_of_word(digit);
        let word = &text[start..end];
        let unit = match word.trim_start_matches(|each: char| each.is_ascii_digit() || each == '.') {
            "" if end < text.len() => &text[end + 1..end_of_word(end + 1)],
            attached => attached,
        };
        let is_duration = matches!(unit.trim_end_matches('.'), "s" | "ms" | "µs" | "sec" | "secs" | "seconds");
        if is_duration || word.starts_with("output:") {
            return Some(start..end);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_durations_and_handles_are_left_out_of_a_fingerprint() {
        let of = |output: &str| fingerprint(&CallResult::new(CallStatus::Failed, output));
        assert_eq!(of("é1 (0.5s), 12 ms. [output:7] 3µs"), of("é1 (10.25s), 9 ms. [output:18] 40µs"));
        for (one, other) in [("1 failed", "2 failed"), ("v1s", "v2s"), ("in 1s: a", "in 1s: b"), ("line 1", "line 2")] {
            assert_ne!(of(one), of(other));
        }
    }
}
