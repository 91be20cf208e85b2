//! `--worktree`, `rm` and `prune`, with real git.

use std::path::Path;

use grinta_harness::model::{ModelServer, Reply};
use grinta_harness::{Session, World, world};

/// A repository with one commit, and a model that runs its prompt as a command.
fn repository(world: &World) -> ModelServer {
    world.set_git_identity();
    world.write("src/file", "one\n");
    world.sh("git init -q && git add -A && git commit -qm one").ok();
    world.obedient_model()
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
    output.stderr_has("grinta merge ");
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

fn assert_nothing_is_left(world: &World, repository: &str) {
    let left =
        "git branch --list 'grinta/*'; ls -d .git/worktrees/* ~/.local/share/grinta/worktrees/*/* 2>/dev/null; true";
    assert_eq!(world.sh(left).dir(world.path(repository)).ok().stdout, "");
}

#[test]
fn a_worktree_with_submodules_is_removed_unless_one_has_commits_of_its_own() {
    let world = world!();
    let _model = repository(&world);
    let library = "git config --global protocol.file.allow always && git clone -q . ../library &&
        git submodule -q add \"$PWD/../library\" library && git commit -qm library";
    world.sh(library).ok();
    let (session, path) = finished(&world, "true");
    world.sh("git submodule -q update --init").dir(&path).ok();

    let hidden = "git checkout -qb mine && git commit -q --allow-empty -m mine && git checkout -q --detach HEAD~";
    world.sh(hidden).dir(format!("{path}/library")).ok();
    session.grinta("rm").run().exits(1).stderr_has("the submodule library");
    world.sh("git push -q origin mine").dir(format!("{path}/library")).ok();
    session.grinta("rm").ok();
    assert_nothing_is_left(&world, ".");
}

#[test]
fn work_in_any_repository_inside_a_worktree_keeps_it() {
    let world = world!();
    let _model = repository(&world);
    let library = "git config --global protocol.file.allow always && git clone -q . ../library &&
        git -C ../library tag release $(git -C ../library commit-tree -m release HEAD^{tree}) &&
        git submodule -q add \"$PWD/../library\" library && echo cache >.gitignore && git add -A && git commit -qm more";
    world.sh(library).ok();
    let in_submodule = "git submodule -q update --init && cd library && git commit -q --allow-empty -m mine";

    for (work, cause) in [
        (
            "git init -q web && git -C web commit -q --allow-empty -m mine && git add -A && git commit -qm web",
            "/web has",
        ),
        ("git init -q cache/new && git -C cache/new commit -q --allow-empty -m mine", "cache/new has commits"),
        ("git worktree add -q --detach cache/side && touch cache/side/new", "1 uncommitted in"),
        (&format!("{in_submodule} && git tag mine && git checkout -q HEAD~"), "the submodule library"),
        (
            &format!("{in_submodule} && git branch mine && cd .. && git submodule -q deinit -f ."),
            "the submodule library",
        ),
    ] {
        let (session, path) = finished(&world, "true");
        world.sh(work).dir(&path).ok();
        session.grinta("rm").run().exits(1).stderr_has(cause);
        session.grinta("rm").args(["--force"]).ok();
    }

    // As build tools fetch their dependencies, and as a cache hides itself from git.
    let (session, path) = finished(&world, "true");
    let fetch = r#"git clone -q --depth 1 -b release "file://$0" cache/library && touch cache/.git"#;
    world.sh(fetch).args([world.path("../library")]).dir(&path).ok();
    session.grinta("rm").ok();
}

#[test]
fn a_worktree_whose_repository_has_moved_is_removed_once_it_is_repaired_or_with_force() {
    let world = world!();
    let _model = repository(&world);
    let (repaired, repaired_path) = finished(&world, "true");
    let (forced, forced_path) = finished(&world, "true");
    world.sh("mkdir ../moved && mv .git src ../moved && git init -q").ok();

    repaired.grinta("rm").run().exits(1).stderr_has("git worktree repair");
    forced.grinta("rm").args(["--force"]).ok().stderr_has("git worktree prune");
    assert!(!Path::new(&forced_path).exists());

    let mend =
        format!("git worktree repair {repaired_path}; git worktree prune; git branch -D grinta/true-{}", forced.id);
    world.sh(&mend).dir(world.path("../moved")).ok();
    repaired.grinta("rm").ok();
    assert_nothing_is_left(&world, "../moved");
}

#[test]
fn a_removal_that_fails_half_way_can_be_repeated() {
    let world = world!();
    let _model = repository(&world);
    let (session, _) = finished(&world, "true");
    let hook = world.write_program(".git/hooks/reference-transaction", "#!/bin/sh\necho not now >&2; exit 1\n");
    session.grinta("rm").run().exits(1).stderr_has("not now").stderr_has("repeat");

    std::fs::remove_file(hook).unwrap();
    session.grinta("rm").ok();
    assert_nothing_is_left(&world, ".");
}

#[test]
fn a_locked_worktree_and_a_branch_that_is_checked_out_elsewhere_are_kept() {
    let world = world!();
    let _model = repository(&world);
    let (session, path) = finished(&world, "true");
    let branch = session.show()["worktree"]["branch"].as_str().unwrap().to_owned();
    world.sh(&format!("git worktree lock {path}; git -C {path} checkout -q --detach; git checkout -q {branch}")).ok();

    session.grinta("rm").run().exits(1).stderr_has("git worktree unlock");
    session.grinta("rm").args(["--force"]).ok().stderr_has("is kept");
    world.sh(&format!("git rev-parse -q --verify {branch}")).ok();
    assert!(!Path::new(&path).exists());
}
