//! Each way in which an attempt fails, and the class that it gets.

use std::time::Duration;

use grinta_engine::conversation::FailureClass::{self, Final, Overflow, RateLimited, Rejected, Transient};
use grinta_engine::conversation::Repair;
use grinta_harness::model::{Hold, Reply as Scripted};

use super::*;

async fn fail(protocol: Protocol, reply: Scripted) -> ModelFailure {
    ask(&model(protocol, &ModelServer::start([reply])), &[user("Go.")]).await.unwrap_err()
}

async fn check(reply: Scripted, class: FailureClass, retry_after_ms: Option<u64>) {
    let failure = fail(Protocol::Chat, reply).await;
    assert_eq!((failure.class, failure.retry_after_ms), (class, retry_after_ms), "{}", failure.message);
    assert!(class != Final || failure.hint.is_some(), "{} has no next step", failure.message);
}

#[tokio::test]
async fn a_stream_that_breaks_gives_no_reply() {
    for protocol in Protocol::ALL {
        for fault in [Scripted::cut, Scripted::dropped, Scripted::failing] {
            assert_eq!(fail(protocol, fault(Scripted::shell("ls").and_shell("pwd"))).await.class, Transient);
        }
    }
    let half = r#"{"choices":[{"delta":{"tool_calls":[{"function":{"name":"shell","arguments":"{"}}]}}]}"#;
    check(Scripted::raw(format!("data: {half}\n\ndata: [DONE]\n\n")), Transient, None).await;
    check(Scripted::raw(b"data: \xff\n\n".to_vec()), Transient, None).await;
}

#[tokio::test]
async fn silence_and_pings_time_out() {
    for protocol in Protocol::ALL {
        let begun = || Scripted::text("Hello");
        for (reply, first_token, stall) in [
            (Scripted::silent(), Some(0.1), None),
            (begun().stalled(), None, Some(0.1)),
            (begun().pinging(), None, Some(0.1)),
        ] {
            let server = ModelServer::start([reply]);
            let config = ModelConfig {
                first_token_timeout_seconds: first_token,
                stall_timeout_seconds: stall,
                ..config(protocol.model(), &server)
            };
            let failure = ask(&with_key(&config), &[user("Go.")]).await.unwrap_err();
            assert_eq!(
                (failure.class, failure.message.as_str()),
                (Transient, "timed out: the model sent nothing for 0.1 s")
            );
        }
    }
}

