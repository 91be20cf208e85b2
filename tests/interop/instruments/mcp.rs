//! The reference MCP servers, on stdio and over HTTP.

use grinta_harness::model::Reply;
use grinta_harness::{Puppet, Running, World, installed, world};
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
    puppet.ok("mcp__everything__get-tiny-image", json!({})).has("[picture 1 of mcp__everything__get-tiny-image, id ");
    puppet.call("mcp__everything__get-sum", json!({"a": "forty"})).is("failed");

    puppet.begin("mcp__everything__trigger-long-running-operation", json!({"duration": 100, "steps": 100}));
    wait_for_call(&puppet, 5);
    crash(&world, daemon, &puppet, "mcp-server-git");
    puppet.ok("mcp__git__git_status", status).has("untracked.txt");
    assert_eq!(puppet.tools(), tools);
}

#[test]
fn the_reference_servers_resources_and_instructions_reach_the_model_on_both_transports() {
    let world = world!();
    put_on_path(&world, NODE);
    let (_server, url) = serve_http(&world);
    world.config(&format!(
        "[mcp.local]\ncommand = ['mcp-server-everything', 'stdio']\nwait_seconds = 60\n\
         [mcp.web]\nurl = '{url}'\nwait_seconds = 60"
    ));
    let puppet = Puppet::start(&world, []);
    assert_eq!(puppet.model.request(0).system().matches("# Everything Server").count(), 2);
    for tool in ["mcp__local__read_resource", "mcp__web__read_resource"] {
        let document = "demo://resource/static/document/features.md";
        puppet.ok(tool, json!({})).has(document).has("demo://resource/dynamic/text/{resourceId}");
        puppet.ok(tool, json!({"uri": document})).has("## Prompts");
        puppet.ok(tool, json!({"uri": "demo://resource/dynamic/blob/7"})).has("Resource 7: This is a base64 blob");
        puppet.call(tool, json!({"uri": "demo://nothing"})).is("failed").has("not found");
    }
}

#[test]
fn the_reference_servers_prompts_are_slash_commands() {
    let world = world!();
    put_on_path(&world, NODE);
    world.config("[mcp.all]\ncommand = ['mcp-server-everything', 'stdio']\nwait_seconds = 60");
    let model = world.respond(|_| Reply::text("Done."));
    let session = world.start(["--keep-alive", "/mcp__all__args-prompt 'San José' New Mexico"]);
    session.wait().exits(0);
    assert_eq!(model.request(0).last_user_message(), "What's weather in San José, New Mexico?");
    session.send("/mcp__all__resource-prompt Blob 3");
    session.wait().exits(0);
    assert!(model.request(1).last_user_message().contains("Resource 3: This is a base64 blob"));
    let refused = session.grinta("send").args(["/mcp__all__resource-prompt Song 3"]).run();
    refused.exits(2).stderr_has("Song");
}

/// Starts the reference server on HTTP, and returns it with its URL.
fn serve_http(world: &World) -> (Running, String) {
    let preload = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/instruments/loopback.cjs");
    let program = installed(NODE).join("mcp-server-everything");
    let mut server =
        world.program("node").args(["--require", preload, program.to_str().unwrap(), "streamableHttp"]).spawn();
    let port = server
        .wait_for("its port", |server| Some(server.stdout().split_once("port=")?.1.split_once(';')?.0.to_owned()));
    (server, format!("http://127.0.0.1:{port}/mcp"))
}

#[test]
fn a_server_over_http_works_and_its_loss_is_reported() {
    let world = world!();
    put_on_path(&world, NODE);
    let (server, url) = serve_http(&world);
    world.config(&format!("[mcp.web]\nurl = '{url}'\nwait_seconds = 60"));
    let puppet = Puppet::start(&world, []);
    puppet.ok("mcp__web__echo", json!({"message": "héllo"})).has("héllo");
    server.kill();
    puppet.call("mcp__web__echo", json!({"message": "again"})).is("failed");
    puppet.call("mcp__web__echo", json!({"message": "again"})).is("failed").has("refused");
}

#[test]
fn an_editor_brings_servers_chooses_a_model_and_is_shown_diffs_usage_and_a_refusal() {
    let world = world!();
    put_on_path(&world, NODE);
    let (_server, url) = serve_http(&world);
    let model = world.script([
        Reply::call("mcp__local__get-env", json!({}))
            .and_call("mcp__web__echo", json!({"message": "hi"}))
            .usage(9, 0, 1),
        Reply::call("write_file", json!({"path": "notes", "content": "ochre\n"})).usage(9, 0, 2),
        Reply::text("Done.").usage(9, 0, 4),
        Reply::text("No.").refused().usage(9, 0, 8),
    ]);
    model.publish("/v1/models", json!({"data": [{"id": "large"}]}));

    let script = world.write(world.home.join("editor.py"), include_str!("equipped_editor.py"));
    let program = installed(NODE).join("mcp-server-everything");
    let editor = world.program(installed("acp-client/bin/python")).args([&script, &world.grinta, &program]).args([url]);
    let seen = editor.ok().json();

    let expected = json!({
        "http": true,
        "model": "compatible/large",
        "diffs": [[world.path("notes"), null, "ochre\n"]],
        "context": world.latest_session().show()["context_limit"],
        "ends": [["end_turn", 7], ["refusal", 8]],
    });
    assert_eq!(seen, expected);
    let request = model.request(2);
    assert_eq!(request.model(), "large");
    assert!(request.results()[0].text.contains(r#""TINT": "ochre""#), "{}", request.results()[0].text);
    assert!(request.results()[1].text.contains("Echo: hi"));
}
