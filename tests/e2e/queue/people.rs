//! A task that waits for a person gives up its place, and needs one again to go on.

use grinta_harness::{most_at_work, world};

use super::{Model, kill, queue, wait_for_queue};

#[test]
fn an_answered_task_waits_for_a_place_ahead_of_later_ones_and_across_a_crash() {
    let world = world!();
    let model = Model::start(&world, 1);
    let daemon = world.serve();
    let touch = queue(&world, "touch", &["--autonomy", "conservative"]);
    let [ask, busy, last] = ["ask", "busy", "last"].map(|name| queue(&world, name, &[]));
    wait_for_queue(&world, &[("busy", "nothing"), ("touch", "person"), ("ask", "person"), ("last", "place")]);

    ask.send("That one.");
    touch.grinta("approve").ok();
    let waiting = [("busy", "nothing"), ("touch", "place"), ("ask", "place"), ("last", "place")];
    wait_for_queue(&world, &waiting);
    kill(daemon);
    let _daemon = world.serve();
    wait_for_queue(&world, &waiting);
    assert!(!world.path("touch/made").exists());

    model.release(&["busy", "touch"]);
    wait_for_queue(&world, &[("ask", "nothing"), ("last", "place")]);
    model.release(&["ask", "last"]);
    world.grinta(["wait", "touch", "ask", "busy", "last"]).ok();
    assert!(world.path("touch/made").exists());
    assert_eq!((touch.show()["attempt"].clone(), most_at_work([&touch, &ask, &busy, &last])), (1.into(), 1));
}

#[test]
fn a_follow_up_and_a_retry_go_through_the_queue_too() {
    let world = world!();
    let model = Model::start(&world, 1);
    model.release(&["first", "bad"]);
    let [first, bad, busy] = ["first", "bad", "busy"].map(|name| queue(&world, name, &[]));
    world.grinta(["wait", "first", "bad"]).run().exits(1);
    wait_for_queue(&world, &[("busy", "nothing")]);

    // The follow-up does not hold its workspace while it waits.
    first.send("And more.");
    world.grinta(["exec", "-C", "first", "--", "true"]).ok();
    bad.grinta("retry").ok();
    bad.send("Try it this way.");
    wait_for_queue(&world, &[("busy", "nothing"), ("first", "place"), ("bad", "place")]);
    model.release(&["busy"]);
    world.grinta(["wait", "first", "bad", "busy"]).ok();
    assert_eq!((first.show()["turns"].clone(), most_at_work([&first, &bad, &busy])), (2.into(), 1));
}

#[test]
fn an_agent_hears_its_approval_only_once_it_has_a_place_again() {
    let world = world!();
    let model = Model::start(&world, 1);
    let script = "handshake; run 'touch made'; finish Done.; hear";
    world.config(&format!("[queue]\nmax_running = 1\n{}", world.write_fake_agent("fake", script)));
    let agent = queue(&world, "agent", &["--agent", "fake", "--autonomy", "conservative"]);
    let busy = queue(&world, "busy", &[]);
    wait_for_queue(&world, &[("busy", "nothing"), ("agent", "person")]);

    agent.grinta("approve").ok();
    wait_for_queue(&world, &[("busy", "nothing"), ("agent", "place")]);
    world.grinta(["daemon", "restart"]).ok();
    wait_for_queue(&world, &[("busy", "nothing"), ("agent", "place")]);
    assert!(!world.path("agent/made").exists());
    model.release(&["busy"]);
    agent.wait().exits(0).stdout_has("Done.");
    assert!(world.path("agent/made").exists());
    assert_eq!((world.read(world.home.join("starts")).lines().count(), most_at_work([&agent, &busy])), (1, 1));
}

#[test]
fn an_agent_that_withdraws_its_request_does_not_work_on_without_a_place() {
    let world = world!();
    let model = Model::start(&world, 1);
    let script = r#"handshake
        if [ "$start" -gt 1 ]; then finish Done.; hear; exit; fi
        (call=1; await bored; show failed 'timed out') &
        ask 'touch made'; sleep 300"#;
    world.config(&format!("[queue]\nmax_running = 1\n{}", world.write_fake_agent("fake", script)));
    let agent = queue(&world, "agent", &["--agent", "fake", "--autonomy", "conservative"]);
    let busy = queue(&world, "busy", &[]);
    wait_for_queue(&world, &[("busy", "nothing"), ("agent", "person")]);

    let process = world.wait_for_pid(world.home.join("starts"));
    world.write(world.home.join("bored"), "");
    process.wait_gone();
    wait_for_queue(&world, &[("busy", "nothing"), ("agent", "place")]);
    model.release(&["busy"]);
    agent.wait().exits(0).stdout_has("Done.");
    assert!(world.read(world.home.join("heard")).contains("Go on with the task"));
    assert_eq!((agent.show()["attempt"].clone(), most_at_work([&agent, &busy])), (1.into(), 1));
}
