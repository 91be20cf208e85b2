//! The file tools, as a model meets them.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use grinta_harness::model::Reply;
use grinta_harness::{World, world};
use serde_json::{Value, json};

const TOKEN: &str = "fake-token-5c1f09d2a7";

fn edit(path: &str, old: &str, new: &str) -> (&'static str, Value) {
    ("edit_file", json!({"path": path, "old_text": old, "new_text": new}))
}

fn write(path: &str, content: &str) -> (&'static str, Value) {
    ("write_file", json!({"path": path, "content": content}))
}

fn read(path: &str) -> (&'static str, Value) {
    ("read_file", json!({"path": path}))
}

/// Makes the calls in one turn, and checks that each result says what is given beside it.
#[track_caller]
fn check(world: &World, calls: &[((&str, Value), &str)]) -> String {
    let reply = calls.iter().fold(Reply::empty(), |reply, ((tool, input), _)| reply.and_call(tool, input.clone()));
    let model = world.script([reply, Reply::text("done")]);
    world.grinta(["run", "work"]).umask(0o027).ok();
    let request = model.request(1);
    assert_eq!(request.results().len(), calls.len());
    for (result, (call, expected)) in request.results().iter().zip(calls) {
        assert!(result.text.contains(expected), "{call:?} gave no {expected:?}:\n{}", result.text);
    }
    request.text.clone()
}

fn mode(world: &World, path: &str) -> u32 {
    fs::metadata(world.path(path)).unwrap().permissions().mode() & 0o777
}

#[test]
fn a_model_finds_reads_and_changes_files() {
    let world = world!();
    world.write("src/lib.rs", "one\ntwo\nthree\n");
    let absolute = world.path("src/lib.rs");
    check(
        &world,
        &[
            (("glob", json!({"pattern": "*.rs"})), "src/lib.rs"),
            (("grep", json!({"pattern": "tw.", "path": "src", "glob": "*.rs"})), "src/lib.rs:2:two"),
            (("read_file", json!({"path": absolute, "offset": 2, "limit": 1})), "2\ttwo\n[lines 2-2 of 3"),
            (edit("src/lib.rs", "two", "2"), "Edited src/lib.rs at line 2"),
            (write("new/notes", "x\n"), "Created new/notes"),
            (("edit_file", json!({"path": "src/lib.rs", "old_text": "one"})), "new_text"),
            (read("missing"), "does not exist"),
        ],
    );
    assert_eq!(world.read("src/lib.rs"), "one\n2\nthree\n");
    assert_eq!([mode(&world, "new"), mode(&world, "new/notes")], [0o750, 0o640]);
    let results = world.latest_session().events_of("call_finished");
    assert!(results[3].to_string().contains("-two\\n+2\\n"), "no diff in {}", results[3]);
}

#[test]
fn an_edit_changes_no_other_byte() {
    let world = world!();
    world.write("latin1", b"caf\xe9 = 1\n");
    world.write("shift-jis", b"// \x95\x5c\n");
    world.write("windows", "\u{feff}a\r\nb\nc");
    world.write("tabs", "if x {\n\tgo();\n}\n");
    check(
        &world,
        &[
            (edit("latin1", "1", "2"), "Edited"),
            (edit("latin1", "2", "é"), "not UTF-8"),
            (edit("shift-jis", "\\", "/"), "second byte"),
            (edit("windows", "a\nb\nc", "A\nnew\nb\nc"), "Edited"),
            (edit("tabs", "if x {\n    go();", "stop();"), "Line 2 differs only in whitespace"),
        ],
    );
    assert_eq!(fs::read(world.path("latin1")).unwrap(), b"caf\xe9 = 2\n");
    assert_eq!(world.read("windows"), "\u{feff}A\r\nnew\r\nb\nc");
}

