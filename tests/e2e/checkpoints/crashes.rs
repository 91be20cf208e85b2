//! The daemon is killed at each crash point of the store, at every visit that the work makes to it.

use grinta_harness::{Running, World, wait_until, world};
use runner_core::crash::{Point, VARIABLE};

use super::{after, listed, obedient, pack, picture};

const FILES: &str = "mkdir -p a/.git sub; echo 1 >a/kept; echo 1 >a/.git/HEAD; echo 1 >sub/f; echo 1 >swap";
const WORK: &str = "$ echo 2 >a/kept; rm -r sub swap; mkdir swap; echo new >swap/new; ln -s a sub";

/// Runs `scenario` with each visit to each of these points armed, until it says that the daemon lived.
fn at_every_visit(points: &[Point], scenario: impl Fn(&World, &str) -> bool) {
    for point in points {
        let crashes = (1..).take_while(|visit| scenario(&world!(), &format!("{}:{visit}", point.name()))).count();
        assert!(crashes > 0, "{point:?} was never reached");
    }
}

fn named(prefix: &str) -> Vec<Point> {
    Point::ALL.iter().copied().filter(|point| point.name().starts_with(prefix)).collect()
}

fn arm(world: &World, point: &str) -> Running {
    world.grintad(["serve"]).env(VARIABLE, point).serving()
}

#[test]
fn a_cut_restore_is_completed_before_any_session_runs_and_loses_nothing() {
    at_every_visit(&named("restore_"), |world, point| {
        world.sh(FILES).ok();
        let before = picture(world, ".");
        let model = obedient(world);
        let session = after(world, WORK);
        let worked = picture(world, ".");
        world.grinta(["daemon", "stop"]).ok();
        let mut daemon = arm(world, point);
        if session.grinta("rewind").args(["start", "--yes"]).run().code == 0 {
            return false;
        }
        daemon.wait();

        // The first thing that the next daemon is asked for is a new session in the same place.
        world.grinta(["run", "$ cat a/kept sub/f swap"]).ok();
        assert!(model.request(3).last_result().text.contains("1\n1\n1"), "{point}");
        assert_eq!(picture(world, "."), before, "{point}");
        session.wait_for_event("rewound");
        assert_eq!(session.events_of("rewound").len(), 1, "{point}");
        let moved = world.sh("cat */swap/new; readlink */sub").dir(world.state_dir.join("quarantine")).ok();
        assert_eq!(moved.stdout, "new\na\n", "{point}");

        let (undo, _) = listed(&session).pop().unwrap();
        session.grinta("rewind").args([&undo.to_string(), "--yes"]).ok();
        assert_eq!(picture(world, "."), worked, "{point}");
        true
    });
}

#[test]
fn a_cut_checkpoint_or_prune_changes_no_file_and_loses_no_checkpoint() {
    at_every_visit(&[vec![Point::ObjectsWritten], named("pack_")].concat(), |world, point| {
        world.config("[checkpoints]\nkeep = 1");
        world.sh(FILES).ok();
        let before = picture(world, ".");
        let _model = obedient(world);
        let armed = arm(world, point);
        let work = "$ head -c 99999 /dev/urandom >big $ rm big; echo 2 >swap";
        let mut run = world.grinta(["run", "--autonomy", "full", work]).spawn();
        let is_pruned = || !run.is_alive() && pack(world).metadata().unwrap().len() < 9999;
        wait_until("the prune or the crash", || !armed.is_alive() || is_pruned());
        // This starts a daemon if there is none. It waits for the store, so a prune has ended once it succeeds.
        world.wait_for_sound_checkpoints();
        run.wait().exits(0);
        let session = world.latest_session();
        if world.daemon().pid == armed.pid {
            return false;
        }

        let worked = picture(world, ".");
        let (last, _) = listed(&session).pop().unwrap();
        session.grinta("rewind").args(["start", "--yes"]).ok();
        assert_eq!(picture(world, "."), before, "{point}");
        session.grinta("rewind").args([&last.to_string(), "--yes"]).ok();
        assert_eq!((picture(world, "."), world.read("swap")), (worked, "2\n".into()), "{point}");
        assert!(!pack(world).with_file_name("objects.tmp").exists(), "{point}");
        true
    });
}
