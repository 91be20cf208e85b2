//! The calls that set the plan and ask the user.

use grinta_engine::{CallRole, Dialogue};

use super::*;

#[test]
fn a_question_holds_the_turn_and_the_calls_after_it_across_a_restart() {
    let mut rig = Rig::new();
    rig.propose(&[("ask_user", json!({"question": "Which one?"})), ("shell", json!({"command": "rm a"}))]);
    rig.restart();
    assert!(rig.running.is_empty() && rig.request.is_none() && rig.last_text().contains("not run"));
    assert_eq!(rig.session.summary().question.as_deref(), Some("Which one?"));
    rig.send("The first.");
    assert!(rig.request.is_some() && rig.last_text() == "The first.");
}

#[test]
fn a_message_that_was_sent_before_the_question_is_read_first() {
    let mut rig = Rig::new();
    rig.send("Also this.");
    rig.propose(&[("ask_user", json!({"question": "Which one?"}))]);
    assert!(rig.session.summary().question.is_none() && rig.last_text() == "Also this.");
}

#[test]
fn bad_arguments_are_explained() {
    let step = json!({"text": "a", "status": "pending"});
    for (role, arguments, expected) in [
        (CallRole::Plan, json!({"steps": [{"text": "a", "status": "done"}]}), "expected one of `pending`"),
        (CallRole::Plan, json!({"steps": vec![step; 101]}), "at most 100 steps"),
        (CallRole::Question, json!({"question": " "}), "between 1 and"),
    ] {
        let complaint = Dialogue::read(role, &arguments.to_string()).unwrap().unwrap_err();
        assert!(complaint.contains(expected), "{complaint}");
    }
}
