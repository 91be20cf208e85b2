//! `grinta run --foreground`: cancelling it stops the work, and the same key continues it.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use grinta_harness::model::{Hold, Reply};
use grinta_harness::{Invocation, Process, Signal, World, assert_gapless, rustix, wait_for, world};
use serde_json::{Value, json};

/// Counts its runs, leaves a process in a session of its own, and never ends.
const LONG_CALL: &str = "echo ran >>runs; setsid sleep 301 & exec sleep 300";

fn job<'a>(world: &'a World, key: &str) -> Invocation<'a> {
    world.grinta(["run", "--foreground", "--autonomy", "full", "--key", key, "a task"])
}

fn long_call() -> [Reply; 2] {
    [Reply::shell(LONG_CALL), Reply::text("done")]
}

fn wait_for_long_call(world: &World) -> [Process; 2] {
    ["sleep 300", "sleep 301"].map(|command| world.wait_for_process(command))
}

/// Waits for the `grintad` that runs this command.
fn grintad(world: &World, command: &str) -> Process {
    let is_it = |process: &Process| process.command.contains(&format!("grintad {command} "));
    wait_for(command, || world.processes().into_iter().find(is_it))
}

#[track_caller]
fn assert_nothing_runs(world: &World) {
    let left = world.processes();
    assert!(left.is_empty(), "processes remain: {left:#?}");
}

fn count(events: &[Value], kind: &str) -> usize {
    events.iter().filter(|event| event["type"] == kind).count()
}

/// Continues the job, checks that it finishes with its call run once, and gives all its events.
#[track_caller]
fn finish(world: &World) -> Vec<Value> {
    let events = job(world, "k").args(["--json"]).ok().json_lines();
    assert_nothing_runs(world);
    assert_gapless(&events);
    assert_eq!(world.read("runs"), "ran\n");
    assert_eq!([count(&events, "turn_started"), count(&events, "turn_ended")], [1, 1]);
    events
}

#[test]
fn it_ends_with_its_turn_and_the_same_key_then_prints_the_result() {
    let world = world!();
    let model =
        world.script([Reply::shell("echo ran >>runs; setsid sleep 301 >/dev/null 2>&1 &"), Reply::text("done")]);
    assert_eq!(job(&world, "k").ok().stdout, "done\n");
    assert_nothing_runs(&world);

    let requests = model.request_count();
    assert_eq!(job(&world, "k").ok().stdout, "done\n");
    finish(&world);
    assert_eq!(model.request_count(), requests);
}

#[test]
fn a_repeated_run_says_that_it_is_one_and_how_long_the_turn_took() {
    let world = world!();
    let _model = world.script([Reply::shell("true"), Reply::text("done")]);
    let [first, second] = [(); 2].map(|()| job(&world, "k").ok().stderr);
    assert!(!first.contains("not done again") && second.contains("not done again"), "{first}\n{second}");
    let closing = |stderr: &str| stderr.lines().find(|line| line.starts_with("finished in ")).unwrap().to_owned();
    assert_eq!(closing(&first), closing(&second));
}

#[test]
fn a_continued_turn_is_told_at_once_that_its_changes_may_be_gone() {
    for is_looked_at in [false, true] {
        let world = world!();
        let _model = world.respond(|request| match request.step() {
            0 => Reply::shell(LONG_CALL),
            _ if request.user_messages().iter().any(|text| text.contains("fresh checkout")) => Reply::text("told"),
            _ => Reply::refusal(400, "not told"),
        });
        let mut run = job(&world, "k").spawn();
        wait_for_long_call(&world);
        run.signal(Signal::TERM);
        assert!(!run.wait().exits(143).stderr.contains("fresh checkout"));
        if is_looked_at {
            world.latest_session().wait().exits(3);
            world.grinta(["daemon", "stop"]).ok();
            world.wait_for_no_processes();
        }
        job(&world, "k").ok().stdout_has("told");
    }
}

#[test]
fn a_failure_is_repeated_with_its_code_until_a_retry_has_mended_it() {
    let world = world!();
    let model = world.script([Reply::refusal(400, "no such model"), Reply::text("done")]);
    for _ in 0..2 {
        job(&world, "k").run().exits(1).stderr_has("no such model");
        assert_nothing_runs(&world);
    }
    assert_eq!(model.request_count(), 1);

    let session = world.latest_session();
    session.grinta("retry").ok();
    session.wait().exits(0);
    world.grinta(["daemon", "stop"]).ok();
    job(&world, "k").ok().stdout_has("done");
}

