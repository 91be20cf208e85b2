//! A server that refuses a conversation which it used to accept.

use grinta_engine::conversation::{RawBlocks, Repair, StopReason};

use super::*;

const ALL: [Repair; 3] = [Repair::WithoutReasoning, Repair::AlternatingRoles, Repair::PlainSchemas];

fn rejected() -> ModelFailure {
    ModelFailure { status: Some(400), ..ModelFailure::new(FailureClass::Rejected, "no, thanks") }
}

fn server_error() -> ModelFailure {
    ModelFailure { status: Some(500), ..ModelFailure::new(FailureClass::Transient, "no, thanks") }
}

/// Makes a step whose reply has signed reasoning and whose result has 2 kB.
fn step(rig: &mut Rig, portable: bool) {
    let seq = rig.session.seq();
    let call = ToolCall { id: seq.to_string(), name: "read_file".into(), arguments: json!({"path": seq}).to_string() };
    let raw = Some(RawBlocks { model: "m".into(), json: "signature".into(), portable });
    rig.answer(Ok(Reply { calls: vec![call], raw, ..Reply::default() }));
    assert!(rig.finish(ok(&"x".repeat(2_000))));
}

fn with_history() -> Rig {
    let mut rig = Rig::new();
    for _ in 0..10 {
        step(&mut rig, false);
    }
    rig
}

/// Plays a server that writes summaries, and refuses conversations until `accepts` holds. Returns how many it refused.
fn refuse_until(rig: &mut Rig, failure: &ModelFailure, accepts: impl Fn(&Rig) -> bool) -> usize {
    let mut refusals = 0;
    while rig.session.in_turn() && (rig.transcript().is_some() || !accepts(rig)) {
        if rig.transcript().is_some() {
            rig.say("A summary.");
            continue;
        }
        rig.fail(failure.clone());
        rig.skip_wait();
        refusals += 1;
        assert!(refusals < 30, "the remedies never end");
    }
    refusals
}

fn is_compacted(rig: &Rig) -> bool {
    rig.window().contains("A summary.")
}

#[test]
fn only_the_repair_that_worked_is_kept_and_it_outlives_a_restart() {
    for (repair, refusals) in ALL.into_iter().zip(1..) {
        let mut rig = with_history();
        assert_eq!(refuse_until(&mut rig, &rejected(), |rig| rig.session.repairs().contains(&repair)), refusals);
        step(&mut rig, false);
        rig.restart();
        assert_eq!(rig.session.repairs(), [repair]);
        assert_eq!(rig.notices("model_repair").len(), 1);
        assert!(!is_compacted(&rig));

        rig.input(Input::Configure(Settings { model: "other/model".into(), ..Settings::default() }));
        assert_eq!(rig.session.repairs(), []);
    }
}

#[test]
fn repairs_are_tried_together_and_again_after_a_compaction() {
    let mut rig = with_history();
    refuse_until(&mut rig, &rejected(), |rig| rig.session.repairs().len() >= 2);
    assert!(rig.request.is_some() && !is_compacted(&rig));

    let mut rig = with_history();
    refuse_until(&mut rig, &rejected(), |rig| is_compacted(rig) && rig.session.repairs() == [Repair::AlternatingRoles]);
    assert!(rig.request.is_some());
}

#[test]
fn the_repair_that_the_server_points_to_goes_first_even_on_a_first_request() {
    let mut rig = Rig::new();
    rig.fail(ModelFailure { repair: Some(Repair::PlainSchemas), ..rejected() });
    assert_eq!(rig.session.repairs(), [Repair::PlainSchemas]);
    assert!(rig.request.is_some());

    let mut rig = Rig::new();
    rig.fail(rejected());
    assert_eq!(rig.error(), "no, thanks");
}

#[test]
fn an_overflow_in_unknown_words_is_compacted_and_sooner_the_next_time() {
    for (failure, refusals) in [(rejected(), [5, 1]), (server_error(), [7, 3])] {
        let mut rig = with_history();
        for expected in refusals {
            assert_eq!(refuse_until(&mut rig, &failure, |rig| rig.window().len() < 15_000), expected);
            assert_eq!(rig.session.repairs(), []);
            for _ in 0..10 {
                step(&mut rig, false);
            }
        }
    }
}

#[test]
fn when_nothing_helps_the_turn_fails_with_the_servers_words() {
    for failure in [rejected(), server_error()] {
        let mut rig = with_history();
        refuse_until(&mut rig, &failure, |_| false);
        assert_eq!(rig.error(), "no, thanks");
        assert_eq!(rig.events.iter().filter(|event| matches!(event, Event::Compacted(_))).count(), 1);
    }
}

#[test]
fn a_server_that_refuses_everything_costs_no_history() {
    let mut rig = with_history();
    let before = rig.window();
    for _ in 0..5 + 4 {
        rig.fail(rejected());
    }
    assert_eq!(rig.error(), "no, thanks");

    rig.input(Input::Retry { force: false });
    assert_eq!(rig.transcript(), None);
    assert_eq!(rig.session.repairs(), []);
    assert_eq!(rig.window(), before);
}

