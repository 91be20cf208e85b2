//! Plays the model of Grinta's own loop: it asks for jobs, breaks its streams, and checks what it is told.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use grinta_harness::model::{Entry, ModelServer, Reply, Request};
use serde_json::{Value, json};

use crate::job::Job;
use crate::ledger::{Ledger, Place};
use crate::site::Site;
use crate::tally::{Fault, Tally};
use crate::{mcp_server, picture};

/// A word that every reply's reasoning holds, for a sabotage to alter.
pub const THOUGHT: &str = "pondering";
/// The rarest ways to fail each meet one request in this many.
const ODDS: u8 = 60;
const BROKEN: &str = "model streams broken";
const CUT_SHORT: &str = "outcome is unknown";
const JOBS_GONE: &str = "These are gone";

/// What one request held.
pub struct Conversation {
    pub received: Instant,
    pub entries: Vec<Entry>,
    /// The digest of each picture.
    pub pictures: Vec<u64>,
    /// Whether it offered the MCP server's tool.
    pub has_server: bool,
    /// Whether it let the server drop reasoning whose past has changed, which Grinta does once that has been refused.
    pub drops_reasoning: bool,
    /// Whether it was answered with status 500.
    pub got_500: bool,
}

pub struct Model {
    pub server: ModelServer,
    conversations: Arc<Mutex<HashMap<u64, Vec<Conversation>>>>,
}

impl Model {
    pub fn start(site: &Site) -> Self {
        let conversations = Arc::<Mutex<HashMap<_, Vec<_>>>>::default();
        let seen = conversations.clone();
        let ledger = site.ledger.clone();
        let tally = site.tally.clone();
        let seed = site.seed;
        let mut rng = fastrand::Rng::with_seed(seed);
        let server = ModelServer::respond(move |request| {
            let session = crate::user::session_of_task(&request.user_messages().concat());
            let pictures = request.pictures().iter().map(|file| picture::digest_of_file(file)).collect();
            let has_server = request.tools().contains(&mcp_server::TOOL);
            let drops_reasoning = !request.body["thinking"]["block_binding"].is_null();
            let got_500 = rng.u8(..ODDS) == 0;
            let conversation = Conversation {
                received: request.received,
                entries: request.entries.clone(),
                pictures,
                has_server,
                drops_reasoning,
                got_500,
            };
            seen.lock().unwrap().entry(session).or_default().push(conversation);
            // A call that is cut short ends its attempt.
            let attempt = request.results().iter().filter(|result| result.text.contains(CUT_SHORT)).count() as u64;
            let place = Place { session, attempt, step: calls(&request.entries).count() as u64 };
            check_gone(request, place, &ledger, &tally);
            crate::night::commands::require_set_up(&ledger, session);
            tally.count("model requests");
            if got_500 {
                tally.count(BROKEN);
                return Reply::refusal(500, "Something broke.");
            }
            maybe_break(reply(place, seed, has_server), &mut rng, &tally)
        });
        Self { server: server.forget_requests(), conversations }
    }

    /// Removes and returns the content of each of a session's requests, oldest first.
    pub fn take_conversations(&self, session: u64) -> Vec<Conversation> {
        let mut requests = self.conversations.lock().unwrap().remove(&session).unwrap_or_default();
        requests.sort_by_key(|request| request.received);
        requests
    }
}

/// Returns the jobs that a conversation asked for, each with the text of its result.
pub fn calls(entries: &[Entry]) -> impl Iterator<Item = (Job, &str)> {
    entries.iter().enumerate().filter_map(|(position, entry)| {
        let Entry::Call { id, arguments, .. } = entry else { return None };
        let job = Job::of_command(serde_json::from_str::<Value>(arguments).unwrap()["command"].as_str().unwrap());
        let text = entries[position..].iter().find_map(|entry| match entry {
            Entry::Result(result) if result.call_id == *id => Some(result.text.as_str()),
            _ => None,
        })?;
        Some((job, text))
    })
}

/// Returns the reply for this place. A repeated request gets the same steps, so a step that runs twice shows in the
/// ledger.
fn reply(place: Place, seed: u64, has_server: bool) -> Reply {
    let steps = crate::seeded_rng(seed, place.session).u64(1..=4);
    let mut rng = crate::seeded_rng(seed, place.session << 16 | place.step);
    // The text is now and then long enough to need a new page of the disk.
    let reply = Reply::text("word ".repeat(rng.usize(1..600))).reasoning(format!("{THOUGHT} step {}", place.step));
    (place.step..steps).take(rng.usize(1..=2)).fold(reply, |reply, step| {
        let command = Job::random(Place { step, ..place }, &mut rng).command();
        match rng.u8(..8) {
            0..3 if has_server => reply.and_call(mcp_server::TOOL, json!({"command": command})),
            draw => reply.and_call("shell", json!({"command": command, "background": draw == 3})),
        }
    })
}

fn maybe_break(reply: Reply, rng: &mut fastrand::Rng, tally: &Tally) -> Reply {
    let broken = match rng.u8(..ODDS) {
        0 | 1 => reply.cut(),
        2 | 3 => reply.dropped(),
        4 | 5 => reply.failing(),
        6 => reply.stalled(),
        7 => Reply::silent(),
        8 => Reply::refusal(429, "Slow down.").header("retry-after-ms", 20),
        // These replies are slow enough for a kill to find them half sent.
        10..30 => return reply.paced(Duration::from_millis(5)),
        _ => return reply,
    };
    tally.count(BROKEN);
    broken
}

/// Checks that no process of an earlier attempt lives, nor any of a job that the model is told is gone.
fn check_gone(request: &Request, now: Place, ledger: &Ledger, tally: &Tally) {
    let notices: String = request.user_messages().into_iter().filter(|text| text.contains(JOBS_GONE)).collect();
    let is_named = |job: &Job| notices.contains(&format!("({})", job.command()));
    let gone: Vec<Place> = calls(&request.entries).filter(|(job, _)| is_named(job)).map(|(job, _)| job.place).collect();
    for place in ledger.alive() {
        if place.session == now.session && place.attempt < now.attempt || gone.contains(&place) {
            tally.fault(Fault::Survivor, format!("{place:?} lived on after its session had recovered"));
        }
    }
}
