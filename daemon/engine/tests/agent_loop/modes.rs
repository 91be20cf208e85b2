//! The model knows the present mode and workspace, whatever is cut from its conversation.

use grinta_engine::Rejection;
use grinta_engine::event::Rewind;

use super::*;

fn rewind_conversation(rig: &mut Rig, conversation: Vec<Message>) {
    rig.input(Input::Rewound(Rewind { checkpoint: 1, files: true, to_seq: 1, conversation: Some(conversation) }));
}

#[test]
fn a_rewind_that_cuts_the_note_of_a_mode_is_followed_by_a_new_one() {
    for crashes in [false, true] {
        let mut rig = Rig::new();
        rig.say("Done.");
        let first_turn = rig.session.prompt().to_vec();
        rig.set_mode(Mode::Plan);
        rig.send("Plan it.");
        rig.say("A plan.");

        rewind_conversation(&mut rig, first_turn);
        if crashes {
            assert!(matches!(rig.events.pop(), Some(Event::Notice { .. })));
            rig.restart();
        }
        rig.send("Go on.");
        assert_eq!(rig.window().matches("plan mode").count(), 1);
    }
}

#[test]
fn a_mode_that_never_changed_needs_no_note() {
    let mut rig = Rig::new();
    rig.say("Done.");
    rewind_conversation(&mut rig, Vec::new());
    assert_eq!(rig.notices("mode"), [""; 0]);
}

#[test]
fn a_compaction_restates_the_mode_and_keeps_a_users_message_that_looks_like_a_notice() {
    let mut rig = Rig::new();
    rig.set_mode(Mode::Plan);
    rig.send("[Grinta] is what the log says.");
    assert!(rig.read("a") && rig.read("b") && rig.read("c"));
    rig.input(Input::Compact);
    rig.read("d");
    rig.say("A summary.");
    assert_eq!(rig.window().matches("plan mode").count(), 1);
    assert!(rig.window().contains("is what the log says"));
}

#[test]
fn a_session_moves_only_at_rest_and_its_model_is_told() {
    let mut rig = Rig::new();
    assert_eq!(rig.session.decide(Input::Move("/new".into()), rig.now).unwrap_err(), Rejection::Busy);
    rig.say("Done.");
    rig.input(Input::Move("/new".into()));
    rig.input(Input::Rename(Some("moved".into())));
    rig.send("Go on.");

    let mut replayed = Session::new(Arc::new(Spec::default()), 0);
    for event in &rig.events {
        replayed.apply(event, 0);
    }
    assert_eq!(replayed.spec().workspace, "/new");
    assert_eq!(replayed.spec().name.as_deref(), Some("moved"));
    assert!(rig.window().contains("to /new."));
}
