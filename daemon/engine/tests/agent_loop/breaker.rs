//! The circuit breaker, which stops calls that lead nowhere.

use super::*;

/// Returns how many of ten tries at one failing command run, with `between` after each.
fn runs(mut rig: Rig, command: &str, mut between: impl FnMut(&mut Rig, usize)) -> usize {
    let tries = (0..10).take_while(|&round| {
        let ran = rig.shell(command, failed(&format!("1 failed in 0.{round}s, took {round} ms; see output:{round}")));
        between(&mut rig, round);
        ran
    });
    tries.count()
}

#[test]
fn three_identical_failures_open_it_whatever_comes_between() {
    for command in ["pytest", "cat missing"] {
        assert_eq!(runs(Rig::new(), command, |_, _| {}), 3);
        assert_eq!(runs(Rig::new(), command, |rig, round| assert!(rig.read(&round.to_string()))), 3);
        assert_eq!(runs(Rig::new(), command, |rig, round| assert!(rig.shell(&format!("run {round}"), ok("")))), 3);
        assert_eq!(
            runs(Rig::with(|spec| spec.limits.max_attempts = 9), command, |rig, _| {
                rig.restart();
                rig.wait(10_000);
            }),
            3
        );
    }
    assert_eq!(runs(Rig::with(|spec| spec.guards.breaker_threshold = 5), "pytest", |_, _| {}), 5);
    assert_eq!(runs(Rig::with(|spec| spec.guards.breaker_threshold = 0), "pytest", |_, _| {}), 10);
}

#[test]
fn a_changed_workspace_closes_it() {
    let change = |rig: &mut Rig, _| {
        rig.propose(&[("shell", json!({"command": "python3 fix.py"}))]);
        rig.changed = true;
        assert!(rig.finish(ok("")));
    };
    for command in ["pytest", "cat missing"] {
        for checkpoints in [true, false] {
            let rig = || {
                Rig::with(|spec| {
                    spec.checkpoints = checkpoints;
                    spec.guards.grounding = false;
                })
            };
            assert_eq!(runs(rig(), command, |rig, _| assert!(rig.edit())), 10);
            assert_eq!(runs(rig(), command, change), 10);
        }
    }
    // By a person, with no call to explain it.
    assert_eq!(runs(Rig::new(), "cat missing", |rig, _| rig.changed = true), 10);
}

#[test]
fn a_change_made_by_the_call_itself_or_before_it_does_not() {
    assert_eq!(runs(Rig::new(), "pytest", |rig, _| rig.changed = true), 3);
    let mut rig = Rig::new();
    rig.edit();
    assert_eq!(runs(rig, "cat missing", |_, _| {}), 3);
}

#[test]
fn a_change_that_no_checkpoint_can_see_closes_it_once() {
    for setup in ["python3 -m pip install requests", "cd web && npm ci", "git commit -m fix", "docker compose up -d"] {
        assert_eq!(runs(Rig::new(), "pytest", |rig, _| _ = rig.shell(setup, ok(""))), 1 + 3, "{setup}");
        assert_eq!(runs(Rig::new(), "pytest", |rig, _| _ = rig.shell(setup, failed(""))), 3, "{setup}");
    }
    assert_eq!(
        runs(Rig::new(), "pytest", |rig, round| assert!(rig.shell(&format!("pip install p{round}"), ok("")))),
        10
    );

    let mut rig = Rig::new();
    assert_eq!((0..4).filter(|_| rig.shell("curl localhost", failed("refused"))).count(), 3);
    rig.propose(&[("shell", json!({"command": "./server", "background": true}))]);
    rig.input(Input::JobStarted { job: rig.running[0], command: "./server".into() });
    assert!(rig.finish(ok("")) && rig.shell("curl localhost", ok("")));
}

#[test]
fn failures_that_differ_are_progress() {
    let mut rig = Rig::new();
    assert!((0..10).all(|left| rig.shell("pytest", failed(&format!("{left} failed")))));
}

#[test]
fn a_cycle_is_stopped_until_the_model_leaves_it() {
    let mut rig = Rig::new();
    assert!((0..3).all(|_| rig.read("a") && rig.shell("ls", ok("a"))));
    assert!(!rig.read("a") && !rig.shell("ls", ok("a")));
    assert!(rig.last_text().contains("the same calls with the same results"));
    assert_eq!(rig.session.summary().blocked_calls, 2);
    assert!(rig.read("b") && rig.read("a"));
}

#[test]
fn waiting_is_no_cycle() {
    let mut rig = Rig::new();
    assert!((0..10).all(|_| rig.shell("sleep 5", ok("")) && rig.read("log")));
    let wait = |rig: &mut Rig| rig.call("job", json!({"action": "wait", "id": 1}), ok("Still running."));
    rig.input(Input::JobStarted { job: 1, command: "make".into() });
    assert!((0..10).all(|_| wait(&mut rig)));
    rig.input(Input::JobEnded { job: 1, exit_code: Some(0) });
    assert_eq!((0..4).filter(|_| wait(&mut rig)).count(), 3);
}

#[test]
fn when_prompts_do_not_help_the_user_is_asked() {
    for arguments in [json!({"command": "pytest"}), json!("{malformed")] {
        let mut rig = Rig::new();
        for _ in 0..3 + 3 + 1 {
            rig.call("shell", arguments.clone(), failed("1 failed"));
        }
        assert!(rig.last_text().starts_with("Circuit breaker") && rig.request.is_none());
        assert!(rig.session.summary().question.is_some() && rig.session.state() == State::AwaitingInput);
        rig.send("I have started the database.");
        assert!(rig.shell("pytest", ok("")));
    }
}

#[test]
fn calls_that_are_stopped_together_are_one_prompt() {
    let mut rig = Rig::new();
    for _ in 0..3 + 3 + 1 {
        assert_eq!(rig.session.state(), State::Running);
        rig.propose(&["a", "b", "c", "d"].map(|path| ("read_file", json!({"path": path}))));
        while rig.finish(failed("No such file.")) {}
    }
    assert_eq!(rig.session.state(), State::AwaitingInput);
}
