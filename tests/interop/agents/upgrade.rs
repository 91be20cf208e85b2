//! A real agent that the last release started goes on, in the same process, under today's daemon.

use grinta_harness::Agent;
use grinta_harness::model::Reply;

use super::{offline, prepare};
use crate::upgrade::{Upgrade, WAITS, assert_nothing_was_lost};

fn goes_on_through_an_upgrade(program: Agent) {
    let calls = vec![program.shell(WAITS), program.shell("touch later"), Reply::text("Done.")];
    let (mut world, _model) = prepare(program, calls);
    let upgrade = Upgrade::prepare(&mut world);
    let session = world.start(["--agent", program.name(), "--autonomy", "full", "the task"]);
    let command = world.wait_for_pid("pid");

    upgrade.carry_out(&world);
    assert!(command.is_alive());
    world.write("go", "");

    session.wait().exits(0).stdout_has("Done.");
    assert!(world.path("later").exists());
    assert_eq!(session.events_of("agent_started").len(), 1);
    assert_nothing_was_lost(&session);
    world.assert_no_payloads();
}

#[test]
fn codex() {
    offline(goes_on_through_an_upgrade, Agent::Codex);
}

#[test]
fn opencode() {
    offline(goes_on_through_an_upgrade, Agent::OpenCode);
}
