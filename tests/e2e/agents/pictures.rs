//! The user's pictures on their way to a third-party agent.

use grinta_harness::model::red_square;

use super::{params, prompts, release, start, wait_for_notice, with_agent};

const SEES: &str = r#"capabilities='{"loadSession":true,"promptCapabilities":{"image":true}}'"#;

#[test]
fn a_process_that_never_answered_hands_its_pictures_on_to_the_next() {
    let script = r#"handshake; if [ $start = 1 ]; then kill -9 $$; fi; finish Seen.; hear"#;
    let world = with_agent(&format!("{SEES}; {script}"));
    world.write("red.png", red_square());
    start(&world, &["--image", "red.png"]).wait().exits(0);

    let [first, second] = &params(&world, "session/prompt")[..] else { panic!("not two prompts") };
    assert_eq!(first["prompt"][0]["text"], "the task");
    assert!(first["prompt"][1]["type"] == "image" && first["prompt"][1]["mimeType"] == "image/png");
    assert_eq!(second["prompt"][1], first["prompt"][1]);
}

#[test]
fn a_later_message_does_not_displace_a_picture_that_had_no_answer() {
    let script = r#"handshake; if [ $start = 1 ]; then await die; kill -9 $$; fi; finish Seen.; hear"#;
    let world = with_agent(&format!("{SEES}; {script}"));
    world.write("red.png", red_square());
    let session = start(&world, &["--image", "red.png"]);
    session.wait_for_event("message_delivered");
    session.send("And be quick.");
    release(&world, "die");
    session.wait().exits(0);

    let [first, second] = &params(&world, "session/prompt")[..] else { panic!("not two prompts") };
    assert!(prompts(&world)[1].ends_with("And be quick.") && !prompts(&world)[1].contains("not shown"));
    assert!(first["prompt"][1]["type"] == "image" && second["prompt"][1] == first["prompt"][1]);
}

#[test]
fn a_message_that_steers_brings_its_picture() {
    let steers = r#"meta='{"steering":{"supported":true}}'"#;
    let script =
        r#"handshake; prompt=$id; say Working.; hear; reply '{"outcome":"injected"}'; id=$prompt; finish Seen.; hear"#;
    let world = with_agent(&format!("{SEES}; {steers}; {script}"));
    world.write("red.png", red_square());
    let session = start(&world, &[]);
    session.wait_for_event("message_delivered");
    session.send("Like @red.png");
    session.wait().exits(0);
    assert_eq!(params(&world, "_session/steering")[0]["prompt"][1]["type"], "image");
}

#[test]
fn an_agent_that_takes_no_pictures_is_sent_none_and_both_sides_are_told() {
    let world = with_agent("handshake; finish Blind.; hear");
    world.write("red.png", red_square());
    let session = start(&world, &["--image", "red.png"]);
    session.wait().exits(0);
    wait_for_notice(&session, "The model is not shown red.png: this agent takes no pictures");
    assert_eq!(prompts(&world), ["the task\n[picture red.png is not shown: this agent takes no pictures]"]);
    assert!(params(&world, "session/prompt")[0]["prompt"][1].is_null());
}

#[test]
fn an_agent_that_fails_over_a_picture_goes_on_in_a_conversation_without_it() {
    let script = r#"handshake
        if [ $session = talk-1 ]; then refuse -32603 'Could not process image'; else finish Blind.; fi; hear"#;
    let world = with_agent(&format!("{SEES}; {script}"));
    world.write("red.png", red_square());
    let session = start(&world, &["--image", "red.png"]);
    session.wait().exits(1).stderr_has("Could not process image");
    wait_for_notice(&session, "failed over a picture");
    session.grinta("retry").ok();
    session.wait().exits(0);

    let again = &prompts(&world)[1];
    assert!(again.contains("User: the task") && again.contains("[picture red.png is not shown"), "{again}");
    assert!(params(&world, "session/prompt")[1]["prompt"][1].is_null());
}