#[test]
fn an_outage_of_any_length_that_answers_500_leaves_no_repair_behind() {
    for failures in 1..30 {
        let mut rig = with_history();
        for _ in 0..failures {
            rig.fail(server_error());
            rig.skip_wait();
        }
        refuse_until(&mut rig, &server_error(), |_| true);
        step(&mut rig, false);
        assert_eq!(rig.session.repairs(), [], "after {failures} failures");
    }
}

fn busy_failures() -> [ModelFailure; 2] {
    [(429, FailureClass::RateLimited), (503, FailureClass::Transient)]
        .map(|(status, class)| ModelFailure { status: Some(status), ..ModelFailure::new(class, "busy") })
}

#[test]
fn an_overflow_that_poses_as_an_outage_is_compacted_once_the_retries_are_spent() {
    for failure in busy_failures() {
        let mut rig = with_history();
        for _ in 0..2 {
            assert_eq!(refuse_until(&mut rig, &failure, |rig| rig.window().len() < 15_000), 13 + 1);
            assert!(is_compacted(&rig) && rig.request.is_some());
            for _ in 0..12 {
                step(&mut rig, false);
            }
        }
    }
}

#[test]
fn a_real_outage_costs_no_history_whenever_it_ends() {
    for failure in busy_failures() {
        for failures in 1..20 {
            let mut rig = with_history();
            let before = rig.window();
            let mut summaries = 0;
            for _ in 0..failures {
                summaries += usize::from(rig.transcript().is_some());
                rig.fail(failure.clone());
                rig.skip_wait();
            }
            refuse_until(&mut rig, &failure, |_| true);
            assert!(rig.window() == before && rig.request.is_some() && summaries <= 1, "after {failures} failures");
        }
    }
}

#[test]
fn other_failures_do_not_count_towards_the_500s_that_begin_the_repairs() {
    let mut rig = with_history();
    for failure in busy_failures().into_iter().chain([server_error(), server_error()]) {
        rig.fail(failure);
        rig.skip_wait();
        assert_eq!(rig.session.repairs(), []);
    }
    rig.fail(server_error());
    assert_eq!(rig.session.repairs(), [Repair::WithoutReasoning]);
}

#[test]
fn a_repair_that_cures_a_500_twice_running_is_kept() {
    let mut rig = with_history();
    for refusals in [4, 1, 0, 0] {
        let alternates = |rig: &Rig| rig.session.repairs() == [Repair::AlternatingRoles];
        assert_eq!(refuse_until(&mut rig, &server_error(), alternates), refusals);
        step(&mut rig, false);
    }
}

#[test]
fn a_stated_window_is_remembered() {
    let mut rig = Rig::with(|spec| spec.settings.context_tokens = 100_000);
    step(&mut rig, false);
    rig.fail(ModelFailure { context_limit: Some(4_000), ..ModelFailure::new(FailureClass::Overflow, "too long") });
    rig.say("A summary.");
    rig.restart();
    assert_eq!(rig.session.summary().settings.context_tokens, 4_000);

    while rig.transcript().is_none() {
        assert!(rig.window().len() < 4_000 * 4);
        step(&mut rig, false);
    }
}

#[test]
fn reasoning_that_is_not_signed_outlives_a_compaction() {
    for portable in [true, false] {
        let mut rig = with_history();
        rig.input(Input::Compact);
        step(&mut rig, portable);
        rig.say("A summary.");
        assert_eq!(rig.window().contains("signature"), portable);
    }
}

#[test]
fn a_reply_that_is_no_whole_summary_never_replaces_history() {
    let ended = |stop| Reply { text: "I cannot".into(), stop, ..Reply::default() };
    let call = ToolCall { id: "a".into(), name: "shell".into(), arguments: "{}".into() };
    for reply in [
        ended(StopReason::Refused),
        ended(StopReason::Truncated),
        ended(StopReason::Unknown),
        Reply { calls: vec![call], ..ended(StopReason::Complete) },
        Reply { may_hold_call: true, ..ended(StopReason::Complete) },
        Reply::default(),
    ] {
        let mut rig = Rig::with(|spec| spec.settings.context_tokens = 8_000);
        let mut bad_summaries = 0;
        while !rig.events.iter().any(|event| matches!(event, Event::Compacted(_))) {
            if rig.transcript().is_none() {
                step(&mut rig, false);
                continue;
            }
            // After two tries the work goes on whole, for as long as there is room.
            assert_eq!(rig.window().len() > 8_000 * 4 * 95 / 100, bad_summaries == 2);
            rig.answer(Ok(reply.clone()));
            bad_summaries += 1;
        }
        assert_eq!(bad_summaries, 3);
        assert!(rig.notices("compaction")[0].starts_with("An excerpt"));
        assert!(!rig.window().contains("I cannot"));
        assert!(rig.window().contains("result: xxx"));
        assert!(rig.request.is_some());
    }
}
