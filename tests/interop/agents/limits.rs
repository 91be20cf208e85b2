//! Usage limits, outages, stalls and cost limits, as each real agent shows them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use grinta_harness::model::Reply;
use grinta_harness::{Agent, World, world};
use serde_json::json;

use super::controls::{last_step, other_model};
use super::kills::writing;
use super::{members, offline, prepare, respond};

const LIMIT_SECONDS: u64 = 7200;

/// Has the agent give up on a failed request at once, and not after minutes of its own retries.
fn make_impatient(world: &World, program: Agent) {
    match program {
        Agent::Claude => {
            world.set_env("CLAUDE_CODE_MAX_RETRIES", "0");
            // Only a subscription has usage limits.
            world.set_env("ANTHROPIC_API_KEY", "");
            world.set_env("CLAUDE_CODE_OAUTH_TOKEN", "dummy");
        }
        Agent::Codex => {
            let path = world.home.join(".codex/config.toml");
            let config =
                world.read(&path).replace("wire_api", "request_max_retries = 0\nstream_max_retries = 0\nwire_api");
            world.write(path, config);
            // It names the reset on the local clock, which here is not the daemon's.
            world.set_env("TZ", "ABC-5:30");
        }
        Agent::Gemini => {
            world.write(world.home.join(".gemini/settings.json"), r#"{"general": {"maxAttempts": 1}}"#);
        }
        // The server's header shortens its waits.
        Agent::OpenCode => {}
    }
}

/// Returns the answer by which the agent's own provider says that a usage limit resets at `reset`.
fn usage_limit(program: Agent, reset: u64) -> Reply {
    let openai = json!({"error": {"type": "usage_limit_reached", "message": "The usage limit has been reached", "resets_at": reset}});
    match program {
        Agent::Claude => Reply::refusal(429, "Limited")
            .header("anthropic-ratelimit-unified-status", "rejected")
            .header("anthropic-ratelimit-unified-reset", reset)
            .header("anthropic-ratelimit-unified-representative-claim", "five_hour"),
        Agent::Codex => Reply::error(429, openai),
        Agent::Gemini => {
            let details = [
                json!({"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": format!("{LIMIT_SECONDS}s")}),
            ];
            Reply::error(429, json!({"error": {"code": 429, "message": "No quota is left.", "details": details}}))
        }
        Agent::OpenCode => Reply::error(429, openai).header("retry-after", LIMIT_SECONDS),
    }
}

fn waits_out_an_outage_and_a_limit(program: Agent) {
    let reset = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() + LIMIT_SECONDS;
    let stage = Arc::new(AtomicUsize::new(0));
    let shared = stage.clone();
    let world = world!();
    let model = respond(&world, program, move |_| match shared.load(Ordering::SeqCst) {
        0 => Reply::error(503, json!({"error": {"code": 503, "message": "Down."}})).header("retry-after-ms", 10),
        1 => usage_limit(program, reset),
        _ => Reply::text("Done."),
    });
    make_impatient(&world, program);
    world.config("[recovery]\nmodel_retry_ms = 600000");
    let (option, named) = other_model(&world, program);
    let daemon = world.serve();
    let session = world.start(["--agent", program.name(), "--model", option, "mend the parser"]);
    session.wait_for_state("retrying");
    stage.store(1, Ordering::SeqCst);
    session.grinta("retry").ok();

    let due_ms = session.wait_for_state("rate_limited")["retry_at_ms"].as_u64().unwrap();
    // OpenCode never tells the time, so it is tried again within a quarter of an hour.
    let expected = if program == Agent::OpenCode { reset - LIMIT_SECONDS..reset } else { reset - 1..reset + 300 };
    assert!(expected.contains(&(due_ms / 1000)), "{due_ms} is not in {expected:?}");
    session.wait_for_event("proof_obtained");
    world.assert_no_payloads();
    daemon.kill();
    assert_eq!(session.show()["retry_at_ms"], due_ms);

    stage.store(2, Ordering::SeqCst);
    session.grinta("retry").ok();
    assert_eq!(session.wait().exits(0).stdout, "Done.\n");
    assert_eq!(session.show()["attempt"], 1);
    let last = last_step(program, &model);
    assert!(last.user_messages().iter().any(|message| message.contains("mend the parser")));
    assert!(last.model().contains(named), "the new process asked for {}", last.model());
}
on_every_agent!(waits_out_an_outage_and_a_limit);

#[test]
fn claude_stops_at_a_cost_limit() {
    let test = |program: Agent| {
        let world = world!();
        let _model = respond(&world, program, move |_| program.shell("echo x >>log").usage(10_000, 0, 100));
        let run = ["run", "--agent", "claude", "--autonomy", "full", "--max-cost", "0.10", "the task"];
        world.grinta(run).run().exits(1).stderr_has("cost limit");
        let shown = world.latest_session().show();
        assert_eq!(shown["reason"], "max_cost");
        assert!((0.10..0.20).contains(&shown["cost"].as_f64().unwrap()), "{shown}");
        world.assert_no_payloads();
    };
    offline(test, Agent::Claude);
}

fn is_left_alone_in_a_long_call_and_recovered_when_frozen(program: Agent) {
    let stall_seconds = if program == Agent::Codex { 5 } else { 8 };
    let call = format!("echo $$ >job-1; sleep {}; echo $$ >call-1; sleep 301", 2 * stall_seconds + 3);
    let (world, _model) = prepare(program, vec![program.shell(&call), Reply::text("Done.")]);
    world.config(&format!("agents.{}.stall_seconds = {stall_seconds}", program.name()));
    let session = world.start(["--agent", program.name(), "--autonomy", "full", "the task"]);
    let processes = writing(&world, &session, 1);
    assert_eq!(members(&session, "runner_lost", "detail"), [""; 0]);
    world.sh(&format!("kill -STOP {}", processes.last().unwrap().pid)).ok();

    session.wait().exits(0).stdout_has("Done.");
    assert!(members(&session, "runner_lost", "detail")[0].as_str().unwrap().contains("stalled"));
    world.assert_no_payloads();
}

#[test]
fn codex_stalls_behind_its_launcher() {
    offline(is_left_alone_in_a_long_call_and_recovered_when_frozen, Agent::Codex);
}

#[test]
fn claude_stalls_behind_its_adapter() {
    offline(is_left_alone_in_a_long_call_and_recovered_when_frozen, Agent::Claude);
}
