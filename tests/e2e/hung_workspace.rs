//! A workspace whose files do not open holds up only the requests that need them.
//!
//! A write lease makes any other opening of its file wait, as a dead network mount would.

use std::fs;

use grinta_harness::model::{ModelServer, Reply};
use grinta_harness::{Running, World, wait_until, world};

/// The daemon has at most four workers.
const HUNG_REQUESTS: usize = 6;

/// 1024 is `F_SETLEASE` and 1 is `F_WRLCK`. The kernel asks for the lease back with SIGIO.
const HOLD: &str = r#"$SIG{IO} = "IGNORE"; $| = 1;
open(F, "+<", $ARGV[0]) and fcntl(F, 1024, 1) or die "$!"; print "held\n"; sleep 300"#;

fn hang(world: &World, file: &str) -> Running {
    let mut holder = world.program("perl").args(["-e", HOLD, file]).spawn();
    holder.wait_for_stdout("held");
    holder
}

/// Waits until exactly `count` threads of `daemon` wait for a lease to end. One look could miscount, since `/proc/locks`
/// is read in pieces while other tests take locks.
#[track_caller]
fn wait_until_hung(daemon: &Running, count: usize) {
    let is_waiter = |line: &&str| line.contains("BREAKER") && line.contains(&format!(" {} ", daemon.pid));
    let waiting = || fs::read_to_string("/proc/locks").unwrap().lines().filter(is_waiter).count();
    wait_until(&format!("{count} threads to hang"), || waiting() == count);
}

/// Has the workspaces `hung` and `other`, and a model that runs one command in `other` and only answers in `hung`.
fn two_workspaces(world: &World) -> ModelServer {
    for file in ["hung/AGENTS.md", "hung/.grinta.toml", "hung/.env", "other/file"] {
        world.write(file, "");
    }
    world.respond(|request| match (request.last_user_message(), request.step()) {
        ("work", 0) => Reply::shell("touch worked"),
        _ => Reply::text("done"),
    })
}

fn assert_the_rest_goes_on(world: &World) {
    world.grinta(["run", "-C", "other", "--name", "beside", "work"]).ok();
    assert!(world.path("other/worked").exists());
    world.grinta(["ls"]).ok().stdout_has("beside");
    world.grinta(["ps"]).ok();
    world.grinta(["rm", "beside"]).ok();
}

#[test]
fn requests_that_hang_on_a_file_delay_no_other() {
    for file in ["hung/AGENTS.md", "hung/.grinta.toml", "hung/.env"] {
        let world = world!();
        let _model = two_workspaces(&world);
        let daemon = world.serve();
        let holder = hang(&world, file);
        let run = || world.grinta(["run", "-C", "hung", "--mode", "plan", "a task"]).spawn();
        let mut requests: Vec<_> = (0..HUNG_REQUESTS).map(|_| run()).collect();
        requests.push(world.grinta(["doctor", "-C", "hung"]).spawn());
        if file != "hung/AGENTS.md" {
            requests.push(world.grinta(["risk", "-C", "hung", "ls"]).spawn());
        }
        wait_until_hung(&daemon, requests.len());

        assert_the_rest_goes_on(&world);
        // They still hang, so the rest did not wait for them.
        wait_until_hung(&daemon, requests.len());

        holder.kill();
        for mut request in requests {
            request.wait().exits(0);
        }
    }
}

#[test]
fn sessions_that_hang_as_they_are_reopened_are_listed_and_delay_no_other() {
    let world = world!();
    let _model = two_workspaces(&world);
    let daemon = world.serve();
    let start = || world.grinta(["exec", "-C", "hung", "--no-lease", "--detach", "--", "sleep", "300"]).ok();
    let sessions: Vec<_> = (0..HUNG_REQUESTS).map(|_| world.session(start().stdout.trim())).collect();
    daemon.kill();

    let holder = hang(&world, "hung/.env");
    let daemon = world.serve();
    wait_until_hung(&daemon, HUNG_REQUESTS);
    assert_the_rest_goes_on(&world);
    let listed = world.grinta(["ls"]).json();
    assert_eq!(listed["total"], HUNG_REQUESTS);
    assert_eq!(listed["sessions"][0]["warnings"][0], "workspace_unresponsive");
    assert_eq!(sessions[0].show()["warnings"][0], "workspace_unresponsive");
    world.grinta(["health"]).run().stdout_has("workspace_unresponsive");
    // They still hang, so the rest did not wait for them.
    wait_until_hung(&daemon, HUNG_REQUESTS);

    holder.kill();
    for session in &sessions {
        session.grinta("stop").ok();
        assert_eq!(session.show()["warnings"], serde_json::json!([]));
    }
    world.assert_no_payloads();
}

#[test]
fn a_session_that_hangs_as_it_is_reopened_does_not_hold_up_a_shutdown_and_goes_on_later() {
    let world = world!();
    world.write(".env", "");
    let model = world.script([Reply::silent(), Reply::text("done")]);
    let daemon = world.serve();
    let session = world.start(["a task"]);
    model.request(0);
    daemon.kill();

    let holder = hang(&world, ".env");
    let mut daemon = world.serve();
    wait_until_hung(&daemon, 1);
    world.grinta(["daemon", "stop"]).ok();
    assert!(!daemon.wait().exits(0).stderr.contains("did not close in time"));

    holder.kill();
    session.wait().exits(0).stdout_has("done");
}
