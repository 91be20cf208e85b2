//! What a turn costs when its server counts in its own way, or fails.

use std::time::Duration;

use grinta_harness::model::Hold;

use super::*;

/// A thousand tokens of either kind cost one dollar.
const PRICED: &str = "[recovery]\nmodel_retry_ms = 1\n[model]\nprice = { input = 1000, output = 1000 }\n";

/// A reply of Chat Completions that makes a call, and reports this usage.
fn call_with_usage(usage: Value) -> Reply {
    let call = json!({"index": 0, "id": "c", "function": {"name": "shell", "arguments": r#"{"command":"true"}"#}});
    chat_chunks([chat_delta(json!({"tool_calls": [call]}), Some("tool_calls")), json!({"choices": [], "usage": usage})])
}

#[test]
fn attempts_that_break_off_reach_the_cost_limit() {
    for protocol in Protocol::ALL {
        let server = ModelServer::respond(|_| Reply::text("Half a thought.").dropped());
        let world = world_on(protocol, &server, PRICED);
        world.grinta(["run", "--max-cost", "4", "Go."]).run().exits(1).stderr_has("reached its cost limit");
        assert!(server.request_count() < 6 && world.latest_session().show()["cost"].as_f64() >= Some(4.0));
    }
}

#[test]
fn a_reply_that_is_cancelled_halfway_is_counted_once() {
    let ways = [vec!["interrupt"], vec!["send", "--interrupt", "Stop."], vec!["stop"]];
    for (protocol, way) in Protocol::ALL.into_iter().zip(ways) {
        let hold = Hold::new();
        let server = ModelServer::start([Reply::text("word\n\n".repeat(200)).paused(&hold), Reply::silent()]);
        let world = world_on(protocol, &server, PRICED);
        let session = world.start(["Go."]);
        let screen = session.grinta("attach").terminal(24, 100);
        screen.wait_for("word");

        session.grinta(way[0]).args(&way[1..]).ok();
        session.wait_for_event("model_failed");
        session.grinta("stop").run();
        let cancelled = session.events_of("model_failed");
        assert!(cancelled.len() == 1 && cancelled[0]["cost"].as_f64() > Some(0.1), "{cancelled:?}");
        assert_eq!(session.show()["cost"], cancelled[0]["cost"]);
    }
}

#[test]
fn the_closing_line_counts_failed_attempts_and_summaries() {
    for protocol in Protocol::ALL {
        let server = ModelServer::start([
            Reply::shell("true"),
            Reply::text("Half a thought.").cut(),
            Reply::refusal(400, "prompt is too long"),
            Reply::text("A summary."),
            Reply::text("Done."),
        ]);
        let world = world_on(protocol, &server, PRICED);
        let run = world.grinta(["run", "Go."]).ok();
        let session = world.latest_session();
        for kind in ["model_failed", "compacted"] {
            assert!(session.events_of(kind)[0]["cost"].as_f64() > Some(0.0), "{kind}");
        }
        let shown: f64 = run.stderr.trim_end().rsplit_once('$').unwrap().1.parse().unwrap();
        assert!((shown - session.show()["cost"].as_f64().unwrap()).abs() < 0.006, "{}", run.stderr);
    }
}

#[test]
fn the_cost_limit_holds_for_uncounted_thinking_and_for_the_users_own_key() {
    let thinking = json!({"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2000});
    let own_key = json!({
        "prompt_tokens": 1, "completion_tokens": 1, "cost": 0, "is_byok": true,
        "cost_details": {"upstream_inference_cost": 2.0},
    });
    for (model, config, usage) in [("gemini/x", PRICED, thinking), ("openrouter/x", "", own_key)] {
        let server = ModelServer::respond(move |_| call_with_usage(usage.clone()));
        let world = world!();
        world.config(config);
        world.use_model(model, &server.url());
        let run = world.grinta(["run", "--max-cost", "3", "Go."]);
        run.env("GEMINI_API_KEY", KEY).env("OPENROUTER_API_KEY", KEY).run().exits(1).stderr_has("at $4.0000");
    }
}

#[test]
fn a_large_call_that_is_buffered_behind_pings_is_paid_for_once() {
    let buffered = Reply::shell("touch made").buffered(Duration::from_secs(5));
    let server = ModelServer::start([buffered, Reply::text("Done.")]);
    let world = world_on(Protocol::Messages, &server, "[model]\nstall_timeout_seconds = 3\n");
    world.grinta(["run", "Go."]).ok();
    assert!(world.path("made").exists() && server.request_count() == 2);
}

#[test]
fn the_cache_is_asked_to_outlast_a_long_command_unless_the_user_chooses_otherwise() {
    for (config, lifetime) in [("", Some("1h")), ("[model]\ncache_lifetime = '5m'\n", None)] {
        let server = ModelServer::start([Reply::shell("true"), Reply::text("Done.")]);
        world_on(Protocol::Messages, &server, config).grinta(["run", "Go."]).ok();
        for request in server.requests() {
            assert_eq!(request.body["cache_control"]["type"], "ephemeral");
            assert_eq!(request.body["cache_control"]["ttl"].as_str(), lifetime);
        }
    }
}
