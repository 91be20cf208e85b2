//! Conversations that a server begins to refuse, and that go on by themselves.

use grinta_harness::model::{Entry, Quirk, Request};

use super::*;

/// Makes one call for each of the user's messages and then answers, always after some reasoning.
fn worker(request: &Request) -> Reply {
    match request.entries.last() {
        _ if request.tools().is_empty() => Reply::text("A summary."),
        Some(Entry::Result(_)) => Reply::text("Done.").reasoning("That worked."),
        _ => Reply::shell("echo hello").reasoning("A call is needed."),
    }
}

#[track_caller]
fn take_turn(session: &Session, text: &str) {
    session.send(text);
    session.wait().exits(0).stdout_has("Done.");
}

fn failure_count(session: &Session) -> usize {
    session.events_of("model_failed").len()
}

fn has_reasoning(request: &Request) -> bool {
    request.entries.iter().any(|entry| matches!(entry, Entry::Reasoning { .. }))
}

#[test]
fn each_repair_is_found_in_mid_session_and_remembered_over_a_restart() {
    let stale = Protocol::ALL.map(|protocol| (protocol, Quirk::StaleReasoning, "without the model's earlier"));
    let alternating = Protocol::ALL.map(|protocol| (protocol, Quirk::AlternatingRoles, "strictly taking turns"));
    for (protocol, quirk, notice) in stale.into_iter().chain(alternating) {
        let server = ModelServer::respond(worker);
        let world = world_on(protocol, &server, QUICK_RETRIES);
        let daemon = world.serve();
        let session = world.start(["First."]);
        session.wait().exits(0);
        server.imitate(quirk);
        take_turn(&session, "Second.");
        session.grinta("events").ok().stdout_has(notice);

        let failures = failure_count(&session);
        daemon.kill();
        let _daemon = world.serve();
        session.grinta("compact").ok();
        take_turn(&session, "Third.");
        assert_eq!(failure_count(&session), failures, "{protocol:?} {quirk:?}");
        // A repair rewrites what Anthropic's signatures are bound to, and that refusal has a cure of its own.
        assert!(server.rejections().iter().all(|reason| reason.contains("bound to a different conversation")));
    }
}

#[test]
fn a_refusal_in_unknown_words_is_repaired_too() {
    for protocol in Protocol::ALL {
        let picky =
            |request: &Request| if has_reasoning(request) { Reply::refusal(422, "E17") } else { worker(request) };
        let server = ModelServer::respond(picky);
        let world = world_on(protocol, &server, "");
        world.grinta(["run", "Go."]).ok().stdout_has("Done.").stderr_has("without the model's earlier reasoning");
    }
}

#[test]
fn an_interrupt_a_queued_message_and_a_compaction_do_not_wedge_a_template_that_wants_turns_taken() {
    let server = ModelServer::respond(|request| match request.last_user_message() {
        "First." => Reply::silent(),
        _ => worker(request),
    });
    server.imitate(Quirk::AlternatingRoles);
    let world = world_on(Protocol::Chat, &server, QUICK_RETRIES);
    let session = world.start(["First."]);
    server.wait_for_requests(1);
    session.send("Queued.");
    session.grinta("interrupt").ok();
    session.wait().exits(130);

    take_turn(&session, "Second.");
    let last = server.requests().pop().unwrap();
    assert!(["First.", "Queued.", "Second."].iter().all(|text| last.text.contains(text)));
    session.grinta("compact").ok();
    take_turn(&session, "Third.");
    assert_eq!(session.events_of("compacted").len(), 1);
}

#[test]
fn replies_that_outlive_a_compaction_keep_their_reasoning_content() {
    let server = ModelServer::respond(worker);
    server.imitate(Quirk::ReasoningContent);
    let world = world_on(Protocol::Chat, &server, "");
    let session = world.start([&*"A long task. ".repeat(200)]);
    session.wait().exits(0);
    take_turn(&session, "Second.");
    session.grinta("compact").ok();
    take_turn(&session, "Third.");

    let requests = server.requests();
    let summary = requests.iter().position(|request| request.tools().is_empty()).unwrap();
    assert!(has_reasoning(&requests[summary + 1]) && failure_count(&session) == 0);
}

#[test]
fn an_overflow_in_any_words_is_compacted_and_a_stated_limit_is_remembered() {
    let wrapped = json!({"error": {"message": "Provider returned error", "metadata": {
        "raw": r#"{"error": {"message": "This model's maximum prompt length is 20000 but the request has more."}}"#,
    }}});
    let per_minute = "Request too large on tokens per min (TPM): Limit 30000, Requested 41000.";
    let overflows = [
        (Reply::refusal(400, "Input is too long for requested model."), None),
        (Reply::refusal(500, "Context size has been exceeded."), None),
        (Reply::error(400, wrapped), Some(20_000)),
        (Reply::refusal(429, per_minute), Some(30_000)),
        (Reply::refusal(400, "Die Eingabe ist zu lang."), None),
        (Reply::refusal(500, "Internal error."), None),
    ];
    for ((overflow, limit), protocol) in overflows.into_iter().zip(Protocol::ALL.into_iter().cycle()) {
        let server = ModelServer::respond(move |request| match request.number {
            0 => Reply::shell("seq 4000"),
            _ if request.tools().is_empty() => Reply::text("A summary."),
            _ if request.text.contains("3999") => overflow.clone(),
            _ => Reply::text("Done."),
        });
        let world = world_on(protocol, &server, QUICK_RETRIES);
        world.grinta(["run", "Go."]).ok().stdout_has("Done.").stderr_has("older steps were summarized");
        if let Some(limit) = limit {
            world.grinta(["daemon", "stop"]).ok();
            assert_eq!(world.latest_session().show()["context_limit"], limit);
        }
    }
}

#[test]
fn when_no_repair_helps_the_turn_fails_with_the_servers_words_and_keeps_its_history() {
    for protocol in Protocol::ALL {
        let server = ModelServer::respond(|request| match request.number {
            0 => worker(request),
            _ if request.text.contains("Once more.") => Reply::text("Done."),
            _ => Reply::refusal(400, "Region E17 is closed."),
        });
        let world = world_on(protocol, &server, "");
        world.grinta(["run", "Go."]).run().exits(1).stderr_has("error: the model's server answered 400: Region E17");
        take_turn(&world.latest_session(), "Once more.");
        assert!(server.requests().pop().unwrap().extends(&server.request(1)));
    }
}
