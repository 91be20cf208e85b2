//! Servers that refuse a conversation, and the forms of it that they accept.

use grinta_engine::conversation::{FailureClass, Repair};
use grinta_harness::model::{Quirk, Reply as Scripted};
use serde_json::Value;

use super::*;

fn calling_server() -> ModelServer {
    ModelServer::respond(|_| Scripted::shell("ls").reasoning("Hm."))
}

fn answer(text: &str) -> Message {
    Message::Assistant(Reply { text: text.into(), ..Reply::default() }.into())
}

/// Gives a task, and one step of `model` on it.
async fn one_step(model: &Model) -> Vec<Message> {
    let mut messages = vec![user("Go.")];
    let reply = ask(model, &messages).await.unwrap();
    record(&mut messages, &reply);
    messages
}

#[track_caller]
fn assert_points_to(outcome: Result<Reply, ModelFailure>, repair: Repair) {
    let failure = outcome.unwrap_err();
    assert_eq!((failure.class, failure.repair), (FailureClass::Rejected, Some(repair)), "{}", failure.message);
}

#[tokio::test]
async fn reasoning_that_has_gone_stale_can_be_left_out() {
    for protocol in Protocol::ALL {
        let server = calling_server();
        let model = model(protocol, &server);
        let messages = one_step(&model).await;
        server.imitate(Quirk::StaleReasoning);
        assert_points_to(ask(&model, &messages).await, Repair::WithoutReasoning);
        ask(&model.with_repairs(&[Repair::WithoutReasoning]), &messages).await.unwrap();
        assert!(!server.request(2).text.contains("item_0"), "an item's id ties it to its reasoning");
    }
}

#[tokio::test]
async fn any_history_can_be_made_to_alternate_and_still_only_grows() {
    for protocol in Protocol::ALL {
        let server = ModelServer::respond(|_| Scripted::shell("ls"));
        let plain = model(protocol, &server);
        let step = one_step(&plain).await.split_off(1);
        server.imitate(Quirk::AlternatingRoles);
        assert_points_to(ask(&plain, &[user("A task."), user("A summary.")]).await, Repair::AlternatingRoles);

        let repaired = plain.with_repairs(&[Repair::AlternatingRoles]);
        let mut messages = Vec::new();
        for added in [
            vec![user("A task."), user("A summary.")],
            step.clone(),
            vec![user("A queued message.")],
            vec![answer(""), user("An interrupt.")],
            [vec![answer("Paused."), answer("Done.")], step].concat(),
        ] {
            messages.extend(added);
            ask(&repaired, &messages).await.unwrap();
        }
        assert!(server.requests()[2..].windows(2).all(|pair| pair[1].extends(&pair[0])));
    }
}

#[tokio::test]
async fn mistral_is_given_alternating_roles_from_the_start() {
    let server = ModelServer::respond(|_| Scripted::shell("ls"));
    server.imitate(Quirk::AlternatingRoles);
    server.imitate(Quirk::UnknownField("stream_options"));
    let model = with_key(&config("mistral/x", &server));
    let mut messages = one_step(&model).await;
    messages.push(user("Also this."));
    ask(&model, &messages).await.unwrap();
    assert_eq!(server.request_count(), 2);
}

#[tokio::test]
async fn a_reply_that_lost_its_reasoning_content_is_given_some() {
    for (name, requests) in [("deepseek/x", 3), ("moonshot/x", 3), ("compatible/kimi", 4)] {
        let server = calling_server();
        server.imitate(Quirk::ReasoningContent);
        let model = with_key(&config(name, &server));
        let mut messages = one_step(&model).await;
        let Message::Assistant(reply) = &mut messages[1] else { unreachable!() };
        assert!(Arc::make_mut(reply).raw.take().unwrap().portable, "a compaction may keep it");

        messages.extend([answer("Done."), user("More.")]);
        ask(&model, &messages).await.unwrap();
        ask(&model, &messages).await.unwrap();
        assert_eq!(server.request_count(), requests, "{name} is refused at most once");
    }
}

