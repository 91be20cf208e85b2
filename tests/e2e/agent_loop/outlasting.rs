//! Bad endings, refused conversations and outages, and what a turn says of itself when it ends.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use grinta_harness::model::Quirk;

use super::*;

/// The model's window in the tests of overflow, and the size of a file that fills a tenth of it.
const WINDOW_TOKENS: usize = 12_000;
const FILE_BYTES: usize = WINDOW_TOKENS * 4 / 10;

#[test]
fn text_with_a_bad_ending_never_exits_0() {
    for protocol in Protocol::ALL {
        let text = Reply::text("All done.");
        for (reply, words) in [(text.clone().refused(), "refused"), (text.ended("SOLAR_FLARE"), "SOLAR_FLARE")] {
            let server = ModelServer::respond(move |_| reply.clone());
            world_on(protocol, &server, "").grinta(["run", "Go."]).run().exits(1).stderr_has(words);
        }
    }
}

#[test]
fn a_template_that_wants_alternating_roles_outlives_an_interrupt() {
    let server = ModelServer::start([Reply::silent(), Reply::shell("echo one"), Reply::shell("echo two"), Reply::text("Done.")]);
    server.imitate(Quirk::AlternatingRoles);
    let world = world_on(Protocol::Chat, &server, QUICK_RETRIES);
    let session = world.start(["--keep-alive", "First."]);
    server.wait_for_requests(1);
    session.grinta("interrupt").ok();
    session.wait().exits(130);

    session.send("Second.");
    session.wait().exits(0).stdout_has("Done.");
    assert!(session.events_of("notice").iter().any(|notice| notice["topic"] == "model_repair"));
}

#[test]
fn reasoning_that_has_gone_stale_costs_one_request() {
    for protocol in Protocol::ALL {
        let server = ModelServer::respond(|request| match request.step() % 3 {
            2 => Reply::text("Done."),
            _ => Reply::shell(format!("echo {}", request.step())).reasoning("Hm."),
        });
        let world = world_on(protocol, &server, "");
        let session = world.start(["--keep-alive", "Go."]);
        session.wait().exits(0);

        server.imitate(Quirk::StaleReasoning);
        session.send("More.");
        session.wait().exits(0);
        assert!(session.events_of("model_failed").len() <= 1, "{protocol:?}");
    }
}

#[test]
fn an_overflow_in_words_that_nobody_knows_is_compacted() {
    for status in [400, 500] {
        let mut step = 0;
        let server = ModelServer::respond(move |request| match step {
            _ if request.tokens() > WINDOW_TOKENS => Reply::refusal(status, "Computer says no."),
            _ if request.tools().is_empty() => Reply::text("A summary."),
            20.. => Reply::text("Done."),
            _ => {
                step += 1;
                read(&format!("file{step}"))
            }
        });
        let world = world_on(Protocol::Chat, &server, QUICK_RETRIES);
        for number in 1..=20 {
            world.write(format!("file{number}"), format!("{}\n", "word ".repeat(20)).repeat(FILE_BYTES / 100));
        }
        world.grinta(["run", "Go."]).ok().stdout_has("Done.");
        assert!(!world.latest_session().events_of("compacted").is_empty());
    }
}

#[test]
fn an_outage_parks_the_session_across_a_restart_until_the_server_is_back() {
    let is_down = Arc::new(AtomicBool::new(true));
    let down = is_down.clone();
    let server = ModelServer::respond(move |request| match request.step() {
        0 => Reply::shell("true"),
        _ if down.load(Ordering::SeqCst) => Reply::refusal(503, "Down for repairs."),
        _ => Reply::text("Done."),
    });
    let config = "[recovery]\nmodel_retries = 0\nmodel_retry_ms = 60000\nmodel_outage_seconds = 7200\n";
    let world = world_on(Protocol::Messages, &server, config);
    let daemon = world.serve();
    let session = world.start(["Go."]);
    session.wait_for_state("retrying");
    daemon.kill();
    let _daemon = world.serve();

    let parked = session.wait_for_state("retrying");
    assert_eq!(parked["reason"], "model_outage");
    assert_eq!(parked["attempt"], 1);
    assert!(parked["outage_until_ms"].as_i64() > parked["retry_at_ms"].as_i64());
    session.grinta("show").ok().stdout_has("Down for repairs.").stdout_has("gives up");
    world.grinta(["ls"]).ok().stdout_has("outage");

    is_down.store(false, Ordering::SeqCst);
    session.grinta("retry").ok();
    session.wait().exits(0).stdout_has("Done.");
}

#[test]
fn an_outage_outlasts_the_retries_unless_the_user_chose_their_number() {
    for (config, code) in [("", 0), ("[recovery]\nmodel_retries = 12\n", 1)] {
        let outage = vec![Reply::refusal(529, "Overloaded.").header("retry-after-ms", 1); 20];
        let server = ModelServer::start([vec![Reply::shell("true")], outage, vec![Reply::text("Done.")]].concat());
        let run = world_on(Protocol::Messages, &server, config).grinta(["run", "Go."]).run().exits(code);
        assert_eq!(run.stderr.contains("up to 12 hours"), code == 0, "{}", run.stderr);
    }
}

#[test]
fn the_model_hears_of_a_job_that_is_about_to_be_stopped() {
    let world = world!();
    let model = world.script([Reply::shell("sleep 300 &"), Reply::text("It serves."), Reply::text("It served.")]);
    assert_eq!(world.grinta(["run", "Go."]).ok().stdout, "It served.\n");
    assert!(model.request(2).last_user_message().contains("Job 1 (sleep 300 &) is still running"));
}

#[test]
fn the_closing_line_tells_of_an_answer_straight_after_a_failed_call() {
    let world = world!();
    let replies = [Reply::shell("touch a b"), Reply::shell("echo more >>a"), Reply::shell("exit 7"), Reply::text("All good.")];
    let _model = world.script(replies);
    world.grinta(["run", "Go."]).ok().stderr_has("straight after a failed call (shell exit 7) · 2 files changed");
}

#[test]
fn a_file_that_was_read_is_fixed_straight_after_its_red_test() {
    let world = world!();
    world.write("a.sh", "exit 1\n");
    let model = world.script([
        read("a.sh"),
        Reply::call("write_file", json!({"path": "test.sh", "content": "sh a.sh\n"})),
        Reply::shell("sh test.sh"),
        Reply::call("write_file", json!({"path": "b.sh", "content": "true\n"})),
        Reply::call("edit_file", json!({"path": "a.sh", "old_text": "1", "new_text": "0"})),
        Reply::text("Fixed."),
    ]);
    world.grinta(["run", "Go."]).ok();
    assert!(model.request(3).last_result().text.contains("a file that you have not read since it last changed"));
    assert_eq!(world.read("a.sh"), "exit 0\n");
    assert_eq!(world.read("b.sh"), "true\n");
}
