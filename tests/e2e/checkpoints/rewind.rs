//! What a rewind puts back, what it asks first, and when it is refused.

use grinta_harness::model::Reply;
use grinta_harness::world;
use serde_json::json;

use super::{after, listed, obedient, picture};

#[test]
fn shell_edits_are_undone_without_git_and_the_rewind_can_be_undone() {
    let world = world!();
    world.sh("mkdir src; echo one >src/a; echo b >b; echo x >run; chmod +x run; ln -s b link").ok();
    world.sh("echo .env >.gitignore; echo A=1 >.env; chmod 600 .env; echo n >\"$(printf 'n\\377')\"").ok();
    let before = picture(&world, ".");
    let _model = obedient(&world);
    let session =
        after(&world, "$ sed -i s/one/two/ src/a $ cat >new <<END\nhi\nEND $ rm b link .env n*[!w]; chmod -x run");
    let worked = picture(&world, ".");

    let asked = session.grinta("rewind").args(["start"]).run().exits(3).stderr_has("--yes");
    asked.stdout_has("move aside  new").stdout_has("revert      src/a").stdout_has("bring back  .env");
    assert_eq!(picture(&world, "."), worked);

    let done = session.grinta("rewind").args(["start", "--yes"]).json();
    assert_eq!(picture(&world, "."), before);
    let quarantine = std::path::Path::new(done["quarantine"].as_str().unwrap());
    assert!(quarantine.starts_with(world.state_dir.join("quarantine")));
    assert_eq!(world.read(quarantine.join("new")), "hi\n");

    session.grinta("rewind").args([&done["undo"].to_string(), "--yes"]).ok().stdout_has("To undo this");
    assert_eq!(picture(&world, "."), worked);
}

#[test]
fn a_terminal_is_asked_first() {
    let world = world!();
    let _model = obedient(&world);
    let session = after(&world, "$ touch new");
    for (answer, code, exists) in [("n\n", 1, true), ("y\n", 0, false)] {
        let mut terminal = session.grinta("rewind").args(["start"]).terminal(24, 100);
        terminal.wait_for("Rewind? [y/N]");
        terminal.send(answer);
        assert_eq!((terminal.wait(), world.path("new").exists()), (code, exists));
    }
}

#[test]
fn the_files_and_the_conversation_can_go_back_separately() {
    for (flags, keeps_file, remembers) in
        [(&["--files"][..], false, true), (&["--conversation"], true, false), (&[], false, false)]
    {
        let world = world!();
        let model = obedient(&world);
        let session = after(&world, "$ touch first");
        session.send("$ touch second");
        session.wait().exits(0);
        let (second_turn, _) = listed(&session).into_iter().rfind(|(_, label)| label == "turn start").unwrap();
        session.grinta("rewind").args([&second_turn.to_string(), "--yes"]).args(flags).ok();
        assert_eq!(["first", "second"].map(|path| world.path(path).exists()), [true, keeps_file], "{flags:?}");

        // What the model knows comes from the journal, so a restart changes nothing.
        world.grinta(["daemon", "stop"]).ok();
        session.send("$ true");
        session.wait().exits(0);
        let request = model.request(4);
        assert_eq!(["touch first", "touch second"].map(|text| request.text.contains(text)), [true, remembers]);
        assert!(model.rejections().is_empty());
    }
}

#[test]
fn a_conversation_rewound_to_the_middle_of_a_reply_is_still_well_formed() {
    let world = world!();
    let model = obedient(&world);
    let session = after(&world, "$ touch a $ touch b");
    session.grinta("rewind").args(["3", "--yes"]).ok();
    assert_eq!(["a", "b"].map(|path| world.path(path).exists()), [true, false]);
    session.send("$ true");
    session.wait().exits(0);
    assert_eq!(model.rejections(), [""; 0]);
}

#[test]
fn the_preview_flags_edits_between_turns_and_a_moved_head_and_a_sibling_directory_is_untouched() {
    let world = world!();
    world.write(".git/HEAD", "ref: refs/heads/main\n");
    world.sh("mkdir a b; echo 1 >a/early; echo 1 >a/late; echo 1 >b/theirs").ok();
    let _model = obedient(&world);
    let session = world.start(["-C", "a", "$ touch agents"]);
    session.wait().exits(0);
    world.write("a/early", "2");
    session.send("$ touch agents2");
    session.wait().exits(0);
    for (path, content) in [("a/late", "2"), ("b/theirs", "2"), (".git/HEAD", "ref: refs/heads/topic\n")] {
        world.write(path, content);
    }

    let preview = session.grinta("rewind").args(["start", "--dry-run"]).json();
    let paths = preview["restorations"].as_array().unwrap().iter();
    let flags: Vec<_> = paths.map(|one| json!([one["path"], one["edited_between_turns"]])).collect();
    assert_eq!(json!(flags), json!([["agents", false], ["agents2", false], ["early", true], ["late", true]]));
    assert!(preview["warnings"].to_string().contains("from main to topic"), "{preview}");

    session.grinta("rewind").args(["start", "--yes"]).ok();
    assert_eq!(
        ["a/late", "b/theirs", ".git/HEAD"].map(|path| world.read(path)),
        ["1\n", "2", "ref: refs/heads/topic\n"]
    );
}

#[test]
fn an_ignored_file_comes_back_if_a_file_tool_changed_it() {
    let world = world!();
    world.sh("echo vendor/ >.gitignore; mkdir vendor; echo old >vendor/lib").ok();
    let edit = json!({"path": "vendor/lib", "old_text": "old", "new_text": "new"});
    let _model =
        world.script([Reply::call("edit_file", edit), Reply::shell("touch vendor/built"), Reply::text("done")]);
    let session = after(&world, "work");
    session.grinta("diff").ok().stdout_has("-old\n+new");
    session.grinta("rewind").args(["start", "--yes"]).ok();
    assert_eq!((world.read("vendor/lib"), world.path("vendor/built").exists()), ("old\n".into(), true));
}

#[test]
fn a_large_ignored_file_that_cannot_come_back_is_named() {
    let world = world!();
    world.sh("echo '*.db' >.gitignore; truncate -s 2M gone.db grown.db same.db").ok();
    let _model = obedient(&world);
    let session = after(&world, "$ rm gone.db; echo more >>grown.db");
    for flag in ["--dry-run", "--yes"] {
        let rewind = session.grinta("rewind").args(["start", flag]).ok();
        rewind.stderr_has("left as it is: gone.db (ignored), grown.db (ignored)\n");
    }
}

#[test]
fn a_rewind_stops_the_sessions_jobs_first() {
    let world = world!();
    let _model = obedient(&world);
    let session = world.start(["--keep-alive", "$ sleep 300 & echo $! >pid"]);
    session.wait_for_state("awaiting_input");
    let job = world.wait_for_pid("pid");
    session.grinta("rewind").args(["start", "--dry-run"]).ok().stderr_has("will be stopped");
    assert!(job.is_alive());
    session.grinta("rewind").args(["start", "--yes"]).ok();
    assert!(!job.is_alive() && !world.path("pid").exists());
}

#[test]
fn a_rewind_is_refused_while_any_turn_runs_in_the_workspace() {
    let world = world!();
    let _model = obedient(&world);
    let idle = after(&world, "$ touch mine");
    let busy = world.start(["$ sleep 300"]);
    world.wait_for_process("sleep 300");
    idle.grinta("rewind").args(["start", "--yes"]).run().exits(5).stderr_has(&busy.id);
    busy.grinta("rewind").args(["start", "--yes"]).run().exits(1).stderr_has("interrupt");
    assert!(world.path("mine").exists());
}
