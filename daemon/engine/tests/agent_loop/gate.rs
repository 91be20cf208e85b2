//! The grounding gate, which holds back blind writes after a failing check.

use grinta_engine::Outcome;

use super::*;

fn after_edit(command: &str, result: CallResult) -> Rig {
    let mut rig = Rig::new();
    assert!(rig.edit() && rig.shell(command, result));
    rig
}

fn closed() -> Rig {
    after_edit("cargo test", failed(""))
}

#[test]
fn a_write_waits_for_a_look() {
    let looks: [fn(&mut Rig) -> bool; 4] = [
        |rig| rig.read("a"),
        |rig| rig.shell("cat a", ok("")),
        |rig| rig.shell("cargo test", failed("")),
        |rig| rig.shell("python3 reproduce.py", ok("")),
    ];
    for look in looks {
        let mut rig = closed();
        assert!(rig.shell("ls", ok("a")) && !rig.shell("sed -i s/a/b/ a", ok("")));
        assert!(rig.last_text().contains("`cargo test` failed") && rig.last_text().contains("read_file"));
        assert!(look(&mut rig) && rig.edit());
    }
}

#[test]
fn a_write_after_a_read_in_the_same_reply_goes_through() {
    let mut rig = closed();
    rig.propose(&[("read_file", json!({})), ("edit_file", json!({}))]);
    assert!(rig.finish(ok("text")) && rig.finish(edited()));
}

#[test]
fn finishing_waits_too_even_across_a_restart() {
    let mut rig = closed();
    rig.restart();
    rig.say("All fixed.");
    assert!(rig.last_text().contains("Before you finish"));
    rig.read("a");
    rig.say("One test still fails.");
    assert_eq!(rig.session.outcome(), Outcome::Finished);
}

#[test]
fn it_stands_aside_after_its_prompts() {
    let mut rig = closed();
    assert_eq!([rig.edit(), rig.edit(), rig.edit()], [false, false, true]);
    let mut rig = closed();
    for _ in 0..3 {
        rig.say("Done.");
    }
    assert_eq!(rig.session.outcome(), Outcome::Finished);
}

#[test]
fn only_failing_feedback_on_an_edit_closes_it() {
    for (command, result, closes) in [
        ("python3 app.py", failed("Traceback (most recent call last)"), true),
        ("grep error tests", failed(""), false),
        ("cargo test | grep FAILED", failed(""), false),
        ("git push", failed("rejected"), false),
        ("cargo test", ok("0 failed"), false),
    ] {
        assert_eq!(after_edit(command, result).edit(), !closes, "{command}");
    }
    let mut unedited = Rig::new();
    assert!(unedited.shell("cargo test", failed("")) && unedited.edit());
    let mut off = Rig::with(|spec| spec.guards.grounding = false);
    assert!(off.edit() && off.shell("cargo test", failed("")) && off.edit());
}

#[test]
fn diagnostics_close_it_only_if_a_replys_last_edit_leaves_them() {
    for (diagnosed, closes) in [([true, false], false), ([false, true], true)] {
        let mut rig = Rig::new();
        rig.propose(&[("edit_file", json!({"path": "a"})), ("edit_file", json!({"path": "b"}))]);
        assert!(diagnosed.into_iter().all(|diagnosed| rig.finish(CallResult { diagnosed, ..edited() })));
        assert_eq!(rig.edit(), !closes);
    }
}

#[test]
fn all_the_writes_of_one_reply_wait_together() {
    let mut rig = closed();
    rig.propose(&["a", "b", "c"].map(|path| ("edit_file", json!({"path": path}))));
    assert!(rig.running.is_empty());
    assert_eq!([rig.edit(), rig.edit()], [false, true]);
}

#[test]
fn a_file_that_was_read_since_it_last_changed_may_be_written() {
    let reads: [fn(&mut Rig) -> bool; 2] = [|rig| rig.read("a.py"), |rig| rig.shell("cat ./a.py", ok("text"))];
    let fixes: [fn(&mut Rig) -> bool; 2] = [|rig| rig.edit_path("a.py"), |rig| rig.shell("sed -i s/a/b/ a.py", ok(""))];
    for read in reads {
        for fix in fixes {
            let mut rig = Rig::new();
            assert!(read(&mut rig) && rig.edit_path("test_a.py") && rig.shell("pytest", failed("1 failed")));
            assert!(!rig.edit_path("b.py"));
            assert!(fix(&mut rig));
            assert!(!fix(&mut rig), "it has changed since it was read");
        }
    }
}

#[test]
fn a_new_file_is_no_blind_write() {
    assert!(closed().call("write_file", json!({"path": "new.py"}), edited()));
}

#[test]
fn the_result_that_closes_it_states_the_rule() {
    let rule = "a write to a file that you have not read since it last changed is not made";
    assert!(closed().last_text().contains(rule));
    assert!(!after_edit("git push", failed("rejected")).last_text().contains(rule));

    let mut rig = Rig::new();
    rig.call("edit_file", json!({"path": "a"}), CallResult { diagnosed: true, ..edited() });
    assert!(rig.last_text().contains(rule));
}

#[test]
fn a_command_that_could_not_start_is_no_failed_check() {
    for (command, exit_code, output, closes) in [
        ("pytest", Some(127), "bash: pytest: command not found", false),
        ("./test.sh", Some(126), "bash: ./test.sh: Permission denied", false),
        ("pytest", None, "The command did not run: too many processes.", false),
        ("python3 -m pytest", Some(1), "/usr/bin/python3: No module named pytest", false),
        ("make test", Some(2), "make: *** No rule to make target 'test'.  Stop.", false),
        ("python3 test.py", Some(1), "Traceback:\nModuleNotFoundError: No module named 'a'", true),
    ] {
        assert_eq!(after_edit(command, CallResult { exit_code, ..failed(output) }).edit(), !closes, "{output}");
    }
}

#[test]
fn a_test_that_is_meant_to_fail_can_be_the_answer() {
    for path in ["test_a.py", "tests/a.rs", "src/a.spec.ts", "a_test.go", "src/ParserTest.java"] {
        let mut rig = Rig::new();
        assert!(rig.edit_path(path) && rig.shell("make test", failed("1 failed")));
        rig.say("The new test fails, as it should.");
        assert_eq!(rig.session.outcome(), Outcome::Finished, "{path}");
    }
}

#[test]
fn a_command_reads_and_writes_files_in_the_directory_that_it_has_entered() {
    for (read, path) in [("cd web && cat a.py", "web/a.py"), ("cd 'my web' && cat ../lib/a.py", "lib/a.py")] {
        let mut rig = Rig::new();
        assert!(rig.shell(read, ok("text")) && rig.edit_path("test_a.py") && rig.shell("pytest", failed("1 failed")));
        assert!(!rig.edit_path("a.py"));
        assert!(rig.shell(&format!("cd docs && sed -i s/a/b/ ../{path}"), ok("")));
        assert!(!rig.edit_path(path), "it has changed since it was read");
    }
}
