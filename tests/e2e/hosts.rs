//! `--host` through a configured command. `tests/interop/remote` has all that needs ssh.

use grinta_harness::{Signal, wait_for, world};

use crate::merge::{repository, sh, task_with};

#[test]
fn a_login_does_not_outlive_its_client() {
    for signal in [Signal::INT, Signal::KILL] {
        let world = world!();
        // It logs in only once the test lets it, which the test never does.
        let login = r#"echo $$ >pid; until [ -e go ]; do sleep 0.05; done; exec "$@""#;
        world.config(&format!("[hosts.slow]\ncommand = ['sh', '-c', '{login}', 'sh']\n"));
        let mut client = world.grinta(["--host", "slow", "daemon", "stop"]).with_default_signals().spawn();
        world.wait_for_pid("pid");
        wait_for("the guard", || world.processes().into_iter().find(|process| process.command.contains("read -r")));
        client.signal(signal);
        client.wait();
        world.wait_for_no_processes();
    }
}

#[test]
fn a_merge_that_loses_its_link_lands_once_and_says_that_it_asked_again() {
    let world = world!();
    world.config("[hosts.far]\ncommand = ['sh', '-c', 'echo $$ >~/link; exec \"$@\"', 'sh']\n");
    world.set_env("PATH", format!("{}:/usr/bin:/bin", world.grintad.parent().unwrap().display()));
    let _model = repository(&world);
    let check = "echo $$ >~/check; while [ -e ~/hold ]; do sleep 0.05; done";
    let session = task_with(&world, &["--check", check], "touch new");
    sh(&world, "rm ~/check; touch ~/hold; touch other; git add other; git commit -qm other");

    let mut merge = session.grinta("merge").args(["--host", "far", "--squash"]).spawn();
    world.wait_for_pid(world.home.join("check"));
    world.wait_for_pid(world.home.join("link")).kill();
    merge.wait_for_stderr("the first request may have done the merge");
    sh(&world, "rm ~/hold");
    merge.wait().exits(0);
    assert_eq!(sh(&world, "git log --oneline main -- new | wc -l"), "1");
}
