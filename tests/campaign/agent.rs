//! Plays a third-party agent that speaks ACP. It notes each prompt, and runs a few jobs for it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::job::Job;
use crate::json_rpc::{receive, send};
use crate::ledger::{Ledger, Place};
use crate::picture;

/// The variable that tells an agent, a set-up or a check which session it serves.
pub const SESSION: &str = "CAMPAIGN_SESSION";
/// The variable that gives them the round's seed.
pub const SEED: &str = "CAMPAIGN_SEED";

struct Agent {
    ledger: Ledger,
    place: Place,
    rng: fastrand::Rng,
}

pub fn run() {
    let [session, seed] = [SESSION, SEED].map(|name| std::env::var(name).unwrap().parse().unwrap());
    let ledger = Ledger::of_this_site();
    let place = Place { session, attempt: draw_number(&ledger, session), step: 0 };
    let _lock = ledger.enter(place);
    crate::night::commands::require_set_up(&ledger, session);
    let mut agent = Agent { ledger, place, rng: crate::seeded_rng(seed, session << 16 | place.attempt) };
    loop {
        let request = receive();
        let result = match request["method"].as_str() {
            Some("initialize") => {
                let capabilities = json!({"loadSession": session % 2 == 0, "promptCapabilities": {"image": true}});
                json!({"protocolVersion": 1, "agentCapabilities": capabilities})
            }
            Some("session/new") => json!({"sessionId": "talk"}),
            Some("session/load") => json!({}),
            Some("session/prompt") => agent.work(request["params"]["prompt"].as_array().unwrap()),
            _ => continue,
        };
        send(json!({"id": request["id"], "result": result}));
    }
}

impl Agent {
    fn work(&mut self, prompt: &[Value]) -> Value {
        let text: String = prompt.iter().filter_map(|block| block["text"].as_str()).collect();
        let files = prompt.iter().filter_map(|block| BASE64_STANDARD.decode(block["data"].as_str()?).ok());
        let pictures: Vec<u64> = files.map(|file| picture::digest_of_file(&file)).collect();
        self.ledger.note(&format!("prompts-{}", self.place.session), json!({"text": text, "pictures": pictures}));
        if !(0..self.rng.u32(1..=2)).all(|_| self.call()) {
            return json!({"stopReason": "cancelled"});
        }
        update(json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "Done."}}));
        json!({"stopReason": "end_turn"})
    }

    /// Asks for permission to run one job, and runs it. Returns whether it was allowed.
    fn call(&mut self) -> bool {
        let step = draw_number(&self.ledger, self.place.session);
        let id = step.to_string();
        let job = Job::random(Place { step, ..self.place }, &mut self.rng);
        let command = job.command();
        let call = json!({"toolCallId": id, "title": "job", "kind": "execute", "rawInput": {"command": command}});
        let options = json!([{"optionId": "yes", "name": "Yes", "kind": "allow_once"}]);
        let params = json!({"sessionId": "talk", "toolCall": call, "options": options});
        send(json!({"id": id, "method": "session/request_permission", "params": params}));
        if receive()["result"]["outcome"]["optionId"] != "yes" {
            return false;
        }
        job.as_child().status().unwrap();
        update(json!({"sessionUpdate": "tool_call_update", "toolCallId": id, "status": "completed"}));
        true
    }
}

/// Returns a number that no other program of this session has had.
pub fn draw_number(ledger: &Ledger, session: u64) -> u64 {
    ledger.note(&format!("numbers-{session}"), 0.into())
}

fn update(update: Value) {
    send(json!({"method": "session/update", "params": {"sessionId": "talk", "update": update}}));
}
