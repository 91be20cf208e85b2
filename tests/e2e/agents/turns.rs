//! An agent's ordinary turns: its events, approvals, checkpoints and rules, and how they are ended.

use serde_json::json;

use super::{configured, hanging, members, params, prompts, start, with_agent};

const KEY: &str = "fake-7c1d09e4b2a85f36";

#[test]
fn what_an_agent_reports_becomes_the_usual_events_masked() {
    let world = with_agent(
        r#"handshake
        update '"sessionUpdate":"agent_thought_chunk","content":{"type":"text","text":"Hm."}'
        update '"sessionUpdate":"plan","entries":[{"content":"Look","priority":"low","status":"in_progress"}]'
        update '"sessionUpdate":"from_the_future"'
        run 'printenv FAKE_API_KEY'
        diff='{"type":"diff","path":"'$PWD'/a","oldText":"one\n","newText":"two\n"}'
        update '"sessionUpdate":"tool_call","toolCallId":"e","title":"","kind":"edit","status":"completed","content":['"$diff]"
        update '"sessionUpdate":"usage_update","used":9,"size":99,"cost":{"amount":0.25,"currency":"USD"}'
        say 'It is fake-7c1d'; say '09e4b2a85f36.'
        reply '{"stopReason":"end_turn","usage":{"totalTokens":9,"inputTokens":7,"outputTokens":2}}'
        hear"#,
    );
    world.set_env("FAKE_API_KEY", KEY);
    let run = world.grinta(["run", "--agent", "fake", "--autonomy", "full", "--json", "the task"]).ok();
    let session = world.latest_session();
    assert!(!run.stdout.contains(&KEY[..12]) && !world.read(session.journal()).contains(KEY));

    let shown = session.show();
    assert_eq!([&shown["driver"], &shown["model"], &shown["cost"]], [&json!("agent"), &json!("fake"), &json!(0.25)]);
    assert_eq!((&shown["usage"]["input"], &shown["plan"][0]["text"]), (&json!(7), &json!("Look")));
    assert!(shown["last_turn"]["answer"].as_str().unwrap().starts_with("It is ["));
    assert_eq!(members(&session, "model_replied", "reasoning")[0], "Hm.");
    assert_eq!(members(&session, "call_requested", "title"), ["printenv FAKE_API_KEY", "a"]);
    let results = session.events_of("call_finished");
    assert!(results[0]["output"].as_str().unwrap().contains("FAKE_API_KEY"), "the agent did not get its key");
    assert!(results[1]["diff"].as_str().unwrap().ends_with("-one\n+two\n"));
    world.assert_no_payloads();
}

#[test]
fn the_policy_and_a_person_answer_its_requests() {
    let world = with_agent(
        "handshake; run ls; run 'touch approved'; run 'touch denied'; finish Stuck.; hear; finish Done.; hear",
    );
    let session = start(&world, &["--autonomy", "conservative"]);
    session.wait().exits(3).stderr_has("touch approved");
    assert!(!world.path("approved").exists());
    session.grinta("approve").ok();
    session.wait().exits(3).stderr_has("touch denied");
    session.grinta("deny").args(["--message", "Not that one."]).ok();
    session.wait().exits(0).stdout_has("Done.");

    assert!(world.path("approved").exists() && !world.path("denied").exists());
    assert_eq!(members(&session, "call_finished", "status"), ["ok", "ok", "refused"]);
    assert!(prompts(&world)[1].contains("`touch denied` did not run: the user denied it. Not that one."));
}

#[test]
fn rewind_undoes_what_it_did_with_or_without_asking_and_it_starts_a_new_conversation() {
    let world = with_agent(
        "handshake; [ $start = 1 ] && echo x >unasked && run 'echo x >asked'; finish First.; hear; finish Second.; hear",
    );
    let session = start(&world, &["--keep-alive"]);
    session.wait().exits(0);
    session.send("a later task");
    session.wait().exits(0).stdout_has("Second.");
    let labels = members(&session, "checkpoint_taken", "label");
    assert_eq!(labels[..3], ["turn start", "before shell echo x >asked", "turn end"]);

    session.grinta("rewind").args(["2", "--yes"]).ok();
    assert!(world.path("unasked").exists() && !world.path("asked").exists());
    session.grinta("rewind").args(["start", "--files", "--conversation", "--yes"]).ok();
    assert!(!world.path("unasked").exists());
    session.send("another task");
    session.wait().exits(0);
    assert_eq!((params(&world, "session/new").len(), prompts(&world)[2].as_str()), (2, "another task"));
}

#[test]
fn an_interrupt_ends_what_the_agent_leaves_running_and_the_next_turn_resumes() {
    let world = with_agent(
        r#"handshake; [ $start = 2 ] && finish Done. && hear
        hang; hear; show completed 'all done'; reply '{"stopReason":"cancelled"}'; hear"#,
    );
    let session = start(&world, &["--keep-alive"]);
    let processes = hanging(&world, 1);
    session.grinta("interrupt").ok();
    assert!(!processes.iter().any(|process| process.is_alive()));
    assert_eq!(session.show()["state"], "awaiting_input");
    assert_eq!(params(&world, "session/cancel").len(), 1);
    assert_eq!(members(&session, "call_finished", "status"), ["interrupted"]);

    session.send("a later task");
    session.wait().exits(0);
    let prompt = &prompts(&world)[1];
    assert!(prompt.contains("`sleep 301` was cut short") && prompt.ends_with("a later task"), "{prompt}");
    assert_eq!(members(&session, "agent_started", "agent_session"), ["talk-1", "talk-1"]);
}

#[test]
fn stop_ends_an_agent_that_ignores_it() {
    let world = with_agent("handshake; hang; wait");
    let session = start(&world, &[]);
    hanging(&world, 1);
    session.grinta("stop").ok();
    world.assert_no_payloads();
    assert_eq!(session.show()["state"], "stopped");
    assert!(session.events_of("runner_lost").is_empty());
}

#[test]
fn it_holds_the_lease_and_what_cannot_be_enforced_on_it_is_refused() {
    let world = configured("handshake; hear", "mode = \"free\"");
    let refused = [
        ["--profile", "hardened_local"],
        ["--max-steps", "3"],
        ["--max-cost", "1"],
        ["--base-url", "http://127.0.0.1:9"],
        ["--model", " "],
    ];
    for [option, value] in refused {
        world.grinta(["run", "--agent", "fake", option, value, "a task"]).run().exits(2).stderr_has("agent `fake`");
    }
    world.grinta(["run", "--agent", "fak", "a task"]).run().exits(2).stderr_has("fake, claude");
    assert!(!world.home.join("starts").exists());

    let session = start(&world, &[]);
    session.wait_for_event("message_delivered");
    world.grinta(["run", "--agent", "fake", "a second task"]).run().exits(5);
    session.grinta("set").args(["--base-url", "http://127.0.0.1:9"]).run().exits(2).stderr_has("agent `fake`");
    assert_eq!(params(&world, "session/set_mode")[0]["modeId"], "free");
}

#[test]
fn a_new_deny_rule_holds_from_its_next_turn() {
    let world =
        with_agent("handshake; run 'touch a'; finish One.; hear; run 'touch b'; while :; do finish Two.; hear; done");
    let session = start(&world, &["--keep-alive", "--autonomy", "full"]);
    session.wait().exits(0);
    world.write(".grinta.toml", "[policy]\ndeny = ['touch']");
    session.send("again");
    session.wait().exits(0);
    assert_eq!(members(&session, "call_finished", "status"), ["ok", "refused"]);
    assert!(!world.path("b").exists());
}
