//! `grinta daemon restart`: work goes on under the new daemon, and no attempt is spent.

use grinta_harness::model::{Hold, Reply};
use grinta_harness::{Session, World, wait_until, world};
use serde_json::json;

/// Runs until the test lets it go.
const WAITS: &str = "echo before; echo $$ >pid; until [ -e go ]; do sleep 0.02; done; echo after; exit 7";

fn restart(world: &World) {
    let started = || world.grinta(["daemon", "status"]).json()["started_ms"].clone();
    let before = started();
    world.grinta(["daemon", "restart"]).ok();
    assert_ne!(started(), before);
}

#[track_caller]
fn assert_no_loss(session: &Session) {
    assert_eq!(session.show()["attempt"], 1);
    assert!(session.events_of("runner_lost").is_empty());
}

#[test]
fn a_command_and_a_job_go_on_and_deliver_their_real_results() {
    let world = world!();
    let job =
        json!({"command": "echo $$ >job; until [ -e end ]; do sleep 0.02; done; echo bye; exit 3", "background": true});
    let wait = Reply::shell("touch end").and_call("job", json!({"action": "wait", "id": 1}));
    let model = world.script([
        Reply::call("shell", job),
        Reply::shell(WAITS).and_shell("echo next"),
        wait,
        Reply::text("done"),
    ]);
    let mut client = world.grinta(["run", "a task"]).spawn();
    let processes = [world.wait_for_pid("job"), world.wait_for_pid("pid")];
    restart(&world);
    restart(&world);
    assert!(processes.iter().all(|process| process.is_alive()));
    world.write("go", "");

    client.wait().exits(0).stdout_has("done");
    let request = model.request(3);
    let results: Vec<_> = request.results().iter().map(|result| result.text.as_str()).collect();
    assert_eq!(results[1..3], ["before\nafter\n[exit code 7]", "next\n[exit code 0]"]);
    assert!(results[4].contains("exit code 3") && results[4].contains("bye"), "{}", results[4]);
    assert_no_loss(&world.latest_session());
    world.assert_no_payloads();
}

#[test]
fn a_wait_for_a_job_ends_early_and_says_that_the_job_runs() {
    let world = world!();
    let job = Reply::call("shell", json!({"command": "sleep 300", "background": true}));
    let model = world.script([job, Reply::call("job", json!({"action": "wait", "id": 1})), Reply::text("done")]);
    let session = world.start(["a task"]);
    session.wait_for_event_where("call_started", |started| started["action"] == 2);
    restart(&world);
    session.wait().exits(0);
    assert_eq!(model.request(2).last_result().text, "Job 1 is running. No new output.");
}

#[test]
fn a_model_request_is_sent_again_and_an_approval_stays_open() {
    let world = world!();
    let hold = Hold::new();
    let model = world.script([Reply::text("lost").held(&hold), Reply::shell("echo ran >>count"), Reply::text("done")]);
    let session = world.start(["--autonomy", "conservative", "a task"]);
    hold.wait_until_reached();
    restart(&world);
    let asked = session.wait_for_state("awaiting_approval")["approval"].clone();
    restart(&world);
    assert_eq!(session.show()["approval"], asked);
    session.grinta("approve").ok();
    session.wait().exits(0);
    assert_eq!((model.request(0).body.clone(), world.read("count")), (model.request(1).body.clone(), "ran\n".into()));
    assert_no_loss(&session);
}

#[test]
fn an_idle_sessions_job_lives_on_with_its_lease_and_can_still_be_stopped() {
    let world = world!();
    let _model = world.script([Reply::shell("setsid sleep 300 & echo $! >pid"), Reply::text("done")]);
    let session = world.start(["--keep-alive", "a task"]);
    session.wait().exits(0);
    let job = world.wait_for_pid("pid");
    restart(&world);
    world.grinta(["run", "another"]).run().exits(5);
    assert!(job.is_alive());
    session.grinta("stop").ok();
    assert!(!job.is_alive());
}

#[test]
fn a_foreground_daemon_keeps_its_pid_and_leaves_no_zombie() {
    let world = world!();
    let _model = world.script([Reply::shell(WAITS), Reply::text("done")]);
    let daemon = world.serve();
    let session = world.start(["a task"]);
    let keeper = world.wait_for_pid("pid").parent;
    restart(&world);
    assert_eq!(world.daemon().pid, daemon.pid);
    world.write("go", "");
    session.wait().exits(0);
    assert_eq!(session.events_of("call_finished")[0]["exit_code"], 7);
    wait_until("the keeper to be waited for", || !std::path::Path::new(&format!("/proc/{keeper}")).exists());
}

#[test]
fn a_command_in_a_terminal_goes_on() {
    let world = world!();
    let session = world.session(world.grinta(["exec", "--detach", "--", "sh", "-c", WAITS]).ok().stdout.trim());
    let command = world.wait_for_pid("pid");
    restart(&world);
    assert!(command.is_alive());
    world.write("go", "");
    assert_eq!(session.wait_for_event("turn_ended")["exit_code"], 7);
    assert_no_loss(&session);
}

#[test]
fn after_a_crash_a_command_is_adopted_only_if_the_config_says_so() {
    for (running, status) in [("adopt", "failed"), ("reap", "interrupted")] {
        let world = world!();
        world.config(&format!("[recovery]\nrunning = {running:?}\n"));
        let _model = world.script([Reply::shell(WAITS), Reply::text("done")]);
        let daemon = world.serve();
        let session = world.start(["a task"]);
        world.wait_for_pid("pid");
        daemon.kill();
        let _daemon = world.serve();
        session.show();
        world.write("go", "");
        session.wait().exits(0);
        assert_eq!(session.events_of("call_finished")[0]["status"], status);
    }
}

#[test]
fn a_keeper_that_dies_between_daemons_leads_to_a_proof() {
    let world = world!();
    let _model = world.script([Reply::shell(WAITS), Reply::text("done")]);
    let session = world.start(["a task"]);
    let command = world.wait_for_pid("pid");
    let daemon = world.daemon();
    let shutdown = grinta_proto::v1::ShutdownRequest { handover: true };
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let channel = world.endpoint().connect().await.unwrap();
        grinta_proto::v1::daemon_client::DaemonClient::new(channel).shutdown(shutdown).await.unwrap();
    });
    daemon.wait_gone();
    grinta_harness::Process::find(command.parent).unwrap().kill();
    session.wait().exits(0);
    assert_eq!(session.events_of("call_finished")[0]["status"], "interrupted");
    assert!(!command.is_alive());
}
