//! Replacing a whole file loses nothing that the model has not seen.

use grinta_harness::model::{Hold, Reply};
use grinta_harness::world;
use serde_json::json;

use super::{assert_says, results};

fn read() -> Reply {
    Reply::call("read_file", json!({"path": "f"}))
}

fn write(content: &str) -> Reply {
    Reply::call("write_file", json!({"path": "f", "content": content}))
}

#[test]
fn what_the_user_saved_after_the_model_read_a_file_is_not_overwritten() {
    let world = world!();
    world.write("f", "a\nb\n");
    let saved = Hold::new();
    let model = world.script([
        read(),
        write("a\nb\nc\n"),
        Reply::call("edit_file", json!({"path": "f", "old_text": "a", "new_text": "A"})).held(&saved),
        write("A\nB\nc\n"),
        read(),
        write("A\nB\nc\ntheirs\n"),
        Reply::text("done"),
    ]);
    let session = world.start(["task"]);
    saved.wait_until_reached();
    world.write("f", "a\nb\nc\ntheirs\n");
    saved.release();

    session.wait().exits(0);
    assert_says(&model.request(4).last_result().text, "f has changed since you read it");
    assert_says(&model.request(5).last_result().text, "1\tA\n     2\tb\n     3\tc\n     4\ttheirs");
    assert_eq!(world.read("f"), "A\nB\nc\ntheirs\n");
}

#[test]
fn a_save_between_turns_is_noticed_by_another_daemon() {
    let world = world!();
    world.write("f", "a\n");
    let delete = json!({"patch": "*** Begin Patch\n*** Delete File: f\n*** End Patch"});
    let overwrite = write("b\n").and_call("apply_patch", delete);
    let model = world.script([read(), Reply::text("read"), overwrite, Reply::text("done")]);
    world.grinta(["run", "task"]).ok();
    world.grinta(["daemon", "stop"]).ok();
    world.write("f", "theirs\n");

    world.latest_session().send("go on");
    let requests = model.wait_for_requests(4);
    assert_says(&requests[3].results()[1].text, "has changed since you read it");
    assert_says(&requests[3].results()[2].text, "has changed since you read it");
    assert_eq!(world.read("f"), "theirs\n");
}

#[test]
fn a_line_that_was_cut_is_not_written_back() {
    let world = world!();
    let content = format!("version = 1\ndata = {}\n", (0..3000).map(|n| n.to_string()).collect::<String>());
    world.write("f", &content);
    let model = world.respond(|request| match request.step() {
        0 => read(),
        1 => {
            let (_, shown) = request.last_result().text.split_once("2\t").unwrap();
            write(&format!("version = 2\n{shown}"))
        }
        _ => Reply::text("done"),
    });
    world.grinta(["run", "task"]).ok();

    assert_says(&model.request(2).last_result().text, "line 2 of f is longer than you were shown");
    assert_eq!(world.read("f"), content);
}

#[test]
fn a_file_that_was_read_only_in_part_is_replaced_only_on_purpose() {
    let world = world!();
    world.write("f", "line\n".repeat(2500));
    let write = || ("write_file", json!({"path": "f", "content": "short\n"}));
    let [_, warned, replaced] = results(&world, [("read_file", json!({"path": "f"})), write(), write()]);
    assert_says(&warned, "you have read only part of f");
    assert_says(&replaced, "Replaced f");
}

#[test]
fn a_save_is_noticed_however_the_model_came_to_know_the_file() {
    let top_line = || Reply::call("read_file", json!({"path": "f", "limit": 1}));
    let from_below = Reply::call("shell", json!({"command": "cat -n ../f", "cwd": "web"}));
    for first in [write("a\nb\n"), Reply::shell("cat f"), from_below] {
        let world = world!();
        world.write("f", "a\n");
        world.write("web/other", "");
        let saved = Hold::new();
        let model = world.script([
            first,
            write("c\n").held(&saved),
            top_line(),
            write("d\n"),
            write("e\n"),
            Reply::shell("cat f"),
            write("c\ntheirs\n"),
            Reply::text("done"),
        ]);
        let session = world.start(["--autonomy", "full", "task"]);
        saved.wait_until_reached();
        world.write("f", "a\ntheirs\n");
        saved.release();

        session.wait().exits(0);
        for request in [2, 4, 5] {
            assert_says(&model.request(request).last_result().text, "f has changed since you read it");
        }
        assert_eq!(world.read("f"), "c\ntheirs\n");
    }
}

#[test]
fn parts_of_a_file_count_as_all_of_it_only_if_they_leave_no_gap() {
    let part = |offset: usize, limit: usize| ("read_file", json!({"path": "f", "offset": offset, "limit": limit}));
    let shell = |command: &str| ("shell", json!({"command": command}));
    for (first, second, outcome) in [
        (part(1, 3), part(49, 2), "you have read only part of f"),
        (shell("head -3 f"), shell("tail -2 f"), "you have read only part of f"),
        (part(1, 3), part(4, 47), "Replaced f"),
    ] {
        let world = world!();
        world.sh("seq 50 >f").ok();
        let [_, _, written] = results(&world, [first, second, ("write_file", json!({"path": "f", "content": "x"}))]);
        assert_says(&written, outcome);
    }
}
