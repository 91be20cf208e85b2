//! `grinta prune`, and the notify command.

use grinta_harness::model::Reply;
use grinta_harness::{wait_for, world};
use serde_json::Value;

#[test]
fn prune_takes_old_sessions_with_their_checkpoints_and_a_dry_run_takes_nothing() {
    let world = world!();
    let _model = world.respond(|request| match (request.last_user_message(), request.step()) {
        ("job", 0) => Reply::shell("sleep 300 &"),
        _ => Reply::text("done"),
    });
    let mut random = fastrand::Rng::with_seed(1);
    world.write("old/data", std::iter::repeat_with(|| random.u8(..)).take(300_000).collect::<Vec<_>>());
    world.write("busy/file", "");
    let old = world.start(["-C", "old", "old"]);
    let busy = world.start(["-C", "busy", "--keep-alive", "job"]);
    old.wait().exits(0);
    busy.wait().exits(0);
    let kilobytes =
        || world.sh("du -sk checkpoints | cut -f1").dir(&world.state_dir).ok().stdout.trim().parse::<u64>().unwrap();
    assert!(kilobytes() > 290);

    assert_eq!(world.grinta(["prune"]).json()["sessions"], serde_json::json!([]));
    world.grinta(["prune", "--older-than", "0s", "--dry-run"]).ok().stdout_has(&old.id).stderr_has("would remove 1");
    assert!(old.journal().exists());
    world.grinta(["prune", "--older-than", "0s"]).ok().stdout_has(&old.id);
    assert!(!old.directory().exists() && busy.journal().exists() && world.path("old/data").exists());
    grinta_harness::wait_until("the checkpoints to go", || kilobytes() < 200);
    world.grinta(["prune", "--older-than", "30"]).run().exits(2).stderr_has("such as 12h");
}

#[test]
fn the_notify_command_reads_the_event_when_a_person_is_needed_and_at_the_end() {
    let world = world!();
    let log = world.root().join("notified");
    world.config(&format!("[notify]\ncommand = [\"sh\", \"-c\", \"cat >>{}; exit 9\"]\n", log.display()));
    let _model = world.script([Reply::shell("touch '$(file)'"), Reply::text("done")]);
    let session = world.start(["--autonomy", "conservative", "--name", "watched", "a task"]);
    let notification = |number: usize| {
        let read = || serde_json::from_str::<Value>(std::fs::read_to_string(&log).ok()?.lines().nth(number)?).ok();
        wait_for("a notification", read)
    };

    let asked = notification(0);
    assert_eq!([&asked["type"], &asked["name"], &asked["title"]], ["approval_requested", "watched", "touch '$(file)'"]);
    assert_eq!(asked["session"], session.id);
    session.grinta("approve").ok();
    session.wait().exits(0);
    assert_eq!([&notification(1)["type"], &notification(1)["answer"]], ["turn_ended", "done"]);
    wait_for("the failure in the log", || session.log().into_iter().find(|line| line["message"] == "NOTIFY_FAILED"));
}

#[test]
fn the_notify_command_runs_for_a_plain_command_too() {
    let world = world!();
    let log = world.root().join("notified");
    world.config(&format!("[notify]\ncommand = [\"sh\", \"-c\", \"cat >{}\"]\n", log.display()));
    world.grinta(["exec", "--name", "build", "--", "sh", "-c", "exit 7"]).run().exits(7);

    let event: Value = wait_for("a notification", || serde_json::from_slice(&std::fs::read(&log).ok()?).ok());
    assert_eq!([&event["type"], &event["name"]], ["turn_ended", "build"]);
    assert_eq!(event["exit_code"], 7);
}
