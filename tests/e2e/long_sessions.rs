//! A long session opens from a snapshot, and is the same session whatever becomes of that.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use grinta_harness::model::{Hold, ModelServer, Reply};
use grinta_harness::{Session, World, wait_until, world};
use runner_core::crash::{Storing, VARIABLE};

/// With replies of [`REPLY_BYTES`], this many steps make a journal that is long enough to have snapshots.
const STEPS: usize = 8;
const REPLY_BYTES: usize = 150_000;

/// Starts a model that takes those steps in the first turn, and ends it once `hold` is released. Asked to "wait", it
/// never answers.
fn model(world: &World, hold: &Hold) -> ModelServer {
    world.config("[model]\ncontext_tokens = 1000000\n");
    let hold = hold.clone();
    let never = Hold::new();
    world.respond(move |request| match (request.last_user_message(), request.results().len()) {
        ("wait", _) => Reply::text("never sent").held(&never),
        (_, step @ ..STEPS) => Reply::shell(format!("echo {step} >>steps"))
            .and_text("word ".repeat(REPLY_BYTES / 5))
            .split_every(REPLY_BYTES),
        _ => Reply::text("done").held(&hold),
    })
}

fn snapshots(session: &Session) -> PathBuf {
    session.directory().join("snapshots")
}

fn wait_for_snapshots(session: &Session) {
    let exists = |name: &&str| snapshots(session).join(name).exists();
    wait_until("the snapshots", || ["session.0", "checkpoints", "writes"].iter().all(exists));
}

fn openings_from_snapshot(session: &Session) -> usize {
    session.log().iter().filter(|line| line.to_string().contains("OPENED_FROM_SNAPSHOT")).count()
}

/// Runs the long turn to its end, and stops the daemon.
fn finished(world: &World) -> (ModelServer, Session<'_>) {
    let hold = Hold::new();
    hold.release();
    let model = model(world, &hold);
    let session = world.start(["a task"]);
    session.wait().exits(0);
    wait_for_snapshots(&session);
    world.grinta(["daemon", "stop"]).ok();
    (model, session)
}

/// Damages a reply in the middle of the journal as a failing disk would, leaving the file's inode and time alone.
fn rot(session: &Session) {
    let journal = fs::File::options().write(true).open(session.journal()).unwrap();
    let time = journal.metadata().unwrap().modified().unwrap();
    journal.write_all_at(b"ROT", 5 * REPLY_BYTES as u64 / 2).unwrap();
    journal.set_modified(time).unwrap();
}

#[test]
fn after_a_kill_the_next_request_is_the_same_with_a_snapshot_a_damaged_one_or_none() {
    type Harm = fn(&Session);
    let delete: Harm = |session| fs::remove_dir_all(snapshots(session)).unwrap();
    let damage: Harm = |session| {
        let file = fs::File::options().write(true).open(snapshots(session).join("session.0")).unwrap();
        file.write_all_at(b"ROT", 500_000).unwrap();
    };
    for (harm, openings) in [((|_| {}) as Harm, 1), (delete, 0), (damage, 0)] {
        let world = world!();
        let hold = Hold::new();
        let model = model(&world, &hold);
        let daemon = world.serve();
        let session = world.start(["a task"]);
        hold.wait_until_reached();
        wait_for_snapshots(&session);
        daemon.kill();
        harm(&session);

        let _daemon = world.serve();
        assert!(model.request(STEPS + 1).text == model.request(STEPS).text, "the request has changed");
        assert_eq!(openings_from_snapshot(&session), openings);
        hold.release();
        session.wait().exits(0);
        assert_eq!(world.read("steps").lines().count(), STEPS);
    }
}

#[test]
fn a_kill_while_a_snapshot_is_written_costs_nothing() {
    let world = world!();
    let hold = Hold::new();
    let _model = model(&world, &hold);
    let mut daemon = world.grintad(["serve"]).env(VARIABLE, Storing::SnapshotDrafted.name()).serving();
    let session = world.start(["a task"]);
    daemon.wait();
    assert!(snapshots(&session).join("draft").exists());

    let _daemon = world.serve();
    hold.release();
    session.wait().exits(0);
    wait_for_snapshots(&session);
    session.grinta("rm").ok();
    assert!(!session.directory().exists());
}

