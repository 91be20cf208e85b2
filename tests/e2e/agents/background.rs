//! An agent's background commands are jobs, and what it does with no prompt is judged and journalled.

use grinta_harness::World;

use super::{configured, members, prompts, release, start, starts, wait_for_notice};

/// An agent whose script can leave a command running with `background COMMAND`.
fn with_terminal(script: &str, keys: &str) -> World {
    configured(
        &format!(r#"background() {{ request terminal/create "\"command\":\"$1\""; }}; handshake; {script}"#),
        keys,
    )
}

#[test]
fn the_turn_waits_for_a_job_and_the_agent_hears_how_it_ended() {
    let world = with_terminal(
        "background 'until [ -e ~/go ]; do sleep 0.05; done; exit 3'; finish Waiting.; hear; finish Done.; hear",
        "",
    );
    let session = start(&world, &["--autonomy", "full"]);
    wait_for_notice(&session, "waits up to 2 minutes for job 1");
    assert_eq!(session.show()["state"], "running");
    assert_eq!(session.show()["jobs"][0]["job"], 1);

    release(&world, "go");
    assert_eq!(session.wait().exits(0).stdout, "Done.\n");
    assert_eq!(members(&session, "job_ended", "exit_code"), [3]);
    assert!(prompts(&world)[1].contains("has ended, with exit code 3"));
}

#[test]
fn a_server_that_keeps_talking_holds_the_turn_up_once_and_is_then_stopped() {
    let script = "background 'while :; do echo up; sleep 0.1; done'; finish Serving.; hear; finish Done.; hear";
    let world = with_terminal(script, "job_wait_seconds = 1");
    let run = world.grinta(["run", "--agent", "fake", "--autonomy", "full", "the task"]).ok();
    run.stdout_has("Done.").stderr_has("will be stopped");
    assert!(prompts(&world)[1].contains("Still running"));
    world.assert_no_payloads();
}

#[test]
fn a_session_that_is_kept_alive_keeps_its_server_and_later_turns_do_not_wait_for_it() {
    let world =
        with_terminal("background 'sleep 300'; finish Serving.; hear; finish Again.; hear", "job_wait_seconds = 1");
    let session = start(&world, &["--keep-alive"]);
    session.wait().exits(0).stdout_has("Serving.");
    session.send("a later task");
    session.wait().exits(0).stdout_has("Again.");
    assert!(world.wait_for_process("sleep 300").is_alive());
    let notices = members(&session, "notice", "text");
    assert_eq!(notices.iter().filter(|text| text.as_str().unwrap().contains("waits up to")).count(), 1);
}

#[test]
fn an_interrupt_during_the_wait_stops_the_job() {
    let world = with_terminal("background 'sleep 300'; finish Waiting.; hear", "");
    let session = start(&world, &["--keep-alive"]);
    wait_for_notice(&session, "waits up to");
    session.grinta("interrupt").ok();
    world.assert_no_payloads();
    assert_eq!(members(&session, "job_ended", "job"), [1]);
}

#[test]
fn work_between_turns_gets_a_turn_with_its_approvals_and_checkpoints() {
    let world = configured("handshake; finish First.; await go; run 'touch late'; say Later.; hear", "");
    let session = start(&world, &["--keep-alive", "--autonomy", "conservative"]);
    session.wait().exits(0).stdout_has("First.");
    world.grinta(["daemon", "restart"]).ok();
    release(&world, "go");
    session.wait_for_state("awaiting_approval");
    assert!(!world.path("late").exists());

    session.grinta("approve").ok();
    session.wait().exits(0).stdout_has("Later.");
    assert_eq!(session.show()["turns"], 2);
    assert_eq!(starts(&world), 1);
    assert!(world.path("late").exists());
    session.grinta("rewind").args(["start", "--yes"]).ok();
    assert!(!world.path("late").exists());
}
