//! A verdict that is slow to come, and what can happen meanwhile.

use super::*;

/// Returns a session that waits for the verdict on a write.
fn judging() -> Rig {
    let mut rig = Rig::new();
    rig.slow_judgements = Some(Vec::new());
    rig.propose(&[("shell", json!({"command": "make"}))]);
    assert!(rig.running.is_empty());
    rig
}

/// Gives the oldest verdict that is still out.
fn deliver(rig: &mut Rig) {
    let verdict = rig.slow_judgements.as_mut().unwrap().remove(0);
    rig.input(verdict);
}

#[test]
fn a_call_is_asked_about_once_and_starts_with_its_verdict() {
    let mut rig = judging();
    rig.wait(1);
    assert_eq!(rig.slow_judgements.as_ref().unwrap().len(), 1);
    deliver(&mut rig);
    assert_eq!(rig.running, [1]);
}

#[test]
fn a_verdict_after_an_interrupt_starts_nothing() {
    let mut rig = judging();
    rig.input(Input::Interrupt);
    assert!(rig.session.is_at_rest());
    assert_eq!(rig.session.next_wake(rig.now), None);

    let events = rig.events.len();
    deliver(&mut rig);
    assert_eq!(rig.events.len(), events);
}

#[test]
fn a_verdict_under_the_old_mode_is_asked_for_again() {
    let mut rig = judging();
    rig.set_mode(Mode::Plan);
    deliver(&mut rig);
    assert!(rig.session.calls()[&1].assessment.is_none());
    deliver(&mut rig);
    assert!(rig.session.calls()[&1].assessment.is_some());
}

#[test]
fn the_next_daemon_judges_the_call_again() {
    for leaving in [None, Some(Input::Suspend), Some(Input::HandOver)] {
        let mut rig = judging();
        if let Some(input) = leaving {
            rig.input(input);
            assert!(rig.session.is_quiet());
            deliver(&mut rig);
            assert!(rig.running.is_empty());
        }
        rig.slow_judgements = None;
        rig.restart();
        assert_eq!(rig.running, [1]);
    }
}

#[test]
fn a_verdict_that_never_comes_fails_only_its_call() {
    let mut rig = judging();
    rig.wait(rig.session.next_wake(rig.now).unwrap());
    assert!(rig.last_text().contains("did not run"));
    deliver(&mut rig);
    assert!(rig.running.is_empty());
    assert!(rig.request.is_some());
}
