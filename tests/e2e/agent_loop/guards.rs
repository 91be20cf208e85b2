//! The guards, the limits, pending actions and the dialogue tools.

use super::*;

fn edit(old: u32, new: u32) -> Reply {
    Reply::call("edit_file", json!({"path": "n", "old_text": old.to_string(), "new_text": new.to_string()}))
}

#[test]
fn a_failing_call_runs_three_times_and_then_the_user_is_asked() {
    let world = world!();
    let model = world.respond(|request| match request.user_messages().len() {
        1 => Reply::shell("echo ran >>log; exit 1"),
        _ => Reply::text("Giving up."),
    });
    world.grinta(["run", "Go."]).run().exits(3).stderr_has("circuit breaker");
    assert_eq!((world.read("log").lines().count(), model.request_count()), (3, 7));
    assert!(model.request(4).last_result().text.starts_with("Circuit breaker"));
    world.grinta(["health"]).ok().stdout_has("circuit breaker: open for 1");
    let session = world.latest_session();
    session.send("Stop trying.");
    session.wait().exits(0).stdout_has("Giving up.");
}

#[test]
fn an_edit_and_test_loop_trips_nothing() {
    let world = world!();
    world.write("n", "0");
    world.write("check.sh", "grep -q 8 n || { echo FAILED; exit 1; }");
    let round = |n| {
        let change = if n < 4 { edit(n, n + 1) } else { Reply::shell(format!("sed -i s/{n}/{}/ n", n + 1)) };
        [change, Reply::shell("sh check.sh"), read("n")]
    };
    let _model = world.script((0..8).flat_map(round).chain([Reply::text("Done.")]));
    world.grinta(["run", "Go."]).ok();
    assert_eq!(world.read("n"), "8");
    assert!(world.latest_session().events_of("call_finished").iter().all(|call| call["status"] != "refused"));
}

#[test]
fn after_a_failing_test_a_write_and_the_answer_wait_for_a_read() {
    let world = world!();
    world.write("n", "0");
    world.write("check.sh", "exit 1");
    let model = world.script([
        edit(0, 1),
        Reply::shell("grep absent n"),
        edit(1, 2),
        Reply::shell("sh check.sh"),
        edit(2, 3),
        Reply::text("Fixed."),
        read("n"),
        Reply::text("It still fails."),
    ]);
    assert_eq!(world.grinta(["run", "Go."]).ok().stdout, "It still fails.\n");
    assert_eq!(world.read("n"), "2");
    assert!(model.request(5).last_result().text.contains("`sh check.sh` failed"));
}

#[test]
fn empty_replies_are_prompted_as_often_as_the_config_says() {
    for protocol in Protocol::ALL {
        let server = ModelServer::respond(|_| Reply::empty().reasoning("Hm."));
        let world = world_on(protocol, &server, "[guards]\nnull_action_prompts = 1\n");
        world.grinta(["run", "Go."]).run().exits(1).stderr_has("empty reply 2 times");
        assert!(server.request(1).last_user_message().contains("Your reply was empty"));
    }
}

#[test]
fn a_plan_is_shown_and_a_question_waits_for_its_answer() {
    let world = world!();
    let plan = json!({"steps": [{"text": "Choose", "status": "in_progress"}]});
    let model = world.script([
        Reply::call("plan", plan.clone()).and_call("ask_user", json!({"question": "Red or blue?"})),
        Reply::text("Blue."),
    ]);
    world.grinta(["run", "Go."]).run().exits(3).stderr_has("Red or blue?");
    let session = world.latest_session();
    assert_eq!(session.show()["plan"], plan["steps"]);
    session.send("Blue, please.");
    session.wait().exits(0);
    assert_eq!(model.request(1).last_user_message(), "Blue, please.");
}