#[test]
fn each_signal_stops_the_tools_with_proof_and_leaves_the_turn() {
    for (signal, code) in [(Signal::TERM, 143), (Signal::INT, 130), (Signal::HUP, 129)] {
        let world = world!();
        world.config("[recovery]\nresume_within_seconds = 0\nmax_attempts = 1\n");
        let model = world.script(long_call());
        let mut run = job(&world, "k").with_default_signals().spawn();
        wait_for_long_call(&world);
        run.signal(signal);
        run.wait().exits(code).stderr_has("cancelled").stderr_has("--key k");
        assert_nothing_runs(&world);
        assert_eq!(model.request_count(), 1);

        let events = finish(&world);
        assert!(count(&events, "proof_obtained") > 0 && count(&events, "runner_lost") == 0, "{events:#?}");
    }
}

#[test]
fn under_nohup_a_hangup_ends_nothing() {
    let world = world!();
    let hold = Hold::new();
    let _model = world.script([Reply::text("done").held(&hold)]);
    let mut run = job(&world, "k").under(["nohup"]).spawn();
    hold.wait_until_reached();
    run.signal(Signal::HUP);
    hold.release();
    run.wait().exits(0).stdout_has("done");
}

#[test]
fn killing_the_clients_whole_group_stops_the_work() {
    let world = world!();
    let model = world.script(long_call());
    let mut command = job(&world, "k").command();
    let mut client = command.process_group(0).stdin(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_for_long_call(&world);
    rustix::process::kill_process_group(rustix::process::Pid::from_child(&client), Signal::KILL).unwrap();
    client.wait().unwrap();
    world.wait_for_no_processes();
    assert_eq!(model.request_count(), 1);
    finish(&world);
}

#[test]
fn killing_the_client_and_the_daemon_together_stops_the_work() {
    let world = world!();
    let model = world.script(long_call());
    let run = job(&world, "k").spawn();
    wait_for_long_call(&world);
    let daemon = grintad(&world, "serve-batch");
    daemon.signal(Signal::STOP);
    run.kill();
    daemon.kill();
    world.wait_for_no_processes();
    assert_eq!(model.request_count(), 1);
    finish(&world);
}

#[test]
fn with_all_of_grinta_killed_the_next_run_stops_the_tools_first() {
    let world = world!();
    let _model = world.script(long_call());
    let run = job(&world, "k").spawn();
    let tools = wait_for_long_call(&world);
    grintad(&world, "foreground").kill();
    grintad(&world, "serve-batch").kill();
    run.kill();
    assert!(tools.iter().all(Process::is_alive));
    job(&world, "k").ok().stdout_has("done");
    assert!(!tools.iter().any(Process::is_alive));
    assert_eq!(world.read("runs"), "ran\n");
}

#[test]
fn a_daemon_that_is_killed_or_replaced_does_not_end_the_run() {
    let world = world!();
    let _model = world.script(long_call());
    let mut run = job(&world, "k").spawn();
    let tools = wait_for_long_call(&world);
    world.grinta(["daemon", "restart"]).ok();
    assert!(tools.iter().all(Process::is_alive));

    grintad(&world, "serve-batch").kill();
    run.wait().exits(0).stdout_has("done");
    assert_nothing_runs(&world);
    finish(&world);
}

#[test]
fn a_crash_at_a_named_point_runs_nothing_twice() {
    for point in ["before_journal_write", "journal_synced", "journal_synced:3", "lineage_recorded", "payload_started"] {
        let world = world!();
        let _model = world.respond(|request| match request.step() {
            0 => Reply::shell("echo ran >>runs"),
            _ => Reply::text("done"),
        });
        world.write("runs", "");
        job(&world, "k").env("GRINTA_CRASH_AT", point).ok().stdout_has("done");
        assert_nothing_runs(&world);
        assert!(world.read("runs").lines().count() <= 1, "{point}");
        assert_eq!(world.daemon_log().matches("DAEMON_STARTED").count(), 2, "{point}");
    }
}

#[test]
fn a_crash_during_the_stop_still_leaves_nothing() {
    let world = world!();
    let _model = world.script([Reply::shell(format!("trap '' TERM; {LONG_CALL}")), Reply::text("done")]);
    let mut run = job(&world, "k").env("GRINTA_CRASH_AT", "reaper_signalled").spawn();
    wait_for_long_call(&world);
    run.signal(Signal::TERM);
    run.wait().exits(143);
    assert_nothing_runs(&world);
    assert_eq!(world.daemon_log().matches("DAEMON_STARTED").count(), 2);
    finish(&world);
}

#[test]
fn a_daemon_that_keeps_dying_ends_the_run_and_leaves_nothing() {
    let world = world!();
    world.config("[recovery]\nmax_attempts = 20\n");
    let _model = world.respond(|request| if request.step() == 0 { Reply::shell(LONG_CALL) } else { Reply::silent() });
    let mut run = job(&world, "k").spawn();
    wait_for_long_call(&world);
    for _ in 0..8 {
        grintad(&world, "serve-batch").kill();
    }
    run.wait().exits(1).stderr_has("keeps dying");
    assert_nothing_runs(&world);
}

#[test]
fn a_request_for_approval_outlasts_the_run_and_is_answered_during_the_next() {
    let world = world!();
    let _model = world.script([Reply::shell("echo ran >>runs"), Reply::text("done")]);
    let careful = || world.grinta(["run", "--foreground", "--autonomy", "conservative", "--key", "k", "a task"]);
    for _ in 0..2 {
        careful().run().exits(3).stderr_has("needs approval");
        assert_nothing_runs(&world);
    }

    let mut run = careful().args(["--on-approval", "wait"]).spawn();
    run.wait_for_stderr("needs approval");
    world.latest_session().grinta("approve").ok();
    run.wait().exits(0).stdout_has("done");
    finish(&world);
}

#[test]
fn a_continued_run_brings_its_own_secrets() {
    for loses_vault in [true, false] {
        let world = world!();
        let second_call = Reply::shell(r#"test "$DEPLOY_TOKEN" = second-token-value && touch renewed"#);
        let model =
            world.script([Reply::shell(LONG_CALL), second_call, Reply::text("done")]).require_key("sk-first-key");
        world.use_model("openai/mock", &model.url());
        let mut run =
            job(&world, "k").env("OPENAI_API_KEY", "sk-first-key").env("DEPLOY_TOKEN", "first-token-value").spawn();
        wait_for_long_call(&world);
        run.signal(Signal::TERM);
        run.wait().exits(143);
        if loses_vault {
            world.lose_secrets();
        }

        model.change_key("sk-second-key");
        world.set_env("OPENAI_API_KEY", "sk-second-key");
        world.set_env("DEPLOY_TOKEN", "second-token-value");
        let events = finish(&world);
        assert!(world.path("renewed").exists() && model.rejections().is_empty());
        assert!(!events.iter().any(|event| event["topic"] == "secrets"), "{events:#?}");
        world.sh("grep -rE 'sk-second|second-token' ../state").run().exits(1);
    }
}

#[test]
fn another_task_under_the_same_key_is_refused_and_continues_nothing() {
    let world = world!();
    let model = world.script(long_call());
    let mut run = job(&world, "k").spawn();
    wait_for_long_call(&world);
    run.signal(Signal::TERM);
    run.wait();

    let other_prompt = world.grinta(["run", "--foreground", "--key", "k", "another task"]);
    for other in [other_prompt, job(&world, "k").dir(&world.home)] {
        other.run().exits(2).stderr_has("another prompt or directory");
    }
    job(&world, "other").run().exits(5).stderr_has("holds this workspace");
    assert_nothing_runs(&world);
    assert_eq!(model.request_count(), 1);
    finish(&world);
}

#[test]
fn a_run_with_no_key_names_the_one_that_continues_it() {
    let world = world!();
    let _model = world.script(long_call());
    let mut run = world.grinta(["run", "--foreground", "--autonomy", "full", "a task"]).spawn();
    wait_for_long_call(&world);
    run.signal(Signal::TERM);
    let stderr = run.wait().exits(143).stderr;
    let key = stderr.split_once("`--key ").and_then(|(_, rest)| rest.split_once('`')).unwrap().0;
    job(&world, key).ok().stdout_has("done");
    assert_eq!(world.read("runs"), "ran\n");
}

#[test]
fn a_second_run_waits_for_the_first_and_can_be_cancelled_meanwhile() {
    let world = world!();
    let model = world.script(long_call());
    let mut first = job(&world, "k").spawn();
    let tools = wait_for_long_call(&world);
    let [mut second, mut third] = [(); 2].map(|()| job(&world, "k").spawn());
    second.wait_for_stderr("waiting for another foreground run");
    third.wait_for_stderr("waiting for another foreground run");
    third.signal(Signal::TERM);
    third.wait().exits(143);
    assert!(tools.iter().all(Process::is_alive) && model.request_count() == 1);

    first.signal(Signal::TERM);
    first.wait().exits(143);
    second.wait().exits(0).stdout_has("done");
    finish(&world);
}

#[test]
fn other_sessions_are_neither_woken_nor_stopped() {
    let world = world!();
    let hold = Hold::new();
    let held = hold.clone();
    let model = world.respond(move |request| match (request.user_messages()[0], request.step()) {
        (task, _) if task.starts_with("a task") => Reply::text("done").held(&held),
        (task, 0) if task.starts_with("crashed") => Reply::shell(LONG_CALL),
        _ => Reply::text("later"),
    });
    let daemon = world.serve();
    let crashed = world.start(["--autonomy", "full", "crashed"]);
    let tools = wait_for_long_call(&world);
    let queued = world.start(["--queue", "queued"]);
    job(&world, "k").dir(&world.home).run().exits(5).stderr_has("grinta daemon stop");
    daemon.kill();
    let journals = || [&crashed, &queued].map(|session| fs::read(session.journal()).unwrap());
    let before = journals();

    fs::create_dir(world.path("../beside")).unwrap();
    let mut run = job(&world, "k").dir("../beside").spawn();
    hold.wait_until_reached();
    assert_eq!(world.grinta(["ls"]).json()["sessions"].as_array().unwrap().len(), 3);
    for refused in [queued.grinta("stop"), crashed.grinta("retry"), world.grinta(["run", "one more"]).dir(&world.home)]
    {
        refused.run().exits(5).stderr_has("a foreground run keeps this state directory");
    }
    hold.release();
    run.wait().exits(0);
    assert!(before == journals() && model.request_count() == 2 && tools.iter().all(Process::is_alive));

    world.serve();
    crashed.wait().exits(0);
    queued.wait().exits(0);
}

#[test]
fn looking_at_a_cancelled_job_does_not_continue_it() {
    let world = world!();
    let model = world.script(long_call());
    let mut run = job(&world, "k").spawn();
    wait_for_long_call(&world);
    world.grinta(["daemon", "stop"]).ok();
    run.wait().exits(1).stderr_has("--key k");

    world.latest_session().wait().exits(3).stderr_has("foreground run");
    world.grinta(["daemon", "stop"]).ok();
    world.wait_for_no_processes();
    assert_eq!(model.request_count(), 1);
    finish(&world);
}

#[test]
fn the_notify_command_hears_of_the_end() {
    let world = world!();
    let command = json!(["sh", "-c", format!("sleep 0.2; cat >{}", world.root().join("told").display())]);
    world.config(&format!("[notify]\ncommand = {command}\n"));
    let _model = world.script([Reply::text("done")]);
    job(&world, "k").ok();
    assert!(world.read("../told").contains("turn_ended"));
}

#[test]
fn flags_that_would_outlast_it_and_bad_keys_are_refused() {
    let world = world!();
    for flag in ["--detach", "--queue", "--keep-alive"] {
        job(&world, "k").args([flag]).run().exits(2).stderr_has(flag);
    }
    world.grinta(["run", "--key", "k", "a task"]).run().exits(2).stderr_has("--foreground");
    world.config("[hosts.far]\ncommand = ['false']\n");
    job(&world, "k").env("GRINTA_HOST", "far").run().exits(2).stderr_has("runs a daemon here");
    job(&world, "").run().exits(2).stderr_has("--key");
    job(&world, &"k".repeat(257)).run().exits(2).stderr_has("256");
    assert_nothing_runs(&world);
}
