//! Messages, commands and drafts.

use grinta_proto::v1::{ConfigureRequest, CreateResponse, Mode, Outcome, State};
use ratatui::layout::Position;

use super::rig::Rig;
use crate::error::Error;
use crate::tui::key::Key;
use crate::tui::message::{Control, Effect, Input, Message};
use crate::tui::update::{finish, start_new};

fn send(text: &str) -> Effect {
    Effect::Send { session: "7k2f".into(), text: text.into(), pictures: Vec::new() }
}

fn saved(text: &str) -> Effect {
    Effect::SaveDraft { subject: "7k2f".into(), text: text.into(), pictures: Vec::new() }
}

#[test]
fn the_first_message_creates_the_session_and_the_second_waits_for_that() {
    let mut rig = Rig::blank();
    start_new(&mut rig.app);
    rig.type_in("/mode plan\r");
    rig.effects();
    rig.type_in("one\rtwo\r");
    let [Effect::Create(request, _)] = &rig.effects()[..] else { panic!("not one request") };
    assert_eq!((&*request.prompt, request.options.as_ref().unwrap().mode()), ("one", Mode::Plan));

    rig.send(Message::Created(Ok(CreateResponse { session: Some(rig.session.clone()), notices: Vec::new() })));
    let effects = rig.effects();
    assert!(effects.contains(&Effect::Open("7k2f".into())) && effects.contains(&send("two")), "{effects:?}");
}

#[test]
fn a_refused_message_returns_to_the_composer_and_cancels_a_quit() {
    let mut rig = Rig::idle();
    rig.type_in("one\r/quit\r");
    assert!(!rig.app.is_done());
    rig.send(Message::Sent(Err(Error::new("session 9x is writing here").hint("attach to it"))));
    assert!(!rig.app.is_done());
    assert_eq!(rig.open().composer.text(), "one");
    rig.shows("attach to it");
}

#[test]
fn what_is_not_acknowledged_is_saved_as_the_draft() {
    let mut rig = Rig::idle();
    rig.type_in("one\rtwo");
    rig.wait(1000);
    assert_eq!(rig.effects(), [send("one"), saved("one\ntwo")]);
    rig.send(Message::Sent(Ok(())));
    assert_eq!(rig.effects(), [saved("two")]);
}

#[test]
fn a_client_that_typed_nothing_leaves_the_saved_draft_alone() {
    let mut rig = Rig::idle();
    finish(&mut rig.app);
    assert_eq!(rig.effects(), []);
}

#[test]
fn esc_interrupts_only_a_turn_and_keeps_the_draft() {
    let mut rig = Rig::idle();
    rig.type_in("draft");
    rig.press(Key::Esc);
    assert_eq!(rig.effects(), []);
    rig.describe(State::Running, Outcome::Working);
    rig.press(Key::Esc);
    assert_eq!(rig.effects(), [Effect::Control { session: "7k2f".into(), control: Control::Interrupt }]);
    assert_eq!(rig.open().composer.text(), "draft");
}

#[test]
fn up_recalls_earlier_messages_and_down_returns_to_the_draft() {
    let mut rig = Rig::idle();
    rig.user_says("first");
    rig.user_says("second");
    rig.type_in("draft");
    let texts = [Key::Up, Key::Up, Key::Up, Key::Down, Key::Down].map(|key| {
        rig.press(key);
        rig.open().composer.text().to_owned()
    });
    assert_eq!(texts, ["second", "first", "first", "second", "draft"]);
}

#[test]
fn enter_completes_a_command_and_then_its_argument() {
    let mut rig = Rig::idle();
    rig.type_in("/mode\rp\r");
    let change = ConfigureRequest { session: "7k2f".into(), mode: Mode::Plan.into(), ..ConfigureRequest::default() };
    assert_eq!(rig.effects(), [Effect::Configure(change)]);
}

#[test]
fn an_unknown_command_is_kept_and_a_path_is_a_message() {
    let mut rig = Rig::idle();
    rig.type_in("/frob-it now\r");
    rig.send(Message::Commands(Ok(Vec::new())));
    assert!(rig.effects().iter().all(|effect| !matches!(effect, Effect::Send { .. })));
    rig.shows("there is no command /frob-it");
    assert_eq!(rig.open().composer.text(), "/frob-it now");
    rig.press(Key::Ctrl('c'));
    rig.type_in("/etc/hosts is wrong\r");
    assert_eq!(rig.effects(), [send("/etc/hosts is wrong")]);
}

#[test]
fn a_mention_completes_to_a_file() {
    let mut rig = Rig::idle();
    rig.type_in("fix @su");
    assert_eq!(rig.effects(), [Effect::ListFiles("/srv/app".into())]);
    rig.send(Message::Files(vec!["README.md".into(), "src/sum.rs".into()]));
    rig.type_in("\rnow\r");
    assert_eq!(rig.effects(), [send("fix @src/sum.rs now")]);
}

#[test]
fn a_refused_message_closes_the_menu() {
    let mut rig = Rig::idle();
    rig.type_in("éé\rab @");
    rig.send(Message::Files(vec!["README.md".into()]));
    rig.send(Message::Sent(Err(Error::new("refused"))));
    rig.press(Key::Tab);
    assert_eq!(rig.open().composer.text(), "éé\nab @");
}

#[test]
fn the_cursor_follows_a_wide_grapheme_onto_the_next_row() {
    let mut rig = Rig::idle();
    rig.send(Message::Input(Input::Paste(format!("{}👩‍👩‍👧e\u{301}", "x".repeat(74)))));
    assert_eq!(rig.frame().cursor, Some(Position::new(6, 21)));
    rig.press(Key::Backspace);
    rig.press(Key::Backspace);
    assert_eq!(rig.frame().cursor, Some(Position::new(77, 21)));
}
