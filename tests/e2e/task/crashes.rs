//! The daemon dies or is replaced while a task is prepared or checked.

use grinta_harness::{Process, World, world};
use runner_core::crash::{TaskPoint, VARIABLE};

use super::{run, start, verdicts, worker, worktree_path};

/// Returns a command whose first run hangs. A later one notes whether the first still lives, and then does `then`.
fn hangs_once(then: &str) -> String {
    format!(
        "if test -e ~/first; then grep -qs sleep /proc/$(cat ~/first)/cmdline && touch ~/overlap; {then}; else echo $$ >~/first; exec sleep 300; fi"
    )
}

fn cut_short(world: &World, how: &str) {
    let first = world.wait_for_pid(world.home.join("first"));
    match how {
        "daemon" => world.daemon().kill(),
        "keeper" => Process::find(first.parent).unwrap().kill(),
        _ => drop(world.grinta(["daemon", "restart"]).ok()),
    }
    first.wait_gone();
}

#[test]
fn a_check_that_is_cut_short_is_proved_gone_and_run_again() {
    for how in ["daemon", "keeper", "handover"] {
        let world = world!();
        world.config("[recovery]\nrunning = 'adopt'\n");
        let model = worker(&world, &["true"]);
        let session = start(&world, &["--check", &hangs_once("false"), "--check-attempts", "1"]);
        cut_short(&world, how);

        session.wait().exits(1).stderr_has("failed with exit code 1");
        assert_eq!(verdicts(&session), ["failed"], "after the {how}");
        assert_eq!(model.request_count(), 2, "after the {how}");
        assert!(!world.home.join("overlap").exists(), "after the {how}");
    }
}

#[test]
fn a_setup_that_is_cut_short_is_proved_gone_and_run_again() {
    for how in ["daemon", "keeper", "handover"] {
        let world = world!();
        world.commit_all();
        world.config(&format!("[worktree]\nsetup = '{}'\n", hangs_once("touch ready")));
        let model = worker(&world, &["cp ready ~/seen"]);
        let session = start(&world, &["--worktree"]);
        world.wait_for_file(world.home.join("first"));
        assert_eq!(model.request_count(), 0);
        cut_short(&world, how);

        session.wait().exits(0);
        assert!(world.home.join("seen").exists() && !world.home.join("overlap").exists(), "after the {how}");
    }
}

#[test]
fn a_worktree_whose_git_loses_its_keeper_is_made_again() {
    let world = world!();
    world.commit_all();
    world.write_program(".git/hooks/post-checkout", &format!("#!/bin/sh\n{}\n", hangs_once("true")));
    let _model = worker(&world, &["true"]);
    let session = start(&world, &["--queue", "--worktree"]);

    let hook = world.wait_for_pid(world.home.join("first"));
    let parent = |process: &Process| Process::find(process.parent);
    let mut ancestors = std::iter::successors(parent(&hook), parent);
    ancestors.find(|process| process.name == "grinta-keeper").unwrap().kill();

    session.wait().exits(0);
    assert_eq!(session.events_of("runner_lost").len(), 1);
    assert!(!hook.is_alive() && !world.home.join("overlap").exists());
}

#[test]
fn a_git_that_is_killed_has_not_said_that_the_base_is_unknown() {
    let world = world!();
    world.commit_all();
    let _model = worker(&world, &["true"]);
    let git = "#!/bin/sh\ncase \"$*\" in *'^{commit}') kill -KILL $$;; esac\nPATH=${PATH#*:} exec git \"$@\"\n";
    let git = world.write_program(world.home.join("bin/git"), git);
    world.set_env("PATH", format!("{}:{}", git.parent().unwrap().display(), std::env::var("PATH").unwrap()));

    run(&world, &["--worktree", "--base", "HEAD"]).run().exits(2).stderr_has("killed by SIGKILL");
}

#[test]
fn a_queued_task_outlives_a_crash_at_any_point_of_its_preparation_or_check() {
    for point in TaskPoint::ALL.iter().map(|point| point.name()) {
        let world = world!();
        world.write(".gitignore", ".env\nready\n");
        world.write("AGENTS.md", "Committed words.\n");
        world.commit_all();
        world.write("AGENTS.md", "Uncommitted words.\n");
        world.write(".env", "COLOUR=red\n");
        world.config("[worktree]\ncopy = ['.env']\nsetup = 'cp .env ready'\n");
        let model = worker(&world, &["cat ready >>made"]);
        // Only this daemon dies there. The one that is started in its place does not get the variable.
        world.grinta(["daemon", "start"]).env(VARIABLE, point).ok();

        run(&world, &["--queue", "--worktree", "--name", "story", "--check", "grep -q red made"]).ok();
        assert_eq!(world.daemon_log().matches("DAEMON_CRASHED").count(), 1, "the story never reaches {point}");
        let session = world.session("story");
        let top = worktree_path(&session);
        assert_eq!(world.read(top.join("made")), "COLOUR=red\n", "after {point}");
        assert_eq!(verdicts(&session), ["passed"], "after {point}");
        let system = model.request(0).system().to_owned();
        for expected in [top.to_str().unwrap(), "On branch grinta/story", "Committed words."] {
            assert!(system.contains(expected), "after {point}: {system}");
        }
        assert!(!world.path("made").exists() && !world.path("ready").exists());

        session.grinta("rewind").args(["start", "--yes"]).ok();
        assert!(!top.join("made").exists() && top.join("ready").exists(), "after {point}");
        session.grinta("rm").ok();
        assert_eq!(world.sh("git branch --list 'grinta/*'; git worktree list | wc -l").ok().stdout, "1\n");
    }
}

#[test]
fn a_queued_task_holds_its_worktree_and_not_the_directory_that_it_came_from() {
    let world = world!();
    world.commit_all();
    world.config(&format!("[worktree]\nsetup = '{}'\n", hangs_once("true")));
    let _model = worker(&world, &["true"]);
    let session = start(&world, &["--queue", "--worktree"]);
    let setup = world.wait_for_pid(world.home.join("first"));
    let top = worktree_path(&session);

    run(&world, &[]).ok();
    run(&world, &["-C", top.to_str().unwrap()]).run().exits(5);
    session.grinta("stop").ok();
    assert!(!setup.is_alive());
    session.grinta("retry").ok();
    session.wait().exits(0);
}

#[test]
fn a_half_made_worktree_goes_with_its_task_and_anothers_branch_stays() {
    let world = world!();
    world.commit_all();
    world.write_program(".git/hooks/post-checkout", "#!/bin/sh\necho $$ >~/first; exec sleep 300\n");
    let model = worker(&world, &["true"]);
    let options = ["--queue", "--worktree", "--branch", "mine"];
    let session = start(&world, &options);
    let hook = world.wait_for_pid(world.home.join("first"));
    run(&world, &options).run().exits(2).stderr_has("the branch mine");
    session.grinta("stop").ok();
    assert!(!hook.is_alive());

    world.sh("rm .git/hooks/post-checkout; git update-ref -d refs/heads/mine; git branch mine").ok();
    session.grinta("retry").ok();
    session.wait().exits(1).stderr_has("cannot make the branch mine");
    session.grinta("rm").ok();
    let left = world.sh("git branch --list mine; git worktree list | wc -l; ls ~/.local/share/grinta/worktrees/*").ok();
    assert_eq!((left.stdout.as_str(), model.request_count()), ("  mine\n1\n", 0));
}
