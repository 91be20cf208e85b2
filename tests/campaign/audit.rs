//! Compares what Grinta said with what the jobs, the agents, the model and the users saw.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use grinta_harness::model::Entry;
use serde_json::Value;

use crate::ledger::json_lines;
use crate::model::{self, Conversation, Model};
use crate::site::Site;
use crate::tally::Fault;
use crate::user::{self, Kind, Message, Receipts};
use crate::{mcp_server, picture, proxy};

/// Anthropic's refusal of reasoning whose past has changed. [`Audit::check_changed_past`] judges it.
const CHANGED_PAST: &str = "bound to a different conversation";
/// After this many 500s at one step, Grinta tries a request in other forms.
const REFUSALS_BEFORE_REWRITING: usize = 3;

/// Audits every session of a round, and adds what is wrong to the site's tally.
pub fn check(site: &Site, model: &Model, sessions: &[Receipts]) {
    let mut lists = BTreeMap::new();
    for receipts in sessions {
        let name = user::name(receipts.number);
        let ask = |arguments: &[&str]| site.grinta_in(&receipts.state_dir, arguments);
        let listed =
            lists.entry(&receipts.state_dir).or_insert_with(|| ask(&["ls", "--json"]).json().unwrap_or_default());
        let journal = ask(&["events", &name, "--json"]).events();
        let now = listed["sessions"].as_array().into_iter().flatten().find(|session| session["name"] == name);
        let audit = Audit { site, receipts, name, journal, conversations: model.take_conversations(receipts.number) };
        audit.check_acknowledgements(now);
        audit.check_messages();
        audit.check_effects();
        audit.check_quarantines();
        audit.check_tool_list();
        audit.check_changed_past();
        site.tally.count(&format!("sessions ({:?})", receipts.kind));
    }
    proxy::audit(site);
    site.tally.add(mcp_server::CALLS, site.ledger.notes(mcp_server::TOPIC).len());
    for overlap in site.ledger.notes("overlaps") {
        site.tally.fault(Fault::OverlappingWriter, overlap.to_string());
    }
    for rejection in model.server.rejections().into_iter().filter(|why| !why.contains(CHANGED_PAST)) {
        site.tally.fault(Fault::InvalidRequest, rejection);
    }
}

struct Audit<'a> {
    site: &'a Site,
    receipts: &'a Receipts,
    name: String,
    journal: Vec<Value>,
    conversations: Vec<Conversation>,
}

