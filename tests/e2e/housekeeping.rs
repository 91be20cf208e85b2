//! `grinta prune` and `grinta rm`, and the notify command.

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
fn rm_deletes_what_a_sandbox_has_kept_even_if_a_build_made_that_read_only() {
    let world = world!();
    let temp = world.root().join("temp");
    world.set_env("TMPDIR", &temp);
    // Root deletes everything unless it gives that up.
    let is_root = nix::unistd::geteuid().is_root();
    let wrapper = if is_root { &["setpriv", "--bounding-set=-dac_override"][..] } else { &["env"] };
    std::fs::create_dir(&temp).unwrap();
    let _daemon = world.grintad(["serve"]).under(wrapper.iter().copied()).serving();
    let _model = world.script([Reply::text("done")]);
    let session = world.start(["task"]);
    session.wait().exits(0);

    // These are the sandbox's own `/tmp`, which is named after the vault, and its home for cargo.
    let fill = r#"vault=$(basename "$0"/grinta-*/*.environment .environment)
        for kept in "$TMPDIR/grinta-$(id -u)-$vault" "$1/sandbox/cargo"; do
            (umask 77; mkdir -p "$kept/cache") && touch "$kept/cache/file" && chmod -w "$kept/cache" || exit
        done"#;
    world.sh(fill).args([world.runtime_dir(), &session.directory()]).ok();
    session.grinta("rm").ok();
    let left = (session.directory().exists(), std::fs::read_dir(&temp).unwrap().count());
    assert_eq!(left, (false, 0));
}

#[test]
fn rm_keeps_lost_events_beside_those_of_an_earlier_session_with_the_same_id() {
    let world = world!();
    let _model = world.script([Reply::text("done")]);
    let session = world.start(["task"]);
    session.wait().exits(0);
    let kept = |ending: &str| world.state_dir.join(format!("quarantine/lost_events-{}{ending}/events", session.id));
    world.write(kept(""), "earlier");
    world.write(session.directory().join("lost_events/events"), "later");

    session.grinta("rm").ok();
    assert_eq!([world.read(kept("")), world.read(kept("-2"))], ["earlier", "later"]);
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
