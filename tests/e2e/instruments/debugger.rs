//! The `debugger` tool, on an adapter that misbehaves.

use grinta_harness::{Puppet, World, world};
use serde_json::json;

use super::FRAMED_SERVER;

fn configured(world: &World, command: &str) {
    world.write("main.fake", "");
    world.config(&format!("[debugger.fake]\ncommand = {command}\nextensions = ['fake']"));
}

fn debugging(world: &World) -> Puppet<'_> {
    configured(world, &format!("['{FRAMED_SERVER}']"));
    let puppet = Puppet::start(world, []);
    puppet.ok("debugger", json!({"action": "start", "program": "main.fake"})).has("Stopped (entry) in main");
    puppet
}

#[test]
fn each_step_of_a_start_is_logged_and_the_sessions_end_tears_it_down() {
    let world = world!();
    let puppet = debugging(&world);
    let log = puppet.session.log();
    for step in ["DAP: spawning fake", "DAP: initialize", "DAP: launch", "DAP: waiting for", "DAP: ready in"] {
        assert!(
            log.iter().any(|line| line["level"] == "INFO" && line.to_string().contains(step)),
            "{step} in {log:#?}"
        );
    }
    world.wait_for_pid("debuggee.pid");
    puppet.session.grinta("stop").ok();
    world.assert_no_payloads();
}

#[test]
fn garbage_from_the_adapter_ends_it_and_its_program() {
    let world = world!();
    let puppet = debugging(&world);
    puppet.call("debugger", json!({"action": "evaluate", "expression": "garbage"})).is("failed").has("not JSON");
    world.assert_no_payloads();
}

#[test]
fn an_adapter_that_dies_or_hangs_at_the_start_is_quoted_and_gone() {
    for (script, status, seconds) in [("exit 1", "failed", 60), ("exec sleep 300", "timed_out", 1)] {
        let world = world!();
        configured(&world, &format!("['sh', '-c', 'echo no such module >&2; {script}']"));
        let start = json!({"action": "start", "program": "main.fake", "timeout_seconds": seconds});
        let called = Puppet::start(&world, []).call("debugger", start).is(status).has("is installed");
        // A slow machine may reach the time-out before the adapter has said anything.
        called.has(if status == "failed" { "no such module" } else { "still at `initialize`" });
        world.assert_no_payloads();
    }
}

#[test]
fn the_model_is_told_that_a_crash_took_its_debug_session() {
    let world = world!();
    let daemon = world.serve();
    let puppet = debugging(&world);
    daemon.kill();
    let _daemon = world.serve();
    puppet.call("debugger", json!({"action": "stack"})).is("failed").has("no debug session");
    world.assert_no_payloads();
    let told = puppet.model.requests().last().unwrap().user_messages().join("\n");
    assert!(told.contains("debug session (fake on main.fake)"), "{told}");
}

#[test]
fn a_program_is_judged_like_the_command_that_would_run_it() {
    let world = world!();
    world.write("main.fake", "");
    world.config(&format!("[policy]\ndeny = ['./main.fake deploy']\n[debugger.fake]\ncommand = ['{FRAMED_SERVER}']"));
    let start = json!({"action": "start", "adapter": "fake", "program": "main.fake", "args": ["deploy"]});
    Puppet::start(&world, []).call("debugger", start).is("refused");
}
