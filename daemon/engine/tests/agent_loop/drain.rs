//! The drain barrier, which waits a moment for work that is still under way.

use super::*;

fn with_job() -> Rig {
    let mut rig = Rig::new();
    rig.shell("make", ok("Started."));
    rig.input(Input::JobStarted { job: 1, command: "make".into() });
    rig
}

fn batch(rig: &mut Rig) {
    rig.propose(&[("read_file", json!({"path": "a"})), ("read_file", json!({"path": "b"}))]);
    assert_eq!(rig.running.len(), 2);
    assert!(rig.finish(ok("a")) && rig.finish(ok("b")));
}

#[test]
fn after_a_parallel_batch_it_waits_for_a_job() {
    let mut rig = with_job();
    assert!(rig.read("alone") && rig.request.is_some());
    batch(&mut rig);
    assert!(rig.request.is_none());
    rig.input(Input::JobEnded { job: 1, exit_code: Some(0) });
    assert!(rig.request.is_some() && rig.remarks.is_empty() && rig.session.next_wake(rig.now).is_none());
}

#[test]
fn it_times_out_on_the_steady_clock_and_once_for_each_job() {
    let mut rig = with_job();
    batch(&mut rig);
    rig.now.wall += 3_600_000;
    rig.wait(1_999);
    assert!(rig.request.is_none() && rig.session.next_wake(rig.now) == Some(1));
    rig.wait(1);
    batch(&mut rig);
    assert!(rig.request.is_some());
    assert_eq!(rig.remarks, [Remark::DrainTimedOut { outstanding: 1 }]);
}

#[test]
fn before_compaction_it_waits_for_a_call_that_was_given_up() {
    let mut rig = Rig::new();
    rig.propose(&[("read_file", json!({}))]);
    rig.input(Input::Compact);
    rig.wait(600_000);
    rig.wait(5_000);
    assert!(rig.last_text().contains("timed out") && rig.request.is_none());
    rig.finish(ok("late"));
    assert!(!rig.transcript().unwrap().contains("late"));
}

#[test]
fn an_interrupt_lifts_it() {
    let mut rig = with_job();
    batch(&mut rig);
    rig.input(Input::Interrupt);
    assert!(!rig.session.in_turn() && rig.session.next_wake(rig.now).is_none());
}
