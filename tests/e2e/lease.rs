//! One writer per workspace.

use grinta_harness::model::Reply;
use grinta_harness::world;

#[test]
fn a_second_writer_is_refused_in_the_same_a_parent_a_child_or_a_linked_directory() {
    let world = world!();
    let _model = world.obedient_model();
    world.write("app/src/file", "");
    world.write("application/file", "");
    std::os::unix::fs::symlink(world.path("app"), world.root().join("link")).unwrap();
    let holder = world.start(["-C", "app", "--name", "first", "sleep 300"]);
    world.wait_for_process("sleep 300");

    for directory in ["app", ".", "app/src", "../link"] {
        let refused = world.grinta(["run", "-C", directory, "touch intruder"]).run().exits(5);
        refused.stderr_has(&holder.id).stderr_has("first").stderr_has("grinta attach").stderr_has("grinta stop");
    }
    assert_eq!(world.grinta(["ls"]).json()["sessions"].as_array().unwrap().len(), 1);
    world.grinta(["run", "-C", "application", "true"]).ok();
    world.grinta(["run", "-C", "app", "--mode", "plan", "ls"]).ok();

    holder.grinta("stop").ok();
    world.grinta(["run", "-C", "app", "touch second"]).ok();
}

#[test]
fn an_idle_session_holds_the_workspace_only_while_a_job_lives() {
    let world = world!();
    let _model = world.obedient_model();
    let idle = world.start(["--keep-alive", "true"]);
    idle.wait().exits(0);
    let holder = world.start(["--keep-alive", "sleep 300 & echo $! >pid"]);
    holder.wait().exits(0);

    idle.grinta("send").args(["touch sent"]).run().exits(5).stderr_has("has jobs running");
    assert_eq!(idle.events_of("message_queued").len(), 1);
    world.wait_for_pid("pid").kill();
    holder.wait_for_event("job_ended");
    idle.send("touch sent");
    idle.wait().exits(0);
    assert!(world.path("sent").exists());
}

#[test]
fn a_recovering_session_has_its_lease_before_any_client_is_answered() {
    let world = world!();
    let _model = world.respond(|_| Reply::shell("trap '' TERM; sleep 300"));
    let daemon = world.serve();
    let holder = world.start(["a task"]);
    world.wait_for_process("sleep 300");
    daemon.kill();
    world.grinta(["run", "another task"]).run().exits(5).stderr_has(&holder.id);
}

#[test]
fn of_many_that_start_at_once_one_gets_the_workspace() {
    let world = world!();
    let _model = world.obedient_model();
    let _daemon = world.serve();
    let mut racers: Vec<_> = (0..6).map(|_| world.grinta(["run", "--detach", "sleep 300"]).spawn()).collect();
    let mut codes: Vec<_> = racers.iter_mut().map(|racer| racer.wait().code).collect();
    codes.sort_unstable();
    assert_eq!(codes, [0, 5, 5, 5, 5, 5]);
}

#[test]
fn a_planning_session_needs_the_lease_to_become_an_agent() {
    let world = world!();
    let _model = world.respond(|_| Reply::text("never").stalled());
    let planner = world.start(["--mode", "plan", "a plan"]);
    let holder = world.start(["a task"]);
    planner.grinta("set").args(["--mode", "agent"]).run().exits(5).stderr_has(&holder.id);
    assert_eq!(planner.show()["mode"], "plan");
}

#[test]
fn a_restart_gives_no_lease_to_a_command_that_had_none() {
    let world = world!();
    world.grinta(["exec", "--no-lease", "--detach", "--", "sleep", "300"]).ok();
    let reader = world.wait_for_process("sleep 300");
    world.grinta(["daemon", "restart"]).ok();
    world.grinta(["exec", "true"]).ok();
    assert!(reader.is_alive());
}

#[test]
fn a_job_keeps_the_lease_through_a_switch_to_planning_and_a_restart() {
    let world = world!();
    let _model = world.obedient_model();
    let holder = world.start(["--keep-alive", "sleep 300 &"]);
    holder.wait().exits(0);
    holder.grinta("set").args(["--mode", "plan"]).ok();
    world.grinta(["daemon", "restart"]).ok();
    world.grinta(["exec", "true"]).run().exits(5).stderr_has(&holder.id);
}
