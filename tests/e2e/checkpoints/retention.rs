//! Retention keeps what a person would return to, works within a turn, and goes by each session's own limits.

use grinta_harness::model::{Hold, Reply};
use grinta_harness::{wait_until, world};
use serde_json::json;

use super::{after, listed, obedient, pack};

#[test]
fn a_long_turn_keeps_its_start_and_the_original_of_an_ignored_file() {
    let world = world!();
    world.config("[checkpoints]\nkeep = 5");
    world.sh("echo vendor/ >.gitignore; mkdir vendor; echo original >vendor/lib").ok();
    let write = |path: &str, content: String| json!({"path": path, "content": content});
    let mut edits = Reply::call("read_file", json!({"path": "vendor/lib"}));
    edits = edits.and_call("write_file", write("vendor/lib", "patched".into()));
    for step in 0..30 {
        edits = edits.and_shell(format!("echo {step} >notes"));
    }
    let _model = world.script([Reply::shell("echo agent >notes"), Reply::text("done"), edits, Reply::text("done")]);
    let session = after(&world, "first");
    world.write("notes", "by hand");
    session.send("second");
    session.wait().exits(0);

    wait_until("the checkpoints between calls to go", || listed(&session).len() < 12);
    let (turn_start, _) = listed(&session).into_iter().rfind(|(_, label)| label == "turn start").unwrap();
    assert_eq!(world.read("vendor/lib"), "patched");
    let done = session.grinta("rewind").args([&turn_start.to_string(), "--yes"]).json();
    assert_eq!([world.read("notes"), world.read("vendor/lib")], ["by hand", "original\n"]);

    session.grinta("rewind").args([&done["undo"].to_string(), "--yes"]).ok();
    assert_eq!([world.read("notes"), world.read("vendor/lib")], ["29\n", "patched"]);
    session.grinta("rewind").args(["start", "--yes"]).ok();
    assert_eq!(world.read("vendor/lib"), "original\n");
}

#[test]
fn the_store_stays_near_its_limit_within_a_turn() {
    let world = world!();
    let hold = Hold::new();
    world.config("[checkpoints]\nmax_store_mib = 2");
    let build = |reply: Reply, step| reply.and_shell(format!("head -c 1000000 /dev/urandom >artefact # {step}"));
    let _model = world.script([(0..20).fold(Reply::empty(), build), Reply::text("done").held(&hold)]);
    let session = world.start(["--autonomy", "full", "build"]);
    hold.wait_until_reached();

    let bytes = pack(&world).metadata().unwrap().len();
    assert!(bytes < 4 << 20, "the store has {bytes} bytes");
    assert_eq!(session.events_of("checkpoint_taken").last().unwrap()["changed"], 1);
    hold.release();
    session.wait().exits(0);
    session.grinta("rewind").args(["start", "--yes"]).ok();
    assert!(!world.path("artefact").exists());
}

#[test]
fn one_sessions_limits_leave_the_others_checkpoints_alone() {
    let world = world!();
    let _model = obedient(&world);
    let patient = after(&world, "$ echo 1 >f $ head -c 1500000 /dev/urandom >f $ echo 3 >f");
    let kept = listed(&patient);

    world.config("[checkpoints]\nkeep = 1\nmax_store_mib = 1");
    let strict = after(&world, "$ echo 4 >f $ echo 5 >f $ echo 6 >f");
    wait_until("the strict session to be pruned", || listed(&strict).len() == 3);
    assert_eq!(listed(&patient), kept);
    patient.grinta("rewind").args(["3", "--yes"]).ok();
    assert_eq!(world.read("f"), "1\n");
}
