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
    rig.type_in("v");
    rig.shows("↓ more below");
    rig.lacks("rm -r src");
    rig.type_in("G");
    rig.shows("rm -r src");
    rig.lacks("more below");
}

#[test]
fn the_end_of_a_long_command_is_on_the_screen_whenever_a_key_can_allow_it() {
    let commands = [
        "echo fine\n".repeat(400) + "rm -r src",
        "echo fine\n".repeat(400) + "rm -r src" + &"\n ".repeat(50),
        format!("echo {} && rm -r src", "x".repeat(74 * 100)),
    ];
    for command in commands {
        for rows in [9, 10, 12, 16, 24, 60] {
            let mut rig = Rig::idle();
            rig.size = (80, rows);
            let reasons = (1..=30).map(|number| format!("reason {number}")).collect();
            rig.ask(ApprovalRequested { reasons, ..request(5, &command) });
            rig.wait(1000);
            rig.shows("y allow");
            rig.shows("rm -r src\n");
            rig.shows("more lines; v shows all");
        }
    }
}

#[test]
fn reading_one_request_in_full_never_leads_to_allowing_another() {
    let mut rig = asked();
    rig.type_in("v");
    rig.ask(request(6, "rm -r build"));
    rig.lacks("PgUp");
    rig.shows("rm -r build");
    rig.type_in("y");
    assert_eq!(answers(&mut rig), []);
}
