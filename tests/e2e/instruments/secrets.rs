//! A secret that a terminal or an MCP server prints is masked, and is never stored.

use grinta_harness::{Puppet, world};
use serde_json::json;

use super::mcp::plain_server;

const TOKEN: &str = "tok-5f1c9e7a2b8d4c6e0a3f";
const PASSWORD: &str = "pw9d8c7b6a5e4f3a2b";
const DOTENV_KEY: &str = "key-0a1b2c3d4e5f6a7b8c9d";

#[test]
fn keys_printed_by_a_terminal_or_a_server_reach_nothing() {
    let world = world!();
    world.set_env("MY_TOKEN", TOKEN);
    world.set_env("DATABASE_URL", format!("postgres://app:{PASSWORD}@db.invalid/app"));
    world.write(".env", format!("PAYMENT_API_KEY={DOTENV_KEY}\n"));
    world.config(&(plain_server() + "env = { SERVICE_TOKEN = '${MY_TOKEN}' }"));
    let puppet = Puppet::start(&world, ["--autonomy", "full"]);
    let mut follower = puppet.session.grinta("events").args(["--follow", "--json"]).spawn();

    let command = "echo $MY_TOKEN $DATABASE_URL; cat .env; echo end; sleep 300";
    let open = json!({"action": "open", "command": command, "columns": 20, "wait_for": "^end", "timeout_seconds": 60});
    let screen = json!({"action": "read", "mode": "screen"});
    for (tool, arguments) in [("terminal", open), ("terminal", screen), ("mcp__fake__env", json!({}))] {
        assert_eq!(puppet.ok(tool, arguments).text.matches("[masked:").count(), 3);
    }
    let commands: Vec<String> = world.processes().into_iter().map(|process| process.command).collect();
    let flood = puppet.ok("mcp__fake__flood", json!({})).has("50000 [masked:");
    assert!(flood.text.len() < 50_000);
    puppet.call("mcp__fake__crash", json!({})).has("dying with [masked:");
    follower.wait_for_stdout("dying with [masked:");

    let requests = puppet.model.requests().into_iter().map(|request| request.body.to_string());
    let streams = [follower.stdout(), world.grinta(["health", "--json"]).run().stdout];
    let seen: String = requests.chain(streams).chain(commands).collect();
    for secret in [TOKEN, PASSWORD, DOTENV_KEY] {
        assert!(!seen.contains(secret), "{secret}");
        // Checkpoints hold the workspace's files exactly, `.env` included.
        world
            .program("grep")
            .args(["-rlF", "--exclude-dir=checkpoints", secret])
            .args([&world.state_dir])
            .run()
            .exits(1);
    }
}

#[test]
fn a_key_written_in_the_config_goes_to_its_server_alone() {
    let world = world!();
    world.config(&format!("{}env = {{ SERVICE_TOKEN = '{TOKEN}' }}", plain_server()));
    let puppet = Puppet::start(&world, ["--autonomy", "full"]);
    puppet.ok("mcp__fake__env", json!({})).has("[masked:").lacks(TOKEN);
    puppet.ok("shell", json!({"command": "env >environment"}));
    assert!(!world.read("environment").contains(TOKEN));
    world.program("grep").args(["-rlF", TOKEN]).args([&world.state_dir]).run().exits(1);
}
