//! A shutdown leaves no process, and the turn goes on at the next start.

use grinta_harness::model::Reply;
use grinta_harness::{Running, Signal, World, world};

/// Neither it nor its escaped job heeds anything but SIGKILL.
const STUCK: &str = "trap '' TERM INT HUP; echo ran >>runs
(setsid sh -c 'echo $$ >job.pid; exec sleep 300' >/dev/null 2>&1 &); echo $$ >call.pid; exec sleep 301";

fn check(shut_down: impl FnOnce(&World, &Running)) {
    let world = world!();
    let model = world.script([Reply::shell(STUCK), Reply::text("done")]);
    let mut daemon = world.serve();
    let session = world.start(["task"]);
    let tree = ["call.pid", "job.pid"].map(|file| world.wait_for_pid(file));

    shut_down(&world, &daemon);

    daemon.wait().exits(0);
    assert!(!tree.iter().any(|process| process.is_alive()));
    world.wait_for_no_processes();
    assert_eq!(world.grintad(["reap-lineage"]).ok().json()["verified"], true);
    assert_eq!(model.request_count(), 1);

    session.wait().exits(0).stdout_has("done");
    assert!(model.request(1).last_result().text.contains("interrupted"));
    assert_eq!((session.show()["attempt"].as_u64(), world.read("runs").as_str()), (Some(1), "ran\n"));
    assert!(!session.directory().join("lost_events").exists());
}

#[test]
fn sigterm_ends_a_stuck_tool_and_spends_no_attempt() {
    check(|_, daemon| daemon.signal(Signal::TERM));
}

#[test]
fn sigint_ends_a_stuck_tool_and_spends_no_attempt() {
    check(|_, daemon| daemon.signal(Signal::INT));
}

#[test]
fn daemon_stop_returns_only_once_the_daemon_is_gone() {
    check(|world, daemon| {
        world.grinta(["daemon", "stop"]).ok();
        assert!(!daemon.is_alive());
    });
}

#[test]
fn a_follower_neither_holds_up_a_stop_nor_undoes_it() {
    let world = world!();
    let model = world.script([Reply::silent(), Reply::text("done")]);
    let mut client = world.grinta(["run", "task"]).spawn();
    model.request(0);

    world.grinta(["daemon", "stop"]).ok();
    client.wait_for_stderr("the daemon is gone");
    grinta_harness::wait_until("the client alone", || world.processes().len() == 1);

    world.grinta(["daemon", "start"]).ok();
    client.wait().exits(0).stdout_has("done");
}

#[test]
fn a_restart_replaces_the_daemon_and_the_turn_goes_on() {
    let world = world!();
    let model = world.script([Reply::silent(), Reply::text("done")]);
    let session = world.start(["task"]);
    model.request(0);
    let old = world.daemon();

    assert_ne!(world.grinta(["daemon", "restart"]).json()["pid"], old.pid);

    assert!(!old.is_alive());
    session.wait().exits(0).stdout_has("done");
    assert_eq!(session.show()["attempt"], 1);
}

#[test]
fn a_daemon_that_dies_in_a_stop_is_not_said_to_have_stopped_and_the_stop_can_be_repeated() {
    let world = world!();
    let point = runner_core::crash::Point::LineageProved.name();
    // Only this daemon dies there. The one that is started in its place does not get the variable.
    world.grinta(["daemon", "start"]).env(runner_core::crash::VARIABLE, point).ok();
    world.grinta(["exec", "--detach", "--", "sleep", "300"]).ok();
    world.wait_for_process("sleep 300");

    world.grinta(["daemon", "stop"]).run().exits(4).stderr_has("repeat `grinta daemon stop`");
    grinta_harness::wait_until("the next daemon", || world.grinta(["daemon", "status"]).run().code == 0);
    world.grinta(["daemon", "stop"]).ok();
    world.assert_no_payloads();
}
