//! MCP servers that hang, crash or will not stop, and which of their tools are offered.

use grinta_harness::model::{Protocol, Quirk, Reply};
use grinta_harness::{Process, Puppet, World, world};
use serde_json::json;

use super::MCP_SERVER;

/// The wait is long so that a loaded machine still gets the list. The server leaves its files in the workspace.
pub fn server(name: &str, command: &str) -> String {
    format!("[mcp.{name}]\ncommand = {command}\nwait_seconds = 60\nin_workspace = true\n")
}

pub fn plain_server() -> String {
    server("fake", &format!("['{MCP_SERVER}']"))
}

fn pid(puppet: &Puppet) -> u32 {
    puppet.ok("mcp__fake__pid", json!({})).text.trim().parse().unwrap()
}

fn behind_a_wrapper(world: &World) -> (Puppet<'_>, [Process; 2]) {
    let script = format!("#!/bin/sh\ntrap '' TERM\necho $$ >wrapper.pid\n'{MCP_SERVER}' stubborn\nsleep 300\n");
    world.write_program("wrapper", &script);
    world.config(&server("fake", "['./wrapper']"));
    let puppet = Puppet::start(world, []);
    (puppet, ["wrapper.pid", "server.pid"].map(|file| world.wait_for_pid(file)))
}

#[test]
fn a_stubborn_server_and_its_wrapper_are_gone_after_a_stop() {
    let world = world!();
    let (puppet, processes) = behind_a_wrapper(&world);
    puppet.session.grinta("ps").ok().stdout_has("MCP server fake");
    puppet.session.grinta("stop").ok();
    assert!(!processes.iter().any(Process::is_alive));
    world.assert_no_payloads();
}

#[test]
fn a_stubborn_server_and_its_wrapper_are_gone_after_a_crash_in_a_call() {
    let world = world!();
    let daemon = world.serve();
    let (puppet, processes) = behind_a_wrapper(&world);
    let tools = puppet.tools();
    puppet.begin("mcp__fake__hang", json!({}));
    world.wait_for_file("hanging");
    daemon.kill();
    let _daemon = world.serve();
    puppet.finish().is("interrupted");
    world.assert_no_payloads();
    assert_eq!(puppet.tools(), tools);
    assert_ne!(pid(&puppet), processes[1].pid);
}

#[test]
fn a_stubborn_server_and_its_wrapper_are_gone_after_an_upgrade() {
    let world = world!();
    let (puppet, processes) = behind_a_wrapper(&world);
    world.grinta(["daemon", "restart"]).ok();
    processes.iter().for_each(Process::wait_gone);
    assert_ne!(pid(&puppet), processes[1].pid);
}

#[test]
fn a_server_that_crashes_in_a_call_is_quoted_and_replaced() {
    let world = world!();
    world.config(&plain_server());
    let puppet = Puppet::start(&world, []);
    puppet.call("mcp__fake__crash", json!({})).is("failed").has("exited with code 7").has("dying");
    pid(&puppet);
}

#[test]
fn a_server_that_hangs_in_a_call_is_torn_down() {
    let world = world!();
    world.config(&(plain_server() + "timeout_seconds = 1"));
    let puppet = Puppet::start(&world, []);
    puppet.call("mcp__fake__hang", json!({})).is("timed_out");
    world.assert_no_payloads();
}

#[test]
fn broken_and_mute_servers_cost_only_their_tools_and_health_names_them() {
    let world = world!();
    let broken = server("broken", "['sh', '-c', 'echo bad flag >&2']") + &server("absent", "['no-such-server']");
    world.config(&format!(
        "{}{broken}[mcp.mute]\ncommand = ['{MCP_SERVER}', 'mute']\nin_workspace = true\nwait_seconds = 0",
        plain_server()
    ));
    let puppet = Puppet::start(&world, []);
    pid(&puppet);
    let health = world.grinta(["health", "--json"]).run();
    health.stdout_has("bad flag").stdout_has("no-such-server").stdout_has("mcp mute");
}

#[test]
fn a_known_server_is_offered_without_being_started() {
    let world = world!();
    world.config(&plain_server());
    Puppet::start(&world, []).session.grinta("stop").ok();
    let puppet = Puppet::start(&world, []);
    assert!(puppet.tools().contains(&"mcp__fake__pid".to_owned()));
    world.assert_no_payloads();
    pid(&puppet);
}

#[test]
fn a_tool_is_ordinary_unless_the_config_says_otherwise() {
    let world = world!();
    world.config(&(plain_server() + "levels = { pid = 'read_only' }"));
    let puppet = Puppet::start(&world, ["--autonomy", "conservative"]);
    pid(&puppet);
    puppet.begin("mcp__fake__env", json!({}));
    puppet.session.wait_for_state("awaiting_approval");
}

#[test]
fn a_list_of_enabled_tools_covers_the_servers() {
    for (enabled, count) in [("'shell'", 1), ("'shell', 'mcp'", 6)] {
        let world = world!();
        world.config(&format!("{}[tools]\nenabled = [{enabled}]", plain_server()));
        assert_eq!(Puppet::start(&world, []).tools().len(), count);
    }
}

#[test]
fn a_schema_that_a_provider_refuses_does_not_fail_the_session() {
    for protocol in Protocol::ALL {
        for (quirk, failures) in [(Quirk::ArrayItems, 0), (Quirk::PlainSchemas, 1)] {
            let world = world!();
            world.config(&plain_server());
            let model = world.script([Reply::call("mcp__fake__pid", json!({})), Reply::text("Done.")]);
            model.imitate(quirk);
            world.use_model(protocol.model(), &model.url());
            world.set_env(protocol.key_variable(), "sk-test-0123456789abcdefghij");

            world.grinta(["run", "Go."]).ok().stdout_has("Done.");
            assert!(model.requests().pop().unwrap().text.contains("ranges"));
            assert_eq!(world.latest_session().events_of("model_failed").len(), failures);
        }
    }
}