/// What the user is heard to have said in one conversation.
struct Heard {
    /// The messages, with an empty line between them.
    text: String,
    pictures: Vec<u64>,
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
        for Message { text, seq, .. } in &self.receipts.messages {
            if seq.is_some_and(|seq| self.event(&seq.into())["text"] != *text) {
                self.fault(Fault::AcknowledgedLost, format!("{text:?} is not in the journal"));
            }
        }
        let end = |session: &Value| ["id", "state", "turns"].map(|member| session[member].clone());
        if let Some(told) = self.receipts.end.as_ref().map(end).filter(|told| now.map(end).as_ref() != Some(told)) {
            self.fault(Fault::AcknowledgedLost, format!("it ended as {told:?}, and is now {:?}", now.map(end)));
        }
    }

    /// Returns each whole conversation. Each request holds one, and so do an agent's prompts together.
    fn heard(&self) -> Vec<Heard> {
        let caption = format!("[picture {}]", picture::FILE_NAME);
        let of_request = |Conversation { entries, pictures, .. }: &Conversation| {
            let said =
                entries.iter().filter_map(|entry| if let Entry::User(text) = entry { Some(&**text) } else { None });
            Heard { text: Vec::from_iter(said).join("\n\n").replace(&caption, "\n\n"), pictures: pictures.clone() }
        };

        let prompts = self.notes("prompts");
        let texts: Vec<_> = prompts.iter().filter_map(|prompt| prompt["text"].as_str()).collect();
        let pictures = prompts.iter().filter_map(|prompt| prompt["pictures"].as_array()).flatten();
        let by_agent = Heard { text: texts.join("\n\n"), pictures: pictures.filter_map(Value::as_u64).collect() };
        self.conversations.iter().map(of_request).chain([by_agent]).collect()
    }

    /// Checks that each message reached the model or the agent with its picture, and as a new message only once.
    fn check_messages(&self) {
        let heard = self.heard();
        for Message { text, seq, has_picture } in &self.receipts.messages {
            let holders: Vec<_> = heard.iter().filter(|heard| heard.text.contains(text)).collect();
            // To an agent that was restarted, Grinta quotes a message, with words of its own before it.
            if holders.iter().any(|heard| heard.text.split("\n\n").filter(|part| part.trim() == text).count() > 1) {
                self.fault(Fault::EffectRunTwice, format!("{text:?} was delivered twice"));
            }
            if self.has_finished() && holders.is_empty() {
                self.fault(Fault::AcknowledgedLost, format!("{text:?} was never delivered"));
            }

            if *has_picture && !holders.is_empty() {
                let digest = picture::digest_for(text);
                if holders.iter().all(|heard| heard.pictures.contains(&digest)) {
                    self.site.tally.count(picture::SHOWN);
                } else if self.was_rewritten() {
                    self.site.tally.count("pictures left out of a request, after three 500s");
                } else if seq.is_none() && self.is_prompt_superseded() {
                    self.site
                        .tally
                        .count("pictures left out of an agent's record, after a message that followed its turn");
                } else {
                    self.fault(Fault::AcknowledgedLost, format!("{text:?} was delivered without its picture"));
                }
            }
        }
    }

    /// Whether an agent got its later message only once a turn had ended. By design, a new conversation then gets a
    /// record with none of the earlier pictures, since one of them may be what the agent failed over.
    fn is_prompt_superseded(&self) -> bool {
        let Some(later) = self.receipts.messages.last().and_then(|message| message.seq) else { return false };
        let before = self.journal.iter().take(later as usize).map(|event| &event["type"]);
        let bound = before.rev().find(|kind| *kind == "turn_started" || *kind == "ending");
        self.receipts.kind == Kind::Agent && bound.is_some_and(|kind| kind == "ending")
    }

    /// Whether the model refused one step so often that Grinta was to try it in another form.
    fn was_rewritten(&self) -> bool {
        let refused = self.conversations.iter().filter(|request| request.got_500);
        let steps: Vec<_> = refused.map(|request| model::calls(&request.entries).count()).collect();
        steps.chunk_by(PartialEq::eq).any(|refusals| refusals.len() >= REFUSALS_BEFORE_REWRITING)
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
        for (job, result) in self.conversations.last().into_iter().flat_map(|last| model::calls(&last.entries)) {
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
            self.fault(Fault::NeedlessQuarantine, refusal.to_string());
        }
    }

    /// Returns the position of each request after which the MCP server's tool came or went.
    fn before_other_tools(&self) -> impl Iterator<Item = usize> {
        let pairs = self.conversations.windows(2).enumerate();
        pairs.filter(|(_, pair)| pair[0].has_server != pair[1].has_server).map(|(position, _)| position)
    }

    /// Grinta tries before each request to keep its list of tools. So a list may be replaced only if the disk was full
    /// just before its last use.
    fn check_tool_list(&self) {
        for position in self.before_other_tools() {
            let since = self.conversations[..position].last().map_or(self.receipts.began, |request| request.received);
            if self.site.disk.was_filled_between(since, self.conversations[position].received) {
                self.site.tally.count("lists of tools made again, after a full disk");
            } else {
                self.fault(Fault::InvalidRequest, "its tools changed, though the disk had room for them".to_owned());
            }
        }
    }

    /// What came before the model's reasoning may change for two causes only: a request was tried in another form, or
    /// the list of tools changed, which [`Self::check_tool_list`] judges.
    fn check_changed_past(&self) {
        if !self.conversations.iter().any(|request| request.drops_reasoning) {
            return;
        }
        if self.was_rewritten() || self.before_other_tools().next().is_some() {
            self.site.tally.count("sessions whose past changed before their reasoning, for a known cause");
        } else {
            self.fault(Fault::InvalidRequest, "what came before its reasoning changed for no cause".to_owned());
        }
    }
}

/// Checks that nothing panicked, and that no daemon died of anything but SIGKILL.
pub fn check_logs(site: &Site) {
    check_log(site, &site.daemon_log());
    for state_dir in site.state_dirs() {
        check_log(site, &state_dir.join("logs/workspaces"));
    }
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
