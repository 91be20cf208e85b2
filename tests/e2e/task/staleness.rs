//! A check's result is about the files that it ran on, and no others.

use grinta_harness::{Session, World, world};
use serde_json::json;

use super::{run, verdicts, worker};

#[track_caller]
fn assert_state(world: &World, session: &Session, state: &str) {
    assert_eq!(session.show()["check"]["state"], state);
    assert_eq!(world.grinta(["ls"]).json()["sessions"][0]["check"]["state"], state);
}

#[test]
fn an_edit_makes_a_pass_stale_and_neither_a_commit_nor_a_build_does() {
    for config in ["", "[checkpoints]\nenabled = false\n"] {
        let world = world!();
        world.config(config);
        world.write(".gitignore", "build/\n");
        world.commit_all();
        let _model = worker(&world, &["echo good >code"]);
        run(&world, &["--check", "grep -r good --include=co* . >report"]).ok();
        let session = world.latest_session();
        assert_state(&world, &session, "passed");
        assert_eq!(session.show()["check"]["last"]["checkpoint"].is_null(), !config.is_empty());

        world.sh("mkdir build; touch build/out code; git add -A; git commit -qm two").ok();
        world.grinta(["daemon", "restart"]).ok();
        assert_state(&world, &session, "passed");
        for (edit, undo) in
            [("echo evil >code", "echo good >code"), ("touch new", "rm new"), ("chmod +x code", "chmod -x code")]
        {
            world.sh(edit).ok();
            assert_state(&world, &session, "stale");
            world.sh(undo).ok();
            assert_state(&world, &session, "passed");
        }

        std::fs::rename(&world.workspace, world.root().join("moved")).unwrap();
        let shown = world.grinta(["show", &session.id]).dir(world.root()).json();
        assert_eq!(shown["check"]["state"], "unconfirmed");
    }
}

#[test]
fn a_rewind_makes_a_pass_stale_unless_it_leads_to_the_checked_files() {
    let world = world!();
    let _model = worker(&world, &["echo good >code"]);
    run(&world, &["--check", "true"]).ok();
    let session = world.latest_session();
    let checked = session.show()["check"]["last"]["checkpoint"].to_string();

    session.grinta("rewind").args(["start", "--yes"]).ok();
    session.grinta("show").ok().stdout_has("stale, since files have changed");
    session.wait().exits(0).stderr_has("the check is stale");
    session.grinta("rewind").args([checked.as_str(), "--yes"]).ok();
    assert_state(&world, &session, "passed");
}

#[test]
fn a_pass_during_which_files_changed_is_run_once_more() {
    let world = world!();
    let _model = worker(&world, &["echo messy >code"]);
    run(&world, &["--check", "echo tidy >code"]).ok();
    assert_eq!(verdicts(&world.latest_session()), ["passed"; 2]);
    assert_state(&world, &world.latest_session(), "passed");

    run(&world, &["--check", "grep messy code && echo broken >code", "--check-attempts", "1"]).run().exits(1);
    assert_eq!(verdicts(&world.latest_session()), ["passed", "failed"]);
}

#[test]
fn a_check_that_changes_files_on_every_run_finishes_no_turn_until_that_is_mended() {
    let world = world!();
    let model = worker(&world, &["touch report", "rm report"]);
    let output = run(&world, &["--check", "echo again >>report", "--check-attempts", "1"]).run().exits(1);
    output.stderr_has("never on the final files, since these changed while it ran: report");
    let session = world.latest_session();
    assert_eq!(session.show()["reason"], "check_failed");
    assert_state(&world, &session, "stale");

    session.grinta("retry").ok();
    session.wait().exits(0);
    assert!(model.request(2).user_messages().concat().contains("Delete those that are only its output"));
    assert_eq!(verdicts(&session), ["passed"; 3]);
    assert_state(&world, &session, "passed");
}

#[test]
fn a_file_that_the_check_only_reads_is_not_its_script() {
    let world = world!();
    let _model = worker(&world, &["echo : new | tee a a.sh lib.py verify tests.py ci.mk"]);
    world.sh("echo : old | tee a a.sh lib.py verify tests.py ci.mk").ok();
    let check =
        "grep -q new a a.sh && CI=1 timeout 5m sh verify lib.py || python3 -m pytest tests.py::one || make -f ci.mk";
    run(&world, &["--check", check]).ok();
    let changed = &world.latest_session().show()["check"]["last"]["changed_scripts"];
    assert_eq!(*changed, json!(["ci.mk", "tests.py", "verify"]));
}

#[test]
fn a_pass_names_the_scripts_that_the_agent_changed() {
    let world = world!();
    world.write_program("ci.sh", "#!/bin/sh\nsh tests/unit.sh\n");
    world.write("tests/unit.sh", "false\n");
    let _model = worker(&world, &["echo true >tests/unit.sh"]);
    let warning = "the check's own files were changed: tests/unit.sh";
    run(&world, &["--check", "./ci.sh"]).ok().stderr_has(warning);
    let session = world.latest_session();
    session.grinta("show").ok().stdout_has(warning);
    session.wait().exits(0).stderr_has(warning);
    assert_eq!(session.show()["check"]["last"]["changed_scripts"], json!(["tests/unit.sh"]));
}
