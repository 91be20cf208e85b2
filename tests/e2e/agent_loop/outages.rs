//! A model's server that keeps failing after it has answered.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::*;

const WORDS: &str = "Down for maintenance.";
const HOUR_MS: i64 = 3_600_000;
/// With this, the wait begins at the first failure, and the next try is a minute away.
const SLOW_TRIES: &str = "[recovery]\nmodel_retries = 0\nmodel_retry_ms = 60000\nmodel_outage_seconds = 7200\n";

/// A server that answers once with a call, and then fails with `status` until the flag is set.
fn failing_server(status: u16) -> (ModelServer, Arc<AtomicBool>) {
    let is_back = Arc::new(AtomicBool::new(false));
    let flag = is_back.clone();
    let server = ModelServer::respond(move |request| match request.number {
        0 => Reply::shell("echo ran >>log"),
        _ if is_back.load(Ordering::SeqCst) => Reply::text("Done."),
        _ => Reply::refusal(status, WORDS).header("retry-after-ms", 50),
    });
    (server, flag)
}

fn server_that_stays_down() -> ModelServer {
    ModelServer::respond(|request| if request.number == 0 { Reply::shell("true") } else { Reply::refusal(503, WORDS) })
}

fn wait_for_outage(session: &Session) -> Value {
    session.wait_until("an outage", |shown| shown["reason"] == "model_outage")
}

#[test]
fn by_default_it_is_waited_out_for_twelve_hours_across_a_restart_and_told_once() {
    for (protocol, status) in Protocol::ALL.into_iter().zip([503, 529, 429]) {
        let (server, is_back) = failing_server(status);
        let world = world_on(protocol, &server, "");
        let daemon = world.serve();
        let mut run = world.grinta(["run", "Go."]).spawn();
        let session = world.latest_session();
        let until_ms = wait_for_outage(&session)["outage_until_ms"].as_i64().unwrap();
        let first_failure_ms = session.events_of("model_failed")[0]["time_ms"].as_i64().unwrap();
        assert_eq!(until_ms - first_failure_ms, 12 * HOUR_MS);

        daemon.kill();
        let _daemon = world.serve();
        server.wait_for_requests(server.request_count() + 3);
        assert_eq!(wait_for_outage(&session)["outage_until_ms"], until_ms);
        is_back.store(true, Ordering::SeqCst);

        let run = run.wait().exits(0).stdout_has("Done.").stderr_has("up to 12 hours").stderr_has("answers again");
        assert_eq!(run.stderr.matches(WORDS).count(), 12 + 1, "{}", run.stderr);
        assert_eq!(world.read("log"), "ran\n");
        assert!(session.show()["outage_until_ms"].is_null() && session.show()["last_error"].is_null());
    }
}

#[test]
fn every_client_shows_the_wait_and_an_interrupt_ends_it() {
    let server = server_that_stays_down();
    let world = world_on(Protocol::Chat, &server, SLOW_TRIES);
    let session = world.start(["Go."]);
    wait_for_outage(&session);

    session.grinta("show").ok().stdout_has("model_outage").stdout_has("answers within 1h5").stdout_has(WORDS);
    world.grinta(["ls"]).ok().stdout_has("retrying (outage)");
    session.grinta("wait").args(["--timeout", "0"]).run().exits(124).stderr_has(WORDS);
    let terminal = session.grinta("attach").terminal(24, 80);
    for text in ["Outage: trying again in", WORDS, "↻ model outage"] {
        terminal.wait_for(text);
    }
    terminal.send("\x1b");
    session.wait().exits(130);
}

#[test]
fn a_retry_tries_at_once_and_another_model_takes_over() {
    let server = server_that_stays_down();
    let other = ModelServer::start([Reply::text("From the other.")]);
    let world = world_on(Protocol::Chat, &server, SLOW_TRIES);
    let session = world.start(["Go."]);
    wait_for_outage(&session);

    session.grinta("retry").ok();
    session.wait_for_event_where("model_failed", |failure| failure["failures"] == 2);
    session.grinta("set").args(["--model", Protocol::Messages.model(), "--base-url", &other.url()]).ok();
    session.wait().exits(0).stdout_has("From the other.");
    let due_ms = session.events_of("model_failed")[1]["retry_at_ms"].as_i64();
    assert!(session.events_of("turn_ended")[0]["time_ms"].as_i64() < due_ms, "the wait was not cut short");
}

#[test]
fn a_chosen_number_of_retries_fails_the_turn_even_if_it_is_the_default() {
    for retries in [0, 12] {
        let (server, _) = failing_server(503);
        let world = world_on(Protocol::Chat, &server, &format!("[recovery]\nmodel_retries = {retries}\n"));
        world.grinta(["run", "Go."]).run().exits(1).stderr_has(WORDS);
        assert_eq!(server.request_count(), 1 + 1 + retries);
    }
}

#[test]
fn when_the_chosen_time_is_up_the_turn_fails_with_the_servers_words() {
    let (server, _) = failing_server(503);
    let world = world_on(Protocol::Chat, &server, "[recovery]\nmodel_retries = 0\nmodel_outage_seconds = 1\n");
    world.grinta(["run", "Go."]).run().exits(1).stderr_has("up to 1 s").stderr_has(&format!("503: {WORDS}\nhint"));
}

#[test]
fn a_long_rate_limit_is_shown_with_its_words_and_its_end() {
    let server = ModelServer::respond(|_| Reply::refusal(429, "Come back later.").header("retry-after", 3 * 3600));
    let world = world_on(Protocol::Chat, &server, "");
    let session = world.start(["Go."]);
    session.wait_for_state("rate_limited");
    session.grinta("show").ok().stdout_has("Come back later.");
    world.grinta(["ls"]).ok().stdout_has("rate_limited (2h5");
}

#[test]
fn a_server_that_fails_most_requests_but_writes_a_summary_still_gets_its_retries() {
    let mut failures_after_summary = None;
    let server = ModelServer::respond(move |request| {
        if request.tools().is_empty() {
            failures_after_summary = Some(0..10);
            return Reply::text("A summary.");
        }
        match failures_after_summary.as_mut().map(Iterator::next) {
            _ if request.number == 0 => Reply::shell("seq 4000"),
            Some(None) => Reply::text("Done."),
            Some(Some(_)) | None => Reply::refusal(500, WORDS),
        }
    });
    world_on(Protocol::Messages, &server, QUICK_RETRIES).grinta(["run", "Go."]).ok().stdout_has("Done.");
}

#[test]
fn a_page_in_place_of_the_api_is_an_outage_only_once_the_model_has_answered() {
    let pages = [
        Reply::raw("<html>Sign in to use this network.</html>"),
        Reply::error(302, "").header("location", "/sign-in"),
        Reply::error(404, "no such backend"),
    ];
    for (protocol, page) in Protocol::ALL.into_iter().zip(pages) {
        let server = ModelServer::respond(move |request| match request.number {
            1 => Reply::shell("true"),
            ..20 => page.clone(),
            _ => Reply::text("Done."),
        });
        let world = world_on(protocol, &server, "[recovery]\nmodel_retry_ms = 0\n");
        world.grinta(["run", "Go."]).run().exits(1).stderr_has("base URL");
        world.grinta(["run", "Go."]).ok().stdout_has("Done.").stderr_has("up to 12 hours");
    }
}
