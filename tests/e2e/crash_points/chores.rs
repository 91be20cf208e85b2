//! Dies while a session is made, moved or removed. The session gets a whole tree, and nothing is left behind.

use std::fs;

use grinta_harness::model::{ModelServer, Reply};
use grinta_harness::{Running, World, wait_until, world};
use runner_core::crash::{Chore, VARIABLE};

/// Makes a repository of three files. The model's one command shows what its session sees of them.
fn repository(world: &World) -> ModelServer {
    world.write(".gitattributes", "b filter=slow\n");
    world.sh("for f in a b c; do echo $f >$f; done").ok();
    world.commit_all();
    world.respond(|request| match request.step() {
        0 => Reply::shell("cat a b c >>~/seen; git status --short >>~/seen"),
        _ => Reply::text("done"),
    })
}

fn run(world: &World) -> Running {
    world.grinta(["run", "--worktree", "--name", "story", "--autonomy", "full", "a task"]).spawn()
}

fn assert_ran_once_in_a_whole_tree(world: &World, after: &str) {
    assert_eq!(world.read(world.home.join("seen")), "a\nb\nc\n", "after {after}");
    let counts = world.sh("git worktree list | wc -l; git branch --list 'grinta/*' | wc -l").ok().stdout;
    assert_eq!(counts, "2\n1\n", "after {after}");
}

/// Lists whatever is left of any session, in the repository, the home and the state directory.
fn remains(world: &World) -> String {
    let script = r#"git branch --list 'grinta/*'; s=$GRINTA_STATE_DIR
        ls -d .git/worktrees/* ~/.local/share/grinta/worktrees/*/* $s/sessions/* $s/active/* $s/checkpoints/* \
            $s/logs/workspaces/*/sessions/* $XDG_RUNTIME_DIR/grinta-*/* 2>/dev/null; true"#;
    world.sh(script).ok().stdout
}

/// Runs a command, and once more if the daemon's death made it fail.
fn run_or_repeat(world: &World, arguments: &[&str]) {
    if world.grinta(arguments.iter().copied()).run().code != 0 {
        world.grinta(arguments.iter().copied()).ok();
    }
}

#[test]
fn a_crash_at_any_point_of_a_creation_move_or_removal_strands_nothing() {
    // Only a disk that is nearly full leads to this point, and `tests/interop/undo` has one.
    let points = Chore::ALL.iter().filter(|point| **point != Chore::HolesPrepared);
    for point in points.map(|point| point.name()) {
        let world = world!();
        let _model = repository(&world);
        // Only this daemon dies there. The one that is started in its place does not get the variable.
        world.grinta(["daemon", "start"]).env(VARIABLE, point).ok();

        run(&world).wait().exits(0);
        assert_ran_once_in_a_whole_tree(&world, point);
        world.write("../moved/a", "changed since\n");
        run_or_repeat(&world, &["set", "story", "-C", "../moved"]);
        world.grinta(["diff", "story"]).ok().stdout_has("-a\n+changed since");
        run_or_repeat(&world, &["rm", "story"]);

        assert_eq!(world.daemon_log().matches("DAEMON_CRASHED").count(), 1, "the story never reaches {point}");
        assert_eq!(remains(&world), "", "after {point}");
        assert_eq!(world.grinta(["ls"]).json()["total"], 0);
    }
}

#[test]
fn the_next_daemon_finishes_a_removal_unasked_but_not_one_that_had_deleted_nothing() {
    for (point, is_finished) in [(Chore::WorktreeMovedAside, true), (Chore::RemovalBegun, false)] {
        let world = world!();
        let _model = repository(&world);
        let mut daemon = world.grintad(["serve"]).env(VARIABLE, point.name()).serving();
        run(&world).wait().exits(0);
        let worktree = world.session("story").show()["workspace"].as_str().unwrap().to_owned();
        world.grinta(["prune", "--older-than", "0s"]).run().exits(1);
        daemon.wait().exits(137);

        if is_finished {
            let _daemon = world.serve();
            wait_until("nothing to remain", || remains(&world).is_empty());
        } else {
            let edit = world.write(format!("{worktree}/edited-since"), "");
            world.grinta(["rm", "story"]).run().exits(1).stderr_has("uncommitted");
            assert!(edit.exists());
        }
    }
}

/// Starts a session whose checkout stops at its second file, the first time, and kills the daemon there.
fn kill_during_checkout(world: &World, git_dies_too: bool) -> Running {
    let filter = "mkdir ~/once 2>/dev/null && exec sleep 300; cat";
    world.program("git").args(["config", "filter.slow.smudge", filter]).ok();
    let daemon = world.serve();
    let client = run(world);
    world.wait_for_process("sleep 300");
    daemon.kill();
    if git_dies_too {
        let is_git = |command: &str| command.split(' ').next().is_some_and(|program| program.ends_with("git"));
        for git in world.processes().iter().filter(|process| is_git(&process.command)) {
            git.kill();
        }
    }
    client
}

#[test]
fn a_half_checkout_is_never_used() {
    for git_dies_too in [false, true] {
        let world = world!();
        let _model = repository(&world);
        let mut client = kill_during_checkout(&world, git_dies_too);
        let _daemon = world.serve();
        client.wait().exits(0);
        assert_ran_once_in_a_whole_tree(&world, &format!("a kill, with git: {git_dies_too}"));
        world.assert_no_payloads();
    }
}

#[test]
fn a_half_checkout_that_nobody_asks_for_again_is_cleared_away() {
    let world = world!();
    let _model = repository(&world);
    kill_during_checkout(&world, true).kill();
    assert_eq!(fs::read_dir(world.path(".git/worktrees")).unwrap().count(), 1);

    let _daemon = world.serve();
    wait_until("nothing to remain", || remains(&world).is_empty());
    world.assert_no_payloads();
}
