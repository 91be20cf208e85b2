//! The `lsp` tool, and the errors that a language server adds to an edit.

use grinta_harness::{Puppet, World, world};
use serde_json::{Value, json};

use super::FRAMED_SERVER;

fn configure(world: &World) {
    world.write("main.fake", "good\n");
    world.config(&format!("[lsp.fake]\ncommand = ['{FRAMED_SERVER}']\nextensions = ['fake']"));
}

fn diagnostics(path: &str) -> Value {
    json!({"action": "diagnostics", "path": path})
}

#[test]
fn a_running_server_adds_new_errors_to_an_edit() {
    let world = world!();
    configure(&world);
    let puppet = Puppet::start(&world, []);
    puppet.ok("write_file", json!({"path": "other.fake", "content": "BAD"})).lacks("error");
    world.assert_no_payloads();

    puppet.ok("lsp", diagnostics("main.fake")).has("None found");
    puppet.ok("read_file", json!({"path": "main.fake"}));
    let edit =
        |old: &str, new: &str| puppet.ok("edit_file", json!({"path": "main.fake", "old_text": old, "new_text": new}));
    edit("good", "BAD one").has("fake reports new errors:\nmain.fake:1:1: error: a bad word");
    edit("one", "two").lacks("error");
}

#[test]
fn a_killed_server_starts_again_and_an_idle_one_yields_the_workspace() {
    let world = world!();
    configure(&world);
    let puppet = Puppet::start(&world, []);
    puppet.ok("lsp", diagnostics("main.fake"));
    world.wait_for_pid("server.pid").kill();
    world.write("main.fake", "BAD");
    puppet.ok("lsp", diagnostics("main.fake")).has("a bad word");

    let server = world.wait_for_pid("server.pid");
    world.grinta(["run", "another task"]).ok();
    assert!(!server.is_alive());
    puppet.ok("lsp", diagnostics("main.fake")).has("a bad word");
}

#[test]
fn it_reads_nothing_outside_the_workspace() {
    let world = world!();
    configure(&world);
    world.write("../outside.fake", "BAD");
    let puppet = Puppet::start(&world, ["--autonomy", "full"]);
    puppet.call("lsp", diagnostics("../outside.fake")).is("failed").has("outside the workspace");
    world.assert_no_payloads();
}

#[test]
fn only_tools_that_can_work_are_offered() {
    let offered = |world: &World| {
        let tools = Puppet::start(world, []).tools();
        ["terminal", "debugger", "lsp"].map(|name| tools.iter().any(|tool| tool == name))
    };
    let world = world!();
    world.write_program("full/pylsp", "");
    world.set_env("PATH", world.path("empty"));
    assert_eq!(offered(&world), [true, false, false]);
    world.set_env("PATH", world.path("full"));
    assert_eq!(offered(&world), [true, false, true]);
    world.grinta(["doctor"]).run().stdout_has("full/pylsp").stdout_has("no debug adapter");
}
