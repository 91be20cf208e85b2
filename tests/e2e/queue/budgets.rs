//! `--max-time`, and `--on-approval deny` with no client. The engine's tests move the clock.

use grinta_harness::model::Reply;
use grinta_harness::{wait_until, world};
use serde_json::json;

use super::{Model, kill, queue};

#[test]
fn a_turn_that_runs_out_of_time_fails_with_its_processes_gone() {
    let world = world!();
    let _model = world.script([Reply::shell("setsid sleep 300 & sleep 301")]);
    world
        .grinta(["run", "--autonomy", "full", "--keep-alive", "--max-time", "1s", "task"])
        .run()
        .exits(1)
        .stderr_has("time limit of 1 s");
    assert_eq!(world.latest_session().show()["reason"], "time_limit");
    world.assert_no_payloads();

    for time in ["0s", "-1s", "90", "soon", "1 year"] {
        world.grinta(["run", &format!("--max-time={time}"), "task"]).run().exits(2).stderr_has("90s, 20m or 2h");
    }
}

#[test]
fn a_plain_command_is_stopped_at_its_limit_and_one_that_ended_unseen_keeps_its_result() {
    let world = world!();
    let daemon = world.serve();
    world.grinta(["exec", "--max-time", "1s", "--", "sleep", "300"]).run().exits(1).stderr_has("time limit");

    let exec = |script| {
        let options = ["exec", "--detach", "--no-lease", "--max-time", "1h", "--", "sh", "-c", script];
        world.session(world.grinta(options).ok().stdout.trim())
    };
    let endless = exec("echo $$ >endless; exec sleep 300");
    let ended = exec("echo $$ >ended; until [ -e go ]; do sleep 0.05; done");
    let [endless_process, ended_process] = ["endless", "ended"].map(|file| world.wait_for_pid(file));
    kill(daemon);
    world.write("go", "");
    ended_process.wait_gone();
    for session in [&endless, &ended] {
        world.write(session.journal(), hours_earlier(&world.read(session.journal()), 2));
    }

    let _daemon = world.serve();
    wait_until("the end of the command", || !endless_process.is_alive());
    endless.wait().exits(1);
    assert_eq!(endless.show()["reason"], "time_limit");
    ended.wait().exits(0);
}

#[test]
fn the_config_sets_the_time_limit_and_an_untrusted_workspace_can_only_shorten_it() {
    let world = world!();
    for (user, workspace) in [("1s", "5h"), ("5h", "1s")] {
        world.config(&format!("[task]\nmax_time = {user:?}\n"));
        world.write(".grinta.toml", format!("[task]\nmax_time = {workspace:?}\n"));
        world.grinta(["exec", "--", "sleep", "300"]).run().exits(1).stderr_has("time limit of 1 s");
    }
    world.config("[task]\nmax_time = \"soon\"\n");
    world.grinta(["exec", "--", "true"]).run().exits(2).stderr_has("config.toml:2").stderr_has("90s, 20m or 2h");
}

#[test]
fn the_time_limit_ends_a_check_that_hangs() {
    let world = world!();
    let _model = world.script([Reply::text("done")]);
    let run = world.grinta(["run", "--max-time", "2s", "--check", "sleep 300", "task"]);
    run.run().exits(1).stderr_has("time limit");
    world.assert_no_payloads();
}

/// Gives a journal as it would be had all its events happened earlier.
fn hours_earlier(journal: &str, hours: i64) -> String {
    let shift = |line: &str| {
        let time = serde_json::from_str::<serde_json::Value>(line).unwrap()["time_ms"].as_i64().unwrap();
        let (body, _) = line.rsplit_once(",\"crc\"").unwrap();
        let body = body.replacen(&time.to_string(), &(time - hours * 3_600_000).to_string(), 1);
        format!("{body},\"crc\":\"{:08x}\"}}\n", crc32fast::hash(body.as_bytes()))
    };
    journal.lines().map(shift).collect()
}

#[test]
fn hours_in_the_queue_do_not_count_and_expire_nothing() {
    let world = world!();
    let model = Model::start(&world, 1);
    model.release(&["a"]);
    let daemon = world.serve();
    world.grinta(["queue", "pause"]).ok();
    let task = queue(&world, "a", &["--max-time", "1h"]);
    kill(daemon);
    world.write(task.journal(), hours_earlier(&world.read(task.journal()), 9));
    world.grinta(["queue", "resume"]).ok();
    task.wait().exits(0);
}

#[test]
fn a_detached_session_denies_and_turns_questions_back_by_itself() {
    let world = world!();
    world.config("[notify]\ncommand = [\"sh\", \"-c\", \"cat >>$HOME/told\"]\n");
    let question = Reply::call("ask_user", json!({ "question": "Which one?" }));
    let model = world.script([Reply::silent(), Reply::shell("touch made"), question, Reply::text("done")]);
    let daemon = world.serve();
    let session = world.start(["--autonomy", "conservative", "--on-approval", "deny", "task"]);
    model.wait_for_requests(1);
    kill(daemon);
    let _daemon = world.serve();

    assert!(model.request(2).last_result().text.contains("Nobody is here to approve"));
    assert!(model.request(3).last_result().text.contains("Nobody is here to answer"));
    session.wait().exits(0);
    assert!(!world.path("made").exists());
    let told = || std::fs::read_to_string(world.home.join("told")).unwrap_or_default();
    wait_until("the notification", || told().contains("turn_ended"));
    assert_eq!(told().lines().count(), 1);
}

#[test]
fn an_agent_is_denied_and_timed_like_the_own_loop() {
    let world = world!();
    let script = "handshake; run 'touch made'; finish Stuck.; hear; touch ~/went-on; sleep 300";
    world.config(&world.write_fake_agent("fake", script));
    let daemon = world.serve();
    let options =
        ["--agent", "fake", "--autonomy", "conservative", "--on-approval", "deny", "--max-time", "1h", "task"];
    let session = world.start(options);
    world.wait_for_file(world.home.join("went-on"));
    assert!(world.read(world.home.join("heard")).contains("Nobody is here") && !world.path("made").exists());

    kill(daemon);
    world.write(session.journal(), hours_earlier(&world.read(session.journal()), 2));
    session.wait().exits(1).stderr_has("time limit");
    world.assert_no_payloads();
}
