//! Broken streams, rate limits, restarts and switches of model, on each protocol.

use std::time::Duration;

use grinta_harness::model::{Entry, Hold};

use super::*;

#[test]
fn a_broken_reply_is_shown_discarded_and_retried_and_runs_nothing() {
    for protocol in Protocol::ALL {
        let partial = || Reply::text("Half a thought.").and_shell("touch first").and_shell("touch second");
        let server = ModelServer::start([
            partial().cut(),
            partial().dropped(),
            partial().failing(),
            Reply::refusal(503, "Down for a moment."),
            Reply::text("Done."),
        ]);
        let world = world_on(protocol, &server, QUICK_RETRIES);
        let run = world.grinta(["run", "Go."]).ok().stderr_has("Overloaded").stderr_has("Down for a moment.");
        assert_eq!(run.stdout, "Done.\n");
        assert!(server.requests().iter().all(|request| request.text == server.request(0).text));
        assert!(!world.path("first").exists() && world.latest_session().events_of("call_requested").is_empty());
    }
}

#[test]
fn silence_and_pings_time_out_visibly() {
    for protocol in Protocol::ALL {
        let begun = || Reply::text("Hello");
        let mut faults = [Reply::silent(), begun().stalled(), begun().pinging()].into_iter();
        let server = ModelServer::respond(move |_| faults.next().unwrap_or_else(|| Reply::text("Done.")));
        let config =
            format!("{QUICK_RETRIES}[model]\nfirst_token_timeout_seconds = 0.5\nstall_timeout_seconds = 0.2\n");
        let world = world_on(protocol, &server, &config);
        world.grinta(["run", "Go."]).ok().stdout_has("Done.").stderr_has("timed out: the model sent nothing");
        server.wait_for_hangups(3);
    }
}

#[test]
fn empty_arguments_are_an_object_and_cut_ones_never_run() {
    for protocol in Protocol::ALL {
        let server = ModelServer::start([
            Reply::empty().and_raw_call("shell", ""),
            Reply::empty().and_raw_call("shell", r#"{"command":"touch cut""#).truncated(),
            Reply::text("Done."),
        ]);
        let world = world_on(protocol, &server, "");
        world.grinta(["run", "Go."]).ok();
        let last = server.request(2);
        assert!(last.last_result().text.contains("missing field `command`"));
        assert!(last.last_user_message().contains("cut off") && !last.text.contains("touch cut"));
        assert!(!world.path("cut").exists());
    }
}

#[test]
fn reasoning_is_replayed_after_a_restart_and_dropped_on_a_switch() {
    for (protocol, next) in Protocol::ALL.into_iter().zip(Protocol::ALL.into_iter().cycle().skip(1)) {
        let thought = "A thought, \"quoted\" \u{2028} é\n";
        let server = ModelServer::start([
            Reply::shell("echo one").reasoning(thought),
            Reply::silent(),
            Reply::text("Done.").reasoning("Another thought."),
            Reply::text("Switched."),
        ]);
        let world = world_on(protocol, &server, "");
        let daemon = world.serve();
        let session = world.start(["Go."]);
        let before = server.request(1);
        daemon.kill();
        let _daemon = world.serve();
        session.wait().exits(0);
        assert_eq!(server.request(2).text, before.text);
        assert!(before.extends(&server.request(0)));
        assert!(matches!(&before.entries[1], Entry::Reasoning { text, .. } if text == thought));

        session.grinta("set").args(["--model", next.model(), "--base-url", &server.url()]).ok();
        session.send("More.");
        session.wait().exits(0).stdout_has("Switched.");
        let switched = server.request(3);
        assert_eq!((switched.protocol, switched.step(), server.rejections()), (next, 2, vec![]));
        assert!(!switched.entries.iter().any(|entry| matches!(entry, Entry::Reasoning { .. })));
    }
}

#[test]
fn a_short_rate_limit_is_waited_out() {
    let limited = || Reply::refusal(429, "Slow down.");
    let dated = limited()
        .header("date", "Wed, 21 Oct 2015 07:28:00 GMT")
        .header("retry-after", "Wed, 21 Oct 2015 07:28:01 GMT");
    let servers = Protocol::ALL
        .map(|_| ModelServer::start([limited().header("retry-after", 2), dated.clone(), Reply::text("Done.")]));
    let worlds: Vec<_> =
        Protocol::ALL.iter().zip(&servers).map(|(&protocol, server)| world_on(protocol, server, "")).collect();
    let sessions: Vec<_> = worlds.iter().map(|world| world.start(["Go."])).collect();
    for (session, server) in sessions.iter().zip(&servers) {
        session.wait().exits(0);
        let waits = session.events_of("model_failed").into_iter();
        let waits = waits.map(|event| event["retry_at_ms"].as_i64().unwrap() - event["time_ms"].as_i64().unwrap());
        assert_eq!(waits.collect::<Vec<_>>(), [2000, 1000]);
        assert!(server.request(2).received - server.request(0).received >= Duration::from_millis(2990));
    }
}

#[test]
fn a_long_rate_limit_parks_the_session_across_a_restart_until_it_is_cancelled() {
    for protocol in Protocol::ALL {
        let server = ModelServer::respond(|_| Reply::refusal(429, "Come back later.").header("retry-after", 3 * 3600));
        let world = world_on(protocol, &server, "");
        let daemon = world.serve();
        let session = world.start(["Go."]);
        let parked = session.wait_for_state("rate_limited");
        daemon.kill();
        let _daemon = world.serve();
        let after = session.wait_for_state("rate_limited");
        assert_eq!((&after["retry_at_ms"], &after["attempt"]), (&parked["retry_at_ms"], &json!(1)));
        session.grinta("interrupt").ok();
        session.wait().exits(130);
        assert_eq!(server.request_count(), 1);
    }
}

#[test]
fn spent_quota_stops_at_once_and_endless_faults_after_the_retries() {
    for protocol in Protocol::ALL {
        let spent = Reply::error(429, json!({"error": {"code": "insufficient_quota", "message": "No credit."}}));
        let server = ModelServer::start([spent].into_iter().chain(vec![Reply::refusal(500, "Broken."); 3]));
        let world = world_on(protocol, &server, &format!("{QUICK_RETRIES}model_retries = 2\n"));
        world.grinta(["run", "Go."]).run().exits(1).stderr_has("No credit.").stderr_has("add credit");
        assert_eq!(server.request_count(), 1);
        let session = world.latest_session();
        session.grinta("retry").ok();
        session.wait().exits(1).stderr_has("Broken.");
        assert_eq!(server.request_count(), 4);
    }
}

#[test]
fn an_interrupt_closes_the_stream() {
    let hold = Hold::new();
    let server = ModelServer::start([Reply::text("Hello").paused(&hold).stalled()]);
    let world = world_on(Protocol::Chat, &server, "");
    let session = world.start(["Go."]);
    hold.wait_until_reached();
    hold.release();
    session.grinta("interrupt").ok();
    server.wait_for_hangups(1);
}

#[test]
fn with_no_model_named_the_key_chooses_one() {
    let world = world!();
    let server = ModelServer::start([Reply::text("Done.")]).require_key(KEY);
    let run = world.grinta(["run", "Go."]).env("OPENAI_API_KEY", KEY).env("OPENAI_BASE_URL", server.url()).ok();
    run.stderr_has(&format!("using openai/{}, since OPENAI_API_KEY is set", server.request(0).model()));
}
