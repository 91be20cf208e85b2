//! Tasks that a daemon left waiting.

use grinta_harness::World;

use super::{answer, make_repository, replaying, scene, shell};

/// Only the task's vault holds this.
const SECRET: &str = "c0ffee-5ecret-0f-the-queue";

#[test]
fn a_paused_queue_stays_paused_and_then_runs_its_tasks_in_order_with_their_secrets() {
    scene("queue", record, |world, _| {
        let queue = world.grinta(["queue"]).json();
        assert_eq!((&queue["paused"], queue["tasks"].as_array().unwrap().len()), (&true.into(), 2));

        world.grinta(["queue", "resume"]).ok();
        world.session("second").wait().exits(0);
        assert_eq!(world.read(world.home.join("ran")), format!("first {SECRET}\nsecond\n"));
    });
}

fn record(world: &World) {
    make_repository(world);
    world.grinta(["queue", "pause"]).ok();
    let queue = |name: &str, command: &str| {
        let model = replaying(world, name, &[shell(command), answer("Done.")]);
        world.grinta(["run", "--detach", "--queue", "--worktree", "--autonomy=full", "--name", name, &model, "A task"])
    };
    queue("first", "echo first $SERVICE_TOKEN >>~/ran").env("SERVICE_TOKEN", SECRET).ok();
    queue("second", "echo second >>~/ran").args(["--after", "first"]).ok();
}
