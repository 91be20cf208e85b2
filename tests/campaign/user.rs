//! Plays a patient user, who runs one session after another and keeps all that Grinta acknowledged.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use grinta_harness::model::Protocol;
use serde_json::Value;

use crate::job::Job;
use crate::ledger::{Place, session_number};
use crate::site::{Answer, Site};
use crate::table::Role;
use crate::tally::Fault;
use crate::{agent, pause, picture};

/// The name in the config of the host that leads to the site's own daemon.
pub const HOST: &str = "far";
/// The pause before a step is repeated doubles from the first of these to the second.
const REPEAT_MS: [u64; 2] = [50, 400];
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
    pub state_dir: PathBuf,
    /// A moment before the session was first asked for.
    pub began: Instant,
    pub events: Vec<Value>,
    /// The prompt, and then each later message.
    pub messages: Vec<Message>,
    /// The session as it was described when it had ended.
    pub end: Option<Value>,
}

/// A message that Grinta has acknowledged.
pub struct Message {
    pub text: String,
    /// The `seq` that it was given. A prompt has none.
    pub seq: Option<u64>,
    pub has_picture: bool,
}

pub fn name(session: u64) -> String {
    format!("s-{session}")
}

pub fn session_of_task(text: &str) -> u64 {
    text.split_once("Task ").unwrap().1.split_once('.').unwrap().0.parse().unwrap()
}

/// Works in `workspace` until the storm is over, and then sees the last session to its end.
pub fn work(site: &Site, user: u64, workspace: u64) -> Vec<Receipts> {
    let kinds = [Kind::OwnLoop, Kind::OwnLoop, Kind::Agent, Kind::Agent, Kind::Command];
    let numbers = (0..).map(|serial| session_number(workspace, user << 12 | serial));
    numbers
        .take_while(|_| site.is_stormy())
        .map(|number| SessionDriver::new(site, number, site.workspace(workspace), &kinds).run())
        .collect()
}

/// One user's dealings with one session, from its creation to its end.
pub struct SessionDriver<'a> {
    site: &'a Site,
    pub name: String,
    workspace: PathBuf,
    /// Further options of `run`.
    pub options: Vec<String>,
    /// What is added to the session's environment.
    pub variables: Vec<(&'static str, String)>,
    /// The reason that the session is meant to fail with, if it is. Any other failure is retried.
    pub final_reason: Option<&'static str>,
    pub rng: fastrand::Rng,
    pub receipts: Receipts,
    /// The last thing that a client printed, which is reported if the session never ends.
    pub last_output: String,
    /// Whether the session's clients reach the daemon over a link.
    is_remote: bool,
    /// Whether each of the session's messages comes with a picture.
    has_pictures: bool,
}

impl<'a> SessionDriver<'a> {
    fn new(site: &'a Site, number: u64, workspace: PathBuf, kinds: &[Kind]) -> Self {
        let mut rng = crate::seeded_rng(site.seed, !number);
        let kind = *rng.choice(kinds).unwrap();
        let is_contained = kind != Kind::Command && rng.u8(..4) == 0;
        Self {
            site,
            name: name(number),
            workspace,
            options: Vec::from_iter(is_contained.then(|| "--profile=contained".to_owned())),
            variables: vec![(agent::SESSION, number.to_string()), (agent::SEED, site.seed.to_string())],
            final_reason: None,
            is_remote: rng.u8(..4) == 0,
            has_pictures: kind != Kind::Command && rng.u8(..3) == 0,
            rng,
            receipts: Receipts {
                number,
                kind,
                state_dir: site.state_dir(),
                began: Instant::now(),
                events: Vec::new(),
                messages: Vec::new(),
                end: None,
            },
            last_output: String::new(),
        }
    }

    pub fn for_task(site: &'a Site, number: u64, repository: PathBuf) -> Self {
        Self::new(site, number, repository, &[Kind::OwnLoop, Kind::Agent])
    }

    pub fn for_foreground(site: &'a Site, number: u64, workspace: PathBuf) -> Self {
        let mut driver = Self { is_remote: false, ..Self::for_task(site, number, workspace) };
        driver.options.extend(["--foreground".to_owned(), format!("--key={number}")]);
        driver.receipts.state_dir = site.foreground_state_dir();
        driver
    }

