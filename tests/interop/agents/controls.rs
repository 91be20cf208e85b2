//! Each real agent's model, mode, commands, steering and steps.

use std::sync::Arc;

use grinta_harness::model::{Hold, ModelServer, Reply, Request};
use grinta_harness::{Agent, World};
use serde_json::{Value, json};

use super::{members, prepare};

/// Makes sure that the agent has a model besides its usual one. Returns its name, and a part of what it then asks for.
pub(super) fn other_model(world: &World, program: Agent) -> (&'static str, &'static str) {
    match program {
        Agent::Claude => ("haiku", "haiku"),
        // With a model that it knows, Gemini retries for minutes and may fall back to another.
        Agent::Codex | Agent::Gemini => ("other", "other"),
        Agent::OpenCode => {
            let path = world.home.join(".config/opencode/opencode.json");
            let mut config: Value = serde_json::from_str(&world.read(&path)).unwrap();
            let models = &mut config["provider"]["mock"]["models"];
            models["other"] = models["mock"].clone();
            world.write(path, config.to_string());
            ("mock/other", "other")
        }
    }
}

/// Returns the latest request that was a step of the task.
pub(super) fn last_step(program: Agent, model: &ModelServer) -> Arc<Request> {
    model.requests().into_iter().rfind(|request| !program.is_aside(request)).unwrap()
}

fn takes_its_controls(program: Agent) {
    let hold = Hold::new();
    let steers = matches!(program, Agent::Claude | Agent::Codex);
    let counts_steps = program != Agent::OpenCode;
    let mut replies = vec![program.shell("touch planned"), Reply::text("Planned.")];
    replies.extend([program.shell("touch made"), Reply::text("Made.").held(&hold), Reply::text("Steered.")]);
    replies.extend((1..=5).map(|step| program.shell(&format!("echo {step} >>steps"))));
    let (world, model) = prepare(program, replies);
    let (option, named) = other_model(&world, program);
    let options = ["--agent", program.name(), "--autonomy", "full", "--keep-alive", "--mode", "plan", "the task"];
    let session = world.start(options.into_iter().chain(counts_steps.then_some("--max-steps=3")));
    session.wait().exits(0).stdout_has("Planned.");
    assert!(!world.path("planned").exists() && !last_step(program, &model).model().contains(named));

    session.grinta("set").args(["--mode", "agent", "--model", option]).ok();
    session.send("now do it");
    hold.wait_until_reached();
    session.send("use tabs");
    if steers {
        session.wait_until("the message to be taken", |shown| shown["queued"] == 0);
    }
    hold.release();
    session.wait().exits(0).stdout_has("Steered.");
    let last = last_step(program, &model);
    assert!(world.path("made").exists() && last.model().contains(named));
    assert_eq!(last.user_messages().iter().filter(|message| message.contains("use tabs")).count(), 1);

    let offer = &session.show()["agent_offer"];
    assert_eq!(offer["steers"], steers);
    assert_eq!(offer["commands"] == json!([]), program == Agent::Codex, "{offer}");
    assert_eq!(members(&session, "turn_ended", "outcome"), ["finished", "finished"]);
    if counts_steps {
        session.send("go on for ever");
        session.wait().exits(1).stderr_has("limit of 3 steps");
        assert_eq!(world.read("steps"), "1\n2\n3\n");
    }
    session.grinta("stop").ok();
    world.assert_no_payloads();
}
on_every_agent!(takes_its_controls);
