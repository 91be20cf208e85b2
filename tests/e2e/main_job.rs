//! The main job: a session that does real work, and survives its client and its daemon.

use grinta_harness::model::{Hold, ModelServer, Reply};
use grinta_harness::{Process, World, assert_gapless, world};
use serde_json::{Value, json};

/// Leaves a job that has escaped its parent and its terminal session, and never returns.
const ESCAPE: &str = "echo ran >>runs; (nohup setsid sh -c 'echo $$ >job.pid; exec sleep 300' >/dev/null 2>&1 &)
echo before the crash; echo $$ >call.pid; exec sleep 301";

fn escaped(world: &World) -> [Process; 2] {
    ["call.pid", "job.pid"].map(|file| world.wait_for_pid(file))
}

fn position(events: &[Value], kind: &str) -> usize {
    events.iter().position(|event| event["type"] == kind).unwrap_or_else(|| panic!("no {kind} in {events:#?}"))
}

#[test]
fn run_starts_a_daemon_and_the_agent_makes_the_tests_pass() {
    let world = world!();
    world.write("AGENTS.md", "Always run test.sh before you finish.\n");
    world.write("add.sh", "echo $(($1 - $2))\n");
    world.write("test.sh", "[ \"$(sh add.sh 2 3)\" = 5 ] && echo PASS || { echo FAIL; exit 1; }\n");
    let model = ModelServer::start([
        Reply::text("Let me run them.").and_shell("sh test.sh"),
        Reply::call("read_file", json!({"path": "add.sh"})),
        Reply::call("edit_file", json!({"path": "add.sh", "old_text": "$1 - $2", "new_text": "$1 + $2"})),
        Reply::shell("sh test.sh"),
        Reply::text("The tests pass."),
    ]);

    let run = world.grinta(["run", "--model", "compatible/m", "--base-url", &model.url(), "make the tests pass"]).ok();

    assert_eq!(run.stdout, "The tests pass.\n");
    assert!(!run.stderr.contains("The tests pass.") && !run.stderr.contains(['\x1b', '\r']), "{run}");
    run.stderr_has("Let me run them.").stderr_has("✗ shell sh test.sh (exit 1").stderr_has("✓ edit_file add.sh");
    world.sh("sh test.sh").ok();
    let last = model.request(4);
    assert!(last.system().contains("Always run test.sh") && last.system().contains(world.workspace.to_str().unwrap()));
    assert_eq!(last.user_messages(), ["make the tests pass"]);
    for (result, expected) in last.results().iter().zip(["FAIL", "$1 - $2", "add.sh", "PASS"]) {
        assert!(result.text.contains(expected), "{result:?}");
    }
    assert_eq!(world.latest_session().show()["state"], "finished");
    world.assert_no_payloads();
}

#[test]
fn the_session_outlives_its_client_and_a_follower_resumes_with_nothing_missing_or_doubled() {
    let world = world!();
    let hold = Hold::new();
    let _model = world.script([Reply::shell("echo one"), Reply::shell("echo two").paused(&hold), Reply::text("done")]);
    let mut client = world.grinta(["run", "--json", "a task"]).spawn();
    hold.wait_until_reached();
    client.wait_for_stdout("call_finished");
    client.kill();
    let mut seen = client.json_lines();

    let session = world.latest_session();
    let next = (seen.len() + 1).to_string();
    let mut follower = session.grinta("events").args(["--follow", "--json", "--from", &next]).spawn();
    hold.release();
    follower.wait_for_stdout("turn_ended");

    session.wait().exits(0).stdout_has("done");
    seen.extend(follower.json_lines());
    assert_eq!(seen, session.events());
}