    /// Prepares a client that reaches the session's daemon.
    fn client(&self, arguments: &[&str]) -> Command {
        let route: &[&str] = if self.is_remote { &["--host", HOST] } else { &[] };
        let mut client = self.site.client(&[route, arguments].concat());
        client.env("GRINTA_STATE_DIR", &self.receipts.state_dir);
        client
    }

    fn run(mut self) -> Receipts {
        let site = self.site;
        let attached = self.rng.bool();
        self.repeat_until_done(|driver| driver.create(attached));
        let follower = (!attached).then(|| self.client(&["events", &self.name, "-f", "--json"]).spawn().unwrap());
        if self.receipts.kind != Kind::Command && self.rng.u8(..3) == 0 {
            pause(self.rng.u64(..300));
            self.repeat_until_done(Self::send);
        }
        if !attached && self.rng.u8(..6) == 0 {
            pause(self.rng.u64(..300));
            self.run_on_session(&["stop"]);
        }
        self.repeat_until_done(Self::wait_for_end);
        if let Some(mut follower) = follower {
            follower.kill().unwrap();
            self.receipts.events.extend(site.answer(follower.wait_with_output().unwrap()).events());
        }
        self.finish()
    }

    /// Ends the user's dealings with the session, which should have ended by now.
    pub fn finish(self) -> Receipts {
        if self.receipts.end.is_none() {
            self.site.tally.fault(Fault::Unfinished, format!("{} never ended: {}", self.name, self.last_output));
        }
        self.receipts
    }

    /// Repeats `step` until it succeeds.
    pub fn repeat_until_done(&mut self, mut step: impl FnMut(&mut Self) -> bool) {
        let [mut millis, longest] = REPEAT_MS;
        while !self.site.is_abandoned() && !step(self) {
            pause(millis);
            millis = longest.min(2 * millis);
        }
    }

    pub fn run_on_session(&mut self, arguments: &[&str]) -> Answer {
        self.run_client(self.client(&[arguments, &[&self.name]].concat()))
    }

    fn run_client(&mut self, mut client: Command) -> Answer {
        let answer = self.site.answer(client.output().unwrap());
        if answer.code.is_some() {
            self.last_output = format!("{}{}", answer.stderr, answer.stdout);
        }
        answer
    }

    /// Runs a client that sends the message `text`. The file of its picture lasts only as long as that client.
    fn run_with_message(&mut self, mut client: Command, text: &str) -> Answer {
        client.arg(text);
        if !self.has_pictures {
            return self.run_client(client);
        }
        let directory = self.site.root.join(&self.name);
        let file = directory.join(picture::FILE_NAME);
        fs::create_dir(&directory).unwrap();
        picture::save(text, &file);
        client.arg("--image").arg(file);
        let answer = self.run_client(client);
        fs::remove_dir_all(directory).unwrap();
        answer
    }

    fn prompt(&self) -> String {
        format!("Task {}.", self.receipts.number)
    }

    /// Runs the client that asks for the session, and keeps the events that it prints. A repeated request makes no
    /// second session, because of its name.
    pub fn request(&mut self, attached: bool) -> Answer {
        let kind = self.receipts.kind;
        let mut client = self.client(&[if kind == Kind::Command { "exec" } else { "run" }, "--name", &self.name]);
        client.args((!attached).then_some("--detach")).args(&self.options);
        client.arg("-C").arg(&self.workspace).envs(self.variables.clone());
        let mut rng = self.rng.clone();
        let answer = match kind {
            Kind::OwnLoop => {
                let model = rng.choice(Protocol::ALL).unwrap().model();
                let url = self.site.ledger.notes("model").remove(0);
                client.args(["--json", "--model", model, "--base-url", url.as_str().unwrap()]);
                self.run_with_message(client, &self.prompt())
            }
            Kind::Agent => {
                client.args(["--json", "--agent", "campaign"]);
                self.run_with_message(client, &self.prompt())
            }
            Kind::Command => {
                let job = Job::random(Place { session: self.receipts.number, attempt: 0, step: 0 }, &mut rng);
                client.arg("--").args(job.command().split(' '));
                self.run_client(client)
            }
        };
        self.receipts.events.extend(answer.events());
        answer
    }

