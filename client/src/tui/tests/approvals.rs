//! What answers an approval, and what must not.

use grinta_proto::v1::event::Kind;
use grinta_proto::v1::{Answer, ApprovalAnswered, ApprovalRequested};

use super::rig::{Rig, request};
use crate::tui::key::Key;
use crate::tui::message::{Effect, Input, Message};

const QUESTION: &str = "Run this command?";

fn asked() -> Rig {
    let mut rig = Rig::idle();
    rig.ask(request(5, "git push --force"));
    rig.wait(1000);
    rig
}

fn answers(rig: &mut Rig) -> Vec<(u64, Answer, String)> {
    let answer = |effect| {
        if let Effect::Answer(sent) = effect { Some((sent.action, sent.answer(), sent.message)) } else { None }
    };
    rig.effects().into_iter().filter_map(answer).collect()
}

#[test]
fn each_key_gives_its_answer_once() {
    for (keys, answer, message) in [
        ("yy", Answer::Once, ""),
        ("a", Answer::Session, ""),
        ("n", Answer::Deny, ""),
        ("ruse a branch\r", Answer::Deny, "use a branch"),
    ] {
        let mut rig = asked();
        rig.type_in(keys);
        assert_eq!(answers(&mut rig), [(5, answer, message.to_owned())]);
        rig.lacks(QUESTION);
    }
}

#[test]
fn pasted_text_never_answers() {
    for input in [Input::Paste("y".into()), Input::Burst(Key::Char('y'))] {
        let mut rig = asked();
        rig.send(Message::Input(input));
        assert_eq!(answers(&mut rig), []);
        assert_eq!(rig.open().composer.text(), "y");
    }
}

#[test]
fn typing_that_a_request_interrupts_stays_typing() {
    let mut rig = Rig::idle();
    rig.ask(request(5, "git push --force"));
    rig.type_in("y");
    rig.wait(1000);
    rig.type_in("ay, now");
    assert_eq!(answers(&mut rig), []);

    rig.press(Key::Tab);
    rig.type_in("y");
    assert_eq!(answers(&mut rig), [(5, Answer::Once, String::new())]);
    assert_eq!(rig.open().composer.text(), "yay, now");
}

#[test]
fn a_held_key_does_not_answer_the_next_request_at_once() {
    let mut rig = asked();
    rig.type_in("y");
    rig.ask(request(6, "rm -r build"));
    rig.type_in("y");
    assert_eq!(answers(&mut rig).len(), 1);
}

#[test]
fn another_clients_answer_dismisses_it_before_the_description_catches_up() {
    let mut rig = asked();
    rig.shows(QUESTION);
    rig.record([Kind::ApprovalAnswered(ApprovalAnswered { action: 5, ..ApprovalAnswered::default() })]);
    rig.lacks(QUESTION);
    rig.type_in("y");
    assert_eq!(answers(&mut rig), []);
}

#[test]
fn a_critical_action_cannot_be_allowed_for_the_session() {
    let mut rig = Rig::idle();
    rig.ask(ApprovalRequested { grantable: false, ..request(5, "mkfs /dev/sda") });
    rig.wait(1000);
    rig.lacks("for the session");
    rig.type_in("a");
    assert_eq!(answers(&mut rig), []);
}

#[test]
fn a_long_command_says_how_much_is_hidden_and_can_be_read_whole() {
    let mut rig = Rig::idle();
    rig.ask(request(5, &("echo fine\n".repeat(40) + "rm -r src")));
    rig.wait(1000);
    rig.shows("33 more lines; v shows all");
    rig.type_in("vG");
    rig.shows("rm -r src");
}
