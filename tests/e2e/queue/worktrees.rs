//! A queued task gets its worktree when it is admitted, and keeps its place through its set-up and its check.

use grinta_harness::model::Reply;
use grinta_harness::{World, world};

use super::{Model, wait_for_queue};

fn make_repository(world: &World) {
    world.sh("echo one >a").ok();
    world.commit_all();
}

fn worktrees(world: &World) -> usize {
    world.sh("git worktree list").ok().stdout.lines().count() - 1
}

#[test]
fn a_task_has_no_worktree_while_it_waits_and_its_set_up_and_check_are_work() {
    let world = world!();
    make_repository(&world);
    let model = Model::start(&world, 1);
    model.release(&["holder", "a", "b"]);
    let gate = |name| format!("touch ~/in-{name}; until [ -e ~/{name} ]; do sleep 0.05; done");
    world.config(&format!("[queue]\nmax_running = 1\n[worktree]\nsetup = {:?}\n", gate("setup")));
    // A task with a worktree does not wait for the checkout that it comes from.
    world.grinta(["exec", "--detach", "--", "sleep", "300"]).ok();
    let check = gate("check");
    let tasks =
        ["a", "b", "c"].map(|name| world.start(["--queue", "--worktree", "--check", &check, "--name", name, name]));
    tasks[2].grinta("rm").ok();

    for stage in ["setup", "check"] {
        world.wait_for_file(world.home.join(format!("in-{stage}")));
        wait_for_queue(&world, &[("a", "nothing"), ("b", "place")]);
        assert_eq!(worktrees(&world), 1);
        world.write(world.home.join(stage), "");
    }
    world.grinta(["wait", "a", "b"]).ok();
    assert_eq!(worktrees(&world), 2);
}

#[test]
fn a_later_task_sees_what_its_base_holds_when_it_is_admitted() {
    let world = world!();
    make_repository(&world);
    let _model = world.respond(|request| match (request.user_messages()[0], request.step()) {
        ("first", 0) => Reply::shell("touch of-first && git add -A && git commit -qm first"),
        (_, 0) => Reply::shell("ls"),
        _ => Reply::text(request.last_result().text.clone()),
    });
    world.grinta(["queue", "pause"]).ok();
    let queue =
        |options: &[&'static str]| world.start([&["--queue", "--worktree", "--autonomy", "full"], options].concat());
    queue(&["--name", "first", "--branch", "stack", "first"]);
    let stacked = queue(&["--after", "first", "--base", "stack", "stacked"]);
    let beside = queue(&["--after", "first", "beside"]);
    let lost = queue(&["--after", "first", "--base", "never", "lost"]);
    world.sh("touch of-main && git add -A && git commit -qm later").ok();
    world.grinta(["queue", "resume"]).ok();

    stacked.wait().exits(0).stdout_has("of-first");
    assert!(!beside.wait().exits(0).stdout_has("of-main").stdout.contains("of-first"));
    lost.wait().exits(1).stderr_has("never");
}

#[test]
fn the_system_prompt_describes_the_workspace_as_it_is_at_the_admission_and_outlives_the_daemon() {
    for options in [&[][..], &["--worktree"][..]] {
        let world = world!();
        make_repository(&world);
        let model = world.respond(|_| Reply::text("done"));
        world.grinta(["queue", "pause"]).ok();
        let task = world.start(["--queue", "--name", "late", "task"].iter().chain(options).copied());
        world.sh("echo 'Indent with tabs.' >AGENTS.md; git add -A; git commit -qm two").ok();
        world.grinta(["queue", "resume"]).ok();
        task.wait().exits(0);
        let prompt = model.request(0).system().to_owned();
        let branch = task.show()["worktree"]["branch"].as_str().unwrap_or("main").to_owned();
        assert_eq!(branch == "grinta/late", !options.is_empty());
        assert!(prompt.contains("Indent with tabs.") && prompt.contains(&format!("On branch {branch}")), "{prompt}");

        world.grinta(["daemon", "restart"]).ok();
        task.send("And more.");
        task.wait().exits(0);
        assert_eq!(model.request(1).system(), prompt);
    }
}

#[test]
fn a_branch_that_a_waiting_task_rules_out_is_refused_at_once() {
    let world = world!();
    make_repository(&world);
    world.write("sub/file", "");
    let _model = Model::start(&world, 1);
    world.grinta(["queue", "pause"]).ok();
    let queue =
        |options: &[&str]| world.grinta(["run", "--queue", "--detach", "--worktree", "task"]).args(options).run();
    queue(&["--branch", "fix/login"]).exits(0);
    queue(&["--branch", "fix/login", "-C", "sub"]).exits(2).stderr_has("is taken by session");
    for branch in ["fix", "fix/login/page"] {
        queue(&["--branch", branch]).exits(2).stderr_has("clashes with fix/login");
    }
    queue(&["--branch", "fix/login-page"]).exits(0);
}

#[test]
fn a_task_that_is_followed_says_how_to_merge_it() {
    let world = world!();
    make_repository(&world);
    let _model = world.script([Reply::shell("touch made"), Reply::text("done")]);
    world.grinta(["run", "--queue", "--worktree", "--autonomy", "full", "task"]).ok().stderr_has("to merge: read it");
}
