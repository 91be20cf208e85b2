//! Dies at every named crash point, and checks the promises by the process table and the files.
//!
//! One story passes every point: a turn that writes and leaves a job, a rewind, and a removal. A
//! point that the story never reaches fails the test, so a new one has to be worked into it.

use std::collections::BTreeSet;
use std::sync::Mutex;

use grinta_harness::model::Reply;
use grinta_harness::{Output, Running, World, assert_gapless, world};
use runner_core::crash::{Point, VARIABLE};

/// Counts its runs, and leaves an escaped job that holds the lock on `writer`.
const FIRST: &str = "echo first >>../runs; echo changed >notes; echo new >extra
exec 9>>../writer; flock -n 9 || touch ../second-writer; setsid sleep 300 >/dev/null 2>&1 &";
const SECOND: &str = "echo second >>../runs";

/// A daemon that is armed to die once. Its successor is not.
struct Story<'a> {
    world: &'a World,
    daemon: Running,
    armed: String,
    crashed: bool,
}

impl Story<'_> {
    /// Runs a client to its end, and replaces the daemon if that dies meanwhile.
    fn run(&mut self, arguments: &[&str]) -> Output {
        let mut client = self.world.grinta(arguments.iter().copied()).spawn();
        grinta_harness::wait_until("the client's end", || {
            self.replace_dead_daemon();
            !client.is_alive()
        });
        self.replace_dead_daemon();
        client.wait()
    }

    fn replace_dead_daemon(&mut self) {
        if self.daemon.is_alive() && self.world.daemon_listens() {
            return;
        }
        assert_eq!(self.daemon.wait().code, 137, "at {}", self.armed);
        assert!(!std::mem::replace(&mut self.crashed, true), "it died again after {}", self.armed);
        self.daemon = self.world.serve();
    }

    /// For a request that a crash makes fail, and that a user would then repeat.
    fn insist(&mut self, arguments: &[&str]) {
        let crashed_before = self.crashed;
        let output = self.run(arguments);
        if output.code == 0 {
            return;
        }
        assert!(!crashed_before, "after {}: {output:?}", self.armed);
        // The client can notice the death before the kernel has finished with it.
        if !self.crashed {
            self.daemon.wait_gone();
            self.replace_dead_daemon();
        }
        self.run(arguments);
    }
}

/// Returns whether the daemon died, which it does if the story reaches `point` `visit` times.
fn check(point: Point, visit: u32) -> bool {
    let world = world!();
    let armed = format!("{}:{visit}", point.name());
    world.write("notes", "original\n");
    let model = world.respond(|request| match request.step() {
        0 => Reply::shell(FIRST),
        1 => Reply::shell(SECOND),
        _ => Reply::text("done"),
    });
    let daemon = world.grintad(["serve"]).env(VARIABLE, &armed).serving();
    let mut story = Story { world: &world, daemon, armed: armed.clone(), crashed: false };

    let followed =
        story.run(&["run", "--name", "story", "--autonomy", "full", "--json", "a task"]).exits(0).json_lines();
    assert_gapless(&followed);
    let journalled = world.session("story").events();
    let seen: Vec<_> = followed.into_iter().filter(|event| event["seq"].is_u64()).collect();
    assert!(journalled.starts_with(&seen), "an event changed or was lost after {armed}");
    world.assert_no_payloads();
    assert!(!world.path("../second-writer").exists() && model.rejections().is_empty(), "after {armed}");

    // What the model was told of each command is true, and none ran twice.
    let runs = std::fs::read_to_string(world.path("../runs")).unwrap_or_default();
    let last = model.requests().pop().unwrap();
    assert_eq!(last.results().len(), 2);
    for (result, name) in last.results().into_iter().zip(["first", "second"]) {
        let allowed = match &result.text {
            text if text.contains("never started") => 0..=0,
            text if text.contains("unknown") => 0..=1,
            _ => 1..=1,
        };
        assert!(allowed.contains(&runs.matches(name).count()), "after {armed}: {runs:?}, but {:?}", result.text);
    }

    story.insist(&["rewind", "story", "start", "--yes"]);
    assert_eq!((world.read("notes").as_str(), world.path("extra").exists()), ("original\n", false), "after {armed}");
    assert_eq!(std::fs::read_dir(world.path("")).unwrap().count(), 1, "litter after {armed}");
    story.insist(&["rm", "story"]);
    let is_removed = || std::fs::read_dir(world.state_dir.join("sessions")).unwrap().count() == 0;
    grinta_harness::wait_until(&format!("the removal after {armed}"), is_removed);
    story.run(&["daemon", "status"]).exits(0);

    story.daemon.kill();
    world.grintad(["reap-lineage"]).ok();
    world.wait_for_no_processes();
    story.crashed
}

/// The reaper's own points. It dies at one, and is run again.
fn check_reaper(point: Point) {
    let world = world!();
    let model = world.script([Reply::shell("echo $$ >pid; exec sleep 300"), Reply::text("done")]);
    let daemon = world.serve();
    let session = world.start(["--autonomy", "full", "a task"]);
    world.wait_for_pid("pid");
    daemon.kill();
    world.grintad(["reap-lineage"]).env(VARIABLE, point.name()).run().exits(137);
    world.grintad(["reap-lineage"]).ok();
    world.wait_for_no_processes();
    session.wait().exits(0);
    assert!(model.request(1).last_result().text.contains("unknown"), "after {}", point.name());
}

/// Tells the story once for each of the first `visits` times that it reaches each point.
pub fn crash_at_every_point(visits: u32) {
    let pending = Mutex::new(Point::ALL.iter());
    let unreached = Mutex::new(BTreeSet::new());
    let next = || pending.lock().unwrap().next();
    let work = || {
        while let Some(&point) = next() {
            if matches!(point, Point::ReaperSignalled | Point::ReceiptWritten) {
                check_reaper(point);
            } else if (1..=visits).take_while(|&visit| check(point, visit)).count() == 0 {
                unreached.lock().unwrap().insert(point.name());
            }
        }
    };
    std::thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(work))));
    assert_eq!(unreached.into_inner().unwrap(), BTreeSet::new(), "the story never reaches these points");
}
