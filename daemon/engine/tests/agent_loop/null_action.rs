//! Replies that neither act nor answer.

use grinta_engine::Outcome;
use grinta_engine::conversation::StopReason;

use super::*;

#[test]
fn empty_replies_get_a_bounded_number_of_prompts() {
    let mut rig = Rig::new();
    for round in 0..2 {
        for _ in 0..3 {
            rig.say(" \n");
            assert!(rig.last_text().contains("Your reply was empty"));
        }
        if round == 0 {
            rig.read("a");
        }
    }
    rig.say("");
    assert_eq!(rig.error(), "the model gave an empty reply 4 times in a row");
    rig.input(Input::Retry { force: false });
    rig.say("A plain answer.");
    assert_eq!(rig.session.outcome(), Outcome::Finished);
}

#[test]
fn a_cut_reply_is_no_answer() {
    let mut rig = Rig::new();
    rig.answer(Ok(Reply { text: "I will write".into(), stop: StopReason::Truncated, ..Reply::default() }));
    assert!(rig.last_text().contains("cut off by the output limit") && rig.request.is_some());
}

#[test]
fn a_refusal_is_not_argued_with() {
    let mut rig = Rig::new();
    rig.answer(Ok(Reply { stop: StopReason::Refused, ..Reply::default() }));
    assert_eq!(rig.error(), "the model refused to answer");
}

#[test]
fn text_with_a_bad_ending_never_finishes_the_turn() {
    for (stop, replies) in [(StopReason::Refused, 1), (StopReason::Unknown, 4), (StopReason::Malformed, 4)] {
        let mut rig = Rig::new();
        for _ in 0..replies {
            rig.answer(Ok(Reply { text: "All done.".into(), stop, stop_detail: "WORD".into(), ..Reply::default() }));
        }
        assert!(rig.error().ends_with("(WORD)"), "{stop:?}");
    }
}

#[test]
fn an_answer_that_may_be_a_call_is_asked_about_once() {
    let doubtful = || Ok(Reply { text: "shell(command=1)".into(), may_hold_call: true, ..Reply::default() });
    let mut rig = Rig::new();
    for _ in 0..2 {
        rig.read("a");
        rig.answer(doubtful());
        assert!(rig.last_text().contains("looks like a tool call") && rig.request.is_some());
    }
    rig.restart();
    rig.skip_wait();
    rig.answer(doubtful());
    assert_eq!(rig.session.outcome(), Outcome::Finished);
    assert_eq!(rig.notices("written_call").len(), 1);
}