/// The test moves the clock itself, by 200 s at each delta: less than the time-out, though the sum is far more.
#[tokio::test]
async fn slow_but_steady_tokens_finish() {
    for protocol in Protocol::ALL {
        let server = ModelServer::start([Scripted::text("abcdefgh").split_every(1).paced(Duration::from_millis(5))]);
        let model = model(protocol, &server);
        let messages = [user("Go.")];
        let (sender, mut deltas) = tokio::sync::watch::channel(());
        let reply = model.complete("", &[], &messages, |_| sender.send_replace(()));
        let clock = async {
            while deltas.changed().await.is_ok() {
                tokio::time::pause();
                tokio::time::advance(Duration::from_secs(200)).await;
                tokio::time::resume();
            }
        };
        tokio::select! {
            reply = reply => assert_eq!(reply.unwrap().text, "abcdefgh"),
            () = clock => unreachable!(),
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn dropping_an_attempt_closes_its_connection() {
    let hold = Hold::new();
    let server = ModelServer::start([Scripted::text("Hello").paused(&hold).stalled()]);
    let model = model(Protocol::Chat, &server);
    let attempt = tokio::spawn(async move { ask(&model, &[user("Go.")]).await });
    hold.wait_until_reached();
    hold.release();
    attempt.abort();
    server.wait_for_hangups(1);
}

#[tokio::test]
async fn the_servers_hints_are_passed_on() {
    let limited = || Scripted::refusal(429, "Slow down.");
    check(limited(), RateLimited, None).await;
    check(limited().header("retry-after", 2), RateLimited, Some(2000)).await;
    check(limited().header("retry-after", 10_800), RateLimited, Some(10_800_000)).await;
    check(limited().header("retry-after", 9).header("retry-after-ms", 1.5), RateLimited, Some(2)).await;
    check(limited().header("retry-after", "NaN"), RateLimited, None).await;
    let dated = limited().header("retry-after", "Wed, 21 Oct 2015 07:28:30 GMT");
    check(dated.clone().header("date", "Wed, 21 Oct 2015 07:28:00 GMT"), RateLimited, Some(30_000)).await;
    check(dated, RateLimited, Some(0)).await;
    check(Scripted::refusal(429, "Please try again in 1.5s."), RateLimited, Some(1500)).await;
    check(Scripted::refusal(429, "Please try again in 1m30.5s. Need more?"), RateLimited, Some(90_500)).await;
    let delayed =
        json!([{"error": {"message": "You exceeded your current quota.", "details": [{"retryDelay": "7s"}]}}]);
    check(Scripted::error(429, delayed), RateLimited, Some(7000)).await;
    check(Scripted::refusal(503, "Busy.").header("retry-after", 1), Transient, Some(1000)).await;
    check(Scripted::refusal(500, "No.").header("x-should-retry", false), Final, None).await;
    check(Scripted::refusal(400, "Oops.").header("x-should-retry", true), Transient, None).await;
}

#[tokio::test]
async fn spent_quota_is_final_even_as_a_429() {
    check(Scripted::error(429, json!({"error": {"code": "insufficient_quota"}})), Final, None).await;
    let spent =
        json!({"error": {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}}});
    check(Scripted::error(429, spent), Final, None).await;
    check(Scripted::error(402, "No credit."), Final, None).await;
    check(Scripted::error(402, "In flight.").header("retry-after", 1), RateLimited, Some(1000)).await;
}

#[tokio::test]
async fn every_wording_of_an_overflow_is_one() {
    for body in [
        json!({"error": {"message": "Your input exceeds the context window of this model"}}),
        json!([{"error": {"code": 400, "message": "The input token count exceeds the maximum number of tokens allowed"}}]),
        json!({"object": "error", "message": "This model's Maximum Context Length is 4096 tokens"}),
        json!({"error": "The number of tokens to keep is greater than the context length"}),
        json!({"error": {"message": "input length and `max_tokens` exceed context limit"}}),
    ] {
        check(Scripted::error(400, body), Overflow, None).await;
    }
    let failed = json!({"type": "response.failed", "response": {"error": {"code": "context_length_exceeded"}}});
    assert_eq!(fail(Protocol::Responses, Scripted::raw(format!("data: {failed}\n\n"))).await.class, Overflow);
    for protocol in Protocol::ALL {
        let server = ModelServer::start([]).limit_context(10);
        assert_eq!(ask(&model(protocol, &server), &[user("Go.")]).await.unwrap_err().class, Overflow);
    }
}

#[tokio::test]
async fn an_overflow_is_one_under_any_status_and_gives_the_limit_that_it_states() {
    for (status, words, limit) in [
        (400, "Input is too long for requested model.", None),
        (400, "This model's maximum prompt length is 131072 but the request contains 140000 tokens.", Some(131_072)),
        (500, "Context size has been exceeded.", None),
        (400, "prompt is too long: 214253 tokens > 200000 maximum", Some(200_000)),
        (
            400,
            "The input token count (1100000) exceeds the maximum number of tokens allowed (1048576).",
            Some(1_048_576),
        ),
        (400, "Prompt contains 40000 tokens, too large for model with 32768 maximum context length", Some(32_768)),
        (400, "Please reduce the length of the messages. Current length is 9000 while limit is 8192", Some(8192)),
        (400, "Your request exceeded model token limit: 262144 (requested: 270000)", Some(262_144)),
        (422, "Input length of 140,000 exceeds the maximum context length of 131,072 tokens", Some(131_072)),
        (400, "This model's maximum context length is 8192 tokens. However, you requested 9000.", Some(8192)),
        (429, "Request too large for gpt on tokens per min (TPM): Limit 30000, Requested 45000.", Some(30_000)),
        (413, "Request too large on tokens per minute (TPM): Limit 6000, Requested 7000, please reduce", Some(6000)),
        (413, "Request exceeds the limit of 33554432 bytes", None),
    ] {
        let plain = json!({"error": {"message": words}});
        let wrapped = json!({"error": {"message": "Provider returned error", "metadata": {"raw": plain.to_string()}}});
        let in_stream = format!("data: {}\n\n", json!({"error": {"code": status, "message": words}}));
        for protocol in Protocol::ALL {
            for reply in
                [Scripted::error(status, &plain), Scripted::error(status, &wrapped), Scripted::raw(&*in_stream)]
            {
                let failure = fail(protocol, reply).await;
                assert_eq!((failure.class, failure.context_limit), (Overflow, limit), "{}", failure.message);
                assert!(failure.message.contains(words));
            }
        }
    }
}

#[tokio::test]
async fn what_only_sounds_like_an_overflow_is_none() {
    let busy = "Rate limit reached on tokens per min (TPM): Limit 30000, Used 25000, Requested 8000.";
    check(Scripted::refusal(429, busy), RateLimited, None).await;
    check(Scripted::refusal(429, "Too many tokens, please wait before trying again."), RateLimited, None).await;
    check(Scripted::refusal(500, "context deadline exceeded"), Transient, None).await;
    check(Scripted::refusal(400, "max_tokens is too large: 99999"), Rejected, None).await;
    for (status, class) in [(503, Transient), (400, RateLimited)] {
        check(Scripted::refusal(status, "Too many input tokens per minute, please wait"), class, None).await;
    }

    let words = "This request would exceed the rate limit for your organization of 2,000 output tokens per minute.";
    let server = ModelServer::start([Scripted::refusal(429, words)]);
    let failure = ask(&model(Protocol::Messages, &server), &[user(&"word ".repeat(4000))]).await.unwrap_err();
    assert_eq!((failure.class, failure.context_limit), (RateLimited, None));
}

#[tokio::test]
async fn a_passing_fault_is_one_under_a_status_that_blames_the_request() {
    for status in [424, 498, 499] {
        check(Scripted::refusal(status, "No."), Transient, None).await;
    }
    for (inner, class) in [
        (json!({"type": "overloaded_error"}), Transient),
        (json!({"code": 503}), Transient),
        (json!({"code": 429}), RateLimited),
        (json!({"code": 400}), Rejected),
    ] {
        let error =
            json!({"message": "Provider returned error", "metadata": {"raw": json!({"error": inner}).to_string()}});
        check(Scripted::error(400, json!({"error": error})), class, None).await;
    }

    let words = "Item with id rs_1 not found. Items are not persisted when `store` is set to false.";
    let failure = fail(Protocol::Responses, Scripted::refusal(404, words)).await;
    assert_eq!((failure.class, failure.repair), (Rejected, Some(Repair::WithoutReasoning)));
}

#[tokio::test]
async fn a_limit_a_minute_is_an_overflow_only_for_a_request_that_is_larger() {
    let words = "This request would exceed your organization's rate limit of 2,000 input tokens per minute.";
    let server = ModelServer::respond(|_| Scripted::refusal(429, words));
    let model = model(Protocol::Messages, &server);
    assert_eq!(ask(&model, &[user("Go.")]).await.unwrap_err().class, RateLimited);
    let failure = ask(&model, &[user(&"word ".repeat(2000))]).await.unwrap_err();
    assert_eq!((failure.class, failure.context_limit), (Overflow, Some(2000)));
}

#[tokio::test]
async fn a_refused_request_is_told_from_a_wrong_key_model_or_balance() {
    for (status, error, class) in [
        (400, json!({"message": "Something new is wrong."}), Rejected),
        (422, json!({"detail": [{"msg": "Extra inputs are not permitted"}]}), Rejected),
        (400, json!({"message": "API key not valid. Please pass a valid API key."}), Final),
        (400, json!({"message": "x/y is not a valid model ID"}), Final),
        (400, json!({"message": "You have reached your specified API usage limits."}), Final),
        (429, json!({"message": "Insufficient balance or no resource package."}), Final),
        (400, json!({"code": "invalid_prompt", "message": "Flagged."}), Final),
        (404, json!({"message": "No such model."}), Final),
    ] {
        for protocol in Protocol::ALL {
            let failure = fail(protocol, Scripted::error(status, json!({"error": error}))).await;
            assert_eq!((failure.class, failure.status), (class, Some(status)), "{}", failure.message);
            assert!(failure.hint.is_some() && failure.cost_micros == Some(0));
        }
    }
}

#[tokio::test]
async fn pings_keep_a_call_alive_while_it_is_buffered_but_not_for_ever() {
    let check = async |protocol: Protocol| {
        let buffered = Scripted::shell("ls").buffered(Duration::from_millis(2500));
        let server = ModelServer::start([buffered, Scripted::shell("ls").pinging()]);
        let stalling_after = |seconds| {
            with_key(&ModelConfig { stall_timeout_seconds: Some(seconds), ..config(protocol.model(), &server) })
        };
        assert_eq!(ask(&stalling_after(2.0), &[user("Go.")]).await.unwrap().calls.len(), 1);
        assert!(ask(&stalling_after(0.05), &[user("Go.")]).await.unwrap_err().message.starts_with("timed out"));
        server.request(0)
    };
    let (to_anthropic, _) = tokio::join!(check(Protocol::Messages), check(Protocol::Responses));
    assert_eq!(to_anthropic.body["tools"][0]["eager_input_streaming"], true);
}

#[tokio::test]
async fn only_a_page_or_a_redirect_is_taken_to_come_from_elsewhere() {
    let page = "<!doctype html><title>Just a moment</title>";
    for (reply, is_from_elsewhere) in [
        (Scripted::raw(page), true),
        (Scripted::error(403, page), true),
        (Scripted::error(404, "no such backend"), true),
        (Scripted::error(307, "").header("location", "/sign-in"), true),
        (Scripted::error(401, page), false),
        (Scripted::refusal(403, "Not allowed."), false),
        (Scripted::refusal(404, "No such model."), false),
    ] {
        let failure = fail(Protocol::Chat, reply).await;
        assert_eq!(failure.is_from_elsewhere, is_from_elsewhere, "{}", failure.message);
    }
}

#[tokio::test]
async fn an_answer_that_is_no_stream_is_named() {
    check(Scripted::raw("<!doctype html><title>Sign in</title>"), Final, None).await;
    check(Scripted::raw(r#"{"error":{"code":429,"message":"Busy."}}"#), RateLimited, None).await;
    check(Scripted::error(307, "").header("location", "/v1/messages"), Final, None).await;
    let page = fail(Protocol::Chat, Scripted::error(502, "<h1>Bad\n\x1b[31mgateway</h1>".repeat(9000))).await;
    assert!(page.class == Transient && page.message.len() <= 500 && !page.message.contains(char::is_control));
}

#[tokio::test]
async fn a_wrong_key_is_named_by_its_variable_and_never_shown() {
    for protocol in Protocol::ALL {
        let server = ModelServer::start([]).require_key("another");
        let failure = ask(&model(protocol, &server), &[user("Go.")]).await.unwrap_err();
        assert!(failure.class == Final && failure.message.contains("401") && !failure.message.contains(KEY));
        assert!(failure.hint.unwrap().contains(protocol.key_variable()));
    }
}

#[tokio::test]
async fn an_unreachable_server_is_named_without_its_password() {
    // Bound but not listening, so that no other test can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap();
    let base_url = Some(format!("http://me:hunter2@{address}/v1?key=hunter2"));
    let model = with_key(&ModelConfig { name: Some("compatible/x".into()), base_url, ..ModelConfig::default() });
    let failure = ask(&model, &[user("Go.")]).await.unwrap_err();
    assert_eq!(failure.class, FailureClass::Unreachable);
    assert!(
        failure.message.starts_with(&format!("cannot reach http://{address}/v1/chat/completions: Connection refused"))
    );
}
