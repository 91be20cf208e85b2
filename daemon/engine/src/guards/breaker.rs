//! The circuit breaker: a call that keeps failing in the same way, or a cycle of calls that keeps
//! giving the same results, is not run again until the workspace changes.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::{Call, Ended, command};
use crate::{CallResult, CallRole, CallStatus};

/// Past this the failing call that was seen longest ago is forgotten.
const FAILING_CALLS: usize = 256;
/// Past this the oldest change that no checkpoint can see is forgotten.
const UNSEEN_CHANGES: usize = 256;
/// A longer cycle goes unnoticed.
const LONGEST_CYCLE: usize = 8;

type Fingerprint = u64;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Breaker {
    failing: VecDeque<Failing>,
    /// The latest calls, each with its result.
    recent: VecDeque<(Fingerprint, Fingerprint)>,
    /// How many calls have ended since the last one that may have written. `None` where there has
    /// been no such call since the last checkpoint.
    since_writer: Option<usize>,
    /// Calls that were taken to have changed what no checkpoint can see. Each counts once, or a model could
    /// install the same package between its failures without end.
    unseen: VecDeque<Fingerprint>,
    /// Replies answered with a recovery prompt since the workspace last changed.
    pub prompts: u32,
    /// The present reply is one of those.
    pub(super) prompted: bool,
}

#[derive(Clone, Debug, PartialEq)]
struct Failing {
    call: Fingerprint,
    result: Fingerprint,
    count: u32,
    /// Those of `count` that came after the last other call that may have written. A call's own
    /// writes, such as a test's log, are no reason to expect another result from it.
    since_writer: u32,
}

impl Breaker {
    /// The recovery prompt, if this call is not to run.
    pub fn objection(&self, call: &Call, threshold: u32) -> Option<String> {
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

    /// How many calls it would not run.
    pub fn blocked(&self, threshold: u32) -> usize {
        let failing = self.failing.iter().filter(|failing| threshold > 0 && failing.count >= threshold).count();
        failing.max(self.cycle(threshold).unwrap_or(0))
    }

    /// The length of the cycle in which the latest calls have gone round `threshold` times.
    fn cycle(&self, threshold: u32) -> Option<usize> {
        let rounds = Some(threshold.max(2) as usize).filter(|_| threshold > 0)?;
        (1..=LONGEST_CYCLE).find(|&length| {
            self.recent.len().checked_sub(length * rounds).is_some_and(|start| {
                (start + length..self.recent.len()).all(|at| self.recent[at] == self.recent[at - length])
            })
        })
    }

    pub(super) fn record(&mut self, ended: &Ended, threshold: u32, has_jobs: bool) {
        let unfinished = matches!(ended.result.status, CallStatus::Interrupted | CallStatus::NotStarted);
        if unfinished || !ended.ran && self.objection(&ended.call, threshold).is_some() {
            return;
        }
        let (call, result) = (ended.call.fingerprint(), fingerprint(ended.result));
        let earlier = self.failing.iter().position(|failing| failing.call == call);
        let earlier = earlier.and_then(|position| self.failing.remove(position));
        self.since_writer = self.since_writer.map(|calls| calls + 1);
        if ended.ran && !ended.read_only {
            self.since_writer = Some(0);
            self.failing.iter_mut().for_each(|failing| failing.since_writer = 0);
            if ended.has_changed_files() {
                self.changed_by_writer();
            }
            if ended.succeeded() && ended.call.command().is_some_and(command::sets_up) {
                self.changed_unseen(&ended.call);
            }
        }
        if ended.is_wait(has_jobs) {
            return self.forget_cycles();
        }
        if !ended.succeeded() {
            let same = earlier.filter(|earlier| earlier.result == result);
            let (count, since_writer) = same.map_or((0, 0), |same| (same.count, same.since_writer));
            self.failing.push_back(Failing { call, result, count: count + 1, since_writer: since_writer + 1 });
            keep_last(&mut self.failing, FAILING_CALLS);
        }
        self.recent.push_back((call, result));
        keep_last(&mut self.recent, LONGEST_CYCLE * threshold.max(2) as usize);
    }

    /// A checkpoint shows a change only some time after it was made, so what has failed since still counts.
    pub(super) fn checkpointed(&mut self, changed: bool, has_jobs: bool) {
        if changed && (has_jobs || self.since_writer.is_none()) {
            *self = Self::default();
        } else if changed {
            self.changed_by_writer();
        }
        self.since_writer = None;
    }

    /// The call may have removed a cause outside the workspace, such as a missing package or a server that was down.
    pub(super) fn changed_unseen(&mut self, call: &Call) {
        let call = call.fingerprint();
        if !self.unseen.contains(&call) {
            self.unseen.push_back(call);
            keep_last(&mut self.unseen, UNSEEN_CHANGES);
            (self.failing, self.recent, self.prompts) = Default::default();
        }
    }

    fn changed_by_writer(&mut self) {
        self.failing.iter_mut().for_each(|failing| failing.count = failing.since_writer);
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

impl Call<'_> {
    /// The same however the arguments are spaced or ordered.
    pub(super) fn fingerprint(&self) -> Fingerprint {
        let mut hasher = DefaultHasher::new();
        let call = &self.0.call;
        call.name.hash(&mut hasher);
        match serde_json::from_str::<serde_json::Value>(&call.arguments) {
            Ok(arguments) => arguments.hash(&mut hasher),
            Err(_) => call.arguments.hash(&mut hasher),
        }
        hasher.finish()
    }
}

impl Ended<'_> {
    /// Without a checkpoint to tell, any write that succeeded gets the benefit of the doubt.
    fn has_changed_files(&self) -> bool {
        let has_diff = self.result.diff.as_ref().is_some_and(|diff| !diff.is_empty());
        self.succeeded() && if self.call.is_file_edit() { has_diff } else { !self.covered }
    }

    /// Whether the same result again only means "not yet".
    fn is_wait(&self, has_jobs: bool) -> bool {
        match self.call.role() {
            _ if !self.ran => false,
            Some(CallRole::Job(_)) => has_jobs,
            Some(CallRole::Interactive) => self.result.status != CallStatus::Failed,
            _ => self.call.command().is_some_and(command::sleeps) && (has_jobs || self.succeeded()),
        }
    }
}

/// Leaves out what differs between two runs of one command: durations, and the handle of long output.
fn fingerprint(result: &CallResult) -> Fingerprint {
    let is_duration = |word: &str, next: Option<&&str>| {
        let unit = word.trim_start_matches(|each: char| each.is_ascii_digit() || each == '.');
        let is_unit = |unit: &str| matches!(unit.trim_end_matches('.'), "s" | "ms" | "µs" | "sec" | "secs" | "seconds");
        unit.len() < word.len() && is_unit(if unit.is_empty() { next.unwrap_or(&"") } else { unit })
    };
    let mut hasher = DefaultHasher::new();
    (result.status == CallStatus::Ok, result.exit_code).hash(&mut hasher);
    let mut words = result.output.split(|each: char| each.is_whitespace() || "()[],;\"`".contains(each)).peekable();
    while let Some(word) = words.next() {
        if !word.starts_with("output:") && !is_duration(word, words.peek()) {
            word.hash(&mut hasher);
        }
    }
    hasher.finish()
}