#[test]
fn diff_checkpoints_and_rewind_are_the_same_from_an_old_snapshot_or_none() {
    let world = world!();
    let (model, session) = finished(&world);
    let old = world.root().join("old");
    world.program("cp").args([&"-r".into(), &snapshots(&session), &old]).ok();
    session.send(&"more ".repeat(20_000));
    session.wait().exits(0);
    let look = || ["diff", "checkpoints", "show"].map(|command| session.grinta(command).args(["--json"]).ok().stdout);
    let seen = look();
    assert!(seen[0].contains("steps") && seen[1].contains("a task"), "{seen:?}");

    for is_old in [false, true] {
        world.grinta(["daemon", "stop"]).ok();
        fs::remove_dir_all(snapshots(&session)).unwrap();
        if is_old {
            fs::rename(&old, snapshots(&session)).unwrap();
        }
        assert_eq!(look(), seen);
    }

    // One rewind to after the snapshot, and one to before it.
    for (checkpoint, steps) in [("turn", STEPS), ("4", 2)] {
        session.grinta("rewind").args([checkpoint, "--yes"]).ok();
        assert_eq!(world.read("steps").lines().count(), steps);
        let asked = model.request_count();
        session.send("again");
        assert_eq!(model.request(asked).results().len(), steps);
        session.wait().exits(0);
    }
}

#[test]
fn another_build_takes_no_snapshot_of_this_ones() {
    let world = world!();
    let (_model, session) = finished(&world);
    let other = world.root().join("grintad");
    world.program("cp").args([&world.grintad, &other]).ok();
    let _daemon = world.program(&other).args(["serve"]).serving();
    session.grinta("diff").ok();
    assert_eq!(openings_from_snapshot(&session), 0);
    wait_until("an opening from its own snapshot", || {
        session.grinta("diff").ok();
        openings_from_snapshot(&session) > 0
    });
}

#[test]
fn damage_that_the_opening_skipped_ends_the_turn_as_any_damage_does() {
    let world = world!();
    let (_model, session) = finished(&world);
    rot(&session);
    session.send("wait");
    session.wait_until("the damage to be found", |shown| shown["reason"] == "journal_damaged");

    assert!(openings_from_snapshot(&session) > 0);
    session.wait().exits(1).stderr_has("the journal is damaged").stderr_has("lost_events");
    let kept = fs::read_dir(session.directory().join("lost_events")).unwrap().next().unwrap().unwrap();
    assert!(fs::read_to_string(kept.path()).unwrap().contains("ROT"));
    grinta_harness::assert_gapless(&session.events());
}

#[test]
fn a_follower_whose_events_are_set_aside_is_told_so() {
    let world = world!();
    let (_model, session) = finished(&world);
    let last = session.show()["last_seq"].to_string();
    world.grinta(["daemon", "stop"]).ok();
    rot(&session);
    let mut follower = session.grinta("events").args(["--json", "--follow", "--from", &last]).spawn();
    follower.wait_for_stdout("turn_ended");
    session.send("wait");
    follower.wait().exits(1).stderr_has("its later events were set aside");
}

#[test]
fn a_rewind_to_a_conversation_that_is_damaged_changes_no_file() {
    let world = world!();
    let (_model, session) = finished(&world);
    // Once this daemon has audited the journal, only a reader can find damage.
    session.grinta("diff").ok();
    wait_until("the audit", || world.daemon_log().contains("JOURNAL_AUDITED"));
    rot(&session);
    session.grinta("rewind").args(["6", "--yes"]).run().exits(1).stderr_has("cannot read the conversation back");
    assert_eq!(world.read("steps").lines().count(), STEPS);
}

#[test]
fn damage_that_a_reader_meets_is_set_aside_after_the_restart_that_it_advises() {
    let world = world!();
    let (_model, session) = finished(&world);
    rot(&session);
    session.grinta("events").run().exits(1).stderr_has("damaged").stderr_has("grinta daemon restart");
    world.grinta(["daemon", "restart"]).ok();
    session.wait().exits(1).stderr_has("the journal is damaged");
    grinta_harness::assert_gapless(&session.events());
}
