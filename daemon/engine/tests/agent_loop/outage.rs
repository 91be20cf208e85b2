//! Requests that fail for a long time, and what they cost.

use grinta_engine::conversation::Usage;
use grinta_engine::{Outcome, Reason};

use super::*;

const HOUR_MS: i64 = 3_600_000;

/// Fails every request, and skips each wait, until `hours` have passed or the turn is over.
fn fail_for(rig: &mut Rig, hours: i64, failure: &ModelFailure) -> usize {
    let end = rig.now.wall + hours * HOUR_MS;
    let mut failures = 0;
    while rig.session.in_turn() && rig.now.wall < end {
        rig.fail(failure.clone());
        failures += 1;
        rig.skip_wait();
    }
    failures
}

fn overloaded() -> ModelFailure {
    ModelFailure::new(FailureClass::Transient, "overloaded")
}

fn after_a_reply(adjust: impl FnOnce(&mut Spec)) -> Rig {
    let mut rig = Rig::with(adjust);
    assert!(rig.read("a"));
    rig
}

#[test]
fn an_outage_is_waited_out_visibly_and_across_a_restart() {
    for class in [FailureClass::Transient, FailureClass::Unreachable, FailureClass::RateLimited] {
        let mut rig = after_a_reply(|_| {});
        fail_for(&mut rig, 11, &ModelFailure::new(class, "down"));
        rig.fail(ModelFailure::new(class, "down"));
        rig.restart();

        let summary = rig.session.summary();
        assert_eq!(summary.reason, Some(Reason::ModelOutage));
        assert_eq!(summary.outage_until, Some(12 * HOUR_MS));
        assert_eq!(summary.last_error.unwrap().message, "down");
        assert_eq!(summary.attempt, 1);
        assert_eq!(rig.notices("model_outage").len(), 1);

        rig.skip_wait();
        rig.say("Done.");
        assert_eq!(rig.session.outcome(), Outcome::Finished);
        assert_eq!(rig.session.summary().last_error, None);
    }
}

#[test]
fn after_twelve_hours_the_turn_fails_with_the_servers_words() {
    let mut rig = after_a_reply(|_| {});
    fail_for(&mut rig, 13, &overloaded());
    assert_eq!(rig.error(), "overloaded");
    assert_eq!(rig.now.wall / HOUR_MS, 12);
}

#[test]
fn an_interrupt_ends_the_wait() {
    let mut rig = after_a_reply(|_| {});
    fail_for(&mut rig, 1, &overloaded());
    rig.fail(overloaded());
    rig.input(Input::Interrupt);
    assert_eq!(rig.session.outcome(), Outcome::Interrupted);
    assert_eq!(rig.session.next_wake(rig.now), None);
}

#[test]
fn a_model_that_has_never_answered_is_not_waited_for() {
    assert_eq!(fail_for(&mut Rig::new(), 13, &overloaded()), 13);

    let mut rig = after_a_reply(|_| {});
    rig.input(Input::Configure(Settings { base_url: Some("http://typo".into()), ..Settings::default() }));
    assert_eq!(fail_for(&mut rig, 13, &ModelFailure::new(FailureClass::Unreachable, "no route")), 2);
}

#[test]
fn a_chosen_number_of_retries_keeps_its_meaning_in_old_journals_too() {
    for (stored, failures) in
        [(json!({"model_retries": 2}), 3), (json!({"model_retries": 12, "model_outage_ms": 0}), 13)]
    {
        let mut rig = after_a_reply(|spec| spec.limits = serde_json::from_value(stored).unwrap());
        assert_eq!(fail_for(&mut rig, 13, &overloaded()), failures);
    }
}

#[test]
fn a_clock_that_is_set_back_does_not_prolong_a_wait() {
    let mut rig = Rig::new();
    rig.fail(overloaded());
    rig.now.wall -= 24 * HOUR_MS;
    assert_eq!(rig.session.next_wake(rig.now), Some(0));
    rig.wait(0);
    assert!(rig.request.is_some());

    rig.restart();
    rig.restart();
    assert_eq!(rig.session.state(), State::Retrying);
    rig.now.wall -= 24 * HOUR_MS;
    rig.wait(0);
    assert!(rig.request.is_some());
}

#[test]
fn failed_attempts_count_towards_the_cost_limit() {
    let mut rig = Rig::with(|spec| spec.limits.max_cost_micros = Some(250));
    let usage = Usage { input: 10, ..Usage::default() };
    assert_eq!(fail_for(&mut rig, 1, &ModelFailure { usage, cost_micros: Some(100), ..overloaded() }), 3);

    let summary = rig.session.summary();
    assert_eq!(summary.reason, Some(Reason::MaxCost));
    assert_eq!(summary.cost_micros, Some(300));
    assert_eq!(summary.usage.input, 30);
}

#[test]
fn a_failed_attempt_at_an_unknown_price_makes_the_cost_unknown() {
    for (input, cost) in [(0, Some(0)), (10, None)] {
        let mut rig = Rig::new();
        rig.fail(ModelFailure { usage: Usage { input, ..Usage::default() }, cost_micros: None, ..overloaded() });
        assert_eq!(rig.session.summary().cost_micros, cost);
    }
}
