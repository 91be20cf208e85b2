//! Each refusal of a proof, from `reap-lineage` and from a daemon, and the ways out of quarantine.

use std::fs;
use std::path::PathBuf;

use grinta_harness::{World, wait_until, world};
use serde_json::{Value, json};

use crate::lineage::{Working, working};

const SLEEPER: &str = "exec 9>>writer; flock 9; echo $$ >pid; exec sleep 300";

fn journal_file(world: &World, prefix: &str) -> PathBuf {
    let files = fs::read_dir(world.state_dir.join("process-lineage")).unwrap().map(|entry| entry.unwrap().path());
    let mut named = files.filter(|path| path.file_name().unwrap().to_str().unwrap().starts_with(prefix));
    named.next().expect("the lineage journal has such a file")
}

#[track_caller]
fn refused(world: &World, options: &[&str], reason: &str) -> Value {
    let report = world.grintad(["reap-lineage"]).args(options).run().exits(1).json();
    assert_eq!((&report["schema"], &report["verified"], &report["reason"]), (&json!(1), &json!(false), &json!(reason)));
    report
}

#[track_caller]
fn refused_before_any_signal(world: &World, work: &Working, reason: &str) {
    assert_eq!(refused(world, &[], reason)["signalled"], json!([]));
    assert!(work.root.is_alive());
}

/// The daemon is dead, and the one record is garbage. Gives the record's path and what it held.
fn damage(world: &World, work: &Working) -> (PathBuf, Vec<u8>) {
    work.daemon.kill();
    let path = journal_file(world, "lineage-");
    let whole = fs::read(&path).unwrap();
    fs::write(&path, "{\"schema\":1,").unwrap();
    (path, whole)
}

#[test]
fn a_living_daemon_is_runner_alive_and_a_stopped_one_too() {
    let world = world!();
    let work = working(&world, SLEEPER);
    refused_before_any_signal(&world, &work, "runner_alive");
    work.daemon.signal(grinta_harness::Signal::STOP);
    refused_before_any_signal(&world, &work, "runner_alive");
}

#[test]
fn no_marker_is_journal_unavailable_though_a_daemon_that_reaches_the_keeper_goes_on() {
    let world = world!();
    let work = working(&world, SLEEPER);
    work.daemon.kill();
    fs::remove_file(journal_file(&world, "writer-")).unwrap();
    refused_before_any_signal(&world, &work, "journal_unavailable");
    work.assert_finishes_as_sole_writer();
}

#[test]
fn a_survivor_at_the_deadline_is_processes_remain() {
    let world = world!();
    let work = working(&world, &format!("trap '' TERM; {SLEEPER}"));
    work.daemon.kill();
    assert_eq!(refused(&world, &["--dry-run"], "processes_remain")["signalled"][0]["pid"], work.root.pid);
    let report = refused(&world, &["--grace-ms", "60000", "--deadline-ms", "1"], "processes_remain");
    assert_eq!(report["remaining"][0]["pid"], work.root.pid);
    assert!(work.root.is_alive());
}

#[test]
fn another_containers_live_keeper_is_process_table_unreadable() {
    let world = world!();
    let work = working(&world, SLEEPER);
    work.daemon.kill();
    let path = journal_file(&world, "lineage-");
    let mut record: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    record["host"]["pid_namespace"] = json!(1);
    fs::write(path, record.to_string()).unwrap();
    refused_before_any_signal(&world, &work, "process_table_unreadable");
}

#[test]
fn a_quarantined_session_keeps_its_lease_and_goes_on_by_itself_once_the_proof_holds() {
    let world = world!();
    let work = working(&world, SLEEPER);
    let (path, whole) = damage(&world, &work);
    refused_before_any_signal(&world, &work, "journal_unreadable");

    work.session.wait().exits(4).stderr_has("journal_unreadable").stderr_has("retry --force");
    assert_eq!(work.session.show()["reason"], "session_cleanup_quarantined");
    world.grinta(["run", "another task"]).run().exits(5).stderr_has(&work.session.id);
    assert!(work.root.is_alive() && work.model.request_count() == 1);

    fs::write(path, whole).unwrap();
    work.session.wait_for_event("proof_obtained");
    work.assert_finishes_as_sole_writer();
}

#[test]
fn an_override_is_recorded_and_stops_what_it_can() {
    let world = world!();
    let work = working(&world, SLEEPER);
    damage(&world, &work);
    work.session.wait().exits(4);
    work.session.grinta("retry").args(["--force"]).ok();
    work.assert_finishes_as_sole_writer();
    assert_eq!(work.session.events_of("proof_overridden").len(), 1);
}

#[test]
fn a_stop_does_not_wait_for_a_proof_that_is_refused() {
    let world = world!();
    let work = working(&world, SLEEPER);
    damage(&world, &work);
    work.session.wait().exits(4);
    work.session.grinta("stop").run();
    assert_eq!(work.session.events_of("turn_ended").len(), 1);
    assert_eq!(work.session.show()["state"], "quarantined");
}

#[test]
fn an_unattributed_orphan_is_named_and_not_signalled_and_its_end_lifts_the_quarantine() {
    let world = world!();
    // Other tests' reapers would rightly refuse over this orphan. So the daemon runs inside a
    // session of an outer one, whose keeper adopts it.
    let outer = world.root().join("outer");
    let exec = [env!("CARGO_BIN_EXE_grinta"), "--state-dir", outer.to_str().unwrap(), "exec", "--detach", "--"];
    world.grintad(["serve"]).under(exec.into_iter().chain(["sh", "-c", r#""$@" & exec sleep 302"#, "sh"])).ok();
    wait_until("the inner daemon", || world.daemon_listens());

    let script = "echo $$ >pid; until [ -e go ]; do sleep 0.02; done
        (ulimit -x 5; setsid sh -c 'echo $$ >orphan; exec sleep 300' &); exec sleep 301";
    let work = working(&world, script);
    work.daemon.kill();
    work.keeper.kill();
    world.write("go", "");
    let orphan = world.wait_for_pid("orphan");
    world.wait_for_process("sleep 301");

    let report = refused(&world, &[], "unattributed_orphan");
    assert_eq!(report["remaining"][0]["pid"], orphan.pid);
    work.session.wait().exits(4).stderr_has(&orphan.pid.to_string());
    assert!(orphan.is_alive() && !work.root.is_alive());

    orphan.kill();
    work.session.wait_for_event("proof_obtained");
    work.assert_finishes_as_sole_writer();
}
