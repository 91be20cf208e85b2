//! A patient user, who runs one session after another and keeps all that Grinta acknowledged.

use std::sync::atomic::Ordering::SeqCst;

use grinta_harness::model::Protocol;
use serde_json::Value;

use crate::job::Job;
use crate::ledger::{Place, session_number};
use crate::site::{Answer, Site};
use crate::table::Role;
use crate::tally::Fault;
use crate::{agent, pause};

const REPEAT_MS: u64 = 100;
const NAME_TAKEN: &str = "is already named";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    OwnLoop,
    Agent,
    Command,
}

/// All that the user was told of one session.
pub struct Receipts {
    pub number: u64,
    pub kind: Kind,
    pub events: Vec<Value>,
    /// The prompt, then each message with the `seq` that it was given.
    pub messages: Vec<(String, Option<u64>)>,
    /// The session as it was described when it had ended.
    pub end: Option<Value>,
    /// Whether its lineage records may have been incomplete with no keeper to make up for it: the one
    /// case here in which Grinta cannot have a proof.
    pub unprovable: bool,
}

pub fn name(session: u64) -> String {
    format!("s-{session}")
}

pub fn session_of_task(text: &str) -> u64 {
    text.split_once("Task ").unwrap().1.split_once('.').unwrap().0.parse().unwrap()
}

/// Works in `workspace` until the storm is over, and then sees the last session to its end.
pub fn work(site: &Site, user: u64, workspace: u64) -> Vec<Receipts> {
    let numbers = (0..).map(|serial| session_number(workspace, user << 12 | serial));
    numbers.take_while(|_| site.is_stormy()).map(|number| Visit::new(site, number, workspace).run()).collect()
}

struct Visit<'a> {
    site: &'a Site,
    name: String,
    workspace: u64,
    dice: fastrand::Rng,
    receipts: Receipts,
    /// The last thing that a client said, for when the session never ends.
    last_words: String,
}

impl<'a> Visit<'a> {
    fn new(site: &'a Site, number: u64, workspace: u64) -> Self {
        let mut dice = crate::dice(site.seed, !number);
        let kind = dice.choice([Kind::OwnLoop, Kind::OwnLoop, Kind::Agent, Kind::Agent, Kind::Command]).unwrap();
        let receipts =
            Receipts { number, kind, events: Vec::new(), messages: Vec::new(), end: None, unprovable: false };
        Self { site, name: name(number), workspace, dice, receipts, last_words: String::new() }
    }

    fn run(mut self) -> Receipts {
        let site = self.site;
        let losses = || [site.starved_daemons_killed.load(SeqCst), site.tally.kills_of(Role::Keeper)];
        let before = losses();
        let attached = self.dice.bool();
        self.insist(|visit| visit.create(attached));
        let follower = (!attached).then(|| site.client(&["events", &self.name, "-f", "--json"]).spawn().unwrap());
        if self.receipts.kind != Kind::Command && self.dice.u8(..3) == 0 {
            pause(self.dice.u64(..300));
            self.insist(Self::send);
        }
        if !attached && self.dice.u8(..6) == 0 {
            pause(self.dice.u64(..300));
            self.ask(&["stop"]);
        }
        self.insist(Self::see_to_end);
        if let Some(mut follower) = follower {
            follower.kill().unwrap();
            self.receipts.events.extend(site.answer(follower.wait_with_output().unwrap()).events());
        }
        if self.receipts.end.is_none() {
            site.tally.fault(Fault::Unfinished, format!("{} never ended: {}", self.name, self.last_words));
        }
        self.receipts.unprovable = losses().into_iter().zip(before).all(|(now, before)| now > before);
        self.receipts
    }

    /// Repeats `step` until it succeeds.
    fn insist(&mut self, mut step: impl FnMut(&mut Self) -> bool) {
        while !self.site.is_abandoned() && !step(self) {
            pause(REPEAT_MS);
        }
    }

    fn ask(&mut self, arguments: &[&str]) -> Answer {
        self.hear(self.site.grinta(&[arguments, &[&self.name]].concat()))
    }

    fn hear(&mut self, answer: Answer) -> Answer {
        if answer.code.is_some() {
            self.last_words = format!("{}{}", answer.stderr, answer.stdout);
        }
        answer
    }

