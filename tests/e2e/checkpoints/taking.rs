//! When checkpoints are taken, what they hold, and what happens when one fails or is damaged.

use std::fs::{self, File};

use grinta_harness::model::Reply;
use grinta_harness::world;

use super::{after, listed, obedient, pack};

#[test]
fn checkpoints_surround_a_turn_and_precede_what_may_write() {
    let world = world!();
    let _model = obedient(&world);
    let session = after(&world, "$ ls $ touch a b $ cat a");
    let labels: Vec<_> = listed(&session).into_iter().map(|(_, label)| label).collect();
    assert!(
        matches!(&labels[..], [start, touch, end] if start == "turn start" && touch.contains("touch a b") && end == "turn end"),
        "{labels:?}"
    );
    session.grinta("checkpoints").ok().stdout_has("1 (start)").stdout_has("2 files");

    let size = pack(&world).metadata().unwrap().len();
    session.send("$ touch a");
    session.wait().exits(0);
    assert_eq!((listed(&session).len(), pack(&world).metadata().unwrap().len()), (6, size));
}

#[test]
fn what_is_past_a_limit_is_named_and_left_alone() {
    let world = world!();
    let _model = obedient(&world);
    File::create(world.path("sparse")).unwrap().set_len(10 << 30).unwrap();
    let session = after(&world, "$ echo more >>sparse");
    let skipped = "sparse (larger than the limit on one file)";
    session.grinta("checkpoints").ok().stdout_has(skipped);
    let notices = session.events_of("notice");
    assert_eq!(notices.iter().filter(|notice| notice.to_string().contains(skipped)).count(), 1, "{notices:?}");
    session.grinta("rewind").args(["start", "--yes"]).ok();
    assert_eq!(world.path("sparse").metadata().unwrap().len(), (10 << 30) + 5);
}

#[test]
fn after_a_failed_checkpoint_a_destructive_command_needs_approval() {
    let world = world!();
    world.write("precious", "1");
    world.write(world.state_dir.join("checkpoints"), "a file where the stores belong");
    let _model = obedient(&world);
    world.grinta(["run", "$ cat precious $ rm precious"]).run().exits(3).stderr_has("no checkpoint was taken");
    let session = world.latest_session();
    assert!(session.wait_for_event("approval_requested").to_string().contains("cannot be undone"));
    assert!(world.path("precious").exists());

    session.grinta("stop").ok();
    fs::remove_file(world.state_dir.join("checkpoints")).unwrap();
    assert_eq!(listed(&session).iter().filter(|(_, label)| label != "turn end").count(), 0);
    session.grinta("rewind").args(["start", "--yes"]).run().exits(2).stderr_has("no checkpoint");
}

#[test]
fn a_turn_that_changes_or_deletes_many_files_is_warned_once_with_the_count() {
    let world = world!();
    let model = world.script([
        Reply::shell("touch $(seq 10)"),
        Reply::shell("touch 11 12"),
        Reply::shell("touch 13"),
        Reply::text("done"),
        Reply::shell("rm 1 2 3 4 5 6"),
        Reply::text("done"),
    ]);
    let run = world.grinta(["run", "--autonomy", "full", "work"]).ok().stderr_has("changed 12 files");
    assert_eq!(run.stderr.matches("has changed").count(), 1);
    let result = |request: usize| model.request(request).last_result().text.clone();
    assert!(!result(1).contains("has changed") && !result(3).contains("has changed"));
    assert!(result(2).contains("changed 12 files"), "{}", result(2));

    world.latest_session().send("again");
    assert!(result(5).contains("deleted 6"), "{}", result(5));
}

#[test]
fn retention_keeps_the_start_and_the_newest_and_removing_the_session_frees_the_store() {
    let world = world!();
    world.config("[checkpoints]\nkeep = 2");
    let _model = obedient(&world);
    let session = after(&world, "$ echo 1 >f $ echo 2 >f $ echo 3 >f $ echo 4 >f");
    let numbers = || listed(&session).into_iter().map(|(number, _)| number).collect::<Vec<_>>();
    grinta_harness::wait_until("old checkpoints to go", || numbers() == [1, 2, 5, 6]);
    session.grinta("rewind").args(["3", "--yes"]).run().exits(2).stderr_has("retention");
    session.grinta("rewind").args(["5", "--yes"]).ok();
    assert_eq!(world.read("f"), "3\n");

    session.grinta("rm").ok();
    assert_eq!(fs::read_dir(world.state_dir.join("checkpoints")).unwrap().count(), 0);
}

#[test]
fn a_store_deleted_under_a_live_session_is_made_again() {
    let world = world!();
    let _model = obedient(&world);
    let session = world.start(["--keep-alive", "$ touch a"]);
    session.wait_for_state("awaiting_input");
    // A list waits for the prune that follows the turn.
    listed(&session);
    fs::remove_dir_all(world.state_dir.join("checkpoints")).unwrap();
    session.send("$ touch b");
    session.wait().exits(0);
    world.grinta(["daemon", "stop"]).ok();
    session.grinta("rewind").args(["4", "--yes"]).ok();
    assert_eq!(["a", "b"].map(|path| world.path(path).exists()), [true, false]);
}

#[test]
fn a_corrupt_object_is_found_by_doctor_and_stops_a_rewind_before_any_change() {
    let world = world!();
    let _model = obedient(&world);
    let content = "too short to compress";
    world.write("a", "1");
    world.write("z", content);
    let session = after(&world, "$ echo 2 >a; rm z");
    world.wait_for_sound_checkpoints();
    world.grinta(["doctor"]).run().stdout_has("2 checkpoints");

    let mut bytes = fs::read(pack(&world)).unwrap();
    let at = bytes.windows(content.len()).position(|window| window == content.as_bytes()).unwrap();
    bytes[at] ^= 1;
    fs::write(pack(&world), bytes).unwrap();
    session.grinta("rewind").args(["start", "--yes"]).run().exits(1).stderr_has("copy of z is missing or corrupt");
    assert_eq!(world.read("a"), "2\n");
    world.grinta(["doctor"]).run().exits(1).stdout_has("corrupt");
}

#[test]
fn a_diff_is_masked_unless_it_is_raw() {
    let world = world!();
    let token = "fake-token-5c1f09d2a7";
    world.set_env("SERVICE_TOKEN", token);
    world.write("old", "a\nb\n");
    let _model = obedient(&world);
    let session = after(&world, "$ rm old; printf 'caf\\351 \\033[2J %s\\n' \"$SERVICE_TOKEN\" >new");

    let masked = session.grinta("diff").ok().stdout_has("+++ b/new").stdout_has("-a\n-b\n").stdout;
    assert!(!masked.contains(token) && !masked.contains('\x1b'), "{masked}");
    let raw = session.grinta("diff").args(["--raw"]).command().output().unwrap().stdout;
    let line = [b"+caf\xe9 \x1b[2J ", token.as_bytes(), b"\n"].concat();
    assert!(raw.windows(line.len()).any(|window| window == line));
    session.grinta("diff").args(["--stat"]).ok().stdout_has("deleted  +0 -2  old").stdout_has("2 files changed, +1 -2");
    session.grinta("diff").args(["3"]).ok().stderr_has("Nothing has changed");
    session.grinta("diff").args(["yesterday"]).run().exits(2).stderr_has("grinta checkpoints");

    let mut terminal = session.grinta("diff").env_remove("NO_COLOR").terminal(24, 80);
    terminal.wait_for("-b");
    assert!(String::from_utf8_lossy(&terminal.raw()).contains("\x1b[31m-a"));
    assert_eq!(terminal.wait(), 0);
}
