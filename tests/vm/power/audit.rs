//! Judges a task once its session has ended. It uses none of Grinta's code, and reads only what the client prints.

use std::collections::BTreeSet;

use serde_json::Value;

use super::step::{IGNORED, Step};
use super::tally::{Fault, Tally};
use super::task::{Task, grinta};
use crate::machine::{Files, Machine};
use crate::model::HEARD;

/// The count that shows that the cuts did harm.
pub const TORN: &str = "files torn";

struct Audit<'a> {
    task: &'a Task,
    tally: &'a mut Tally,
    events: Vec<Value>,
    files: Files,
}

/// Waits for the task's session to end, and counts what became of it.
pub fn audit(machine: &mut Machine, task: &mut Task, tally: &mut Tally) {
    let client = grinta(task.daemon);
    let waited = machine.try_run(&format!("{client} wait {}", task.name));
    let events = machine.try_run(&format!("{client} events --json {}", task.name));
    let events = events.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    task.take_testimony(machine);

    let mut audit = Audit { files: machine.files(&task.workspace()), task, tally, events };
    let faults = audit.tally.faults();
    audit.check_ending(waited.code, &waited.stderr);
    audit.check_events();
    audit.check_effects();
    audit.check_user_edits();
    audit.check_model_heard();
    for (step, call) in task.steps.iter().zip(1..) {
        audit.check_files(step, call);
    }

    if audit.tally.faults() > faults {
        println!("The user was told: {}", audit.reports());
    }
}

impl Audit<'_> {
    fn fault(&mut self, fault: Fault, detail: &str) {
        self.tally.fault(fault, &format!("{}: {detail}", self.task.workspace()));
    }

    fn events_of(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.events.iter().filter(move |event| event["type"] == kind)
    }

    /// All that the session said about the reboot.
    fn reports(&self) -> String {
        let notices = self.events_of("notice").filter(|notice| notice["topic"] == "reboot");
        notices.filter_map(|notice| notice["text"].as_str()).collect()
    }

    /// A turn may fail for one cause only: its answer came before the cut, and its files can no longer be vouched for.
    fn check_ending(&mut self, code: i32, complaint: &str) {
        if self.events_of("state_changed").any(|event| event["reason"] == "writes_lost") && code == 1 {
            self.tally.add("answers withdrawn", 1);
        } else if code != 0 {
            self.fault(Fault::Unfinished, &format!("`wait` exited {code}: {complaint}"));
        }

        self.tally.add("sessions", 1);
        if self.task.acknowledged.iter().any(|event| event["type"] == "turn_ended") {
            self.tally.add("sessions that had finished before their cut", 1);
        }
    }

    fn check_events(&mut self) {
        for event in &self.task.acknowledged {
            let Some(seq) = event["seq"].as_u64() else { continue };
            self.tally.add("acknowledged events", 1);
            if self.events.get(seq as usize - 1) != Some(event) {
                self.fault(Fault::EventLost, &event.to_string());
            }
        }
    }

    fn check_effects(&mut self) {
        self.tally.add("effects", self.task.effects.len());
        let mut seen = BTreeSet::new();
        for effect in &self.task.effects {
            if !seen.insert(effect) {
                self.fault(Fault::EffectRunTwice, effect);
            }
        }
    }

    fn check_user_edits(&mut self) {
        self.tally.add("user's later edits", self.task.user_edits.len());
        for (path, content) in &self.task.user_edits {
            if self.files.get(path) != content.as_ref() {
                self.fault(Fault::UserEditReverted, path);
            }
        }
    }

    /// A model that answers after a report must have read it. Its answer repeats what it read.
    fn check_model_heard(&mut self) {
        let reports = self.events_of("notice").filter(|notice| notice["topic"] == "reboot");
        let Some(reported) = reports.filter_map(|notice| notice["seq"].as_u64()).max() else { return };
        let later = self.events_of("model_replied").filter(|reply| reply["seq"].as_u64() > Some(reported));
        let Some(answer) = later.last().and_then(|reply| reply["text"].as_str()) else { return };

        let first_line = self.reports().lines().next().unwrap_or_default().to_owned();
        if !answer.split(HEARD).any(|heard| heard.contains(&first_line)) {
            self.fault(Fault::ModelNotTold, &first_line);
        }
    }

    fn check_files(&mut self, step: &Step, call: u64) {
        let result = self.events_of("call_finished").find(|event| event["action"] == call);
        // What the journal leads the user to expect. A call whose outcome is unknown may have left either state.
        let rightful = match result.and_then(|event| event["status"].as_str()) {
            Some("ok") => vec![&step.after],
            Some("interrupted") => vec![&step.before, &step.after],
            None | Some("not_started") => vec![&step.before],
            Some(status) => return self.fault(Fault::Unfinished, &format!("call {call} ended as {status}")),
        };
        // No checkpoint knows an ignored file, so its call is named instead, or is said to have an unknown outcome.
        let is_call_in_doubt = rightful.len() > 1 || self.reports().contains(&format!("call {call} ("));
        let ran_after_cut = self.first_recovery().is_some_and(|recovery| {
            let start = self.events_of("call_started").find(|event| event["action"] == call);
            start.is_some_and(|start| start["seq"].as_u64() > Some(recovery))
        });

        let known = [&step.before, &step.after, &self.task.after_cut, &self.files];
        let paths = known.into_iter().flat_map(Files::keys).filter(|path| step.owns(path));
        let paths: BTreeSet<_> = paths.filter(|path| !self.task.user_edits.contains_key(*path)).cloned().collect();
        for path in paths {
            let is_right = |files: &Files| rightful.iter().any(|state| state.get(&path) == files.get(&path));
            let was_torn = !ran_after_cut && !is_right(&self.task.after_cut);
            if was_torn {
                self.tally.add(TORN, 1);
                self.tally.add(&format!("{TORN} on {}", self.task.file_system), 1);
                self.tally.add(&format!("{TORN}: {}", tear(step, &path, self.task.after_cut.get(&path))), 1);
            }

            if is_right(&self.files) {
                self.tally.add("torn files repaired", was_torn.into());
            } else if path.contains(IGNORED) && is_call_in_doubt {
                self.tally.add("torn files that are ignored, reported by their call", 1);
            } else if self.reports().contains(&path) {
                self.tally.add("torn files only reported", 1);
                println!("Only reported: {}/{path}, of {}\n{}", self.task.workspace(), step.call, self.reports());
            } else {
                let tear = tear(step, &path, self.files.get(&path));
                self.fault(Fault::TornInSilence, &format!("{path} is {tear} after {}", step.call["arguments"]));
            }
        }
    }

    /// The number of the first event that a daemon wrote after the cut, if the turn was still open.
    fn first_recovery(&self) -> Option<u64> {
        self.events_of("runner_lost").next()?["seq"].as_u64()
    }
}

/// Says what is wrong with a file that does not hold what it should.
fn tear(step: &Step, path: &str, content: Option<&String>) -> &'static str {
    match content {
        None => "missing",
        Some(content) if content.is_empty() => "empty",
        Some(content) if content.contains('\0') => "NUL-filled",
        Some(_) if step.before.get(path) == content => "back at its earlier content",
        Some(_) => "cut short or mixed",
    }
}
