//! `--worktree`, `rm` and `prune`, with real git.

use std::path::Path;

use grinta_harness::model::{ModelServer, Reply};
use grinta_harness::{Session, World, world};

/// A repository with one commit, and a model that runs its prompt as a command.
fn repository(world: &World) -> ModelServer {
    world.write(world.home.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.invalid\n");
    world.write("src/file", "one\n");
    world.sh("git init -q && git add -A && git commit -qm one").ok();
    world.respond(|request| match request.step() % 2 {
        0 => Reply::shell(request.last_user_message()),
        _ => Reply::text("done"),
    })
}

fn finished<'a>(world: &'a World, command: &str) -> (Session<'a>, String) {
    let session = world.start(["--worktree", command]);
    session.wait().exits(0);
    let path = session.show()["worktree"]["path"].as_str().unwrap().to_owned();
    (session, path)
}

#[test]
fn a_session_works_beside_the_holder_and_says_how_to_merge() {
    let world = world!();
    let _model = repository(&world);
    world.write("draft", "");
    world.start(["sleep 300"]);
    let run =
        world.grinta(["run", "-C", "src", "--worktree", "--name", "beside", "echo two >>file; git commit -qam two"]);
    let output = run.ok().stderr_has("uncommitted changes");

    let show = world.session("beside").show();
    let workspace = show["workspace"].as_str().unwrap();
    let branch = show["worktree"]["branch"].as_str().unwrap();
    assert!(workspace.ends_with("/src") && !Path::new(workspace).starts_with(&world.workspace));
    assert_eq!(world.read("src/file"), "one\n");
    output.stderr_has(&format!("git merge {branch}"));
    world.sh(&format!("git merge -q {branch}")).ok();
    assert_eq!(world.read("src/file"), "one\ntwo\n");

    world.grinta(["rm", "beside"]).ok();
    assert!(!Path::new(workspace).exists());
    assert_eq!(world.sh("git branch --list 'grinta/*'; git worktree list | wc -l").ok().stdout.trim(), "1");
}

#[test]
fn neither_rm_nor_prune_discards_work_without_force() {
    let world = world!();
    let _model = repository(&world);
    let cases = [
        ("touch new", "uncommitted"),
        ("git commit -q --allow-empty -m kept", "unmerged"),
        ("git checkout -q --detach && git commit -q --allow-empty -m adrift", "unmerged"),
    ];
    let precious = cases.map(|(command, why)| (finished(&world, command), why));
    let (_, untouched) = finished(&world, "true");

    world.grinta(["prune", "--older-than", "0s"]).ok().stdout_has("kept").stderr_has("removed 1 session");
    assert!(!Path::new(&untouched).exists());
    for ((session, path), why) in precious {
        session.grinta("rm").run().exits(1).stderr_has(why).stderr_has("--force");
        assert!(Path::new(&path).exists());
        session.grinta("rm").args(["--force"]).ok();
        assert!(!Path::new(&path).exists());
    }
    assert_eq!(world.sh("git branch --list 'grinta/*'").ok().stdout, "");
}

#[test]
fn a_worktree_that_the_user_deleted_does_not_keep_its_session() {
    let world = world!();
    let _model = repository(&world);
    let (session, path) = finished(&world, "true");
    std::fs::remove_dir_all(path).unwrap();
    session.grinta("rm").ok();
    assert_eq!(world.sh("git branch --list 'grinta/*'").ok().stdout, "");
}

#[test]
fn a_refusal_names_the_cause_and_leaves_nothing() {
    let world = world!();
    let _model = world.respond(|_| Reply::text("done"));
    world.grinta(["run", "--worktree", "a task"]).run().exits(2).stderr_has("not a git repository");
    world.sh("git init -q").ok();
    world.grinta(["run", "--worktree", "a task"]).run().exits(2).stderr_has("at least one commit");
    let _model = repository(&world);
    world.grinta(["run", "--worktree", "--model", "nowhere/x", "a task"]).run().exits(2);
    world.write("uncommitted.jsonl", "{\"grinta_replay\":1}\n{\"text\":\"done\"}\n");
    let replayed = world.grinta(["run", "--worktree", "--model", "replay/uncommitted.jsonl", "a task"]);
    replayed.run().exits(2).stderr_has("cannot replay");
    world.write_program(world.path(".git/hooks/post-checkout"), "#!/bin/sh\necho the hook failed >&2; exit 1\n");
    world.grinta(["run", "--worktree", "a task"]).run().exits(2).stderr_has("the hook failed");
    assert_eq!(world.grinta(["ls"]).json()["total"], 0);
    assert_eq!(world.sh("git branch --list 'grinta/*'").ok().stdout, "");
}

#[test]
fn a_slow_checkout_delays_no_other_request() {
    let world = world!();
    let _model = repository(&world);
    let hook = "#!/bin/sh\ntouch ~/waiting; until [ -e ~/go ]; do sleep 0.05; done\n";
    world.write_program(world.path(".git/hooks/post-checkout"), hook);
    let mut slow = world.grinta(["run", "--worktree", "--name", "slow", "true"]).spawn();
    world.wait_for_file(world.home.join("waiting"));

    assert_eq!(world.grinta(["ls"]).json()["total"], 0);
    world.grinta(["run", "--name", "slow", "true"]).run().stderr_has("already named");
    world.grinta(["run", "--name", "quick", "true"]).ok();
    world.grinta(["stop", "quick"]).ok();
    world.write(world.home.join("go"), "");
    slow.wait().exits(0);
}
