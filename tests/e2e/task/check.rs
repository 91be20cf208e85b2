//! A turn finishes only once its check passes.

use grinta_harness::model::Reply;
use grinta_harness::world;
use serde_json::json;

use super::{run, start, verdicts, worker};

/// It prints `expected 2, got 3`, which a client that only quotes the command does not show.
const NEEDS_FIX: &str = "test -e fixed || { echo expected 2, got $((1 + 2)); exit 7; }";
const HANGS: &str = "echo begun; sleep 300 & echo $! >~/child; wait";

#[test]
fn a_failure_goes_back_to_the_model_until_the_check_passes() {
    let world = world!();
    let model = worker(&world, &["true", "touch fixed"]);
    let output = run(&world, &["--check", NEEDS_FIX]).ok().stdout_has("All tests pass.");
    output.stderr_has("✗ check failed (exit 7").stderr_has("expected 2, got 3").stderr_has("✓ check passed");

    let told = model.request(2).last_user_message().to_owned();
    assert!(told.contains("exit code 7") && told.contains("<output>\nexpected 2, got 3"), "{told}");
    let session = world.latest_session();
    assert_eq!(verdicts(&session), ["failed", "passed"]);
    let check = &session.show()["check"];
    assert_eq!([&check["state"], &check["last"]["attempt"]], [&json!("passed"), &json!(2)]);
    let saved = session.events_of("checkpoint_taken");
    assert_eq!(
        saved.iter().rfind(|taken| taken["label"] == "before the check").unwrap()["number"],
        check["last"]["checkpoint"]
    );
    session.grinta("show").ok().stdout_has("passed on checkpoint");
    session.grinta("export").ok().stdout_has("Check, attempt 1 of 3: failed").stdout_has("expected 2, got 3");
}

#[test]
fn the_last_failure_fails_the_turn_and_a_retry_has_all_the_attempts_again() {
    let world = world!();
    let model = worker(&world, &["true", "true", "true", "touch fixed"]);
    let output = run(&world, &["--check", NEEDS_FIX, "--check-attempts", "2"]).run().exits(1);
    assert_eq!(output.stderr_has("failed with exit code 7 (attempt 2 of 2)").stdout, "");
    let session = world.latest_session();
    let shown = session.show();
    assert_eq!([&shown["reason"], &shown["check"]["state"]], ["check_failed", "failed"]);
    assert_eq!(model.request_count(), 4);
    session.grinta("show").ok().stdout_has("output:\nexpected 2, got 3");

    session.grinta("retry").ok();
    session.wait().exits(0);
    assert_eq!(verdicts(&session), ["failed", "failed", "failed", "passed"]);
}

#[test]
fn a_check_that_can_never_pass_costs_no_request_or_no_attempt() {
    let world = world!();
    let model = worker(&world, &["true"]);
    for (check, cause) in
        [("CI=1 no-such-runner --all", "no-such-runner: command not found"), ("if true", "syntax error")]
    {
        run(&world, &["--check", check]).run().exits(1).stderr_has(cause);
        assert_eq!(world.latest_session().show()["reason"], "check_failed");
    }
    assert_eq!(model.request_count(), 0);

    for check in ["./not-written.sh", "true && no-such-runner"] {
        run(&world, &["--check", check]).run().exits(1).stderr_has("could not be run");
        assert_eq!(verdicts(&world.latest_session()), ["not_runnable"]);
    }
    // This program is the agent's to write.
    run(&world, &["--check", "true && ./built"]).run().exits(1);
    assert_eq!(verdicts(&world.latest_session()), ["failed"; 3]);
}

#[test]
fn a_check_that_hangs_is_stopped_with_all_that_it_started() {
    let world = world!();
    let _model = worker(&world, &["true"]);
    let options = ["--check", HANGS, "--check-timeout", "1s", "--check-attempts", "1", "--keep-alive"];
    run(&world, &options).run().exits(1).stderr_has("timed out").stderr_has("--check-timeout");
    assert_eq!(verdicts(&world.latest_session()), ["timed_out"]);
    world.assert_no_payloads();

    run(&world, &["--check", "setsid sleep 300 & true", "--keep-alive"]).ok();
    world.assert_no_payloads();
}

#[test]
fn an_interrupt_or_a_stop_ends_the_check_with_no_result() {
    for (command, code) in [("interrupt", 130), ("stop", 1)] {
        let world = world!();
        let _model = worker(&world, &["true"]);
        let session = start(&world, &["--check", HANGS, "--keep-alive"]);
        let child = world.wait_for_pid(world.home.join("child"));
        let shown = session.show();
        assert_eq!([&shown["reason"], &shown["check"]["state"]], ["checking", "running"]);

        session.grinta(command).ok();
        assert!(!child.is_alive());
        session.wait().exits(code);
        assert_eq!(session.show()["check"]["state"], "not_run");
    }
}

#[test]
fn a_message_during_the_check_is_answered_and_checked_too() {
    for (options, expected) in [(&[][..], 2), (&["--interrupt"][..], 1)] {
        let world = world!();
        let _model = worker(&world, &["true", "touch more ~/go"]);
        let session = start(&world, &["--check", "touch ~/began; until test -e ~/go; do sleep 0.05; done"]);
        world.wait_for_file(world.home.join("began"));
        session.grinta("send").args(options).args(["one more thing"]).ok();
        if options.is_empty() {
            world.write(world.home.join("go"), "");
        }
        session.wait().exits(0);
        assert!(world.path("more").exists());
        assert_eq!(verdicts(&session), vec!["passed"; expected]);
    }
}

#[test]
fn jobs_are_gone_before_the_check_begins() {
    let world = world!();
    let _model = world.respond(|request| match request.step() {
        0 => Reply::shell("sleep 300 & echo $! >~/job"),
        _ => Reply::text("done"),
    });
    run(&world, &["--check", "test -s ~/job && ! kill -0 $(cat ~/job)", "--check-attempts", "1"]).ok();
}

#[test]
fn the_output_is_bounded_and_no_secret_is_stored() {
    const KEY: &str = "fake-7c1d09e4b2a85f36";
    let world = world!();
    world.set_env("FAKE_API_KEY", KEY);
    let model = worker(&world, &["true"]);
    let check = format!("seq 200000; echo {KEY} | tee ~/given; false");
    run(&world, &["--check", &check, "--check-attempts", "2"]).run().exits(1);

    assert_eq!(world.read(world.home.join("given")).trim(), KEY);
    let told = model.request(2).last_user_message().to_owned();
    assert!(told.len() < 32 << 10 && told.contains("200000\n[masked:FAKE_API_KEY]"));
    assert!(!world.read(world.latest_session().journal()).contains(KEY));
}

#[test]
fn a_workspace_names_programs_only_once_it_is_trusted() {
    let world = world!();
    let _model = worker(&world, &["true"]);
    world.write(
        ".grinta.toml",
        "task.check = 'touch ~/ran; false'\ntask.check_attempts = 1\nworktree.setup = 'touch ~/ran'\n",
    );
    world.commit_all();
    run(&world, &["--worktree"]).ok().stderr_has("task.check").stderr_has("worktree.setup");
    assert!(!world.home.join("ran").exists());

    world.grinta(["trust", "--yes"]).ok();
    run(&world, &[]).run().exits(1);
    run(&world, &["--check", ""]).ok();
    run(&world, &["--check", "", "--check-attempts", "2"]).run().exits(2).stderr_has("need a check");
}
