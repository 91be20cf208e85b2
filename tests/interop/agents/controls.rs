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

/// Returns one of the agent's slash commands, and a part of its answer.
fn slash_command(program: Agent) -> Option<(&'static str, &'static str)> {
    match program {
        Agent::Claude => Some(("/context", "Context")),
        Agent::Codex => None,
        Agent::Gemini => Some(("/memory show", "emory")),
        Agent::OpenCode => Some(("/init", "Initialized.")),
    }
}

fn takes_its_controls(program: Agent) {
    let hold = Hold::new();
    let steers = matches!(program, Agent::Claude | Agent::Codex);
    let counts_steps = program != Agent::OpenCode;
    let read = program.read("private".as_ref()).unwrap_or_else(|| program.shell("cat private"));
    let mut replies = vec![program.search("needle"), program.shell("touch planned"), read];
    replies.extend([program.create("plan.md".as_ref(), "a plan"), Reply::text("Planned.")]);
    replies.extend([program.shell("touch made"), Reply::text("Made.").held(&hold), Reply::text("Steered.")]);
    replies.extend((program == Agent::OpenCode).then(|| Reply::text("Initialized.")));
    replies.extend((1..=7).map(|step| program.shell(&format!("echo {step} >>steps"))));
    let (world, model) = prepare(program, replies);
    world.config("policy.deny = ['read:private']");
    world.write("notes", "a needle\n");
    world.write("private", "the private words\n");
    let (option, named) = other_model(&world, program);
    let options = ["--agent", program.name(), "--autonomy", "full", "--keep-alive", "--mode", "plan", "the task"];
    let session = world.start(options.into_iter().chain(counts_steps.then_some("--max-steps=5")));
    session.wait().exits(0).stdout_has("Planned.");
    let last = last_step(program, &model);
    assert!(!world.path("planned").exists() && !last.model().contains(named));
    assert!(!world.path("plan.md").exists() && !last.text.contains("the private words"));
    assert_ne!(members(&session, "call_finished", "status")[0], "refused");
    assert_eq!(session.show()["warnings"], json!([]));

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
    if let Some((command, answer)) = slash_command(program) {
        session.send(command);
        session.wait().exits(0).stdout_has(answer);
        assert!(last_step(program, &model).user_messages().last().is_some_and(|last| !last.ends_with(command)));
    }
    if counts_steps {
        session.send("go on for ever");
        session.wait().exits(1).stderr_has("limit of 5 steps");
        assert_eq!(world.read("steps"), "1\n2\n3\n4\n5\n");
    }
    session.grinta("stop").ok();
    world.assert_no_payloads();
}
on_every_agent!(takes_its_controls);
