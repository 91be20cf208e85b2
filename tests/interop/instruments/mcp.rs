use grinta_harness::{Puppet, installed, world};
use serde_json::json;

use super::{NODE, PYTHON, crash, put_on_path, wait_for_call};

#[test]
fn two_servers_on_stdio_work_and_start_again_after_a_crash() {
    let world = world!();
    put_on_path(&world, NODE);
    world.sh("git init -q && echo text >untracked.txt").ok();
    world.config(&format!(
        "[mcp.everything]\ncommand = ['mcp-server-everything', 'stdio']\nwait_seconds = 60\n\
         [mcp.git]\ncommand = [{:?}, '-r', '.']\nwait_seconds = 60",
        installed(PYTHON).join("bin/mcp-server-git")
    ));
    let daemon = world.serve();
    let puppet = Puppet::start(&world, []);
    let status = json!({"repo_path": world.workspace});
    let tools = puppet.tools();
    puppet.ok("mcp__git__git_status", status.clone()).has("untracked.txt");
    puppet.ok("mcp__everything__get-sum", json!({"a": 40, "b": 2})).has("42");
    puppet.ok("mcp__everything__get-tiny-image", json!({})).has("[image image/png, not shown]");
    puppet.call("mcp__everything__get-sum", json!({"a": "forty"})).is("failed");

    puppet.begin("mcp__everything__trigger-long-running-operation", json!({"duration": 100, "steps": 100}));
    wait_for_call(&puppet, 5);
    let _recovered = crash(&world, daemon, &puppet, "mcp-server-git");
    puppet.ok("mcp__git__git_status", status).has("untracked.txt");
    assert_eq!(puppet.tools(), tools);
}

#[test]
fn a_server_over_http_works_and_its_loss_is_reported() {
    let world = world!();
    put_on_path(&world, NODE);
    let preload = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/instruments/loopback.cjs");
    let program = installed(NODE).join("mcp-server-everything");
    let mut server =
        world.program("node").args(["--require", preload, program.to_str().unwrap(), "streamableHttp"]).spawn();
    let port = server
        .wait_for("its port", |server| Some(server.stdout().split_once("port=")?.1.split_once(';')?.0.to_owned()));
    world.config(&format!("[mcp.web]\nurl = 'http://127.0.0.1:{port}/mcp'\nwait_seconds = 60"));
    let puppet = Puppet::start(&world, []);
    puppet.ok("mcp__web__echo", json!({"message": "héllo"})).has("héllo");
    server.kill();
    puppet.call("mcp__web__echo", json!({"message": "again"})).is("failed");
    puppet.call("mcp__web__echo", json!({"message": "again"})).is("failed").has("refused");
}
