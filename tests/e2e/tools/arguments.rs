//! No argument is dropped: it is understood, or the call is refused and the argument named.

use grinta_harness::model::Reply;
use grinta_harness::world;
use serde_json::json;

use super::{assert_says, results};

#[test]
fn a_command_runs_in_the_directory_that_it_names_by_any_common_name() {
    for name in ["cwd", "workdir", "workingDirectory"] {
        let world = world!();
        world.write("build/kept", "");
        world.write("web app/build/old", "");
        results(&world, [("shell", json!({"command": "rm -r build", name: "web app"}))]);

        assert!(world.path("build/kept").exists() && !world.path("web app/build").exists(), "{name}");
        let requested = world.latest_session().wait_for_event("call_requested");
        assert_eq!(requested["title"], "cd 'web app' && rm -r build");
    }
}

#[test]
fn a_command_is_judged_where_it_will_run_and_runs_nowhere_else() {
    let world = world!();
    world.sh("mkdir -p .git/hooks docs other; ln -s .git/hooks scripts").ok();
    let _model = world.script([Reply::call("shell", json!({"command": "echo x >pre-commit", "cwd": "scripts"}))]);
    world.grinta(["run", "task"]).run().exits(3);
    assert_says(&world.latest_session().wait_for_event("approval_requested").to_string(), ".git/hooks/pre-commit");
    world.latest_session().grinta("stop").ok();

    let call = Reply::call("shell", json!({"command": "touch made", "cwd": "docs"}));
    let _model = world.script([call, Reply::text("done")]);
    let session = world.start(["--autonomy", "conservative", "task"]);
    session.wait_for_state("awaiting_approval");
    world.sh("rmdir docs; ln -s other docs").ok();
    session.grinta("approve").ok();
    assert_eq!(session.wait_for_event("call_finished")["status"], "failed");
    assert!(!world.path("other/made").exists());
}

#[test]
fn what_has_one_meaning_is_understood() {
    let world = world!();
    world.write("f", "one\ntwo\nTWO\n");
    let [read, found, edited, timed_out, listed] = results(
        &world,
        [
            ("read_file", json!({"file_path": "f", "offset": "2", "limit": 1.0})),
            ("grep", json!({"pattern": "two", "-i": "True", "output_mode": "content", "glob": null})),
            ("edit_file", json!({"filePath": "f", "oldString": "one", "newString": 1, "description": "a digit"})),
            ("shell", json!({"cmd": "sleep 300", "timeout_ms": "200"})),
            ("job", json!({"action": "List", "id": 0, "wait_for": ""})),
        ],
    );
    assert_says(&read, "2\ttwo\n[lines 2-2 of 3");
    assert_eq!(found, "f:2:two\nf:3:TWO\n");
    assert_says(&edited, "Edited f");
    assert_eq!(world.read("f"), "1\ntwo\nTWO\n");
    assert_says(&timed_out, "timed out");
    assert_eq!(listed, "There are no jobs.");
}

#[test]
fn anything_else_is_refused_by_name_and_nothing_is_done() {
    let calls = [
        ("shell", r#"{"command": "touch ran", "env": {"A": "1"}}"#, "no argument `env`; use only command, cwd,"),
        ("shell", r#"{"command": "touch ran", "timeout": 5000}"#, "no argument `timeout`"),
        ("shell", r#"{"command": "touch ran", "cwd": "a", "workdir": "b"}"#, "`cwd` is given twice"),
        ("shell", r#"{"command": "true", "command": "touch ran"}"#, "`command` is given twice"),
        ("shell", r#"{"command": "touch ran", "cwd": "missing"}"#, "and missing is not"),
        ("shell", r#"{"command": "touch ran", "background": "maybe"}"#, "`background` takes a JSON boolean"),
        ("write_file", r#"{"path": "ran", "content": "", "append": true}"#, "no argument `append`"),
        ("write_file", r#"{"path": "ran", "content": 1.10}"#, "`content` takes a JSON string"),
        ("read_file", r#"{"path": "f", "offset": -5}"#, "`offset` is at least 0"),
        ("glob", r#"{"pattern": "*", "exclude": "x"}"#, "no argument `exclude`"),
        ("job", r#"{"action": "restart"}"#, "`action` is one of list, read, wait, kill"),
        ("terminal", r#"{"action": "open", "text": "touch ran\n"}"#, "`text` does nothing with the action open"),
        (
            "plan",
            r#"{"steps": [{"text": "a", "status": "pending", "due": 1}]}"#,
            "in `steps`, there is no argument `due`",
        ),
        ("ask_user", r#"{"question": "Which?", "options": ["a"]}"#, "no argument `options`"),
    ];
    let world = world!();
    let reply = calls.iter().fold(Reply::empty(), |reply, (tool, arguments, _)| reply.and_raw_call(tool, arguments));
    let model = world.script([reply, Reply::text("done")]);
    world.start(["task"]);

    let requests = model.wait_for_requests(2);
    assert_eq!(requests[1].results().len(), calls.len());
    for (result, (_, _, refusal)) in requests[1].results().iter().zip(calls) {
        assert_says(&result.text, refusal);
    }
    assert!(!world.path("ran").exists());
}

#[test]
fn a_long_command_is_whole_in_its_approval() {
    let world = world!();
    let command = format!("cat >notes.md <<'EOF'\n{}EOF\nrm notes.txt", "a line of the notes\n".repeat(260));
    let _model = world.script([Reply::shell(&command)]);
    world.grinta(["run", "--autonomy", "conservative", "task"]).run().exits(3);

    let session = world.latest_session();
    assert_eq!(session.wait_for_event("approval_requested")["title"], command);
    assert_eq!(session.show()["approval"]["title"], command);
}

#[test]
fn a_call_runs_with_its_exact_arguments_though_the_runtime_directory_is_unusable() {
    let world = world!();
    world.sh("mkdir -p -m 777 \"$XDG_RUNTIME_DIR/grinta-$(id -u)\"").ok();
    let token = format!("ghp_{}", "a1B2c3D4e5F6".repeat(3));
    results(
        &world,
        [
            ("write_file", json!({"path": "written", "content": token})),
            ("shell", json!({"command": format!("printf {token} >printed")})),
        ],
    );

    assert_eq!(world.read("written"), token);
    assert_eq!(world.read("printed"), token);
    assert!(!world.read(world.latest_session().journal()).contains(&token));
    assert_eq!(world.sh("ls \"$XDG_RUNTIME_DIR/grinta-$(id -u)\"").ok().stdout, "");
}
