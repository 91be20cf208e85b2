//! The queue goes on by itself after a crash, a handover or a reboot.

use grinta_harness::model::Protocol;
use grinta_harness::{most_at_work, wait_until, world};
use runner_core::crash::{Point, Queueing, VARIABLE};

use super::{Model, kill, markers, queue, wait_for_queue};

#[test]
fn the_order_and_the_pause_outlive_the_daemon_and_no_client_is_needed() {
    let world = world!();
    let model = Model::start(&world, 1);
    let daemon = world.serve();
    world.grinta(["queue", "pause"]).ok();
    let names = ["e", "d", "c", "b", "a"];
    let tasks = names.map(|name| queue(&world, name, &[]));
    kill(daemon);
    let daemon = world.serve();
    world.grinta(["daemon", "restart"]).ok();
    wait_for_queue(&world, &names.map(|name| (name, "pause")));

    world.grinta(["queue", "resume"]).ok();
    model.hold("e").wait_until_reached();
    kill(daemon);
    model.release(&names);
    let _daemon = world.serve();
    wait_until("the last task's end", || model.order().len() == 5 && markers(&world).is_empty());
    assert_eq!(model.order(), names);
    assert_eq!(most_at_work(&tasks), 1);
}

#[test]
fn a_crash_at_any_point_of_the_queue_loses_no_task_and_starts_none_twice() {
    let of_queue = Queueing::ALL.iter().flat_map(|point| [1, 2].map(|visit| (point.name(), visit)));
    let of_journal = [Point::BeforeJournalWrite, Point::JournalSynced].map(Point::name);
    for (point, visit) in of_queue.chain(of_journal.into_iter().flat_map(|point| [1, 3, 4].map(|visit| (point, visit))))
    {
        let world = world!();
        let model = Model::start(&world, 1);
        model.release(&["a", "b"]);
        // Only this daemon dies there. The one that is started in its place does not get the variable.
        world.grinta(["daemon", "start"]).env(VARIABLE, format!("{point}:{visit}")).ok();
        world.grinta(["queue", "pause"]).ok();
        let tasks = [queue(&world, "a", &[]), queue(&world, "b", &["--after", "a"])];
        world.grinta(["queue", "resume"]).ok();

        world.grinta(["wait", "a", "b"]).ok();
        assert_eq!(world.daemon_log().matches("DAEMON_CRASHED").count(), 1, "the story never reaches {point}:{visit}");
        assert_eq!(model.order(), ["a", "b"], "after {point}:{visit}");
        assert!(tasks.iter().all(|task| task.events_of("turn_started").len() == 1), "after {point}:{visit}");
        assert_eq!(markers(&world), "", "after {point}:{visit}");
    }
}

#[test]
fn after_a_reboot_a_task_says_which_key_it_lacks_and_the_others_go_on() {
    const KEY: &str = "sk-ant-7c1d09e4b2a85f36aa";
    let world = world!();
    let model = Model::start(&world, 1);
    model.release(&["keyed", "forced", "free"]);
    let daemon = world.serve();
    world.grinta(["queue", "pause"]).ok();
    let variable = Protocol::Messages.key_variable();
    let keyed = |name| {
        let options = ["--model", Protocol::Messages.model(), "--base-url", &model.server.url()].map(str::to_owned);
        let run = world.grinta(["run", "--queue", "--detach", "--name", name, name]).args(options);
        world.session(run.env(variable, KEY).ok().stdout.trim())
    };
    let [keyed, forced] = ["keyed", "forced"].map(keyed);
    std::fs::create_dir(world.path("../free")).unwrap();
    let run = world.grinta(["run", "--queue", "--detach", "--name", "free", "-C", "../free", "free"]);
    run.env("DEPLOY_TOKEN", "tok-5f36aa7c1d09e4b2a8").ok();

    kill(daemon);
    world.lose_secrets();
    world.write(world.state_dir.join("boot"), "grinta boot 1\nanother\n");
    let _daemon = world.serve();
    wait_for_queue(&world, &[("keyed", "secret"), ("forced", "secret"), ("free", "pause")]);
    world.grinta(["queue", "resume"]).ok().stdout_has(variable).stderr_has("grinta queue resume");
    keyed.wait().exits(3).stderr_has(variable);
    world.grinta(["wait", "free"]).ok();
    assert!(model.server.request(0).user_messages().iter().any(|message| message.contains("DEPLOY_TOKEN")));

    forced.grinta("retry").args(["--force"]).ok();
    forced.wait().exits(1).stderr_has(variable);
    world.grinta(["queue", "resume"]).env(variable, KEY).ok();
    keyed.wait().exits(0);
    assert_eq!(model.server.request(1).key(), Some(KEY));
}

#[test]
fn a_task_at_work_that_loses_its_key_waits_for_it_and_fails_none_behind_it() {
    const KEY: &str = "sk-ant-7c1d09e4b2a85f36aa";
    let variable = Protocol::Messages.key_variable();
    for ends_cleanly in [false, true] {
        let world = world!();
        let model = Model::start(&world, 1);
        let mut daemon = world.serve();
        let options = ["--model", Protocol::Messages.model(), "--base-url", &model.server.url()].map(str::to_owned);
        world.grinta(["run", "--queue", "--detach", "--name", "a", "a"]).args(options).env(variable, KEY).ok();
        let behind = queue(&world, "b", &["--after", "a"]);
        model.hold("a").wait_until_reached();
        if ends_cleanly {
            world.grinta(["daemon", "stop"]).ok();
            daemon.wait();
        } else {
            kill(daemon);
        }
        world.lose_secrets();

        let _daemon = world.serve();
        wait_for_queue(&world, &[("a", "secret"), ("b", "prerequisite")]);
        model.release(&["a", "b"]);
        world.grinta(["queue", "resume"]).env(variable, KEY).ok();
        behind.wait().exits(0);
    }
}

#[test]
fn settings_that_cannot_be_read_pause_the_queue() {
    let world = world!();
    let model = Model::start(&world, 1);
    model.release(&["a"]);
    world.write(world.state_dir.join("queue.json"), r#"{"version":2}"#);
    let task = queue(&world, "a", &[]);
    wait_for_queue(&world, &[("a", "pause")]);
    world.grinta(["queue", "resume"]).ok();
    task.wait().exits(0);
}
