//! Each mistake gets one line that names the cause, one with the next step, and loses nothing.

use grinta_harness::model::{ModelServer, Reply};
use grinta_harness::{Invocation, World, world};
use serde_json::json;

#[track_caller]
fn check(invocation: Invocation, code: i32, cause: &str) {
    let output = invocation.run().exits(code);
    let lines: Vec<&str> = output.stderr.lines().skip_while(|line| !line.starts_with("error: ")).collect();
    let explained = matches!(lines[..], [error, hint] if error.contains(cause) && hint.starts_with("hint: "));
    assert!(explained && output.stdout.is_empty(), "expected an error about {cause:?} and a hint from {output}");
}

#[track_caller]
fn assert_no_session(world: &World) {
    assert_eq!(world.grinta(["ls"]).json()["total"], 0);
}

#[test]
fn a_session_that_cannot_work_is_never_created() {
    let world = world!();
    world.write("file", "");
    check(world.grinta(["run", "task"]), 2, "no model");
    check(world.grinta(["run", "--model", "gpt", "task"]), 2, "gpt");
    check(world.grinta(["run", "--model", "nobody/m", "task"]), 2, "nobody");
    check(world.grinta(["run", "--model", "anthropic/m", "task"]), 2, "key");
    check(world.grinta(["run", "--model", "compatible/m", "task"]), 2, "base URL");
    check(world.grinta(["run", "--model", "replay/absent", "task"]), 2, "absent");
    check(world.grinta(["run", "-C", "absent", "task"]), 2, "absent");
    check(world.grinta(["run", "-C", "file", "task"]), 2, "not a directory");
    check(world.grinta(["-C", ".", "run", "task"]), 2, "after the command");
    assert_no_session(&world);
}

#[test]
fn a_broken_config_is_named_and_spares_other_commands() {
    let world = world!();
    world.config("[model\n");
    check(world.grinta(["run", "task"]), 2, "config.toml");
    world.config("[recovery]\nmax_atempts = 2\n");
    world.grinta(["run", "task"]).run().exits(2).stderr_has("max_atempts").stderr_has("max_attempts");
    assert_no_session(&world);
}

#[test]
fn a_prompt_must_be_text_within_the_limit() {
    let world = world!();
    let model = world.script([Reply::text("done")]);
    check(world.grinta(["run", " "]), 2, "empty");
    check(world.grinta(["run", "-"]), 2, "empty");
    check(world.grinta(["run", "-"]).stdin(b"\xff\xfet\0"), 2, "not UTF-8");
    check(world.grinta(["run", "-"]).under(["sh", "-c", "yes | \"$@\"", "sh"]), 2, "longer than 2 MiB");

    world.grinta(["run", "-"]).stdin("\u{feff}as Notepad\r\nsaves it").ok();
    assert_eq!(model.request(0).user_messages(), ["as Notepad\r\nsaves it"]);
}

#[test]
fn an_unknown_session_is_named_by_every_command() {
    let world = world!();
    for command in ["show", "wait", "events", "interrupt", "stop", "retry", "rm", "approve", "deny"] {
        check(world.grinta([command, "nosuch"]), 2, "nosuch");
    }
    check(world.grinta(["send", "nosuch", "text"]), 2, "nosuch");
    check(world.grinta(["show", ""]), 2, "session");
    check(world.grinta(["rm", "../.."]), 2, "../..");
}

#[test]
fn after_a_wrong_key_the_same_turn_goes_on_with_the_right_one() {
    let world = world!();
    let model = world.script([Reply::text("done")]).require_key("the-right-key");
    check(world.grinta(["run", "the task"]).env("GRINTA_API_KEY", "the-wrong-key"), 1, "401");

    let session = world.latest_session();
    session.grinta("retry").env("GRINTA_API_KEY", "the-right-key").ok();
    session.wait().exits(0).stdout_has("done");
    assert_eq!(model.requests().last().unwrap().user_messages(), ["the task"]);
}

#[test]
fn after_an_unreachable_url_the_same_turn_goes_on_at_another() {
    let world = world!();
    // Bound, so that the port stays ours, but not listening.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = closed.local_addr().unwrap().to_string();
    world.use_model("compatible/m", &format!("http://{address}/v1"));
    check(world.grinta(["run", "the task"]), 1, &address);

    let session = world.latest_session();
    let model = ModelServer::start([Reply::text("done")]);
    session.grinta("set").args(["--base-url", &model.url()]).ok();
    session.grinta("retry").ok();
    session.wait().exits(0);
    assert_eq!(model.request(0).user_messages(), ["the task"]);
}

#[test]
fn a_state_directory_that_cannot_be_used_is_named() {
    let world = world!();
    world.write("file", "");
    check(world.grinta(["ls", "--state-dir", "file/state"]), 1, "file/state");
}

#[test]
fn a_malformed_call_goes_back_to_the_model_as_an_error_that_it_can_act_on() {
    let world = world!();
    let model = world.script([
        Reply::empty().and_raw_call("shell", r#"{"command": "touch ran"#),
        Reply::call("shell", json!({"line": "touch ran"})),
        Reply::call("bash", json!({"command": "touch ran"})),
        Reply::call("read_file", json!({"path": ["a", "b"]})),
        Reply::text("done"),
    ]);
    world.grinta(["run", "task"]).ok();

    let request = model.request(4);
    for (result, advice) in request.results().iter().zip(["JSON", "command", "shell", "string"]) {
        assert!(result.text.contains(advice), "{result:?}");
    }
    assert!(!world.path("ran").exists());
}
