//! The ways in which servers that claim one protocol differ.

use grinta_engine::conversation::{FailureClass, StopReason};
use grinta_harness::model::Reply as Scripted;
use serde_json::Value;

use super::*;
use crate::Effort;

pub(super) fn stream(events: impl IntoIterator<Item = Value>) -> Scripted {
    Scripted::raw(events.into_iter().map(|event| format!("data: {event}\n\n")).collect::<String>())
}

pub(super) fn chat(deltas: impl IntoIterator<Item = Value>) -> Scripted {
    let chunks = deltas.into_iter().map(|delta| json!({"choices": [{"delta": delta}]}));
    stream(chunks.chain([json!({"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": {"cost": 0.0125}})]))
}

/// Index, id, name and arguments. An empty string stands for a missing field.
type Fragment = (Option<u64>, &'static str, &'static str, &'static str);

async fn check(fragments: &[Fragment], expected: &[&str]) {
    let server = ModelServer::start([chat(fragments.iter().map(|&(index, id, name, arguments)| {
        let present = |text: &'static str| Some(text).filter(|text| !text.is_empty());
        let function = json!({"name": present(name), "arguments": arguments});
        json!({"tool_calls": [{"index": index, "id": present(id), "function": function}]})
    }))]);
    let calls = ask(&model(Protocol::Chat, &server), &[user("Go.")]).await.unwrap().calls;
    let found: Vec<_> = calls.iter().map(|call| format!("{}{}", call.name, call.arguments)).collect();
    assert_eq!(found, expected, "{fragments:?}");
    assert!(calls.iter().all(|call| !call.id.is_empty()) && calls.windows(2).all(|pair| pair[0].id != pair[1].id));
}

#[tokio::test]
async fn calls_neither_merge_nor_lose_fragments() {
    let open = r#"{"n":"#;
    let one = "1}";
    let two = "2}";
    let both = [r#"f{"n":1}"#, r#"f{"n":2}"#];
    for index in [None, Some(0)] {
        for (a, b) in [("a", "b"), ("", ""), ("a", "a")] {
            check(&[(index, a, "f", open), (index, "", "", one), (index, b, "f", open), (index, "", "", two)], &both)
                .await;
        }
        // Told apart only by their ids.
        check(&[(index, "a", "f", open), (index, "b", "f", open), (index, "a", "", one), (index, "b", "", two)], &both)
            .await;
        // The id and the name come again with every fragment, or a fresh id does.
        check(&[(index, "a", "f", open), (index, "a", "f", one), (index, "a", "f", "")], &both[..1]).await;
        check(&[(index, "a", "f", open), (index, "z", "", one)], &both[..1]).await;
        check(&[(index, "", "f", ""), (index, "", "g", "")], &["f{}", "g{}"]).await;
    }
    check(&[(Some(0), "", "f", open), (Some(1), "", "f", open), (Some(0), "", "", one), (Some(1), "", "", two)], &both)
        .await;
}

#[tokio::test]
async fn an_index_that_drifts_neither_splits_a_call_nor_joins_two() {
    let open = r#"{"n":"#;
    let both = [r#"f{"n":1}"#, r#"f{"n":2}"#];
    // It counts up with every fragment, which may repeat the id, or the name too.
    for (a, b, name) in [("", "", ""), ("a", "b", ""), ("a", "b", "f")] {
        let first = [(Some(0), "a", "f", ""), (Some(1), a, name, open), (Some(2), a, name, "1}")];
        let second = [(Some(3), "b", "f", open), (Some(4), b, name, "2}")];
        check(&[&first[..], &second].concat(), &both).await;
    }
    // A second call opens under the first one's index, or goes on under it.
    for (opening, rest) in [(0, 1), (1, 0)] {
        let first = (Some(0), "a", "f", r#"{"n":1}"#);
        check(&[first, (Some(opening), "b", "f", ""), (Some(rest), "", "", open), (Some(rest), "", "", "2}")], &both)
            .await;
    }
    // Both calls have one id, under one index or two.
    for index in [Some(0), Some(1)] {
        let first = [(Some(0), "call_0", "f", ""), (Some(0), "", "", r#"{"n":1}"#)];
        let second = [(index, "call_0", "f", ""), (index, "", "", r#"{"n":2}"#)];
        check(&[first, second].concat(), &both).await;
    }
}

#[tokio::test]
async fn a_call_that_is_sent_again_under_its_id_runs_once() {
    let call = |id, arguments| (Some(0), id, "f", arguments);
    let streamed = [call("a", ""), (Some(0), "", "", "{}")];
    check(&[&streamed[..], &[call("a", "{ }")]].concat(), &["f{}"]).await;
    check(&[streamed, streamed].concat(), &["f{}"]).await;
    // The model may well ask for the same twice.
    check(&[call("a", "{}"), call("b", "{}")], &["f{}", "f{}"]).await;
    check(&[call("a", "{}"), call("a", r#"{"n":1}"#), call("a", "{}")], &["f{}", r#"f{"n":1}"#, "f{}"]).await;
}

#[tokio::test]
async fn an_id_that_every_reply_has_goes_back_as_one_for_each_call() {
    let call = json!({"tool_calls": [{"index": 0, "id": "call_0", "function": {"name": "shell", "arguments": "{}"}}]});
    let server = ModelServer::respond(move |_| chat([call.clone()]));
    let model = model(Protocol::Chat, &server);
    let mut messages = vec![user("Go.")];
    for _ in 0..4 {
        let reply = ask(&model, &messages).await.unwrap();
        record(&mut messages, &reply);
    }
    let last = server.request(3);
    let ids: Vec<_> = last.results().iter().map(|result| result.call_id.as_str()).collect();
    assert_eq!(ids, ["call_0", "call_1", "call_2"]);
    assert!(last.extends(&server.request(2)));
}

#[tokio::test]
async fn content_may_be_a_list_of_parts() {
    let thinking = json!({"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]});
    let server = ModelServer::start([chat([
        json!({"content": [thinking, {"type": "text", "text": "One"}]}),
        json!({"content": [{"type": "text", "text": ", two"}]}),
        json!({"content": "."}),
    ])]);
    let reply = ask(&model(Protocol::Chat, &server), &[user("Go.")]).await.unwrap();
    assert_eq!(reply.text, "One, two.");
    assert_eq!(reply.reasoning, "Hm.");
}

/// The assistant message that goes back after `first`, which `from` is asked for and `to` is shown.
async fn echoed(from: &str, to: &str, first: Scripted) -> (Reply, Value) {
    let server = ModelServer::start([first, Scripted::text("Done.")]);
    let mut messages = vec![user("Go.")];
    let reply = ask(&with_key(&config(from, &server)), &messages).await.unwrap();
    record(&mut messages, &reply);
    ask(&with_key(&config(to, &server)), &messages).await.unwrap();
    (reply, server.request(1).body["messages"][2].clone())
}

#[tokio::test]
async fn gemini_gets_its_signature_back_or_a_stand_in() {
    let signed = json!({"google": {"thought_signature": "c2ln"}});
    let first = chat([
        json!({"tool_calls": [{"id": "a", "function": {"name": "shell", "arguments": "{}"}}]}),
        json!({"tool_calls": [{"extra_content": signed}]}),
    ]);
    let (_, own) = echoed("gemini/a", "gemini/a", first.clone()).await;
    assert_eq!(own["tool_calls"][0]["extra_content"], signed);
    let (_, foreign) = echoed("gemini/a", "gemini/b", first).await;
    assert_eq!(
        foreign["tool_calls"][0]["extra_content"]["google"]["thought_signature"],
        "skip_thought_signature_validator"
    );
}

#[tokio::test]
async fn deepseek_gets_reasoning_with_every_call_even_where_there_was_none() {
    let (_, message) = echoed("deepseek/a", "deepseek/a", Scripted::shell("ls").reasoning("Hm.")).await;
    assert_eq!(message["reasoning_content"], "Hm.");
    let (_, message) = echoed("deepseek/a", "deepseek/a", Scripted::shell("ls")).await;
    assert_eq!(message["reasoning_content"], " ");
}

#[tokio::test]
async fn openrouter_gets_its_details_back_and_states_the_cost() {
    let detail =
        |text: &str| json!({"reasoning": text, "reasoning_details": [{"type": "reasoning.text", "text": text}]});
    let encrypted = json!({"type": "reasoning.encrypted", "data": "AAAA"});
    let last = json!({"reasoning_details": [{"type": "reasoning.text", "signature": "c2ln"}, encrypted]});
    let first = chat([detail("a"), detail("b"), last, json!({"tool_calls": [{"function": {"name": "shell"}}]})]);
    let (reply, message) = echoed("openrouter/x/y", "openrouter/x/y", first).await;
    assert_eq!(
        message["reasoning_details"],
        json!([{"type": "reasoning.text", "text": "ab", "signature": "c2ln"}, encrypted])
    );
    assert_eq!((reply.reasoning.as_str(), reply.cost_micros), ("ab", Some(12_500)));
}

#[tokio::test]
async fn anthropics_rarer_endings_run_no_call() {
    for (reason, expected) in [
        ("refusal", Ok((StopReason::Refused, 0))),
        ("model_context_window_exceeded", Err(FailureClass::Overflow)),
        ("schema_enforcement_failed", Err(FailureClass::Transient)),
        ("a_reason_yet_to_come", Ok((StopReason::Unknown, 0))),
    ] {
        let server = ModelServer::start([stream([
            json!({"type": "content_block_start", "index": 0, "content_block": {"type": "novelty"}}),
            json!({"type": "content_block_start", "index": 1, "content_block": {"type": "tool_use", "name": "shell"}}),
            json!({"type": "message_delta", "delta": {"stop_reason": reason}}),
            json!({"type": "message_stop"}),
        ])]);
        let outcome = ask(&model(Protocol::Messages, &server), &[user("Go.")]).await;
        assert_eq!(outcome.map(|reply| (reply.stop, reply.calls.len())).map_err(|failure| failure.class), expected);
    }
}

#[tokio::test]
async fn responses_keeps_the_phase_and_leaves_out_reasoning_that_is_not_encrypted() {
    let done = |item: Value| json!({"type": "response.output_item.done", "item": item});
    let first = stream([
        done(json!({"type": "reasoning", "id": "rs_1", "summary": []})),
        done(json!({"type": "message", "id": "msg_1", "phase": "commentary", "content": [{"text": "Hi."}]})),
        json!({"type": "response.completed", "response": {}}),
    ]);
    let server = ModelServer::start([first, Scripted::text("Done.")]);
    let model = model(Protocol::Responses, &server);
    let mut messages = vec![user("Go.")];
    let reply = ask(&model, &messages).await.unwrap();
    record(&mut messages, &reply);
    ask(&model, &messages).await.unwrap();
    let request = server.request(1);
    assert_eq!(request.body["input"][1]["phase"], "commentary");
    assert!(!request.text.contains("rs_1") && !request.text.contains("msg_1"));
}

#[tokio::test]
async fn settings_are_said_in_each_providers_words() {
    for (name, pointer, expected) in [
        ("anthropic/claude-opus-5-5", "/output_config/effort", json!("high")),
        ("anthropic/claude-opus-5-5", "/thinking/type", json!("adaptive")),
        ("anthropic/claude-haiku-4-5", "/thinking/budget_tokens", json!(4000)),
        ("anthropic/claude-haiku-4-5", "/cache_control/type", json!("ephemeral")),
        ("openai/gpt-6-sol", "/reasoning/effort", json!("high")),
        ("openai/gpt-6-sol", "/max_output_tokens", json!(8000)),
        ("openai/gpt-6-sol", "/store", json!(false)),
        ("openrouter/x/y", "/reasoning/effort", json!("high")),
        ("openrouter/x/y", "/model", json!("x/y")),
        ("ollama/x", "/reasoning_effort", json!("high")),
        ("ollama/x", "/max_tokens", json!(8000)),
    ] {
        let server = ModelServer::start([Scripted::text("Hi.")]);
        let config = ModelConfig {
            reasoning_effort: Some(Effort::High),
            max_output_tokens: Some(8000),
            ..config(name, &server)
        };
        ask(&with_key(&config), &[user("Go.")]).await.unwrap();
        assert_eq!(server.request(0).body.pointer(pointer), Some(&expected), "{name} {pointer}");
    }
    for protocol in Protocol::ALL {
        let server = ModelServer::start([Scripted::text("Hi.")]);
        let config = ModelConfig { temperature: Some(0.5), ..config(protocol.model(), &server) };
        ask(&with_key(&config), &[user("Go.")]).await.unwrap();
        assert_eq!(server.request(0).body["temperature"], 0.5);
    }
}
