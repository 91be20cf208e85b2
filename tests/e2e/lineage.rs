//! No process is left and no retry starts without proof, whichever of daemon and keeper dies.

use grinta_harness::model::{ModelServer, Reply};
use grinta_harness::{Process, Session, Signal, World, world};

/// Leaves jobs that leave their session, lose their parent, clear their environment, ignore TERM,
/// stop themselves and keep forking. Each holds a lock on `writer` for as long as it lives.
const HOSTILE: &str = r#"exec 9>>writer; flock -n 9 || exit 99
( (nohup setsid sleep 301 >/dev/null 2>&1 &) & )
env -i setsid sleep 302 &
(trap '' TERM HUP; while :; do setsid sleep 303 & sleep 0.2; done) &
setsid sh -c 'kill -STOP $$' &
echo $$ >pid; exec sleep 300
"#;

/// A session whose first call is in progress.
pub struct Working<'a> {
    pub daemon: Process,
    pub model: ModelServer,
    pub session: Session<'a>,
    pub root: Process,
    pub keeper: Process,
}

/// `script` must write its pid to `pid`. The call after it succeeds only if `writer` is unlocked.
pub fn working<'a>(world: &'a World, script: &str) -> Working<'a> {
    world.write("script", script);
    let model = world.respond(|request| match request.step() {
        0 => Reply::shell("exec bash script"),
        1 => Reply::shell("flock -n writer echo sole writer"),
        _ => Reply::text("done"),
    });
    if !world.daemon_listens() {
        world.serve();
    }
    let daemon = world.daemon();
    let session = world.start(["--autonomy", "full", "a task"]);
    let root = world.wait_for_pid("pid");
    Working { keeper: Process::find(root.parent).unwrap(), daemon, model, session, root }
}

impl Working<'_> {
    #[track_caller]
    pub fn assert_finishes_as_sole_writer(&self) {
        self.session.wait().exits(0);
        let last = self.model.requests().pop().unwrap();
        assert!(last.last_result().text.contains("sole writer"), "{:?}", last.results());
    }
}

fn survives(kill: impl FnOnce(&World, &Working)) {
    let world = world!();
    let work = working(&world, HOSTILE);
    world.wait_for_process("sleep 303");
    world.sh("exec setsid sleep 999").spawn();
    let bystander = world.wait_for_process("sleep 999");
    kill(&world, &work);

    work.assert_finishes_as_sole_writer();
    assert!(work.model.request(1).last_result().text.contains("unknown"));
    assert_eq!(work.session.show()["attempt"], 2);
    assert!(bystander.is_alive());
    bystander.kill();
    world.assert_no_payloads();
}

#[test]
fn a_hostile_tree_is_gone_before_the_retry_when_the_daemon_dies() {
    survives(|_, work| work.daemon.kill());
}

#[test]
fn a_hostile_tree_is_gone_before_the_retry_when_the_keeper_dies() {
    survives(|_, work| work.keeper.kill());
}

#[test]
fn a_hostile_tree_is_gone_before_the_retry_when_both_die() {
    survives(|_, work| [&work.daemon, &work.keeper].into_iter().for_each(Process::kill));
}

#[test]
fn reap_lineage_stops_a_hostile_tree_with_no_daemon_and_answers_alike_twice() {
    survives(|world, work| {
        [&work.daemon, &work.keeper].into_iter().for_each(Process::kill);
        let report = world.grintad(["reap-lineage", "--grace-ms", "50"]).ok().json();
        assert_eq!((&report["verified"], &report["journals"]), (&true.into(), &1.into()));
        assert!(report["signalled"].as_array().unwrap().iter().any(|process| process["pid"] == work.root.pid));
        world.sh("flock -n writer true").ok();
        assert_eq!(world.grintad(["reap-lineage"]).ok().json()["verified"], true);
    });
}

#[test]
fn a_command_that_finished_while_the_daemon_was_down_gives_its_real_result() {
    let world = world!();
    let work = working(&world, "echo $$ >pid; until [ -e go ]; do sleep 0.02; done; echo the result; exit 7");
    work.daemon.kill();
    world.write("go", "");
    work.root.wait_gone();
    work.assert_finishes_as_sole_writer();
    assert_eq!(work.model.request(1).last_result().text, "the result\n[exit code 7]");
}

#[test]
fn a_tool_that_the_kernel_kills_names_the_signal_and_costs_no_attempt() {
    let world = world!();
    let work = working(&world, "echo $$ >pid; exec sleep 300");
    let other = world.grinta(["exec", "--no-lease", "--", "sleep", "301"]).spawn();
    let neighbour = world.wait_for_process("sleep 301");
    work.root.kill();
    work.assert_finishes_as_sole_writer();
    assert!(work.model.request(1).last_result().text.contains("SIGKILL"));
    assert_eq!(work.session.show()["attempt"], 1);
    assert!(neighbour.is_alive() && other.is_alive());
}

#[test]
fn the_third_loss_exhausts_the_turn_and_retry_starts_afresh() {
    let world = world!();
    let _model = world.respond(|request| match request.step() {
        step @ 0..3 => Reply::shell(format!("echo $$ >pid{step}; exec sleep 300")),
        _ => Reply::text("done"),
    });
    let mut daemon = world.serve();
    let session = world.start(["--autonomy", "full", "a task"]);
    for loss in 0..3 {
        let root = world.wait_for_pid(format!("pid{loss}"));
        assert_eq!(session.show()["attempt"], loss + 1);
        if loss == 1 {
            Process::find(root.parent).unwrap().kill();
        } else {
            daemon.kill();
            daemon = world.serve();
        }
    }
    session.wait().exits(1);
    let shown = session.show();
    assert_eq!((&shown["state"], &shown["reason"]), (&"error".into(), &"session_retry_exhausted".into()));
    world.assert_no_payloads();

    session.grinta("retry").ok();
    session.wait().exits(0);
    assert_eq!(session.show()["attempt"], 1);
}

#[test]
fn a_payload_that_was_never_recorded_never_runs() {
    let world = world!();
    world.config("[recovery]\nmax_attempts = 9");
    let _model = world.respond(|request| match request.step() {
        step @ 0..3 => Reply::shell(format!("touch ran{step}")),
        _ => Reply::text("done"),
    });
    let doomed = || world.grintad(["serve"]).env("GRINTA_CRASH_AT", "keeper_started");
    let mut first = doomed().serving();
    let client = world.grinta(["run", "--autonomy", "full", "a task"]).spawn();
    first.wait();
    client.signal(Signal::KILL);
    doomed().run().exits(137);
    doomed().run().exits(137);
    world.wait_for_no_processes();
    world.latest_session().wait().exits(0);
    world.sh("ls ran*").run().exits(2);
}

#[test]
fn a_daemon_cannot_be_started_from_inside_the_tree_that_it_would_reap() {
    let world = world!();
    let grinta = env!("CARGO_BIN_EXE_grinta");
    let script = format!("echo $$ >pid; until [ -e go ]; do sleep 0.02; done; {grinta} ls 2>said; echo $? >status");
    let work = working(&world, &script);
    work.daemon.kill();
    world.write("go", "");
    work.root.wait_gone();
    assert_ne!(world.read("status"), "0\n");
    assert!(world.read("said").contains(&work.session.id) && !world.daemon_listens());
}