    /// The name keeps a repeated request from making a second session.
    fn create(&mut self, attached: bool) -> bool {
        let (number, kind) = (self.receipts.number, self.receipts.kind);
        let task = format!("Task {number}.");
        let mut client = self.site.client(&[if kind == Kind::Command { "exec" } else { "run" }, "--name", &self.name]);
        client.args((!attached).then_some("--detach")).current_dir(self.site.workspace(self.workspace));
        let mut dice = self.dice.clone();
        match kind {
            Kind::OwnLoop => {
                let model = dice.choice(Protocol::ALL).unwrap().model();
                let url = self.site.ledger.notes("model").remove(0);
                client.args(["--json", "--model", model, "--base-url", url.as_str().unwrap(), &task])
            }
            Kind::Agent => client
                .args(["--json", "--agent", "campaign", &task])
                .env(agent::SESSION, number.to_string())
                .env(agent::SEED, self.site.seed.to_string()),
            Kind::Command => {
                let job = Job::random(Place { session: number, attempt: 0, step: 0 }, &mut dice);
                client.arg("--").args(job.command().split(' '))
            }
        };
        let answer = self.hear(self.site.answer(client.output().unwrap()));
        let events = answer.events();
        let exists =
            answer.is_ok() || !events.is_empty() || answer.stderr.contains(NAME_TAKEN) && self.ask(&["show"]).is_ok();
        // A turn can end in quarantine, where Grinta claims nothing. The audit judges that.
        let state = events.iter().rfind(|event| event["type"] == "state_changed").map(|event| &event["state"]);
        let is_proved = state.is_none_or(|state| state != "quarantined");
        if is_proved && events.last().is_some_and(|event| event["type"] == "turn_ended") {
            self.check_gone();
        }
        self.receipts.events.extend(events);
        self.receipts.messages.extend((exists && kind != Kind::Command).then_some((task, None)));
        exists
    }

    fn send(&mut self) -> bool {
        let text = format!("Message for {}.", self.name);
        let answer = self.hear(self.site.grinta(&["send", &self.name, &text, "--key", "once", "--json"]));
        let seq = answer.json().and_then(|sent| sent["seq"].as_u64());
        self.receipts.messages.extend(seq.map(|seq| (text, Some(seq))));
        // The turn that failed may be all that keeps the message waiting.
        if answer.code == Some(4) {
            self.ask(&["retry", "--force"]);
        }
        seq.is_some()
    }

    /// Waits, and does what Grinta asks of a person, until the session has ended for good.
    fn see_to_end(&mut self) -> bool {
        let answer = self.ask(&["wait", "--json"]);
        let Some(session) = answer.json() else { return false };
        // While the disk refuses writes, Grinta says that what it shows may not last.
        if session["persistence_health"] != "ok" {
            return false;
        }
        match session["state"].as_str().unwrap() {
            // The audit judges whether it was needed.
            "quarantined" => drop(self.ask(&["retry", "--force"])),
            "error" if self.receipts.kind != Kind::Command => {
                self.check_gone();
                self.check_cause(&session);
                self.ask(&["retry"]);
            }
            "finished" | "stopped" | "error" => {
                self.check_gone();
                self.receipts.end = Some(session);
            }
            _ => {}
        }
        self.receipts.end.is_some()
    }

    /// A turn goes on by itself, until its attempts are spent or the disk has no room to start an agent.
    fn check_cause(&self, session: &Value) {
        let problem = &session["last_turn"]["problem"];
        if session["reason"] == "session_retry_exhausted" {
            self.site.tally.count("turns retried after their last attempt");
        } else if problem.to_string().contains("No space left") {
            self.site.tally.count("turns retried after a full disk");
        } else {
            self.site.tally.fault(Fault::Unfinished, format!("{} failed for no good reason: {problem}", self.name));
        }
    }

    fn check_gone(&self) {
        for place in self.site.ledger.alive().into_iter().filter(|place| place.session == self.receipts.number) {
            self.site.tally.fault(Fault::Survivor, format!("{place:?} lived on after its turn had ended"));
        }
    }
}
