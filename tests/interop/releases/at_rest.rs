//! Sessions of every kind that a daemon left at rest.

use grinta_harness::model::{ModelServer, Reply, red_square};
use grinta_harness::{World, releases};
use serde_json::json;

use super::{NO_EXPIRY, answer, call, make_repository, replaying, scene, shell};

/// `tests/e2e/compatibility.rs` reads this scene too.
#[test]
fn a_session_is_rewound_and_takes_another_turn_and_a_command_shows_its_screen() {
    scene("state", record_plain_sessions, |world, _| {
        assert_eq!(world.read("notes.txt"), "after\n");
        // The rewind comes first, since the end of a turn expires the old checkpoints of release 0.1.0.
        let session = world.session("edited");
        session.grinta("rewind").args(["start", "--files", "--yes"]).ok();
        assert_eq!(world.read("notes.txt"), "before\n");
        session.send("Go on");
        session.wait().exits(0).stdout_has("The second turn is done.");

        let command = world.session(world.session("command").show()["id"].as_str().unwrap());
        let saved = world.read(command.directory().join("terminal.out"));
        let (_header, screen) = saved.split_once('\n').unwrap();
        assert_eq!(command.grinta("attach").run().exits(3).stdout, screen.replace("\r\n", "\n"));
    });
}

fn record_plain_sessions(world: &World) {
    world.write("notes.txt", "before\n");
    let replies = [
        call("plan", json!({"steps": [{"text": "Edit the notes", "status": "in_progress"}]})),
        call("edit_file", json!({"path": "notes.txt", "old_text": "before", "new_text": "after"})),
        shell("sleep 300 & touch ready; sleep 301"),
        shell("git push --force"),
        json!({"reasoning": "Nothing is left.", "text": "The first turn is done."}),
        answer("The second turn is done."),
    ];
    let session = world.start(["--name", "edited", &replaying(world, "edited", &replies), "Edit the notes"]);
    world.wait_for_file("ready");
    world.daemon().kill();
    session.wait().exits(3);
    session.grinta("deny").ok();
    session.wait().exits(0);
    world.grinta(["exec", "--name", "command", "--", "sh", "-c", "echo shown; exit 3"]).run().exits(3);

    releases::record_outputs(world, &releases::present().join("expected"), &["edited", "command"]);
    world.grinta(["daemon", "stop"]).ok();
}

#[test]
fn tasks_keep_their_checks_and_one_that_is_left_is_merged() {
    scene("tasks", record_tasks, |world, release| {
        releases::assert_outputs_hold(world, &release.join("expected-tasks"));
        world.grinta(["merge", "left"]).ok().stdout_has("merged into main");
        assert_eq!(world.sh("git status --short; cat notes more").ok().stdout, "after\nmore\n");

        world.grinta(["rm", "merged"]).ok();
        world.grinta(["rm", "left"]).ok();
        assert_eq!(world.sh("git worktree list | wc -l").ok().stdout, "1\n");
    });
}

fn record_tasks(world: &World) {
    world.write(".gitignore", "local\nready\n");
    world.write("local", "copied\n");
    make_repository(world);
    world.config(&format!("{NO_EXPIRY}[worktree]\ncopy = ['local']\nsetup = 'cp local ready'\n"));
    let queue = |name: &str, replies: &[_], options: &[&str]| {
        let model = replaying(world, name, replies);
        let task = ["--queue", "--worktree", "--max-time=1000h", "--name", name, &model, "A task"];
        let session = world.start(task.into_iter().chain(options.iter().copied()));
        session.wait().exits(0);
        session
    };

    // Its first answer fails the check.
    let replies = [answer("Done."), shell("echo after >notes"), answer("Done now.")];
    queue("merged", &replies, &["--check", "test -e ready && grep after notes"]).grinta("merge").ok();
    queue("left", &[shell("echo more >more"), answer("Done.")], &["--after", "merged", "--check", "test -e more"]);

    releases::record_outputs(world, &releases::present().join("expected-tasks"), &["merged", "left"]);
    world.grinta(["daemon", "stop"]).ok();
}

#[test]
fn conversations_keep_their_pictures_what_they_have_read_and_their_agents() {
    scene("conversations", record_conversations, |world, release| {
        releases::assert_outputs_hold(world, &release.join("expected-conversations"));

        let overwrite = Reply::call("write_file", json!({"path": "part/notes", "content": "the model's\n"}));
        let model = ModelServer::start([overwrite, Reply::text("Done.")]);
        let own = world.session("own");
        own.grinta("set").args(["--model", "compatible/mock", "--base-url", &model.url()]).ok();
        world.write("part/notes", "the user's\n");
        own.send("Go on");
        own.wait().exits(0);
        assert_eq!(model.request(0).pictures().len(), 1);
        assert!(model.request(1).last_result().text.contains("has changed since you read it"));

        let agent = world.session("agent");
        agent.send("Go on");
        agent.wait().exits(0).stdout_has("Start 2 is done.");
        assert!(world.read(world.home.join("heard")).contains(r#""method":"session/load""#));
    });
}

fn record_conversations(world: &World) {
    record_own_conversation(world);

    let parts = include_str!("../../fixtures/agent.sh");
    let script = format!("{parts}\nhandshake; run 'echo ran'; cost 0.25; finish \"Start $start is done.\"; hear\n");
    let path = world.write(world.home.join("agent.sh"), script);
    world.config(&format!("{NO_EXPIRY}[agents.fake]\ncommand = ['sh', {path:?}]\n"));
    let agent = world.start(["--agent", "fake", "--name", "agent", "--keep-alive", "A task"]);
    agent.wait().exits(0);
    world.grinta(["daemon", "restart"]).ok();
    agent.grinta("stop").ok();
    assert!(world.read(agent.journal()).contains("agent_parked"));

    releases::record_outputs(world, &releases::present().join("expected-conversations"), &["own", "agent"]);
    world.grinta(["daemon", "stop"]).ok();
}

/// Records a session of Grinta's own loop that has as many kinds of event as one session easily can.
fn record_own_conversation(world: &World) {
    world.write("red.png", red_square());
    world.write("part/AGENTS.md", "Be brief here.\n");
    world.write("part/notes", "before\n");
    let replies = [
        call("read_file", json!({"path": "part/notes"})),
        call("shell", json!({"command": "sleep 300", "background": true})),
        shell("seq 10000; touch made"),
        call("ask_user", json!({"question": "Is that all?"})),
        answer("Done."),
    ];
    let session = world.start(["--image", "red.png", &replaying(world, "own", &replies), "Look at this"]);
    session.wait().exits(3);
    session.send("Yes");
    session.wait().exits(0);
    session.grinta("set").args(["--name", "own", "--autonomy", "full"]).ok();
    session.grinta("rewind").args(["start", "--files", "--yes"]).ok();
}