#[test]
fn limits_stop_a_turn_cleanly() {
    let world = world!();
    let model = world.respond(|request| Reply::shell(format!("echo {}", request.step())).usage(1_000_000, 0, 0));
    world.grinta(["run", "--max-cost", "5", "Go."]).run().exits(2).stderr_has("price of compatible/mock is unknown");
    world.config("[model]\ncontext_tokens = 9000000\nprice = { input = 2, output = 2 }\n");
    for (limit, value, reason, requests) in
        [("--max-steps", "2", "max_steps", 2), ("--max-cost", "5", "max_cost", 2 + 3)]
    {
        world.grinta(["run", limit, value, "Go."]).run().exits(1).stderr_has("limit");
        let session = world.latest_session().show();
        assert_eq!((&session["state"], &session["reason"]), (&json!("stopped"), &json!(reason)));
        assert_eq!((&session["outstanding"], model.request_count()), (&json!(0), requests));
    }
}

#[test]
fn reads_run_together_and_are_cleared_by_time_out_latest_first_or_all_at_once() {
    let world = world!();
    let brief = json!({"command": "sleep 300", "timeout_seconds": 0.2});
    let calls = Reply::call("shell", brief).and_shell("sleep 301").and_shell("sleep 302").and_shell("touch after");
    let _model = world.script([calls]);
    let session = world.start(["Go."]);
    let first = world.wait_for_process("sleep 301");
    let latest = world.wait_for_process("sleep 302");
    session.wait_for_event("call_finished");
    session.grinta("interrupt").args(["--call"]).ok();
    session.wait_for_event_where("call_finished", |call| call["action"] == 3);
    assert!(first.is_alive() && !latest.is_alive());
    session.grinta("stop").ok();
    let fields = |line: &Value| json!([line["pending_action_id"], line["clear_reason"], line["outstanding_count"]]);
    let cleared: Value = logged(&session, "PENDING_ACTION_CLEARED").iter().map(fields).collect();
    assert_eq!(cleared, json!([[1, "timeout", 3], [3, "cancelled", 2], [4, "stop", 1], [2, "stop", 0]]));
    assert!(!world.path("after").exists());
}

#[test]
fn the_drain_barrier_gives_up_on_a_job_and_the_job_outlives_compaction() {
    let world = world!();
    world.config("[guards]\ndrain_ms = 50\n");
    let model = world.script([
        Reply::call("shell", json!({"command": "sleep 300", "background": true})),
        Reply::shell("ls").and_shell("pwd"),
        Reply::text("Done."),
        Reply::text("A summary."),
        Reply::text("Done again."),
    ]);
    let session = world.start(["--keep-alive", "Go."]);
    session.wait().exits(0);
    assert_eq!(logged(&session, "DRAIN_STEP_BARRIER_TIMEOUT").len(), 1);
    let job = world.wait_for_process("sleep 300");
    session.grinta("compact").ok();
    session.send("More.");
    session.wait().exits(0).stdout_has("Done again.");
    assert!(job.is_alive() && model.request(4).text.contains("Job 1 is still running: sleep 300"));
}

#[test]
fn the_gate_holds_nothing_that_is_not_blind() {
    let write_test = || Reply::call("write_file", json!({"path": "test_n.sh", "content": "grep -q 1 n || exit 1"}));
    let red = || Reply::shell("sh test_n.sh");
    let fix_after_a_red_test = vec![read("n"), write_test(), red(), edit(0, 1)];
    let only_a_red_test = vec![write_test(), red()];
    let check_that_cannot_start = vec![edit(0, 1), Reply::shell("./check.sh"), edit(1, 2)];
    for (steps, content) in [(fix_after_a_red_test, "1"), (only_a_red_test, "0"), (check_that_cannot_start, "2")] {
        let world = world!();
        world.write("n", "0");
        let _model = world.script(steps.into_iter().chain([Reply::text("Done.")]));
        world.grinta(["run", "Go."]).ok().stdout_has("Done.");
        assert_eq!(world.read("n"), content);
        assert!(world.latest_session().events_of("model_failed").is_empty());
    }
}
