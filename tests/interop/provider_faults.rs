//! A session of 2,000 steps that meets each fault of a provider in turn, and finishes with no person.

use std::sync::mpsc;

use grinta_harness::model::{Hold, ModelServer, Protocol, Quirk, Reply, Request};
use grinta_harness::world;
use serde_json::json;

const CONFIG: &str = r#"
[recovery]
model_retry_ms = 1

[model]
context_tokens = 9000

[tools]
enabled = ["read_file", "shell"]
"#;

const STEPS: usize = 2_000;
/// Every step whose number is a multiple of this meets the next of the passing faults.
const FAULT_EVERY: usize = 23;
/// Every step whose number is a multiple of this leaves a line in a file.
const WRITE_EVERY: usize = 100;
/// The habits that the server takes on for good, each from its step on.
const QUIRKS: [(usize, Quirk); 3] = [(400, Quirk::StaleReasoning), (800, Quirk::AlternatingRoles), (1_200, Quirk::PlainSchemas)];
/// In these steps the server refuses a prompt of more tokens than this, in words that say nothing of its size.
const NARROW_STEPS: std::ops::Range<usize> = 1_500..1_700;
const NARROW_TOKENS: usize = 5_000;

fn work(step: usize) -> Reply {
    let call = match step % WRITE_EVERY {
        0 => Reply::shell(format!("echo {step} >>steps")),
        _ => Reply::call("read_file", json!({"path": format!("text{}", step % 10)})),
    };
    call.reasoning(format!("Step {step}."))
}

/// Returns the passing faults, each as the answers to the requests in a row that it spoils.
fn faults(step: usize) -> Vec<Vec<Reply>> {
    let soon = |reply: Reply| reply.header("retry-after-ms", 1);
    vec![
        vec![work(step).cut()],
        vec![work(step).dropped()],
        vec![work(step).failing()],
        vec![Reply::empty()],
        vec![Reply::text("I will now").truncated()],
        vec![Reply::text("All done.").ended("SOLAR_FLARE")],
        vec![Reply::malformed_call()],
        vec![Reply::text(r#"<tool_call>{"name": "read_file", "arguments": {"path": </tool_call>"#)],
        vec![Reply::text(r#"<tool_call>{"name": "read_file", "arguments": {"path": "text0"}}</tool_call>"#)],
        vec![soon(Reply::refusal(429, "Slow down.")); 3],
        vec![Reply::refusal(500, "Internal error."); 4],
        vec![soon(Reply::refusal(503, "Down for repairs.")); 30],
        vec![Reply::refusal(400, "prompt is too long")],
        vec![Reply::refusal(400, "Input is too long for requested model.")],
    ]
}

#[derive(Default)]
struct Provider {
    step: usize,
    /// What is left of the present fault.
    spoiled: Vec<Reply>,
    summaries: usize,
}

impl Provider {
    fn answer(&mut self, request: &Request) -> Reply {
        if NARROW_STEPS.contains(&self.step) && request.tokens() > NARROW_TOKENS {
            return Reply::refusal(400, "Computer says no.");
        }
        if request.tools().is_empty() {
            return self.summarize();
        }
        if let Some(reply) = self.spoiled.pop() {
            return reply;
        }
        assert!(request.user_messages()[0].starts_with("The task."));
        assert!(!request.text.contains("I cannot"), "a bad summary is in the history");

        self.step += 1;
        if self.step > STEPS {
            return Reply::text("Done.");
        }
        if self.step.is_multiple_of(FAULT_EVERY) {
            let mut faults = faults(self.step);
            self.spoiled = faults.swap_remove(self.step / FAULT_EVERY % faults.len());
        }
        work(self.step)
    }

    fn summarize(&mut self) -> Reply {
        self.summaries += 1;
        match self.summaries % 20 {
            5 => Reply::text("I cannot help with that.").refused(),
            15 => Reply::text("I cannot fin").truncated(),
            _ => Reply::text(format!("Summary up to step {}.", self.step)),
        }
    }
}

#[test]
fn two_thousand_steps_finish_through_every_provider_fault() {
    let (reached, milestones) = mpsc::channel();
    let mut provider = Provider::default();
    let server = ModelServer::respond(move |request| {
        let before = provider.step;
        let reply = provider.answer(request);
        if provider.step == before || !provider.step.is_multiple_of(WRITE_EVERY) {
            return reply;
        }
        let hold = Hold::new();
        reached.send((provider.step, hold.clone())).unwrap();
        reply.held(&hold)
    })
    .forget_requests();
    let world = world!();
    world.config(CONFIG);
    world.use_model(Protocol::Chat.model(), &server.url());
    for number in 0..10 {
        world.write(format!("text{number}"), format!("{}\n", "word ".repeat(20)).repeat(10));
    }

    let session = world.start(["The task."]);
    for _ in 0..STEPS / WRITE_EVERY {
        let Ok((step, hold)) = milestones.recv_timeout(grinta_harness::DEADLINE) else {
            panic!("the session has stopped: {:#}", session.show());
        };
        if let Some((_, quirk)) = QUIRKS.iter().find(|(from, _)| *from == step) {
            server.imitate(*quirk);
        }
        hold.release();
    }
    session.wait().exits(0).stdout_has("Done.");

    assert_eq!(world.read("steps").lines().count(), STEPS / WRITE_EVERY);
    assert_eq!(server.rejections(), [""; 0]);
    let notices = session.events_of("notice");
    for topic in ["model_outage", "model_repair", "null_action"] {
        assert!(notices.iter().any(|notice| notice["topic"] == topic), "no fault led to {topic}");
    }
    let failures = session.events_of("model_failed");
    assert!(failures.iter().any(|failure| failure["message"].as_str().unwrap().contains("Computer says no.")));
}
