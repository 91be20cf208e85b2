//! Workspaces that are renamed, in a turn and at rest, and sessions that are.

use std::fs;

use grinta_harness::model::{Hold, ModelServer, Reply};
use grinta_harness::{World, world};
use serde_json::json;

/// A session runs each message as a command, and then finishes.
fn obedient(world: &World) -> ModelServer {
    world.write("projects/app/src/file", "original\n");
    world.write("elsewhere/file", "");
    world.obedient_model()
}

#[test]
fn a_lease_follows_its_directory() {
    let cases: [(&str, &[&str]); 4] = [
        ("mv projects/app projects/new", &["projects/new", "projects/new/src", "projects"]),
        ("mv projects renamed", &["renamed/app", "renamed"]),
        (
            "mv projects/app elsewhere && ln -s ../elsewhere/app projects",
            &["projects/app", "elsewhere/app", "elsewhere"],
        ),
        ("mv projects/app projects/new && mkdir projects/app", &["projects/new", "projects/app"]),
    ];
    for (rename, held) in cases {
        let world = world!();
        let _model = obedient(&world);
        let holder = world.start(["-C", "projects/app", "sleep 300"]);
        world.wait_for_process("sleep 300");
        world.sh(rename).ok();

        for directory in held {
            world.grinta(["exec", "-C", directory, "true"]).run().exits(5).stderr_has(&holder.id);
        }
        world.grinta(["exec", "true"]).dir(&world.home).ok();
        holder.grinta("stop").ok();
        world.grinta(["exec", "-C", held[0], "true"]).ok();
    }
}

#[test]
fn the_next_daemon_knows_a_held_directory_by_its_new_name() {
    let world = world!();
    let _model = obedient(&world);
    let daemon = world.serve();
    let holder = world.grinta(["exec", "-C", "projects/app", "--detach", "--", "sleep", "300"]).ok();
    let writer = world.wait_for_process("sleep 300");
    daemon.kill();
    fs::rename(world.path("projects"), world.path("renamed")).unwrap();

    for directory in ["renamed/app", "renamed/app/src", "renamed"] {
        world.grinta(["exec", "-C", directory, "true"]).run().exits(5).stderr_has(holder.stdout.trim());
    }
    assert!(writer.is_alive());
}

#[test]
fn a_turn_in_a_workspace_that_has_gone_is_refused_and_set_follows_it_with_the_checkpoints() {
    let world = world!();
    let model = obedient(&world);
    let session = world.start(["-C", "projects/app", "echo first >src/file"]);
    session.wait().exits(0);
    fs::rename(world.path("projects/app"), world.path("projects/new")).unwrap();

    session.grinta("send").args(["true"]).run().exits(1).stderr_has("cannot work in").stderr_has("-C DIR");
    assert_eq!(model.request_count(), 2);

    // The new place has a store of its own by now.
    world.grinta(["exec", "-C", "projects/new", "true"]).ok();
    session.grinta("set").args(["-C", "nowhere"]).run().exits(2);
    session.grinta("set").args(["-C", "projects/new"]).ok().stdout_has("projects/new");
    session.send("echo second >>src/file");
    session.wait().exits(0);
    assert_eq!(world.read("projects/new/src/file"), "first\nsecond\n");
    assert!(model.request(2).user_messages().concat().contains("projects/new"));

    world.grinta(["daemon", "restart"]).ok();
    assert_eq!(session.show()["workspace"], world.path("projects/new").to_str().unwrap());
    session.grinta("rewind").args(["start", "--yes"]).ok();
    assert_eq!(world.read("projects/new/src/file"), "original\n");
    assert!(!world.path("projects/app").exists());

    session.grinta("rm").ok();
    assert!(session.log().is_empty());
}

