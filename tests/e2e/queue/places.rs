//! Waiting for a place and for the workspace, the pause, and leaving the queue.

use grinta_harness::{most_at_work, wait_for, world};

use super::{Model, markers, queue, wait_for_queue};

#[test]
fn tasks_start_in_order_and_never_more_than_the_limit() {
    let world = world!();
    let model = Model::start(&world, 2);
    let tasks = ["a", "b", "c", "d"].map(|name| queue(&world, name, &[]));
    wait_for_queue(&world, &[("a", "nothing"), ("b", "nothing"), ("c", "place"), ("d", "place")]);
    assert_eq!(tasks[2].show()["reason"], "queued");
    world.grinta(["queue"]).ok().stdout_has("2 of 2 at work, 2 waiting").stdout_has("a place");
    world.grinta(["ls"]).ok().stdout_has("queued");
    tasks[3].grinta("show").ok().stdout_has("a place");
    tasks[3].grinta("wait").args(["--timeout", "0"]).run().exits(124).stderr_has("waits for a place");

    model.release(&["b"]);
    wait_for_queue(&world, &[("a", "nothing"), ("c", "nothing"), ("d", "place")]);
    model.release(&["a", "c", "d"]);
    let waited = world.grinta(["wait", "d", "c", "b", "a"]).ok();
    assert_eq!(waited.stdout, "d is done\nc is done\nb is done\na is done\n");
    assert_eq!(most_at_work(&tasks), 2);
    assert_eq!(markers(&world), "");
}

#[test]
fn a_place_is_kept_until_the_end_of_its_task_is_on_disk() {
    let world = world!();
    let model = Model::start(&world, 1);
    let daemon = world.serve();
    let tasks = ["big", "next"].map(|name| queue(&world, name, &[]));
    let limit_files = |bytes: &str| world.sh(&format!("prlimit --pid {} --fsize={bytes}:", daemon.pid)).ok();
    limit_files("100000");
    model.release(&["big", "next"]);
    wait_for("the first task's end", || (tasks[0].show()["state"] == "finished").then_some(()));
    wait_for_queue(&world, &[("big", "nothing"), ("next", "place")]);

    limit_files("unlimited");
    tasks[1].wait().exits(0);
    assert_eq!(tasks[0].events_of("turn_ended").len(), 1);
}

#[test]
fn a_task_waits_for_its_workspace_and_lets_others_pass() {
    let world = world!();
    let model = Model::start(&world, 1);
    world.write("shared/inner/file", "");
    let holder = world.start(["-C", "shared", "holder"]);
    world.grinta(["run", "-C", "shared", "refused"]).run().exits(5).stderr_has("--queue");
    let mut follower = world.grinta(["run", "--queue", "--name", "inner", "-C", "shared/inner", "inner"]).spawn();
    follower.wait_for_stderr(&format!("waits for its workspace, after {}", holder.id));

    model.release(&["other", "inner"]);
    queue(&world, "other", &[]).wait().exits(0);
    let status = wait_for_queue(&world, &[("inner", "workspace")]);
    assert_eq!(status["tasks"][0]["sessions"][0], holder.id.as_str());
    model.release(&["holder"]);
    follower.wait().exits(0).stdout_has("inner is done");
}

#[test]
fn a_rate_limited_task_keeps_its_place() {
    let world = world!();
    let model = Model::start(&world, 1);
    model.release(&["next"]);
    let slow = queue(&world, "slow", &[]);
    slow.wait_for_state("rate_limited");
    let next = queue(&world, "next", &[]);
    wait_for_queue(&world, &[("slow", "nothing"), ("next", "place")]);
    slow.grinta("stop").ok();
    next.wait().exits(0);
    assert_eq!(most_at_work([&slow, &next]), 1);
}

#[test]
fn a_waiting_task_can_be_stopped_retried_or_removed() {
    let world = world!();
    let model = Model::start(&world, 1);
    world.grinta(["queue", "pause"]).ok().stdout_has("paused");
    let [stopped, removed, _, gone] = ["stopped", "removed", "forced", "gone"].map(|name| queue(&world, name, &[]));
    stopped.grinta("stop").ok().stdout_has("stopped");
    stopped.wait().exits(1);
    removed.grinta("rm").ok();
    world.grinta(["rm", "--force", "forced"]).ok();
    assert!(stopped.events_of("checkpoint_taken").is_empty());
    wait_for_queue(&world, &[("gone", "pause")]);

    std::fs::remove_dir(world.path("gone")).unwrap();
    stopped.grinta("retry").ok();
    wait_for_queue(&world, &[("stopped", "pause"), ("gone", "pause")]);
    model.release(&["stopped"]);
    world.grinta(["queue", "resume"]).ok();
    world.grinta(["wait", "stopped", "gone"]).run().exits(1).stdout_has("stopped is done").stderr_has("cannot work in");
    assert_eq!(gone.show()["reason"], "workspace_missing");
    assert_eq!(model.server.request(0).user_messages(), ["stopped"]);
    assert_eq!((model.server.request_count(), markers(&world)), (1, String::new()));
}

#[test]
fn the_limits_come_from_the_users_config_alone_and_are_read_again() {
    let world = world!();
    let _model = Model::start(&world, 1);
    world.config("[queue]\nmax_running = 1\nmax_waiting = 1\n");
    queue(&world, "a", &[]).wait_for_state("running");
    world.write("b/.grinta.toml", "[queue]\nmax_running = 9\n");
    world.grinta(["trust"]).dir("b").ok();
    world.grinta(["run", "--queue", "--detach", "--name", "b", "b"]).dir("b").ok().stderr_has("only your own config");
    wait_for_queue(&world, &[("a", "nothing"), ("b", "place")]);
    world.grinta(["run", "--queue", "c"]).run().exits(1).stderr_has("its limit is 1").stderr_has("queue.max_waiting");
    assert_eq!(world.grinta(["ls"]).json()["total"], 2);

    world.config("[queue]\nmax_running = 0\n");
    world.grinta(["queue"]).ok().stdout_has("1 of 1 at work").stderr_has("config.toml:2");
    world.config("[queue]\nmax_running = 2\n");
    wait_for_queue(&world, &[("a", "nothing"), ("b", "nothing")]);
}
