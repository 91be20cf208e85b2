//! A server's resources and instructions, in the old revision of the protocol and the current one.

use grinta_harness::{Puppet, World, world};
use serde_json::json;

use super::{WHOAMI, configured};

const LIBRARY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/instruments/library.sh");
const READ: &str = "mcp__library__read_resource";
pub const SECRET: &str = "c0ffee-5ecret-0f-the-l1brary";

/// Puts the server of this `kind` in the config as `library`, with `more` after it.
pub fn library(world: &World, kind: &str, more: &str) {
    world.set_env("SERVICE_TOKEN", SECRET);
    world.config(&format!(
        "[mcp.library]\ncommand = ['{LIBRARY}', '{kind}']\nwait_seconds = 60\nin_workspace = true\n{more}"
    ));
}

#[test]
fn resources_are_listed_by_the_page_and_read_in_either_revision() {
    for kind in ["old", "current"] {
        let world = world!();
        library(&world, kind, "");
        let puppet = Puppet::start(&world, []);
        puppet.ok(READ, json!({})).has("book://blue  Blue").has("cursor \"2\"").lacks("red");
        puppet.ok(READ, json!({"cursor": "2"})).has("book://red").lacks("cursor");
        puppet.ok(READ, json!({"uri": "book://blue"})).has("The sea.").lacks(SECRET);
        puppet.call(READ, json!({"uri": "book://green"})).is("failed").has("no such book");
        puppet.call(READ, json!({"url": "book://blue"})).is("failed").has("Give `uri`");
    }
}

#[test]
fn an_old_server_is_never_probed_and_a_current_one_refuses_the_old_greeting_only_once() {
    for (kind, greetings) in
        [("old", "initialize initialize"), ("current", "initialize server/discover server/discover")]
    {
        let world = world!();
        library(&world, kind, "");
        Puppet::start(&world, []).session.grinta("stop").ok();
        world.assert_no_payloads();
        Puppet::start(&world, []).ok(READ, json!({}));
        let methods = world.read("methods");
        let sent: Vec<_> =
            methods.lines().filter(|method| ["initialize", "server/discover"].contains(method)).collect();
        assert_eq!(sent.join(" "), greetings);
    }
}

#[test]
fn over_http_a_silent_server_that_was_old_is_offered_both_revisions_at_once() {
    for is_still_old in [true, false] {
        let world = world!();
        let tracker = configured(&world);
        tracker.state().is_public = true;
        tracker.state().is_old = true;
        Puppet::start(&world, []).session.grinta("stop").ok();

        tracker.state().greetings.clear();
        tracker.state().is_old = is_still_old;
        tracker.state().is_silent = true;
        Puppet::start(&world, []).ok(WHOAMI, json!({})).has("you are nobody");
        let mut greetings = tracker.state().greetings.clone();
        greetings.sort();
        assert_eq!(greetings, ["initialize", "server/discover"]);
    }
}

#[test]
fn a_server_that_declares_resources_and_has_none_adds_no_tool_for_them() {
    let world = world!();
    library(&world, "bare", "");
    let puppet = Puppet::start(&world, []);
    let of_servers: Vec<_> = puppet.tools().into_iter().filter(|tool| tool.contains("mcp")).collect();
    assert_eq!(of_servers, ["mcp__library__dust"]);
    assert!(!puppet.model.request(0).system().contains("MCP"));
}

#[test]
fn a_rule_for_a_servers_tools_covers_its_resources() {
    let world = world!();
    library(&world, "old", "[policy]\ndeny = ['tool:mcp__library__*']");
    Puppet::start(&world, []).call(READ, json!({"uri": "book://blue"})).is("refused");
    assert!(!world.read("methods").contains("resources/read"));
}

#[test]
fn instructions_are_masked_and_stay_in_the_prompt_unchanged_after_a_crash() {
    let world = world!();
    library(&world, "old", "");
    let daemon = world.serve();
    let puppet = Puppet::start(&world, []);
    let first = puppet.model.request(0);
    assert!(first.system().contains("MCP server library says") && first.system().contains("Shelve by colour."));
    assert!(!first.text.contains(SECRET));

    daemon.kill();
    let _daemon = world.serve();
    puppet.ok(READ, json!({}));
    assert!(puppet.model.requests().last().unwrap().extends(&first));
}

#[test]
fn a_server_whose_tools_are_all_left_out_gives_no_instructions() {
    let world = world!();
    library(&world, "old", "tools = []");
    assert!(!Puppet::start(&world, []).model.request(0).text.contains("library"));
}
