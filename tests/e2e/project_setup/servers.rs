//! The MCP servers of `.mcp.json`.

use grinta_harness::model::Reply;
use grinta_harness::{Output, World, world};
use serde_json::json;

use super::{MCP_SERVER, encodings};

const TOKEN: &str = "q8Zr41mXv7Kd20Lp";

/// Makes a project with a server that writes down how it was started, and returns its `.mcp.json`.
fn project(world: &World) -> String {
    world.write_program("tools/server", &format!("#!/bin/sh\necho \"$* $LEVEL\" >started\nexec '{MCP_SERVER}'\n"));
    world.write("app/file", "");
    world.set_env("SERVICE_TOKEN", TOKEN);
    let arguments = json!(["${SERVICE_TOKEN}", "${UNSET:-plain}", 8080]);
    let server = json!({"command": "./tools/server", "args": arguments, "env": {"LEVEL": "${UNSET:-débug}"}});
    let text = format!("{:#}", json!({"mcpServers": {"own": server}}));
    world.write(".mcp.json", &text);
    world.commit_all();
    text
}

/// Runs a session in `app`, and returns whether it was offered the server's tools.
fn is_offered(world: &World) -> (bool, Output) {
    let model = world.script([Reply::text("done")]);
    let output = world.grinta(["run", "-C", "app", "task"]).ok();
    (model.request(0).tools().contains(&"mcp__own__pid"), output)
}

#[test]
fn they_start_beside_their_file_and_only_while_it_is_the_accepted_one() {
    let world = world!();
    let text = project(&world);
    let (offered, output) = is_offered(&world);
    assert!(!offered && !world.path("started").exists());
    output.stderr_has("../.mcp.json is not trusted, so these MCP servers are left out: own");

    world.grinta(["trust", "--yes", "-C", "app"]).ok().stderr_has("./tools/server");
    let (offered, output) = is_offered(&world);
    assert!(offered, "{}", output.stderr);
    output.stderr_has("loaded 1 MCP server from ../.mcp.json");
    assert_eq!(world.read("started"), format!("{TOKEN} plain 8080 débug\n"));
    assert!(!world.read(world.latest_session().journal()).contains(TOKEN));

    world.write(".mcp.json", text.replace("8080", "8081"));
    assert!(!is_offered(&world).0);
    world.write(".grinta.toml", "");
    world.grinta(["trust", "--yes"]).ok().stderr_has("==> .mcp.json <==").stdout_has(".mcp.json are trusted");
    assert!(is_offered(&world).0);
    world.grinta(["trust", "--revoke"]).ok();
    assert!(!is_offered(&world).0);
}

#[test]
fn the_file_is_read_as_editors_save_it() {
    let world = world!();
    for bytes in encodings(&project(&world)) {
        world.write(".mcp.json", bytes);
        world.grinta(["trust", "--yes"]).ok();
        assert!(is_offered(&world).0);
    }
}

#[test]
fn what_cannot_be_used_is_named_and_stops_no_session() {
    let world = world!();
    project(&world);
    world.write(".mcp.json", "{\"mcpServers\": {,}}");
    is_offered(&world).1.stderr_has("../.mcp.json is not read: it is not JSON");
    world.grinta(["trust", "--yes"]).run().exits(2).stderr_has("line 1");

    let servers = json!({
        "own": {"command": MCP_SERVER},
        "odd": {"type": "carrier-pigeon", "url": "http://127.0.0.1:1"},
        "needy": {"command": "touch", "args": ["${UNSET}"]},
        "off": {"command": "touch", "args": ["started"]},
    });
    world.write(".mcp.json", json!({"mcpServers": servers}).to_string());
    world.write(".claude/settings.local.json", json!({"disabledMcpjsonServers": ["off"]}).to_string());
    world.grinta(["trust", "--yes"]).ok();
    let (offered, output) = is_offered(&world);
    assert!(offered && !world.path("started").exists());
    output
        .stderr_has("\"carrier-pigeon\"")
        .stderr_has("needs the variable UNSET")
        .stderr_has("not used: MCP server off");
}