#[tokio::test]
async fn a_field_that_the_server_names_is_given_up_once() {
    for (name, field, refusals) in [
        ("compatible/x", "stream_options", 1),
        ("anthropic/x", "eager_input_streaming", 1),
        ("anthropic/x", "ttl", 1),
        ("anthropic/x", "cache_control", 2),
        ("openrouter/anthropic/x", "cache_control", 1),
    ] {
        let server = calling_server();
        server.imitate(Quirk::UnknownField(field));
        let model = with_key(&config(name, &server));
        ask(&model, &one_step(&model).await).await.unwrap();
        assert_eq!(server.request_count(), refusals + 2, "{field}");
    }

    let server = ModelServer::start([Scripted::refusal(400, "A little too odd.")]);
    ask(&model(Protocol::Messages, &server), &[user("Go.")]).await.unwrap_err();
    assert_eq!(server.request_count(), 1, "`little` does not name `ttl`");

    let renamed = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.";
    let server = ModelServer::respond(|_| Scripted::refusal(400, renamed));
    let model = with_key(&ModelConfig { max_output_tokens: Some(99), ..config("compatible/x", &server) });
    assert!(ask(&model, &[user("Go.")]).await.unwrap_err().message.contains(renamed));
    assert_eq!(server.request_count(), 2, "a refusal that goes on is not argued with");
    assert_eq!(server.request(1).body["max_completion_tokens"], 99);
}

async fn offer(model: &Model, parameters: Value) -> Result<Reply, ModelFailure> {
    let tool = ToolSpec { name: "mcp__a__b".into(), description: String::new(), parameters };
    model.complete("", &[tool], &[user("Go.")], |_| {}).await
}

#[tokio::test]
async fn a_schema_that_providers_are_known_to_refuse_is_mended() {
    let nested = json!({"anyOf": [{"type": "array"}, {"type": "array", "items": {"type": "array"}}]});
    for protocol in Protocol::ALL {
        let server = calling_server();
        server.imitate(Quirk::ArrayItems);
        let model = model(protocol, &server);
        offer(&model, json!({"type": "object", "properties": {"type": {"type": "array"}, "b": nested}})).await.unwrap();
        offer(&model, json!({"oneOf": [{"properties": {"left": {}}}, {"properties": {"right": {}}}]})).await.unwrap();
        offer(&model, Value::Null).await.unwrap();
        assert!(server.request(1).text.contains(r#""properties":{"left":{},"right":{}}"#));
    }
}

#[tokio::test]
async fn a_plain_schema_keeps_what_a_model_needs_and_ends_even_if_it_is_recursive() {
    let schema = json!({
        "$schema": "x", "type": "object", "additionalProperties": false, "required": ["size", "gone"],
        "properties": {
            "size": {"description": "How large.", "anyOf": [{"type": "null"}, {"type": "integer", "minimum": 1}]},
            "tags": {"type": ["array", "null"], "items": {"$ref": "#/$defs/tag"}},
        },
        "$defs": {"tag": {"enum": ["a", "b"]}},
    });
    let expected = json!({
        "type": "object", "required": ["size"],
        "properties": {
            "size": {"type": "integer", "description": "How large."},
            "tags": {"type": "array", "items": {"type": "string", "enum": ["a", "b"]}},
        },
    });
    let branches: serde_json::Map<_, _> = (0..20).map(|branch| (format!("p{branch}"), json!({"$ref": "#"}))).collect();
    for protocol in Protocol::ALL {
        let server = calling_server();
        server.imitate(Quirk::PlainSchemas);
        let model = model(protocol, &server);
        assert_points_to(offer(&model, schema.clone()).await, Repair::PlainSchemas);

        let repaired = model.with_repairs(&[Repair::PlainSchemas]);
        offer(&repaired, schema.clone()).await.unwrap();
        let tool = &server.request(1).body["tools"][0];
        assert!([&tool["input_schema"], &tool["parameters"], &tool["function"]["parameters"]].contains(&&expected));
        offer(&repaired, json!({"properties": branches})).await.unwrap();
        assert!(server.request(2).text.len() < 100_000);
    }
}