#[test]
fn a_turn_that_was_cut_short_does_not_go_on_in_a_workspace_that_has_gone() {
    let world = world!();
    let model = obedient(&world);
    let session = world.start(["-C", "projects/app", "sleep 300"]);
    world.wait_for_process("sleep 300");
    session.grinta("set").args(["-C", "elsewhere"]).run().exits(1).stderr_has("grinta stop");
    world.grinta(["daemon", "stop"]).ok();
    fs::rename(world.path("projects/app"), world.path("projects/new")).unwrap();

    session.wait().exits(1).stderr_has("-C DIR");
    assert_eq!(session.show()["reason"], "workspace_missing");
    assert_eq!(model.request_count(), 1);
    session.grinta("set").args(["-C", "projects/new"]).ok();
    session.grinta("retry").ok();
    session.wait().exits(0);
}

#[test]
fn a_session_can_be_renamed_but_not_to_the_name_of_another() {
    let world = world!();
    let _model = obedient(&world);
    world.grinta(["run", "--name", "taken", "true"]).ok();
    let session = world.start(["--name", "old", "true"]);
    session.wait().exits(0);
    world.grinta(["daemon", "restart"]).ok();

    session.grinta("set").args(["--name", "taken"]).run().exits(2).stderr_has("already named");
    session.grinta("set").args(["--name", "a\tb"]).run().exits(2);
    world.grinta(["set", "old", "--name", "new"]).ok();
    world.grinta(["run", "--name", "old", "true"]).ok();
    world.grinta(["daemon", "restart"]).ok();
    assert_eq!(world.session("new").show()["id"], session.id);

    session.grinta("set").args(["--name", ""]).ok();
    world.grinta(["show", "new"]).run().stderr_has("no session");
}

#[test]
fn a_link_at_the_old_path_is_followed_and_the_lease_is_the_directorys() {
    let world = world!();
    let _model = obedient(&world);
    let session = world.start(["-C", "projects/app", "echo first >src/file"]);
    session.wait().exits(0);
    world.sh("mv projects/app elsewhere && ln -s ../elsewhere/app projects").ok();

    let other = world.grinta(["exec", "-C", "elsewhere/app", "--detach", "--", "sleep", "300"]).ok();
    session.grinta("send").args(["true"]).run().exits(5).stderr_has(other.stdout.trim());
    session.grinta("rewind").args(["start", "--yes"]).run().exits(5);
    world.session(other.stdout.trim()).grinta("stop").ok();

    session.send("echo second >>src/file");
    session.wait().exits(0);
    assert_eq!(world.read("elsewhere/app/src/file"), "first\nsecond\n");
    session.grinta("rewind").args(["start", "--yes"]).ok();
    assert_eq!(world.read("elsewhere/app/src/file"), "original\n");
}

#[test]
fn after_a_rename_in_a_turn_each_tool_says_so_and_none_makes_the_old_directory_again() {
    let world = world!();
    world.write("app/file", "original\n");
    let hold = Hold::new();
    let write = |path| Reply::call("write_file", json!({"path": path, "content": ""}));
    let _model =
        world.script([write("first"), write("src/second").held(&hold), Reply::shell("touch third"), Reply::text("no")]);
    let session = world.start(["-C", "app", "a task"]);
    hold.wait_until_reached();
    fs::rename(world.path("app"), world.path("new")).unwrap();
    hold.release();

    // With no checkpoint before it, the command needs approval.
    session.wait().exits(3);
    session.grinta("approve").ok();
    session.wait();
    let calls = session.events_of("call_finished");
    assert_eq!(calls.len(), 3);
    for call in &calls[1..] {
        let output = call["output"].as_str().unwrap();
        assert!(call["status"] != "ok" && output.contains(world.path("app").to_str().unwrap()), "{call}");
    }
    session.grinta("diff").run().exits(1).stderr_has("-C DIR");
    session.grinta("rewind").args(["start", "--yes"]).run().exits(1).stderr_has("-C DIR");
    assert!(!world.path("app").exists());

    session.grinta("set").args(["-C", "new"]).ok();
    session.grinta("rewind").args(["start", "--yes"]).ok();
    assert_eq!(world.sh("ls new").ok().stdout, "file\n");
}
