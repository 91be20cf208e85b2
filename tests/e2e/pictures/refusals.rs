//! Models that cannot see, and servers that refuse a picture. The user is told, and the session goes on.

use grinta_harness::model::{ModelServer, Reply};
use grinta_harness::{Puppet, world};
use serde_json::json;

use super::{converse, draw, last_request, notices, widths};

#[test]
fn a_model_that_is_known_not_to_see_is_sent_no_picture() {
    let world = world!();
    draw(&world, 10);
    world.config("[model]\nvision = false\n");
    let puppet = Puppet::start(&world, []);
    let send = puppet.session.grinta("send").args(["--image", "10.png", "Look."]);
    send.run().exits(2).stderr_has("compatible/mock cannot see pictures");

    puppet.ok("read_file", json!({"path": "10.png"}));
    let request = last_request(&puppet.model);
    assert!(request.pictures().is_empty() && request.last_result().text.contains("this model cannot see pictures"));
    assert!(notices(&puppet.session)[0].starts_with("The model is not shown 10.png: this model cannot see"));

    // The catalogue knows this one.
    world.config("");
    world.use_model("deepseek/deepseek-v4-pro", &puppet.model.url());
    world.set_env("DEEPSEEK_API_KEY", "sk-test-0123456789abcdefghij");
    let run = world.grinta(["run", "--mode", "chat", "--image", "10.png", "Look."]).run();
    run.exits(2).stderr_has("deepseek-v4-pro cannot see pictures");
    assert_eq!(world.grinta(["ls"]).json()["total"], 1);
}

#[test]
fn however_a_server_refuses_a_picture_the_turn_goes_on_without_it() {
    let refusals = [
        (400, "unknown variant `image_url`, expected `text`"),
        (404, "No endpoints found that support image input"),
        (500, "image input is not supported - hint: if this is unexpected, you may need to provide the mmproj"),
        (413, "Request Entity Too Large"),
        (400, "messages[1].content must be a string"),
    ];
    for (status, words) in refusals {
        let world = world!();
        draw(&world, 10);
        let model = world.respond(move |request| match request.pictures().is_empty() {
            true => Reply::text("Blind."),
            false => Reply::refusal(status, words),
        });
        let run = world.grinta(["run", "--image", "10.png", "Look."]).ok();
        run.stderr_has(words).stderr_has("The model is not shown 10.png: its server refused");
        let note = "Look.\n[picture 10.png is not shown: the model's server refused it]";
        assert_eq!(last_request(&model).last_user_message(), note);

        let before = model.request_count();
        converse(&world.latest_session(), &["Go on."]);
        assert_eq!(model.request_count(), before + 1, "{words}");
    }
}

#[test]
fn a_bare_500_costs_a_picture_only_if_leaving_it_out_helps_twice_running() {
    for is_outage in [true, false] {
        let world = world!();
        draw(&world, 10);
        let model = world.respond(move |request| {
            let fails = !is_outage || request.user_messages().len() == 1;
            match fails && !request.pictures().is_empty() {
                true => Reply::refusal(500, "Internal Server Error"),
                false => Reply::text("Done."),
            }
        });
        let run = world.grinta(["run", "--image", "10.png", "Look."]).ok();
        run.stderr_has("The model made this reply without seeing 10.png");

        let session = world.latest_session();
        converse(&session, &["Go on."]);
        converse(&session, &["And on."]);
        let shown: Vec<_> = model.requests().iter().map(|request| request.pictures().len()).collect();
        let expected: &[usize] = if is_outage { &[1, 1, 1, 0, 1, 1] } else { &[1, 1, 1, 0, 1, 0, 0] };
        assert_eq!(shown, expected);
        let is_given_up = notices(&session).iter().any(|notice| notice.starts_with("The model is not shown 10.png"));
        assert_eq!(is_given_up, !is_outage);
    }
}

#[test]
fn one_refused_picture_does_not_blind_the_session_and_another_model_is_shown_it() {
    let world = world!();
    (10..=11).for_each(|width| draw(&world, width));
    let model = world.respond(|request| match request.model() == "mock" && widths(request).contains(&10) {
        true => Reply::error(400, json!({"error": {"code": "content_filter", "message": "It was filtered."}})),
        false => Reply::text("Seen."),
    });
    let session = world.start(["--image", "10.png", "Look."]);
    session.wait().exits(0);
    world.grinta(["daemon", "restart"]).ok();
    converse(&session, &["--image", "11.png", "Look."]);
    assert_eq!(
        model.requests().iter().map(|request| widths(request)).collect::<Vec<_>>(),
        [vec![10], vec![], vec![11]]
    );

    session.grinta("set").args(["--model", "compatible/other"]).ok();
    converse(&session, &["Look again."]);
    assert_eq!(widths(&last_request(&model)), [10, 11]);
}

#[test]
fn a_server_that_takes_one_picture_is_shown_the_newest() {
    let world = world!();
    (10..=12).for_each(|width| draw(&world, width));
    let model = world.respond(|request| match request.pictures().len() {
        0 | 1 => Reply::text("Seen."),
        _ => Reply::refusal(400, "At most 1 image(s) may be provided in one request."),
    });
    let session = world.start(["Get ready."]);
    session.wait().exits(0);
    for width in 10..=12 {
        converse(&session, &["--image", &format!("{width}.png"), "Look."]);
        assert_eq!(widths(&last_request(&model)), [width]);
    }
    assert_eq!(notices(&session).len(), 2);
}

#[test]
fn a_refusal_for_another_reason_costs_no_picture() {
    let world = world!();
    draw(&world, 10);
    let refusal = || Reply::refusal(400, "Unsupported parameter: temperature");
    let model = ModelServer::start([refusal(), refusal(), refusal(), Reply::text("Seen.")]);
    world.use_model("compatible/mock", &model.url());
    let session = world.start(["--image", "10.png", "Look."]);
    session.wait().exits(1).stderr_has("Unsupported parameter");
    assert_eq!(notices(&session), [""; 0]);

    let before = model.request_count();
    session.grinta("retry").ok();
    assert_eq!(widths(&model.request(before)), [10]);
}
