//! The daemon's own files are deleted, replaced or unreadable. It says so, and acknowledges nothing that is not kept.

use std::fs;

use grinta_harness::model::Reply;
use grinta_harness::{World, world};

#[test]
fn a_session_whose_journal_is_lost_takes_no_more_and_its_processes_end() {
    for loss in [r#"rm "$0""#, r#"cp "$0" "$0.new" && mv "$0.new" "$0""#, r#"rm -r "${0%/*}""#, r#": >"$0""#] {
        let world = world!();
        let model = world.script([Reply::shell("echo $$ >pid; exec sleep 300")]);
        let session = world.start(["a task"]);
        let call = world.wait_for_pid("pid");
        world.sh(loss).args([session.journal()]).ok();

        session.grinta("send").args(["more"]).run().exits(1).stderr_has("was deleted or replaced");
        call.wait_gone();
        session.wait().exits(1);
        assert_eq!(model.request_count(), 1);
        grinta_harness::wait_until("the lease to be free", || world.grinta(["exec", "true"]).run().code == 0);
        session.grinta("rm").ok();
    }
}

#[test]
fn a_turn_whose_journal_is_lost_starts_no_further_call() {
    for loss in ["rm", "truncate -s 100"] {
        let world = world!();
        let wait = "until [ -s journal ]; do sleep 0.02; done";
        let model =
            world.script([Reply::shell(format!("{wait}; {loss} \"$(cat journal)\"")), Reply::shell("touch after")]);
        let session = world.start(["--autonomy", "full", "a task"]);
        world.write("journal", session.journal().to_str().unwrap());

        session.wait().exits(1).stderr_has("was deleted or replaced");
        assert!(model.request_count() == 1 && !world.path("after").exists());
    }
}

#[test]
fn a_daemon_whose_state_directory_is_lost_stops_with_its_processes() {
    for loss in [r#"rm -rf "$0""#, r#"mv "$0" "$0.old""#, r#"rm -rf "$0"/*"#] {
        let world = world!();
        let _model = world.script([Reply::shell("echo $$ >pid; exec sleep 300")]);
        let mut daemon = world.serve();
        world.start(["a task"]);
        let call = world.wait_for_pid("pid");
        world.sh(loss).args([&world.state_dir]).run();

        daemon.wait().stderr_has("STATE_DIRECTORY_LOST");
        assert!(!call.is_alive() && !world.state_dir.join("sessions").exists(), "after {loss}");
        assert_eq!(world.grinta(["ls"]).json()["total"], 0);
    }
}

#[test]
fn a_daemon_that_cannot_read_its_leases_does_not_start() {
    let world = world!();
    let active = world.write(world.state_dir.join("active"), "");
    world.grinta(["exec", "true"]).run().exits(1).stderr_has("cannot read").stderr_has(active.to_str().unwrap());
    fs::remove_file(active).unwrap();
    world.grinta(["exec", "true"]).ok();
}

/// Installs both programs in a directory of the world's own, and gives the path of `grintad`.
fn install(world: &mut World) -> std::path::PathBuf {
    for program in [&world.grinta, &world.grintad] {
        world.sh(r#"ln "$0" "$1" || cp "$0" "$1""#).args([program.as_path(), world.root()]).ok();
    }
    world.grinta = world.root().join("grinta");
    world.grintad = world.root().join("grintad");
    world.grintad.clone()
}

#[test]
fn a_restart_with_the_program_gone_or_broken_is_refused_and_the_daemon_goes_on() {
    for is_foreground in [false, true] {
        let mut world = world!();
        let built_client = world.grinta.clone();
        let installed = install(&mut world);
        let _daemon = is_foreground.then(|| world.serve());
        world.grinta(["exec", "--detach", "--", "sleep", "300"]).ok();
        let command = world.wait_for_process("sleep 300");
        let daemon = world.daemon();
        if is_foreground {
            // This client has a `grintad` beside it, but not the one that the daemon would run.
            world.grinta = built_client;
        }

        fs::remove_file(&installed).unwrap();
        world.grinta(["daemon", "restart"]).run().exits(1).stderr_has("cannot run").stderr_has("goes on serving");
        world.write_program(&installed, "#!/bin/sh\nexit 9\n");
        world.grinta(["daemon", "restart"]).run().exits(1).stderr_has("exit status: 9");
        assert!(world.daemon().pid == daemon.pid && command.is_alive());
    }
}

#[test]
fn a_stop_that_cannot_prove_the_processes_gone_exits_4() {
    let world = world!();
    let _model = world.script([Reply::shell("echo $$ >pid; exec sleep 300")]);
    let daemon = world.serve();
    let session = world.start(["a task"]);
    world.wait_for_pid("pid");
    daemon.kill();
    world.sh("for record in lineage-*; do echo '{' >$record; done").dir(world.state_dir.join("process-lineage")).ok();
    session.wait().exits(4);

    world.grinta(["daemon", "stop"]).run().exits(4).stderr_has("journal_unreadable");
    assert!(!world.daemon_listens());
}
