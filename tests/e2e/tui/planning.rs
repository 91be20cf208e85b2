//! Plan mode asks to run commands only where a person is at the terminal UI, and ends with a plan to accept.

use grinta_harness::model::Reply;
use grinta_harness::world;
use serde_json::json;

use super::*;

const TESTS: &str = "./tests.sh";

fn project() -> World {
    let world = world!();
    world.write_program("tests.sh", "#!/bin/sh\necho ran >>log\necho 3 failures\n");
    world
}

#[test]
fn it_asks_for_a_command_refuses_edits_and_goes_ahead_once_the_plan_is_accepted() {
    let world = project();
    let write = || Reply::call("write_file", json!({"path": "fix", "content": "done"}));
    let model = world.script([
        Reply::shell(TESTS),
        write().and_shell("echo done >fix"),
        Reply::text("The plan: write the fix."),
        write(),
        Reply::text("All fixed."),
    ]);
    let terminal = launch_with(&world, &["--mode", "plan", "--autonomy", "full"]);
    enter(&terminal, "plan a fix");
    terminal.wait_for(ANSWER_KEYS);
    assert!(!world.path("log").exists());
    terminal.send("y");
    terminal.wait_for("Go ahead with this plan?");
    assert!(model.request(1).last_result().text.contains("3 failures"));
    assert!(!world.path("fix").exists());
    let refused = model.request(2);
    assert_eq!(refused.text.matches("plan mode refuses what is seen to write").count(), 2, "{}", refused.text);
    assert!(!refused.text.contains("provably changes nothing"));
    let session = world.latest_session();
    assert_eq!(session.events_of("approval_requested").len(), 1);

    terminal.send("\r");
    terminal.wait_for("All fixed.");
    assert_eq!(world.read("fix"), "done");
    assert_eq!(session.show()["mode"], "agent");
    // The command that was allowed had its checkpoint.
    session.grinta("diff").args(["--stat"]).ok().stdout_has("log");
}

#[test]
fn the_model_is_told_of_edits_that_the_user_made_before_accepting_the_plan() {
    let world = project();
    world.write("mine", "old\n");
    let model = world.script([Reply::text("The plan."), Reply::text("All done.")]);
    let terminal = launch_with(&world, &["--mode", "plan"]);
    enter(&terminal, "plan a fix");
    terminal.wait_for("Go ahead with this plan?");
    world.write("mine", "new\n");
    terminal.send("\r");
    terminal.wait_for("All done.");

    let request = model.request(1);
    let messages = request.user_messages();
    let notice = messages.iter().find(|text| text.contains("the user's work"));
    let names_only_it = |notice: &&str| notice.contains(r#""mine" (modified)"#) && !notice.contains("tests.sh");
    assert!(notice.is_some_and(names_only_it), "{messages:#?}");
}

#[test]
fn a_command_cannot_be_allowed_beside_another_writer() {
    let world = project();
    let _model = world.script([Reply::shell(TESTS), Reply::text("The plan.")]);
    let writer = world.grinta(["exec", "--detach", "--", "sleep", "300"]).ok().stdout;
    let terminal = launch_with(&world, &["--mode", "plan"]);
    enter(&terminal, "plan a fix");
    terminal.wait_for(ANSWER_KEYS);
    // The request outlives the mode that it was made in.
    terminal.send("\x1b[Z");
    terminal.wait_for("chat · ");
    terminal.send("y");
    terminal.wait_for("is writing");
    assert!(!world.path("log").exists());

    world.session(writer.trim()).grinta("stop").ok();
    terminal.wait_for(ANSWER_KEYS);
    terminal.send("y");
    terminal.wait_for("The plan.");
    assert_eq!(world.read("log"), "ran\n");
}

#[test]
fn a_language_server_is_allowed_once_for_the_whole_session() {
    let world = project();
    world.write("main.fake", "BAD\n");
    let server = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/instruments/framed.sh");
    world.config(&format!("[lsp.fake]\ncommand = ['{server}']\nextensions = ['fake']"));
    let look = || Reply::call("lsp", json!({"action": "diagnostics", "path": "main.fake"}));
    let model = world.script([look(), Reply::text("A first plan."), look(), Reply::text("A second plan.")]);
    let terminal = launch_with(&world, &["--mode", "plan"]);
    enter(&terminal, "plan a fix");
    terminal.wait_for("a allow for the session");
    terminal.send("a");
    terminal.wait_for("Go ahead with this plan?");

    converse(&terminal, "look again", "A second plan.");
    assert!(model.request(3).last_result().text.contains("a bad word"));
    assert_eq!(world.latest_session().events_of("approval_requested").len(), 1);
}

#[test]
fn a_headless_run_gains_no_question() {
    let world = project();
    let model = world.script([Reply::shell(TESTS), Reply::text("The plan.")]);
    world.grinta(["run", "--mode", "plan", "--keep-alive", "plan a fix"]).ok();
    assert!(model.request(1).last_result().text.contains("Refused by policy"));
}

#[test]
fn an_agent_may_ask_too() {
    let world = project();
    fake_agent(
        &world,
        r#"modes=$(echo "$modes" | sed s/free/plan/)
        handshake; run ./tests.sh; run 'rm tests.sh'; finish 'The plan.'; hear"#,
    );
    let terminal = launch_with(&world, &["--agent", "fake", "--mode", "plan"]);
    enter(&terminal, "plan a fix");
    terminal.wait_for(ANSWER_KEYS);
    terminal.send("y");
    terminal.wait_for("Go ahead with this plan?");
    assert!(world.path("log").exists() && world.path("tests.sh").exists());
}
