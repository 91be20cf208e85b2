//! Compares what Grinta said with what the jobs, the agents, the model and the users saw.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use grinta_harness::model::Entry;
use serde_json::Value;

use crate::ledger::json_lines;
use crate::model::{self, Model};
use crate::site::Site;
use crate::tally::Fault;
use crate::user::{self, Kind, Receipts};

/// Audits every session of a round, and adds what is wrong to the site's tally.
pub fn check(site: &Site, model: &Model, sessions: &[Receipts]) {
    let listed = site.grinta(&["ls", "--json"]).json().unwrap_or_default();
    for receipts in sessions {
        let name = user::name(receipts.number);
        let journal = site.grinta(&["events", &name, "--json"]).events();
        let now = listed["sessions"].as_array().into_iter().flatten().find(|session| session["name"] == name);
        let audit = Audit { site, receipts, name, journal, conversations: model.take_conversations(receipts.number) };
        audit.check_acknowledgements(now);
        audit.check_messages();
        audit.check_effects();
        audit.check_quarantines();
        site.tally.count(&format!("sessions ({:?})", receipts.kind));
    }
    for overlap in site.ledger.notes("overlaps") {
        site.tally.fault(Fault::OverlappingWriter, overlap.to_string());
    }
    for rejection in model.server.rejections() {
        site.tally.fault(Fault::InvalidRequest, rejection);
    }
}

struct Audit<'a> {
    site: &'a Site,
    receipts: &'a Receipts,
    name: String,
    journal: Vec<Value>,
    conversations: Vec<Vec<Entry>>,
}

impl Audit<'_> {
    fn fault(&self, fault: Fault, finding: String) {
        self.site.tally.fault(fault, format!("{}: {finding}", self.name));
    }

    fn notes(&self, topic: &str) -> Vec<Value> {
        self.site.ledger.notes(&format!("{topic}-{}", self.receipts.number))
    }

    fn event(&self, seq: &Value) -> &Value {
        self.journal.get(seq.as_u64().unwrap() as usize - 1).filter(|kept| kept["seq"] == *seq).unwrap_or(&Value::Null)
    }

    /// Checks that every event, message and ending that a user was told of is still stored.
    fn check_acknowledgements(&self, now: Option<&Value>) {
        self.site.tally.add("events acknowledged", self.receipts.events.len());
        for seen in self.receipts.events.iter().filter(|seen| self.event(&seen["seq"]) != *seen) {
            self.fault(Fault::AcknowledgedLost, format!("{seen} is now {}", self.event(&seen["seq"])));
        }
        for (text, seq) in &self.receipts.messages {
            if seq.is_some_and(|seq| self.event(&seq.into())["text"] != *text) {
                self.fault(Fault::AcknowledgedLost, format!("{text:?} is not in the journal"));
            }
        }
        let end = |session: &Value| ["id", "state", "turns"].map(|member| session[member].clone());
        if let Some(told) = self.receipts.end.as_ref().map(end).filter(|told| now.map(end).as_ref() != Some(told)) {
            self.fault(Fault::AcknowledgedLost, format!("it ended as {told:?}, and is now {:?}", now.map(end)));
        }
    }

    /// Checks that each message reached the model or the agent, and as a new message only once.
    fn check_messages(&self) {
        let said = |entry: &Entry| if let Entry::User(text) = entry { Some(text.clone()) } else { None };
        // Each request holds a whole conversation, and so do an agent's prompts together.
        let mut heard: Vec<Vec<String>> =
            self.conversations.iter().map(|entries| entries.iter().filter_map(said).collect()).collect();
        heard.push(serde_json::from_value(self.notes("prompts").into()).unwrap());
        for (text, _) in &self.receipts.messages {
            // To an agent that was restarted, Grinta quotes a message, with words of its own before it.
            let times = |texts: &Vec<String>| texts.join("\n\n").split("\n\n").filter(|part| part == text).count();
            if heard.iter().any(|texts| times(texts) > 1) {
                self.fault(Fault::EffectRunTwice, format!("{text:?} was delivered twice"));
            }
            if self.has_finished() && !heard.iter().flatten().any(|prompt| prompt.contains(text)) {
                self.fault(Fault::AcknowledgedLost, format!("{text:?} was never delivered"));
            }
        }
    }

    fn has_finished(&self) -> bool {
        self.receipts.end.as_ref().is_some_and(|end| end["state"] == "finished")
    }

    /// Checks that no job ran twice, and that what was said of each is true.
    fn check_effects(&self) {
        let began = self.notes("began");
        let ended = self.notes("ended");
        self.site.tally.add("jobs run", began.len());
        let mut seen = BTreeSet::new();
        for step in began.iter().filter(|step| !seen.insert(step.as_u64())) {
            self.fault(Fault::EffectRunTwice, format!("step {step} ran twice"));
        }
        for (job, result) in self.conversations.last().into_iter().flat_map(|entries| model::calls(entries)) {
            let step = job.place.step.into();
            let denied = ["never started", "did not run"].iter().any(|words| result.contains(words));
            if denied && began.contains(&step) || result.contains("[exit code 0]") && !ended.contains(&step) {
                self.fault(Fault::FalseResult, format!("of step {step} the model was told {result:?}"));
            }
        }
        let Some(end) = self.receipts.end.as_ref().filter(|_| self.receipts.kind == Kind::Command) else { return };
        self.site.tally.count(&format!("commands that ended as {}", end["reason"].as_str().unwrap_or("asked")));
        if self.has_finished() && ended.is_empty() || end["reason"] == "command_not_started" && !began.is_empty() {
            self.fault(Fault::FalseResult, format!("its command is said to have ended with {}", end["last_turn"]));
        }
    }

    /// Checks that no proof was refused needlessly. Every job here can be signalled and keeps its limits, so even a
    /// brief refusal is a fault.
    fn check_quarantines(&self) {
        for refusal in self.journal.iter().filter(|event| event["type"] == "proof_refused") {
            if self.receipts.unprovable && refusal["reason"] == "journal_unavailable" {
                self.site.tally.count("quarantines after a full disk, a dead daemon and a dead keeper together");
            } else {
                self.fault(Fault::NeedlessQuarantine, refusal.to_string());
            }
        }
    }
}

/// Checks that nothing panicked, and that no daemon died of anything but SIGKILL.
pub fn check_logs(site: &Site) {
    check_log(site, &site.daemon_log());
    check_log(site, &site.state_dir().join("logs/workspaces"));
}

fn check_log(site: &Site, path: &Path) {
    for entry in fs::read_dir(path).into_iter().flatten() {
        check_log(site, &entry.unwrap().path());
    }
    for line in json_lines(&fs::read_to_string(path).unwrap_or_default()) {
        let says = |word: &str| line["message"].as_str().is_some_and(|message| message.contains(word));
        let crashed = says("DAEMON_CRASH") && !line["status"].to_string().contains("SIGKILL");
        if crashed || says("PANIC") || says("INVALID_TRANSITION") {
            site.tally.fault(Fault::Panic, line.to_string());
        }
    }
}
