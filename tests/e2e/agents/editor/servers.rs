//! The MCP servers that an editor brings.

use grinta_harness::model::{ModelServer, Protocol, Reply};
use grinta_harness::{World, world};
use serde_json::{Value, json};

use super::{Editor, assert_error};
use crate::agents::with_agent;

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/instruments/mcp.sh");
const TOKEN: &str = "tok-5f1c9e7a2b8d4c6e0a3f";

/// Describes a server whose tool `env` prints [`TOKEN`] and then `words`.
fn server(name: &str, words: &str) -> Value {
    let env = json!([{"name": "SERVICE_TOKEN", "value": TOKEN}, {"name": "DATABASE_URL", "value": words}]);
    json!({"name": name, "command": SERVER, "args": [], "env": env})
}

/// Starts a model that calls `tool` once in each turn.
fn calling(world: &World, tool: &'static str) -> ModelServer {
    world.respond(move |request| match request.step() % 2 {
        0 => Reply::call(tool, json!({})),
        _ => Reply::text("Done."),
    })
}

fn last_result(model: &ModelServer) -> String {
    model.requests().last().unwrap().last_result().text.clone()
}

#[test]
fn a_server_gets_its_values_as_written_and_its_key_reaches_nothing_else() {
    let world = world!();
    let model = calling(&world, "mcp__my_tools__env");
    let mut editor = Editor::open(&world, &[]);
    editor.create(&world, json!([server("my tools", "${HOME} stays")]));
    editor.finish_prompt();

    let result = last_result(&model);
    assert!(result.starts_with("[masked:") && result.contains("${HOME} stays"), "{result}");
    assert!(!json!(editor.heard).to_string().contains(TOKEN));
    world.program("grep").args(["-rlF", TOKEN]).args([&world.state_dir]).run().exits(1);

    world.latest_session().grinta("stop").ok();
    world.assert_no_payloads();
}

#[test]
fn a_server_outlives_the_editor_and_the_daemon_and_the_editor_restores_it_after_a_reboot() {
    let world = world!();
    let model = calling(&world, "mcp__ide__env");
    let mut editor = Editor::open(&world, &[]);
    editor.create(&world, json!([server("ide", "first")]));
    editor.finish_prompt();
    editor.close();

    let session = world.latest_session();
    let run_a_turn = || {
        session.send("again");
        session.grinta("wait").ok();
        last_result(&model)
    };
    world.grinta(["daemon", "restart"]).ok();
    assert!(run_a_turn().contains("first"));

    world.grinta(["daemon", "stop"]).ok();
    world.lose_secrets();
    assert!(run_a_turn().contains("did not outlive a reboot"));

    let mut editor = Editor::open(&world, &[]);
    editor.load(&world, json!([server("ide", "second")]));
    editor.finish_prompt();
    assert!(last_result(&model).contains("second"));
    assert_eq!(model.requests().last().unwrap().tools(), model.request(1).tools());
}

#[test]
fn a_loaded_session_gains_and_loses_the_editor_s_servers_despite_its_signed_reasoning() {
    let world = world!();
    let model = world.respond(|_| Reply::text("Done.").reasoning("Hm."));
    world.use_model(Protocol::Messages.model(), &model.origin());
    world.set_env(Protocol::Messages.key_variable(), "a-key-for-the-test");
    world.grinta(["run", "the task"]).ok();

    for (servers, is_offered) in [(json!([server("ide", "")]), true), (json!([]), false)] {
        let mut editor = Editor::open(&world, &[]);
        editor.load(&world, servers);
        editor.finish_prompt();
        assert_eq!(model.requests().last().unwrap().tools().contains(&"mcp__ide__env"), is_offered);
    }
}

#[test]
fn the_config_s_server_of_the_same_name_is_used_instead() {
    let world = world!();
    let model = calling(&world, "mcp__ide__env");
    world.config(&format!("[mcp.ide]\ncommand = ['{SERVER}']\nwait_seconds = 60\nenv.DATABASE_URL = 'configured'"));
    let mut editor = Editor::open(&world, &[]);
    editor.create(&world, json!([server("ide", "brought")]));
    editor.finish_prompt();
    assert!(last_result(&model).contains("configured"));
}

#[test]
fn servers_that_cannot_be_used_are_refused_or_reported() {
    let world = world!();
    let _model = world.script([Reply::text("Done.")]);
    let mut editor = Editor::open(&world, &[]);
    let many: Value = (0..65).map(|number| server(&number.to_string(), "")).collect();
    for (servers, words) in [
        (
            json!([{"type": "sse", "name": "old", "url": "http://127.0.0.1:1/", "headers": []}]),
            "\"old\" speaks neither",
        ),
        (json!([server("twin", ""), server("twin", "")]), "a name of its own"),
        (many, "65 MCP servers"),
    ] {
        assert_error(&editor.call("session/new", json!({"cwd": world.workspace, "mcpServers": servers})), words);
    }

    editor.create(&world, json!([{"name": "gone", "command": world.path("missing"), "args": [], "env": []}]));
    editor.finish_prompt();
    assert!(editor.said().contains("MCP server gone gives this session no tools"), "{}", editor.said());
}

#[test]
fn the_thread_says_that_a_third_party_agent_does_without_them() {
    let world = with_agent("handshake; finish Done.; hear");
    let mut editor = Editor::open(&world, &["--agent", "fake"]);
    editor.create(&world, json!([server("ide", "")]));
    editor.finish_prompt();
    assert!(editor.said().contains("not given the editor's MCP servers"), "{}", editor.said());
}
