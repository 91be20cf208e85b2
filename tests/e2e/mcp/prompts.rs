//! A server's prompts are slash commands.

use grinta_harness::model::Reply;
use grinta_harness::{Puppet, world};

use super::offers::{SECRET, library};

const REVIEW: &str = "/mcp__library__review";

#[test]
fn a_prompt_is_a_slash_command_whose_last_argument_takes_the_rest() {
    for kind in ["old", "current"] {
        let world = world!();
        library(&world, kind, "");
        let model = world.respond(|_| Reply::text("Done."));
        world.grinta(["run", &format!("{REVIEW} 'Moby Dick' short and kind")]).ok();
        let sent = model.request(0).last_user_message().to_owned();
        assert!(sent.starts_with("Review title:Moby Dick,tone:short and kind.") && !sent.contains(SECRET), "{sent}");

        let session = world.latest_session();
        session.send(&format!("{REVIEW} Emma"));
        session.wait().exits(0);
        assert!(model.request(1).last_user_message().starts_with("Review title:Emma."));
        assert!(!world.read(session.journal()).contains(SECRET));
        world.assert_no_payloads();
    }
}

#[test]
fn a_running_server_is_asked_and_not_started_again() {
    let world = world!();
    library(&world, "old", "");
    let puppet = Puppet::start(&world, []);
    puppet.session.send(&format!("{REVIEW} Emma"));
    puppet.session.wait().exits(0);
    assert!(puppet.model.request(1).last_user_message().starts_with("Review title:Emma."));
    assert_eq!(world.read("methods").lines().filter(|method| *method == "initialize").count(), 1);
}

#[test]
fn a_mistaken_prompt_is_refused_and_leaves_nothing() {
    let world = world!();
    library(&world, "old", "");
    let model = world.script([Reply::text("Done.")]);
    world.grinta(["run", REVIEW]).run().exits(2).stderr_has("needs title: /mcp__library__review title [tone]");
    assert_eq!(world.grinta(["ls"]).json()["sessions"], serde_json::json!([]));

    world.grinta(["run", "Hello."]).ok();
    let session = world.latest_session();
    let refusal = |text: &str| session.grinta("send").args([text]).run().exits(2);
    refusal("/mcp__library__reviev Emma").stderr_has("it has /mcp__library__review");
    refusal("/mcp__shop__review Emma").stderr_has("names no MCP server");
    assert_eq!(model.requests().len(), 1);
    world.assert_no_payloads();
    session.grinta("rm").ok();
}

#[test]
fn a_server_that_was_started_for_a_prompt_is_gone_after_a_crash() {
    for has_session in [false, true] {
        let world = world!();
        library(&world, "old", "");
        let model = world.respond(|_| Reply::text("Done."));
        let daemon = world.serve();
        let message = format!("{REVIEW} Hang");
        let client = if has_session {
            world.grinta(["run", "Hello."]).ok();
            world.latest_session().grinta("send").args([&message]).spawn()
        } else {
            world.grinta(["run", &message]).spawn()
        };
        let server = world.wait_for_pid("hanging");
        client.kill();
        daemon.kill();

        let _daemon = world.serve();
        server.wait_gone();
        assert_eq!(model.requests().len(), usize::from(has_session));
    }
}

#[test]
fn the_terminal_ui_sends_a_prompt_of_a_server_that_never_ran_and_then_offers_it() {
    let world = world!();
    library(&world, "old", "");
    let model = world.script([Reply::text("A fine book.")]);
    let terminal = world.grinta([&*format!("{REVIEW} Emma")]).terminal(30, 120);
    terminal.wait_for("A fine book.");
    assert!(model.request(0).last_user_message().starts_with("Review title:Emma."));
    terminal.send("/mcp");
    terminal.wait_for("title [tone] Reviews a book");

    let fresh = world.grinta([]).terminal(30, 120);
    fresh.wait_for("○ new · ");
    fresh.send("/mcp");
    fresh.wait_for("title [tone] Reviews a book");
}

#[test]
fn a_prompt_with_too_many_arguments_or_too_long_a_name_is_left_out() {
    let world = world!();
    library(&world, "wordy", "");
    let _model = world.script([Reply::text("Done.")]);
    for name in ["many", "long"] {
        world
            .grinta(["run", &format!("/mcp__library__{name}")])
            .run()
            .exits(2)
            .stderr_has("it has /mcp__library__full");
    }
    world.grinta(["run", "/mcp__library__full Emma"]).ok();
}
