//! The stop reason and the usage that end an editor's prompt.

use grinta_harness::model::Reply;
use grinta_harness::{World, world};
use serde_json::json;

use super::Editor;
use crate::agents::with_agent;

/// A dollar buys a million tokens of either kind.
const PRICED: &str = "[model]\ncontext_tokens = 50000\nprice = { input = 1, output = 1 }\n";

/// Checks that a prompt ends with `reason`, and that the editor is given `words` about it.
#[track_caller]
fn check(world: &World, options: &[&str], reason: &str, words: &str) {
    let mut editor = Editor::with_session(world, options);
    let response = editor.prompt();
    assert_eq!(response["result"]["stopReason"], reason, "{response}");
    assert!(editor.said().contains(words), "{}", editor.said());
}

#[track_caller]
fn check_own(reply: fn() -> Reply, options: &[&str], reason: &str, words: &str) {
    let world = world!();
    world.config(PRICED);
    let _model = world.respond(move |_| reply());
    check(&world, options, reason, words);
}

#[test]
fn each_way_that_the_own_loop_is_cut_off_has_its_reason() {
    check_own(|| Reply::text("No.").refused(), &[], "refusal", "refused to answer");
    check_own(|| Reply::text("And so").truncated(), &[], "max_tokens", "cut off by the output limit");
    check_own(|| Reply::shell("true"), &["--max-steps", "1"], "max_turn_requests", "grinta retry");
    check_own(|| Reply::shell("true").usage(900, 0, 900), &["--max-cost", "0.001"], "max_tokens", "$");
}

#[test]
fn a_prompt_that_cannot_fit_ends_with_max_tokens() {
    let world = world!();
    let _model = world.script([]).limit_context(10);
    check(&world, &[], "max_tokens", "[Grinta]");
}

#[test]
fn a_supervised_agent_s_reason_is_passed_on() {
    for (reason, words) in [("max_tokens", "of tokens"), ("max_turn_requests", "of model"), ("refusal", "refused")] {
        let world = with_agent(&format!(r#"handshake; reply '{{"stopReason":"{reason}"}}'; hear"#));
        check(&world, &["--agent", "fake"], reason, words);
    }
}

#[test]
fn a_response_counts_its_own_turn_and_updates_count_the_session() {
    let world = world!();
    world.config(PRICED);
    let _model = world.script([
        Reply::shell("true").usage(3000, 0, 100),
        Reply::text("Done.").usage(200, 3000, 20),
        Reply::text("Again.").usage(300, 3200, 30),
    ]);
    let tokens = |input: u64, cached: u64, output: u64| {
        json!({
            "totalTokens": input + cached + output, "inputTokens": input, "outputTokens": output,
            "cachedReadTokens": cached, "cachedWriteTokens": 0,
        })
    };
    let mut editor = Editor::with_session(&world, &[]);
    assert_eq!(editor.prompt()["result"]["usage"], tokens(3200, 3000, 120));
    assert_eq!(editor.prompt()["result"]["usage"], tokens(300, 3200, 30));

    let shown = world.latest_session().show();
    let cost = json!({"amount": 0.00985, "currency": "USD"});
    let total = json!({"sessionUpdate": "usage_update", "used": shown["context_tokens"], "size": 50000, "cost": cost});
    assert_eq!(editor.updates("usage_update").last(), Some(&&total));

    let mut later = Editor::open(&world, &[]);
    later.load(&world, json!([]));
    assert_eq!(later.updates("usage_update"), [&total]);
}

#[test]
fn an_unknown_price_is_not_shown_as_free() {
    let world = world!();
    let _model = world.script([Reply::text("Done.")]);
    let mut editor = Editor::with_session(&world, &[]);
    editor.finish_prompt();
    let last = editor.updates("usage_update").pop().unwrap();
    assert!(last["used"].as_u64() > Some(0) && last["cost"].is_null(), "{last}");
}
