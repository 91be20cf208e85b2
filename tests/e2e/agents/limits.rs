//! An agent's usage limit parks the turn until its reset, and an outage of its model backs off.

use grinta_harness::{Session, World};
use serde_json::Value;

use super::{configured, members, prompts, start, starts, with_agent};

const HOUR_MS: i64 = 3_600_000;

/// An agent whose first process says that it is limited for `wait`, and whose second finishes.
fn limited_for(wait: &str, keys: &str) -> World {
    let words = format!("Usage limit reached. It will reset in {wait}.");
    let script = format!(
        "handshake; if [ $start = 1 ]; then say '{words}'; refuse -32603 '{words}'; else finish Done.; fi; hear"
    );
    configured(&script, keys)
}

fn wait_until_parked(world: &World, session: &Session) -> Value {
    session.wait_for_event("proof_obtained");
    world.assert_no_payloads();
    session.wait_for_state("rate_limited")
}

#[test]
fn a_limit_parks_the_turn_with_no_process_through_a_crash_and_a_handover_and_a_retry_ends_the_wait() {
    let world = limited_for("3 days 2 hours", "");
    let daemon = world.serve();
    let session = start(&world, &[]);
    let retry_at_ms = wait_until_parked(&world, &session)["retry_at_ms"].as_i64().unwrap();
    let wait_ms = retry_at_ms - session.wait_for_event("model_failed")["time_ms"].as_i64().unwrap();
    assert!((73 * HOUR_MS..=74 * HOUR_MS).contains(&wait_ms), "{wait_ms}");

    daemon.kill();
    world.grinta(["ls"]).ok().stdout_has("rate_limited (");
    world.grinta(["daemon", "restart"]).ok();
    session.grinta("show").ok().stdout_has("next try").stdout_has("Usage limit reached");
    assert_eq!(session.show()["retry_at_ms"], retry_at_ms);
    assert_eq!(starts(&world), 1);

    session.grinta("retry").ok();
    assert_eq!(session.wait().exits(0).stdout, "Done.\n");
    assert_eq!(session.show()["attempt"], 1);
    assert_eq!(members(&session, "agent_started", "agent_session"), ["talk-1", "talk-1"]);
    assert!(prompts(&world)[1].contains("User: the task"), "the message that had no answer was not repeated");
}

#[test]
fn the_turn_goes_on_by_itself_at_the_reset() {
    let world = limited_for("2s", "");
    world.grinta(["run", "--agent", "fake", "the task"]).ok().stdout_has("Done.").stderr_has("goes on by itself");
    let session = world.latest_session();
    let due_ms = session.wait_for_event("model_failed")["retry_at_ms"].as_i64();
    assert!(session.events_of("agent_started")[1]["time_ms"].as_i64() >= due_ms);
}

#[test]
fn an_interrupt_ends_the_wait() {
    let world = limited_for("5 hours", "");
    let session = start(&world, &[]);
    wait_until_parked(&world, &session);
    session.grinta("interrupt").ok();
    assert_eq!(session.show()["reason"], "interrupted");
    assert_eq!(starts(&world), 1);
}

#[test]
fn a_reset_that_is_later_than_the_user_would_wait_fails_the_turn() {
    let world = limited_for("5 hours", "limit_wait_seconds = 3600");
    world.grinta(["run", "--agent", "fake", "the task"]).run().exits(1).stderr_has("reset in 5 hours");
    assert_eq!(world.latest_session().show()["reason"], "agent_error");
    world.assert_no_payloads();
}

#[test]
fn an_outage_backs_off_in_the_same_process_and_a_call_shows_that_it_is_over() {
    let world = configured(
        "handshake; refuse 503 Down.; hear; refuse 529 Down.; hear; run true; refuse 503 Down.; hear; finish Done.; hear",
        "[recovery]\nmodel_retries = 1\nmodel_retry_ms = 1\nmodel_outage_seconds = 3600",
    );
    world.grinta(["run", "--agent", "fake", "the task"]).ok().stdout_has("Done.").stderr_has("up to 60 minutes");
    assert_eq!(members(&world.latest_session(), "model_failed", "failures"), [1, 2, 1]);
    assert_eq!(starts(&world), 1);
    let has_task: Vec<_> =
        prompts(&world).iter().map(|prompt| prompt.lines().any(|line| line.ends_with("the task"))).collect();
    assert_eq!(has_task, [true, true, true, false]);
}

#[test]
fn an_outage_that_outlasts_the_retries_that_the_user_set_fails_the_turn() {
    let script = "handshake; while :; do say Down.; refuse 503 Down.; hear; done";
    let world = configured(script, "[recovery]\nmodel_retries = 2\nmodel_retry_ms = 1");
    world.grinta(["run", "--agent", "fake", "the task"]).run().exits(1).stderr_has("agent `fake`: Down.");
    assert_eq!(prompts(&world).len(), 3);
}

#[test]
fn an_account_that_is_out_of_money_is_not_waited_for() {
    let world = with_agent("handshake; refuse 429 'Your credit balance is too low.'; hear");
    world.grinta(["run", "--agent", "fake", "the task"]).run().exits(1).stderr_has("credit balance");
    assert_eq!(prompts(&world).len(), 1);
}