#[test]
fn reap_lineage_stops_the_tree_that_a_killed_daemon_left() {
    let world = world!();
    let _model = world.script([Reply::shell(ESCAPE), Reply::text("done")]);
    let daemon = world.serve();
    let session = world.start(["a task"]);
    let tree = escaped(&world);
    let bystander = world.sh("exec sleep 300").spawn();
    daemon.kill();
    assert!(tree.iter().all(Process::is_alive));

    let report = world.grintad(["reap-lineage"]).ok().json();

    assert_eq!((&report["verified"], &report["remaining"]), (&json!(true), &json!([])), "{report}");
    assert!(!tree.iter().any(Process::is_alive) && bystander.is_alive());
    bystander.kill();
    world.wait_for_no_processes();
    world.serve();
    session.wait().exits(0).stdout_has("done");
    assert_eq!(world.read("runs"), "ran\n");
}

#[test]
fn a_restarted_daemon_reaps_tells_the_model_and_finishes_while_the_client_waits() {
    let world = world!();
    let hold = Hold::new();
    let model = world.script([Reply::shell(ESCAPE), Reply::text("done").held(&hold)]);
    let daemon = world.serve();
    let mut client = world.grinta(["run", "a task"]).spawn();
    let tree = escaped(&world);
    let session = world.latest_session();
    let mut follower = session.grinta("events").args(["--follow", "--json"]).spawn();
    follower.wait_for_stdout("call_started");

    daemon.kill();
    client.wait_for_stderr("the daemon is gone");
    follower.wait_for_stderr("the daemon is gone");
    world.grinta(["daemon", "status"]).run().exits(1);
    world.serve();

    hold.wait_until_reached();
    assert!(!tree.iter().any(Process::is_alive), "the model was asked again before the old tree was gone");
    let told = model.request(1).last_result().text.clone();
    assert!(told.contains("interrupted") && told.contains("before the crash"), "{told}");
    hold.release();

    let run = client.wait().exits(0);
    assert_eq!(run.stdout, "done\n");
    run.stderr_has("the daemon died").stderr_has("sleep 300").stderr_has("none is left").stderr_has("attempt 2 of 3");
    assert_eq!(world.read("runs"), "ran\n");
    follower.wait_for_stdout("turn_ended");
    let events = follower.json_lines();
    assert_gapless(&events);
    assert!(["runner_lost", "proof_obtained", "resumed", "turn_ended"].map(|kind| position(&events, kind)).is_sorted());
}

#[test]
fn a_daemon_that_a_client_started_comes_back_by_itself() {
    let world = world!();
    let _model = world.script([Reply::shell(ESCAPE), Reply::text("done")]);
    let mut client = world.grinta(["run", "a task"]).spawn();
    let tree = escaped(&world);

    world.daemon().kill();

    client.wait().exits(0).stdout_has("done");
    assert!(!tree.iter().any(Process::is_alive));
}

#[test]
fn a_message_sent_during_a_turn_reaches_the_model_at_its_next_step() {
    let world = world!();
    let hold = Hold::new();
    let model = world.script([Reply::shell("true").held(&hold), Reply::text("done")]);
    let session = world.start(["first"]);
    hold.wait_until_reached();
    session.send("second");
    hold.release();

    session.wait().exits(0);
    assert_eq!(model.request(1).user_messages(), ["first", "second"]);
    assert_eq!(session.show()["turns"], 1);
}

#[test]
fn the_drill_passes_and_leaves_nothing() {
    let world = world!();
    world.config("this would be an error, if the drill read it");
    let drill = world.grinta(["drill"]).env("TMPDIR", &world.workspace).ok();

    drill.stdout_has("recorded").stdout_has("orphans").stdout_has("proof").stdout_has("The drill passed.");
    world.wait_for_no_processes();
    assert_eq!(world.workspace.read_dir().unwrap().count(), 0);
    assert!(!world.state_dir.exists());
}

#[test]
fn the_drill_fails_when_an_observation_does() {
    let world = world!();
    // With this `setsid` the server is dead by the time that the drill looks.
    let sabotage = world.write_program("bin/setsid", "#!/bin/sh\ntrue & wait; echo $! >server.pid\n");
    let path = format!("{}:/usr/bin:/bin", sabotage.parent().unwrap().display());

    let drill = world.grinta(["drill"]).env("TMPDIR", &world.workspace).env("PATH", path).run();

    drill.exits(1).stdout_has("✗ the build").stderr_has("the drill failed");
    world.wait_for_no_processes();
}