    /// Takes note that the session exists, and so that its prompt is acknowledged.
    pub fn note_created(&mut self) {
        if self.receipts.kind != Kind::Command {
            self.receipts.messages.push(Message { text: self.prompt(), seq: None, has_picture: self.has_pictures });
        }
    }

    /// Tries to create the session, and returns whether it exists.
    pub fn create(&mut self, attached: bool) -> bool {
        let answer = self.request(attached);
        let events = answer.events();
        let exists = answer.is_ok()
            || !events.is_empty()
            || answer.stderr.contains(NAME_TAKEN) && self.run_on_session(&["show"]).is_ok();
        // A turn can end in quarantine, where Grinta claims nothing. The audit judges that.
        let state = events.iter().rfind(|event| event["type"] == "state_changed").map(|event| &event["state"]);
        let is_proved = state.is_none_or(|state| state != "quarantined");
        if is_proved && events.last().is_some_and(|event| event["type"] == "turn_ended") {
            self.check_gone();
        }
        if exists {
            self.note_created();
        }
        exists
    }

    fn send(&mut self) -> bool {
        let text = format!("Message for {}.", self.name);
        let answer = self.run_with_message(self.client(&["send", "--key", "once", "--json", &self.name]), &text);
        let seq = answer.json().and_then(|sent| sent["seq"].as_u64());
        if seq.is_some() {
            self.receipts.messages.push(Message { text, seq, has_picture: self.has_pictures });
        }
        // The turn that failed may be all that keeps the message waiting.
        if answer.code == Some(4) {
            self.run_on_session(&["retry", "--force"]);
        }
        seq.is_some()
    }

    /// Waits once, and does what Grinta then asks of a person. Returns whether the session has ended for good.
    pub fn wait_for_end(&mut self) -> bool {
        let answer = self.run_on_session(&["wait", "--json"]);
        let Some(session) = answer.json() else { return false };
        // While the disk refuses writes, Grinta says that what it shows may not last.
        if session["persistence_health"] != "ok" {
            return false;
        }
        match session["state"].as_str().unwrap() {
            // The audit judges whether it was needed.
            "quarantined" => {
                self.run_on_session(&["retry", "--force"]);
            }
            "error" if self.receipts.kind != Kind::Command && session["reason"].as_str() != self.final_reason => {
                self.check_gone();
                self.check_cause(&session);
                self.run_on_session(&["retry"]);
            }
            "finished" | "stopped" | "error" => {
                self.check_gone();
                self.receipts.end = Some(session);
            }
            _ => {}
        }
        self.receipts.end.is_some()
    }

    /// Returns the session as it is, if a client lives to say, and takes it out of any quarantine.
    pub fn leave_quarantine(&self) -> Option<Value> {
        let session = self.site.grinta(&["show", "--json", &self.name]).json()?;
        if session["state"] == "quarantined" {
            self.site.grinta(&["retry", "--force", &self.name]);
        }
        Some(session)
    }

    /// Checks why a turn failed. It should go on by itself until its attempts are spent or the disk has no room to
    /// start an agent.
    fn check_cause(&self, session: &Value) {
        let problem = &session["last_turn"]["problem"];
        if session["reason"] == "session_retry_exhausted" {
            self.site.tally.count("turns retried after their last attempt");
        } else if session["reason"] == "prerequisite_failed" && self.options.iter().any(|option| option == "--after") {
            self.site.tally.count("tasks retried after their prerequisite was");
        } else if problem.to_string().contains("No space left") {
            self.site.tally.count("turns retried after a full disk");
        } else {
            self.site.tally.fault(Fault::Unfinished, format!("{} failed for no good reason: {problem}", self.name));
        }
    }

    /// Checks that no job, agent, gateway or server of the session lives.
    pub fn check_gone(&self) {
        let number = self.receipts.number;
        for place in self.site.ledger.alive().into_iter().filter(|place| place.session == number) {
            self.site.tally.fault(Fault::Survivor, format!("{place:?} lived on after its turn had ended"));
        }
        for process in self.site.processes() {
            if matches!(process.role, Role::Gateway | Role::McpServer) && process.has_variable(agent::SESSION, number) {
                self.site.tally.fault(Fault::Survivor, format!("{process} lived on after {} had ended", self.name));
            }
        }
    }
}
