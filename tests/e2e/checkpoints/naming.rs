//! What `diff` cannot see and `rewind` cannot restore is named, in text and in JSON, before anything changes.

use std::fs;

use grinta_harness::model::{Hold, Reply};
use grinta_harness::{Session, world};
use serde_json::{Value, json};

use super::{after, obedient};

/// Each path that a reply says it leaves out, with the kind of reason.
fn omitted(reply: &Value) -> Value {
    reply["omitted"].as_array().unwrap().iter().map(|one| json!([one["path"], one["reason"]])).collect()
}

#[track_caller]
fn assert_diff_doubts(session: &Session, doubt: &str) {
    let diff = session.grinta("diff").ok().stderr_has(doubt);
    assert!(!diff.stderr.contains("Nothing has changed"), "{}", diff.stderr);
    let json = session.grinta("diff").args(["--json"]).ok().json_lines();
    assert!(json[0]["warnings"].to_string().contains(doubt), "{json:?}");
}

#[test]
fn a_change_deep_in_an_ignored_directory_is_named_and_an_untouched_one_is_not() {
    let world = world!();
    world.sh("printf 'out/\\ndeps/\\n' >.gitignore; mkdir -p out/a/b deps/c; echo 1 >out/a/b/f; echo 1 >deps/c/f").ok();
    let _model = obedient(&world);
    let session = after(&world, "$ echo 2 >>out/a/b/f");

    assert_diff_doubts(&session, "so not shown: out (ignored)");
    assert_eq!(omitted(&session.grinta("diff").args(["--stat"]).json()), json!([["out", "changed"]]));
    assert_eq!(omitted(&session.grinta("rewind").args(["start", "--dry-run"]).json()), json!([["out", "changed"]]));
    let rewind = session.grinta("rewind").args(["start", "--yes"]).ok();
    assert_eq!(rewind.stderr.matches("left as it is: out (ignored)").count(), 1, "{}", rewind.stderr);
    assert!(!rewind.stdout.contains("No file differs"), "{}", rewind.stdout);
    rewind.stdout_has("to checkpoint 1, except for");
}

#[test]
fn a_directory_that_the_agent_made_and_ignored_is_named() {
    let world = world!();
    let _model = obedient(&world);
    let session = after(&world, "$ mkdir -p a/cache; echo 1 >a/cache/f; echo cache/ >.gitignore");

    let files = session.grinta("diff").args(["--json"]).ok().json_lines();
    assert_eq!(
        json!([files.len(), files[0]["path"], omitted(&files[0])]),
        json!([1, ".gitignore", [["a/cache", "new"]]])
    );
    let rewind = session.grinta("rewind").args(["start", "--yes"]).ok();
    let rewind = rewind.stderr_has("made since, and not held by checkpoints, so left as it is: a/cache (ignored)");
    assert!(!rewind.stdout.contains("move aside  a/"), "{}", rewind.stdout);
    assert_eq!(world.read("a/cache/f"), "1\n");
}

#[test]
fn a_change_that_a_patch_cannot_show_is_not_nothing() {
    let world = world!();
    let _model = obedient(&world);
    assert_diff_doubts(&after(&world, "$ mkdir empty"), "differs: empty/");
}

#[test]
fn a_held_file_that_has_grown_past_the_limit_is_not_called_the_same() {
    let world = world!();
    world.config("[checkpoints]\nmax_file_mib = 1");
    world.write("log", "small");
    let _model = obedient(&world);
    let diff = after(&world, "$ truncate -s 2M log").grinta("diff").ok().stderr_has("so not shown: log");
    assert!(!diff.stderr.contains("the same"), "{}", diff.stderr);
}

#[test]
fn heavy_data_is_cut_before_the_source_and_named() {
    for (limit, fill) in [
        ("max_total_mib = 1", "for n in $(seq 20); do truncate -s 64K data/$n; done"),
        ("max_files = 50", "for n in $(seq 47); do echo >data/$n; done"),
    ] {
        let world = world!();
        world.config(&format!("[checkpoints]\n{limit}"));
        world
            .sh(&format!("mkdir -p data src/deep; truncate -s 100K src/deep/lib.rs; echo 1 >src/main.rs; {fill}"))
            .ok();
        let _model = obedient(&world);
        let session = after(&world, "$ echo 2 >src/main.rs; rm src/deep/lib.rs; echo changed >>data/9");

        session.grinta("diff").ok().stdout_has("-1\n+2").stderr_has("so not shown: data").stderr_has("past the limit");
        session.grinta("rewind").args(["start", "--yes"]).ok().stderr_has("so left as it is: data");
        assert_eq!(world.read("src/main.rs"), "1\n", "{limit}");
        assert!(world.path("src/deep/lib.rs").exists(), "{limit}");
    }
}

#[test]
fn after_a_failed_first_checkpoint_start_is_said_not_to_be_the_start() {
    let world = world!();
    let hold = Hold::new();
    let obstacle = world.write(world.state_dir.join("checkpoints"), "a file where the stores belong");
    let _model = world.script([Reply::shell("touch unseen"), Reply::text("done").held(&hold)]);
    let session = world.start(["--autonomy", "full", "work"]);
    session.wait_for_state("awaiting_approval");
    session.grinta("approve").ok();
    hold.wait_until_reached();
    session.grinta("diff").run().exits(2).stderr_has("none could be taken");
    fs::remove_file(obstacle).unwrap();
    hold.release();
    session.wait().exits(0);

    let doubt = "`start` is not the start";
    assert_diff_doubts(&session, doubt);
    session.grinta("checkpoints").ok().stderr_has(doubt);
    session.grinta("rewind").args(["start", "--yes"]).ok().stderr_has(doubt);
    assert!(session.grinta("rewind").args(["start", "--yes"]).json()["warnings"].to_string().contains(doubt));
}