#[test]
fn modes_and_links_are_respected() {
    let world = world!();
    world.sh("echo a >run; chmod 755 run; ln -s run link; echo a >locked; chmod 444 locked").ok();
    world.sh("echo a >../other; ln ../other hard").ok();
    check(
        &world,
        &[
            (edit("link", "a", "b"), "Edited run"),
            (edit("locked", "a", "b"), "read-only"),
            (edit("hard", "a", "b"), "other names keep the old content"),
        ],
    );
    assert!(world.path("link").is_symlink() && mode(&world, "run") == 0o755);
    assert_eq!(["run", "locked", "hard", "../other"].map(|path| world.read(path)), ["b\n", "a\n", "b\n", "a\n"]);
}

#[test]
fn nothing_outside_the_workspace_is_reached() {
    let world = world!();
    let outside = world.write("../outside/file", "theirs-alone");
    symlink("../outside", world.path("link")).unwrap();
    let refused = "outside the workspace";
    let sent = check(
        &world,
        &[
            (read("../outside/file"), refused),
            (read(outside.to_str().unwrap()), refused),
            (read("link/file"), refused),
            (write("link/new", "x"), refused),
            (edit("link/file", "theirs", "ours"), refused),
            (("grep", json!({"pattern": "theirs", "path": "link"})), refused),
            (("grep", json!({"pattern": "theirs"})), "No matches"),
            (("glob", json!({"pattern": "../outside/*"})), refused),
        ],
    );
    assert!(!sent.contains("theirs-alone") && !world.path("../outside/new").exists());
    assert_eq!(world.read(outside), "theirs-alone");
}

#[test]
fn a_write_into_git_needs_approval_even_through_a_link() {
    let world = world!();
    world.sh("mkdir -p .git/hooks; ln -s .git/hooks scripts").ok();
    let (tool, input) = write("scripts/pre-commit", "echo hi\n");
    let _model = world.script([Reply::call(tool, input)]);
    world.grinta(["run", "work"]).run().exits(3);
    let request = world.latest_session().wait_for_event("approval_requested").to_string();
    assert!(request.contains(".git/hooks/pre-commit") && request.contains("+echo hi"), "{request}");
    assert!(!world.path(".git/hooks/pre-commit").exists());
}

#[test]
fn a_link_swapped_in_while_approval_is_awaited_is_not_followed() {
    for target in ["../outside", ".git"] {
        let world = world!();
        world.sh("mkdir docs ../outside .git").ok();
        let (tool, input) = write("docs/config", "x\n");
        let _model = world.script([Reply::call(tool, input), Reply::text("done")]);
        let session = world.start(["--autonomy", "conservative", "work"]);
        session.wait_for_state("awaiting_approval");
        world.sh(&format!("rmdir docs; ln -s {target} docs")).ok();
        session.grinta("approve").ok();
        assert_eq!(session.wait_for_event("call_finished")["status"], "failed");
        assert!(!world.path(target).join("config").exists());
    }
}

#[test]
fn a_masked_file_written_back_keeps_its_secret() {
    let world = world!();
    world.set_env("SERVICE_TOKEN", TOKEN);
    world.write("app.conf", format!("port = 1\nauth = {TOKEN}\n"));
    let model = world.respond(|request| {
        let Some(shown) = request.results().first().map(|result| result.text.clone()) else {
            return Reply::call("read_file", json!({"path": "app.conf"}));
        };
        let auth = shown.lines().nth(1).unwrap().split_once('\t').unwrap().1;
        let calls = [
            write("app.conf", &format!("port = 2\n{auth}\n")),
            edit("app.conf", auth, &format!("{auth}\nretries = 3")),
            write("copy.conf", auth),
        ];
        let reply = calls.into_iter().fold(Reply::empty(), |reply, (tool, input)| reply.and_call(tool, input));
        if request.step() == 1 { reply } else { Reply::text("done") }
    });
    world.grinta(["run", "work"]).ok();
    assert_eq!(world.read("app.conf"), format!("port = 2\nauth = {TOKEN}\nretries = 3\n"));
    assert!(model.request(2).last_result().text.contains("nothing was written") && !world.path("copy.conf").exists());
    assert!(!model.request(2).text.contains(TOKEN) && !world.read(world.latest_session().journal()).contains(TOKEN));
}
