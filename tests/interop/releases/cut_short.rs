//! Work that a daemon's death left half done, and the files that exist only then. The next version must settle it.

use std::fs;

use grinta_harness::{Running, Session, World, wait_until};
use runner_core::crash::{Chore, Merge, Point, VARIABLE};

use super::{answer, cut_power, make_repository, replaying, scene, shell};

/// Replaces any daemon with one that dies at the crash point of this name.
fn arm(world: &World, point: &str) -> Running {
    world.grinta(["daemon", "stop"]).run();
    world.grintad(["serve"]).env(VARIABLE, point).serving()
}

/// Starts a client, and returns once that has led the daemon to its death at `point`.
fn crash_at(world: &World, point: &str, arguments: &[&str]) {
    let mut daemon = arm(world, point);
    // With no `grintad` beside it or on its path, this copy of the client cannot start another daemon.
    let client = world.root().join("grinta");
    fs::copy(&world.grinta, &client).unwrap();
    world.program(client).args(arguments).spawn();
    daemon.wait().exits(137);
}

/// Runs a session named `task` that changes `notes` to `after`.
fn run_task<'a>(world: &'a World, options: &[&str]) -> Session<'a> {
    make_repository(world);
    let model = replaying(world, "task", &[shell("echo after >notes"), answer("Done.")]);
    world.grinta(["run", "--name", "task", &model, "A task"]).args(options).ok();
    world.session("task")
}

/// Waits until the next daemon has removed the only session, and its worktree and branch.
fn assert_nothing_remains(world: &World) {
    let remains = "git branch --list 'grinta/*'; find .git/worktrees /mnt/state/sessions -mindepth 1 2>/dev/null";
    assert_ne!(world.sh(remains).run().stdout, "");
    let _daemon = world.serve();
    wait_until("nothing to remain", || world.sh(remains).run().stdout.is_empty());
}

#[test]
fn a_half_made_session_is_taken_away() {
    let record = |world: &World| {
        make_repository(world);
        let model = replaying(world, "task", &[answer("Done.")]);
        crash_at(world, Chore::WorktreeCheckedOut.name(), &["run", "--worktree", &model, "A task"]);
    };
    scene("creation", record, |world, _| assert_nothing_remains(world));
}

#[test]
fn a_removal_is_finished() {
    let record = |world: &World| {
        run_task(world, &["--worktree"]).grinta("merge").ok();
        crash_at(world, Chore::WorktreeMovedAside.name(), &["rm", "task"]);
    };
    scene("removal", record, |world, _| assert_nothing_remains(world));
}

#[test]
fn a_rewind_is_finished() {
    let record = |world: &World| {
        run_task(world, &[]);
        crash_at(world, Point::RestoreBegun.name(), &["rewind", "task", "start", "--yes"]);
    };
    scene("rewind", record, |world, _| {
        assert_eq!(world.read("notes"), "after\n");
        world.session("task").wait_for_event("rewound");
        assert_eq!(world.read("notes"), "before\n");
    });
}

#[test]
fn a_landing_is_taken_back_and_can_be_repeated() {
    let record = |world: &World| {
        run_task(world, &["--worktree"]);
        crash_at(world, Merge::FilesUpdated.name(), &["merge", "task"]);
    };
    scene("merge", record, |world, _| {
        assert_eq!(world.read("notes"), "after\n");
        world.session("task").wait().exits(0);
        assert_eq!(world.read("notes"), "before\n");

        world.grinta(["merge", "task"]).ok();
        assert_eq!(world.sh("git status --short; git show main:notes").ok().stdout, "after\n");
    });
}

#[test]
fn a_sandboxed_call_is_proved_gone_and_its_repository_is_mended() {
    let record = |world: &World| {
        make_repository(world);
        let replies = [shell("echo ran >>runs; exec sleep 300"), answer("Done.")];
        world.start(["--profile=contained", "--name=task", &replaying(world, "task", &replies), "A task"]);
        world.wait_for_file("runs");
    };
    scene("call", record, |world, _| {
        assert!(world.path(".git/commondir").exists());
        let session = world.session("task");
        session.wait().exits(0).stdout_has("Done.");

        assert!(!session.events_of("proof_obtained").is_empty() && session.events_of("proof_refused").is_empty());
        assert_eq!(world.read("runs"), "ran\n");
        assert!(!world.path(".git/commondir").exists());
    });
}

/// An unpacked file looks like the user's own edit. Only the stored list of repairs can say that it was torn.
#[test]
fn a_repair_after_a_power_cut_is_finished() {
    scene("repair", record_repair, |world, _| {
        let session = world.session("task");
        session.wait().exits(0);
        assert_eq!(world.read("notes"), "after\n");

        let report = session.wait_for_event_where("notice", |notice| notice["topic"] == "reboot");
        assert!(report["text"].as_str().unwrap().contains("notes (empty)"), "{report}");
    });
}

fn record_repair(world: &World) {
    let replies = [shell("echo after >notes"), shell("touch ~/waiting; exec sleep 300"), answer("Done.")];
    world.start(["--name=task", "--autonomy=full", &replaying(world, "task", &replies), "A task"]);
    world.wait_for_file(world.home.join("waiting"));
    cut_power();

    world.write("notes", "");
    world.pretend_reboot();
    world.grintad(["serve"]).env(VARIABLE, Point::RestoreMovedAside.name()).run().exits(137);
}
