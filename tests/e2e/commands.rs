//! The commands that name, watch, end and delete sessions.

use grinta_harness::model::Reply;
use grinta_harness::rustix::termios::LocalModes;
use grinta_harness::world;
use serde_json::json;

const ENDLESS: &str = "echo $$ >pid; exec sleep 300";

#[test]
fn a_session_is_found_by_id_prefix_or_name_and_a_name_is_taken_once() {
    let world = world!();
    let _model = world.script([Reply::text("done")]);
    let session = world.start(["--name", "my-task", "the task"]);
    session.wait().exits(0);

    for reference in [&session.id, &session.id[..2], "my-task"] {
        let shown = world.grinta(["show", reference]).json();
        let facts = ["id", "state", "reason", "attempt", "workspace", "persistence_health"].map(|key| shown.get(key));
        assert_eq!(json!(facts), json!([session.id, "finished", null, 1, world.workspace, "ok"]));
    }
    world.grinta(["ls"]).ok().stdout_has(&session.id).stdout_has("my-task").stdout_has("the task");
    world.grinta(["run", "--name", "my-task", "again"]).run().exits(2).stderr_has("my-task");
}

#[test]
fn wait_times_out_and_stop_ends_everything_until_the_next_message() {
    let world = world!();
    let model = world.script([Reply::shell(ENDLESS), Reply::text("done")]);
    let mut client = world.grinta(["run", "task"]).spawn();
    let call = world.wait_for_pid("pid");
    let session = world.latest_session();
    session.grinta("wait").args(["--timeout", "0.01"]).run().exits(124);

    session.grinta("stop").ok().stdout_has("stopped");

    assert!(!call.is_alive());
    client.wait().exits(1).stderr_has("stopped");
    session.grinta("wait").args(["--timeout", "0"]).run().exits(1);
    session.send("go on");
    session.wait().exits(0).stdout_has("done");
    assert_eq!(model.request(1).last_user_message(), "go on");
}

#[test]
fn interrupt_ends_the_turn_and_an_interrupting_message_redirects_it() {
    let world = world!();
    let model = world.script([Reply::shell(ENDLESS), Reply::silent()]);
    let session = world.start(["task"]);
    let call = world.wait_for_pid("pid");

    session.grinta("send").args(["--interrupt", "-"]).stdin("do this instead").ok();
    assert_eq!(model.request(1).last_user_message(), "do this instead");
    assert!(!call.is_alive());

    session.grinta("interrupt").ok();
    model.wait_for_hangups(1);
    session.wait().exits(130);
}

#[test]
fn rm_spares_a_working_session_unless_forced_and_never_touches_the_workspace() {
    let world = world!();
    let _model = world.script([Reply::shell(ENDLESS)]);
    let session = world.start(["task"]);
    let call = world.wait_for_pid("pid");
    let mut follower = session.grinta("events").args(["--follow"]).spawn();
    follower.wait_for_stdout("started");

    session.grinta("rm").run().exits(1).stderr_has("hint: ");
    assert!(call.is_alive());
    session.grinta("rm").args(["--force"]).ok();

    assert!(!call.is_alive() && !session.directory().exists() && world.path("pid").exists());
    follower.wait().exits(2).stderr_has(&session.id);
    world.grinta(["daemon", "restart"]).ok();
    assert_eq!(world.grinta(["ls"]).json()["total"], 0);
}

#[test]
fn set_changes_the_model_from_the_next_step_on() {
    let world = world!();
    let model = world.script([Reply::text("one"), Reply::text("two")]);
    let session = world.start(["task"]);
    session.wait().exits(0);

    session.grinta("set").args(["--model", "compatible/other", "--mode", "plan"]).ok().stdout_has("plan mode");
    session.send("again");

    assert_eq!(model.request(1).model(), "other");
    session.grinta("set").run().exits(2);
}

#[test]
fn the_session_log_has_a_start_and_an_end_for_each_action() {
    let world = world!();
    let _model = world.script([Reply::shell("true"), Reply::shell("false"), Reply::text("done")]);
    let session = world.start(["task"]);
    session.wait().exits(0);

    let lines = session.log().into_iter().filter(|line| line["message"].as_str().unwrap().starts_with("ACTION_"));
    let lines: Vec<_> = lines.map(|line| format!("{} {}", line["message"].as_str().unwrap(), line["action"])).collect();
    assert_eq!(lines, ["ACTION_START 1", "ACTION_END 1", "ACTION_START 2", "ACTION_END 2"]);
}

#[test]
fn completions_need_no_daemon() {
    let world = world!();
    let script = world.grinta(["completions", "bash"]).ok().stdout_has("--on-approval").stdout;
    world.program("bash").args(["-n"]).stdin(script).ok();
    assert!(!world.state_dir.exists());
}

#[test]
fn cancelling_one_call_lets_the_turn_go_on() {
    let world = world!();
    let _model = world.script([Reply::shell(ENDLESS), Reply::text("done")]);
    let session = world.start(["task"]);
    let call = world.wait_for_pid("pid");

    session.grinta("interrupt").args(["--call"]).ok();

    session.wait().exits(0).stdout_has("done");
    assert!(!call.is_alive());
}

#[test]
fn a_typed_key_is_not_echoed_and_the_echo_comes_back() {
    let world = world!();
    let model = world.script([Reply::text("done")]);
    for (keys, code) in [("\x03", 130), ("a-typed-key\r", 0)] {
        let mut terminal = world.grinta(["auth", "openai"]).terminal(24, 80);
        terminal.wait_for("Key for openai:");
        terminal.send(keys);
        assert_eq!(terminal.wait(), code, "{}", terminal.text());
        assert!(!terminal.text().contains("a-typed-key") && terminal.termios().local_modes.contains(LocalModes::ECHO));
    }
    world.grinta(["run", "--model", "openai/m", "--base-url", &model.url(), "task"]).ok();
    assert_eq!(model.request(0).key(), Some("a-typed-key"));
}
