//! The journal and the index, through crashes and damage.

use std::fs;

use grinta_harness::model::{Hold, Reply};
use grinta_harness::{Session, World, world};
use serde_json::Value;

fn statuses(session: &Session) -> Vec<Value> {
    let mut results = session.events_of("call_finished");
    results.sort_by_key(|result| result["action"].as_u64());
    results.into_iter().map(|result| result["status"].clone()).collect()
}

fn finished<'a>(world: &'a World, prompt: &str) -> Session<'a> {
    let session = world.start([prompt]);
    session.wait().exits(0);
    session
}

fn lost_events(session: &Session) -> Vec<Vec<u8>> {
    let files = fs::read_dir(session.directory().join("lost_events")).into_iter().flatten();
    files.map(|file| fs::read(file.unwrap().path()).unwrap()).collect()
}

/// Replaces a journal with these lines, each with the checksum of what it holds.
fn rewrite(session: &Session, lines: &[Value]) {
    let seal = |line: &Value| {
        let Value::Object(line) = line else { panic!("{line} is no record") };
        let body = format!(r#"{{"v":1,"seq":{},"time_ms":{},"event":{}"#, line["seq"], line["time_ms"], line["event"]);
        format!("{body},\"crc\":\"{:08x}\"}}\n", crc32fast::hash(body.as_bytes()))
    };
    fs::write(session.journal(), lines.iter().map(seal).collect::<String>()).unwrap();
}

fn stored_lines(session: &Session) -> Vec<Value> {
    fs::read_to_string(session.journal()).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn of_three_parallel_calls_one_keeps_its_result_and_a_second_recovery_adds_none() {
    let world = world!();
    let hold = Hold::new();
    world.write("log", "");
    let calls = Reply::shell("echo first").and_shell("tail -f log").and_shell("tail -n1 -f log");
    let model = world.script([calls, Reply::text("never sent").held(&hold), Reply::text("done")]);
    let daemon = world.serve();
    let session = world.start(["a task"]);
    let followers = [world.wait_for_process("tail -f log"), world.wait_for_process("tail -n1 -f log")];
    session.wait_for_event("call_finished");
    daemon.kill();

    let daemon = world.serve();
    hold.wait_until_reached();
    assert!(!followers.iter().any(|follower| follower.is_alive()));
    daemon.kill();
    let _daemon = world.serve();
    session.wait().exits(0);

    assert_eq!(statuses(&session), ["ok", "interrupted", "interrupted"]);
    assert_eq!(model.request(1).body, model.request(2).body);
    assert_eq!(session.show()["attempt"], 3);
}

#[test]
fn half_a_call_is_never_sent_or_answered() {
    let world = world!();
    let hold = Hold::new();
    let half = Reply::shell("touch half-of-a-long-command-that-was-cut").split_every(2).paused(&hold);
    let model = world.script([half, Reply::text("done")]);
    let daemon = world.serve();
    let session = world.start(["a task"]);
    hold.wait_until_reached();
    daemon.kill();
    let _daemon = world.serve();
    session.wait().exits(0);

    assert_eq!(model.request(0).body, model.request(1).body);
    assert!(session.events_of("call_requested").is_empty());
}

#[test]
fn after_a_crash_only_the_running_session_calls_the_model() {
    let world = world!();
    let hold = Hold::new();
    let model = world.respond({
        let hold = hold.clone();
        move |request| match (request.last_user_message(), request.number) {
            ("stopped", _) | ("running", 3) => Reply::text("late").held(&hold),
            _ => Reply::text("done"),
        }
    });
    let daemon = world.serve();
    let done = finished(&world, "finished");
    let idle = world.start(["--keep-alive", "idle"]);
    idle.wait().exits(0);
    let stopped = world.start(["stopped"]);
    model.request(2);
    stopped.grinta("stop").ok();
    let running = world.start(["running"]);
    model.request(3);
    let before = [&done, &idle, &stopped].map(Session::events);
    daemon.kill();

    let _daemon = world.serve();
    running.wait().exits(0);
    assert_eq!([&done, &idle, &stopped].map(Session::events), before);
    assert_eq!(
        [&done, &idle, &stopped].map(|session| session.show()["state"].clone()),
        ["finished", "awaiting_input", "stopped"]
    );
    assert_eq!(
        model.requests().iter().skip(4).map(|request| request.last_user_message()).collect::<Vec<_>>(),
        ["running"]
    );
}

#[test]
fn a_torn_tail_is_set_aside_and_the_session_goes_on() {
    let world = world!();
    let _model = world.respond(|_| Reply::text("done"));
    let daemon = world.serve();
    let session = finished(&world, "a task");
    let events = session.events();
    daemon.kill();
    let torn = br#"{"v":1,"seq":99,"time_ms":1,"event":{"ty"#;
    fs::write(session.journal(), [&fs::read(session.journal()).unwrap(), &torn[..]].concat()).unwrap();

    let _daemon = world.serve();
    assert_eq!(session.events(), events);
    assert_eq!(lost_events(&session), [torn]);
    session.send("more");
    session.wait().exits(0);
    assert_eq!(session.events_of("turn_ended").len(), 2);
}

#[test]
fn damage_in_the_middle_is_kept_and_never_makes_a_command_run_twice() {
    let world = world!();
    let model = world.script([Reply::shell("echo ran >>count"), Reply::text("done"), Reply::text("checked")]);
    let daemon = world.serve();
    let session = finished(&world, "a task");
    daemon.kill();
    let journal = fs::read_to_string(session.journal()).unwrap().replace("call_started", "call_stXrted");
    fs::write(session.journal(), &journal).unwrap();

    let _daemon = world.serve();
    session.wait().exits(1).stderr_has("the journal is damaged").stderr_has("lost_events");
    let [kept] = &lost_events(&session)[..] else { panic!("one file should be set aside") };
    assert!(journal.as_bytes().ends_with(kept) && String::from_utf8_lossy(kept).contains("call_stXrted"));
    assert_eq!(model.requests().len(), 2);

    session.grinta("retry").ok();
    session.wait().exits(0);
    assert_eq!(world.read("count"), "ran\n");
    assert!(model.request(2).last_result().text.contains("unknown"), "{}", model.request(2).last_result().text);

    session.grinta("rm").ok();
    assert!(world.state_dir.join("quarantine").join(format!("lost_events-{}", session.id)).is_dir());
}

#[test]
fn a_garbled_or_newer_journal_is_named_and_left_alone_while_the_others_open() {
    let world = world!();
    let _model = world.respond(|_| Reply::text("done"));
    let daemon = world.serve();
    let [garbled, newer, whole] = ["one", "two", "three"].map(|prompt| finished(&world, prompt));
    daemon.kill();
    let future = fs::read_to_string(newer.journal()).unwrap() + "{\"v\":2,\"seq\":99}\n";
    fs::write(newer.journal(), &future).unwrap();
    fs::write(garbled.journal(), b"\xff\xfe not a journal\nat all\n").unwrap();

    let _daemon = world.serve();
    assert_eq!(world.grinta(["ls"]).json()["sessions"].as_array().unwrap().len(), 3);
    garbled.grinta("show").run().exits(1).stderr_has("damaged").stderr_has("grinta rm");
    newer.grinta("send").args(["more"]).run().exits(1).stderr_has("newer version");
    assert_eq!(fs::read_to_string(newer.journal()).unwrap(), future);
    whole.send("more");
    whole.wait().exits(0);
    garbled.grinta("rm").ok();
    assert_eq!(world.grinta(["ls"]).json()["sessions"].as_array().unwrap().len(), 2);
}

#[test]
fn an_index_that_is_missing_garbled_or_behind_is_rebuilt() {
    let world = world!();
    let _model = world.respond(|_| Reply::text("done"));
    let index = world.state_dir.join("index");
    let stale = world.root().join("stale");
    let session = world.start(["--name", "named", "one"]);
    session.wait().exits(0);
    world.grinta(["daemon", "stop"]).ok();
    world.program("cp").args([&"-r".into(), &index, &stale]).ok();
    session.send("more");
    session.wait().exits(0);
    finished(&world, "two");
    let list = world.grinta(["ls"]).json();

    let garble = || {
        let files = fs::read_dir(&index).unwrap().map(|file| file.unwrap().path()).filter(|path| path.is_file());
        for file in files {
            let noise = fs::read(&file).unwrap().iter().map(|byte| byte ^ 0x5a).collect::<Vec<_>>();
            fs::write(file, noise).unwrap();
        }
    };
    let delete = || fs::remove_dir_all(&index).unwrap();
    let set_back = || {
        delete();
        fs::rename(&stale, &index).unwrap();
    };
    for harm in [&garble as &dyn Fn(), &delete, &set_back] {
        world.grinta(["daemon", "stop"]).ok();
        harm();
        assert_eq!(world.grinta(["ls"]).json(), list);
        assert_eq!(world.grinta(["show", "named"]).json()["turns"], 2);
    }
}

#[test]
fn a_turn_cut_short_long_ago_is_reaped_and_waits_for_a_retry() {
    let world = world!();
    let hold = Hold::new();
    world.config("[recovery]\nresume_within_seconds = 0\n");
    let job = Reply::shell("setsid sleep 300 & echo $! >pid");
    let model = world.script([job, Reply::text("late").held(&hold), Reply::text("done")]);
    let daemon = world.serve();
    let session = world.start(["a task"]);
    let job = world.wait_for_pid("pid");
    hold.wait_until_reached();
    daemon.kill();

    let _daemon = world.serve();
    session.wait().exits(3).stderr_has("grinta retry");
    assert_eq!(session.show()["reason"], "session_resume_expired");
    assert!(!job.is_alive() && model.requests().len() == 2);
    session.grinta("retry").ok();
    session.wait().exits(0);
    assert!(model.request(2).last_user_message().contains("job 1"));
}

#[test]
fn a_line_that_no_version_could_have_written_is_not_blamed_on_a_newer_one() {
    let world = world!();
    let _model = world.respond(|_| Reply::text("done"));
    let daemon = world.serve();
    let session = finished(&world, "a task");
    daemon.kill();
    let mut lines = stored_lines(&session);
    lines[1]["event"]["text"] = 7.into();
    rewrite(&session, &lines);

    let shown = session.grinta("show").run().exits(1).stderr_has("line 2").stderr_has("expected a string");
    assert!(!shown.stderr.contains("newer"), "{}", shown.stderr);
    assert_eq!(stored_lines(&session)[1]["event"]["text"], 7);
}

#[test]
fn a_clock_that_is_set_back_between_two_attempts_does_not_delay_the_next() {
    const DAY_MS: i64 = 24 * 60 * 60 * 1000;
    let world = world!();
    let holds = [Hold::new(), Hold::new(), Hold::new()];
    let _model = world.script(holds.iter().map(|hold| Reply::text("lost").held(hold)).chain([Reply::text("done")]));
    let mut daemon = world.serve();
    let session = world.start(["a task"]);
    for hold in &holds[..2] {
        hold.wait_until_reached();
        daemon.kill();
        daemon = world.serve();
    }
    holds[2].wait_until_reached();
    daemon.kill();

    // This is the journal of a daemon that died in the wait for the third attempt, with a clock that was a day ahead.
    let mut lines = stored_lines(&session);
    lines.truncate(lines.iter().rposition(|line| line["event"]["type"] == "resumed").unwrap());
    for line in &mut lines {
        line["time_ms"] = (line["time_ms"].as_i64().unwrap() + DAY_MS).into();
    }
    rewrite(&session, &lines);

    assert_eq!(session.wait().exits(0).stdout, "done\n");
}
