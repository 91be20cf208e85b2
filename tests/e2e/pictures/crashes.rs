//! Pictures outlive the daemon, go with their session, and can be lost without harm.

use std::fs;

use grinta_harness::model::Reply;
use grinta_harness::{Session, world};
use runner_core::crash::{Storing, VARIABLE};
use serde_json::json;

use super::{converse, draw, last_request, notices, widths};

fn stored(session: &Session) -> Vec<std::path::PathBuf> {
    fs::read_dir(session.directory().join("pictures")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn a_crash_between_a_picture_and_its_event_loses_and_repeats_nothing() {
    // The three visits are those of a new session, a later message and a call.
    for visit in 1..=3 {
        let world = world!();
        (10..=12).for_each(|width| draw(&world, width));
        let model = world.respond(|request| {
            let is_due = request.step() > 0 && request.pictures().len() == 2;
            if is_due { Reply::call("read_file", json!({"path": "12.png"})) } else { Reply::text("Seen.") }
        });
        // Only this daemon dies there. The one that is started in its place does not get the variable.
        world.grinta(["daemon", "start"]).env(VARIABLE, format!("{}:{visit}", Storing::PictureStored.name())).ok();
        world.grinta(["run", "--image", "10.png", "One."]).ok();
        let session = world.latest_session();
        converse(&session, &["--image", "11.png", "Two."]);

        assert_eq!(world.daemon_log().matches("DAEMON_CRASHED").count(), 1, "visit {visit}");
        assert_eq!(widths(&last_request(&model)), [10, 11, 12], "visit {visit}");
        assert_eq!(stored(&session).len(), 3);
        session.grinta("rm").ok();
        assert_eq!(fs::read_dir(session.directory().parent().unwrap()).unwrap().count(), 0);
    }
}

#[test]
fn after_a_kill_the_same_request_is_sent_though_the_file_is_gone() {
    let world = world!();
    draw(&world, 10);
    let model = world.script([Reply::silent(), Reply::text("Seen.")]);
    let daemon = world.serve();
    let session = world.start(["--image", "10.png", "Look."]);
    let first = model.request(0);
    daemon.kill();
    fs::remove_file(world.path("10.png")).unwrap();

    let _daemon = world.serve();
    session.wait().exits(0);
    assert_eq!(widths(&first), [10]);
    assert!(model.request(1).pictures() == first.pictures() && model.request(1).extends(&first));
}

#[test]
fn a_lost_or_damaged_file_costs_only_its_picture() {
    let world = world!();
    (10..=12).for_each(|width| draw(&world, width));
    let model = world.respond(|_| Reply::text("Seen."));
    let session = world.start(["See @10.png and @11.png"]);
    session.wait().exits(0);
    let files = stored(&session);
    fs::remove_file(&files[0]).unwrap();
    fs::write(&files[1], vec![0; fs::read(&files[1]).unwrap().len()]).unwrap();
    world.grinta(["daemon", "restart"]).ok();

    converse(&session, &["And @12.png"]);
    assert_eq!(widths(&last_request(&model)), [12]);
    assert!(last_request(&model).user_messages()[0].contains("[picture 11.png is not shown: the stored copy is lost]"));
    assert!(notices(&session)[0].starts_with("The model is not shown 10.png, 11.png: the stored copy is lost."));

    converse(&session, &["Again."]);
    world.grinta(["daemon", "restart"]).ok();
    converse(&session, &["And again."]);
    assert_eq!(notices(&session).len(), 1, "{:?}", notices(&session));
}
