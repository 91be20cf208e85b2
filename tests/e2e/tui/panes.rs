//! Slash commands and the first run, against the real daemon.

use grinta_harness::model::{ModelServer, Reply};
use grinta_harness::world;

use super::*;

#[test]
fn the_first_run_sets_up_a_server_and_goes_on_to_work() {
    let world = world!();
    let model = ModelServer::start([Reply::text("hello there")]);
    let terminal = world.grinta([]).terminal(ROWS, COLUMNS);
    terminal.wait_for("What should do the work?");
    while !terminal.text().contains("› Another server") {
        let before = terminal.text();
        terminal.send("j");
        terminal.wait_until("the next choice", |screen| {
            screen.contents() != before && screen.contents().matches('›').count() == 1
        });
    }
    terminal.send(format!("\r{}\rtiny\r", model.url()));
    terminal.wait_for("○ new · compatible/tiny");
    enter(&terminal, "hello");
    terminal.wait_for("hello there");
    assert!(world.read(world.config_path()).contains("compatible/tiny"));
}

#[test]
fn the_first_run_stores_a_key_without_showing_it() {
    let world = world!();
    let terminal = world.grinta([]).terminal(ROWS, COLUMNS);
    terminal.wait_for("› anthropic");
    terminal.send("\r\x1b[200~fake-key-for-a-test\n\x1b[201~\r\r");
    terminal.wait_for("○ new · anthropic/");
    assert!(!String::from_utf8_lossy(&terminal.raw()).contains("fake-key"));
    assert!(world.read(world.config_path()).contains("anthropic/"));
}

#[test]
fn each_report_and_setting_reaches_the_daemon() {
    let world = world!();
    let _model = world.script([Reply::shell("echo new >note; sleep 300 & echo $! >pid"), Reply::text("started")]);
    let terminal = launch(&world);
    enter(&terminal, "serve");
    terminal.wait_for("started");
    terminal.wait_for(IDLE);
    let session = world.latest_session();
    let job = world.wait_for_pid("pid");

    let pid = format!(" {} ", job.pid);
    for (command, content) in
        [("/diff", "+ new"), ("/cost", "Output tokens"), ("/health", "All is well"), ("/ps", &pid)]
    {
        enter(&terminal, command);
        terminal.wait_for(content);
        terminal.send("q");
        terminal.wait_for(IDLE);
    }
    for (command, shown) in
        [("/autonomy full", "agent · full"), ("/mode plan", "plan · full"), ("/model compatible/other", "other ·")]
    {
        enter(&terminal, command);
        terminal.wait_for(shown);
    }
    assert_eq!(session.show()["model"], "compatible/other");

    enter(&terminal, "/ps");
    terminal.wait_for(&pid);
    session.grinta("stop").ok();
    wait_for_absence(&terminal, &pid);
}

#[test]
fn retry_takes_up_a_failed_turn_and_a_stop_sent_while_leaving_still_arrives() {
    let world = world!();
    let replies = [Reply::refusal(400, "a bad day"), Reply::shell("echo $$ >pid; exec sleep 300")];
    let _model = world.script(replies);
    let mut terminal = launch(&world);
    enter(&terminal, "work");
    terminal.wait_for("a bad day");
    terminal.wait_for("/retry");
    enter(&terminal, "/retry");
    let command = world.wait_for_pid("pid");
    enter(&terminal, "/stop\r/quit");
    assert_eq!(terminal.wait(), 0);
    command.wait_gone();
}

#[test]
fn cancel_ends_a_call_and_the_turn_goes_on_to_ask_a_question() {
    let world = world!();
    let question = Reply::call("ask_user", serde_json::json!({"question": "Shall I wait longer?"}));
    let model = world.script([Reply::shell("echo $$ >pid; exec sleep 300"), question, Reply::text("as you wish")]);
    let terminal = launch(&world);
    enter(&terminal, "wait");
    let command = world.wait_for_pid("pid");
    terminal.wait_for("Esc interrupts");
    enter(&terminal, "/cancel");
    terminal.wait_for("? Shall I wait longer?");
    assert!(!command.is_alive());
    enter(&terminal, "not today");
    terminal.wait_for("as you wish");
    assert!(model.requests()[2].text.contains("not today"));
}

#[test]
fn compact_summarizes_before_the_next_step_and_copy_reaches_the_clipboard() {
    let world = world!();
    let model = world.script(["first answer", "the gist", "second answer"].map(Reply::text));
    let terminal = launch(&world);
    enter(&terminal, "hello");
    terminal.wait_for("first answer");
    terminal.wait_for(IDLE);
    enter(&terminal, "/compact");
    terminal.wait_for("will be compacted");
    enter(&terminal, "more");
    terminal.wait_for("Summarized older steps");
    terminal.wait_for("second answer");
    assert!(model.requests()[2].text.contains("the gist"));

    terminal.wait_for(IDLE);
    enter(&terminal, "/copy");
    terminal.wait_for("clipboard");
    assert!(String::from_utf8_lossy(&terminal.raw()).contains("\x1b]52;c;c2Vjb25kIGFuc3dlcg=="));
}
