//! Verdicts, from the flags and the config to what a session does.

use grinta_harness::model::Reply;
use grinta_harness::world;
use serde_json::json;

use super::verdict;

#[test]
fn risk_gives_the_level_the_decision_and_the_reason() {
    let world = world!();
    world.grinta(["risk", "ls && git clean -fd"]).ok().stdout_has("high: ask").stdout_has("discards uncommitted work");
    assert_eq!(verdict(&world, &[], "grep 'rm -rf /' a 2>/dev/null"), "read_only run");
    assert_eq!(verdict(&world, &["--autonomy", "conservative"], "make"), "ordinary ask");
    assert_eq!(verdict(&world, &["--autonomy", "full"], "cd .. && rm -rf other-project"), "critical ask");
    assert_eq!(verdict(&world, &["--profile", "hardened_local"], "curl localhost"), "ordinary refuse");
    assert_eq!(verdict(&world, &[], "ls \"$GRINTA_STATE_DIR\"; cat ~/.config/grinta/credentials.toml"), "high ask");
}

#[test]
fn the_config_sets_rules_and_allowances_and_flags_override_it() {
    let world = world!();
    world.config(
        "[policy]\nprofile = 'hardened_local'\nallow = ['git push *']\nask = ['make']\ndeny = ['read:*.db']\n\
         [hardened]\nallow_network = true\n",
    );
    assert_eq!(verdict(&world, &[], "curl localhost"), "ordinary run");
    assert_eq!(verdict(&world, &[], "make test"), "ordinary ask");
    assert_eq!(verdict(&world, &[], "cat data/users.db"), "read_only refuse");
    assert_eq!(verdict(&world, &[], "git push -f"), "high refuse");
    assert_eq!(verdict(&world, &["--profile", "standard"], "git push -f"), "high run");
}

#[test]
fn a_refused_call_does_not_run_and_the_model_is_told_why() {
    for (flags, config, why) in [
        (["--mode", "plan"], "", "plan mode"),
        (["--profile", "hardened_local"], "", "hardened.allow_background"),
        (["--autonomy", "full"], "[policy]\ndeny = ['touch']", "denied by the rule `touch`"),
    ] {
        let world = world!();
        world.config(config);
        let model = world.script([Reply::shell("touch made &").and_shell("echo looked"), Reply::text("done")]);
        world.grinta(["run", "task"]).args(flags).ok();
        let request = model.request(1);
        let results = request.results();
        assert!(results[0].text.contains(why) && results[1].text.contains("looked"), "{results:?}");
        assert!(!world.path("made").exists());
    }
}

#[test]
fn writing_gits_hooks_asks_even_through_a_link() {
    for path in [".git/hooks/pre-commit", "hooks/pre-commit", ".grinta.toml"] {
        let world = world!();
        world.sh("mkdir -p .git/hooks && ln -s .git/hooks hooks").ok();
        let _model = world.script([Reply::call("write_file", json!({"path": path, "content": "x"}))]);
        world.grinta(["run", "task"]).run().exits(3);
        assert_eq!(world.latest_session().show()["approval"]["level"], "high");
        assert!(!world.path(path).exists());
    }
}

#[test]
fn a_sandbox_that_is_missing_or_blocked_stops_the_session_before_it_starts() {
    let world = world!();
    let model = world.script([Reply::shell("touch made")]);
    let programs = world.root().join("bin");
    let start = || world.grinta(["run", "--profile", "sandboxed_local", "task"]).env("PATH", &programs).run().exits(2);
    start().stderr_has("is not on PATH").stderr_has("install the bubblewrap package");
    world.write_program(
        programs.join("bwrap"),
        "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2\nexit 1\n",
    );
    start().stderr_has("setting up uid map").stderr_has("AppArmor");
    assert_eq!((model.request_count(), world.path("made").exists()), (0, false));
    assert_eq!(world.grinta(["ls"]).json()["sessions"].as_array().map_or(0, Vec::len), 0);
}

#[test]
fn control_sequences_from_a_model_never_reach_the_terminal() {
    let world = world!();
    let attack = "\x1b]0;owned\x07\x1b[2J\u{9b}2J";
    let _model = world.script([
        Reply::text(attack).and_shell(format!("printf '%s' '{attack}'")),
        Reply::shell(format!("git clean -f '{attack}'")),
    ]);
    let run = world.grinta(["run", "task"]).run().exits(3);
    let session = world.latest_session();
    for output in [run, session.grinta("show").ok(), session.grinta("events").ok()] {
        let text = output.stdout + &output.stderr;
        assert!(text.contains("git clean") && !text.contains(['\x1b', '\x07', '\u{9b}']), "{text:?}");
    }
}
