//! Counting, merging and removing the work of a contained session. Git does all three outside the sandbox.

use grinta_harness::model::Reply;
use grinta_harness::{Session, Signal, World};

use super::network::gateways;
use super::{as_user, isolated, scripted};

/// This leaves a file that no command in the sandbox can write.
const ESCAPE: &str = "touch ~/escaped 2>/dev/null";

fn repository(world: &World, more: &str) {
    as_user(world, &format!("git init -q; echo a >a; echo b >b; {more}; git add -A; git commit -qm one"));
}

/// Runs `script` as a session's whole work, in a worktree.
fn task<'a>(world: &'a World, options: &[&str], script: &str) -> Session<'a> {
    let command = scripted(world, &format!("{script}\necho all-$((6 * 7))"));
    let model = world.respond(move |request| match request.step() {
        0 => Reply::shell(command.clone()),
        _ => Reply::text("done"),
    });
    let session = world.start([&["--worktree", "--autonomy", "full"], options, &["task"]].concat());
    session.wait().exits(0);
    let request = model.request(1);
    assert!(request.last_result().text.contains("all-42"), "{}", request.last_result().text);
    session
}

#[track_caller]
fn assert_nothing_escaped(world: &World) {
    assert!(!world.home.join("escaped").exists());
    assert_eq!(as_user(world, "find .git -maxdepth 1 -name 'grinta-*' -o -name commondir -o -name '*.lock'"), "");
    world.grinta(["daemon", "stop"]).ok();
    world.wait_for_no_processes();
}

#[test]
fn the_hook_and_the_check_run_in_the_sandbox() {
    isolated(|world| {
        repository(&world, "echo true >lint");
        as_user(&world, "printf '#!/bin/sh\\nsh lint' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit");
        let work = format!("echo A >a; echo '{ESCAPE}; echo linted >c; git add c' >lint");
        let session = task(&world, &["--check", &format!("{ESCAPE}; git grep -q A a")], &work);
        as_user(&world, "echo B >b; git commit -qam theirs");

        session.grinta("merge").ok().stdout_has("passed");
        assert_eq!(as_user(&world, "git status --short; cat a b c"), "A\nB\nlinted");
        session.grinta("rm").ok();
        assert_nothing_escaped(&world);
    });
}

#[test]
fn a_check_that_is_stopped_for_its_gateways_death_has_not_passed() {
    isolated(|world| {
        repository(&world, "true");
        let check = "if grep -q B b; then trap 'exit 0' TERM; sleep 300 & wait; fi";
        let session = task(&world, &["--check", check], "echo A >a");
        as_user(&world, "echo B >b; git commit -qam theirs");

        let mut merge = session.grinta("merge").spawn();
        world.wait_for_process("sleep 300");
        gateways(&world)[0].signal(Signal::KILL);
        merge.wait().stderr_has("the check was cut short");
        assert_eq!(as_user(&world, "cat a"), "a");
    });
}

#[test]
fn filters_and_merge_drivers_run_the_users_scripts_and_not_the_sessions() {
    isolated(|world| {
        repository(
            &world,
            r#"echo 'tr a-z A-Z' >clean; echo 'cat "$2" >>"$1"' >join
            git config filter.upper.clean 'sh clean'; git config merge.join.driver 'sh join %A "%B"'
            printf '*.up filter=upper\nb merge=join\n' >.gitattributes; echo OLD >x.up"#,
        );
        let work =
            format!("echo new >x.up; echo mine >b; for script in clean join; do echo '{ESCAPE}' >>$script; done");
        let session = task(&world, &[], &work);
        session.grinta("diff").args(["--base"]).ok().stdout_has("+NEW");
        session.grinta("rm").run().exits(1).stderr_has("uncommitted");

        // No checkout is on the base, so the user's scripts stay as they are.
        as_user(&world, "echo theirs >b; git commit -qam theirs; git checkout -q --detach");
        session.grinta("merge").ok();
        assert_eq!(as_user(&world, "git show main:x.up main:b"), "NEW\ntheirs\nmine");
        assert_nothing_escaped(&world);
    });
}

#[test]
fn git_does_not_enter_a_repository_that_the_session_has_made() {
    isolated(|world| {
        repository(&world, "true");
        let work = format!(
            "git init -q inner; cd inner; echo '* filter=x' >.gitattributes; echo 1 >f; git add -A; git commit -qm one
            cd ..; git add inner; git -C inner config filter.x.clean '{ESCAPE}; cat'; echo 2 >inner/f"
        );
        let session = task(&world, &[], &work);
        session.grinta("diff").args(["--base"]).ok().stdout_has("inner");
        session.grinta("merge").run().exits(1).stderr_has("made inside it: inner");
        session.grinta("rm").run().exits(1).stderr_has("made in the sandbox");
        session.grinta("rm").args(["--force"]).ok();
        assert_nothing_escaped(&world);
    });
}

#[test]
fn the_users_submodules_are_no_obstacle_and_the_sessions_are_not_fetched() {
    isolated(|world| {
        as_user(&world, "git config --global protocol.file.allow always; git init -q ~/lib");
        as_user(&world, "cd ~/lib; echo 1 >f; git add f; git commit -qm one");
        repository(&world, "git submodule -q add ~/lib lib");
        let work = "echo A >a; mkdir other; git update-index --add --cacheinfo 160000,$(git rev-parse :lib),other
            git config -f .gitmodules submodule.other.path other; git config -f .gitmodules submodule.other.url ~/lib";
        let session = task(&world, &["--check", "test -e lib/f && test ! -e other/f"], work);
        session.grinta("merge").ok().stdout_has("passed");
        session.grinta("rm").ok();
        assert_nothing_escaped(&world);
    });
}
