//! What requests cost, where servers count in their own ways or not at all.

use grinta_engine::conversation::Usage;
use grinta_harness::model::Reply as Scripted;
use serde_json::Value;

use super::deviations::stream;
use super::*;
use crate::{CacheLifetime, Price};

async fn counted(name: &str, usage: Value) -> Reply {
    let chunk = json!({"choices": [{"delta": {"content": "Hi."}, "finish_reason": "stop"}], "usage": usage});
    ask(&with_key(&config(name, &ModelServer::start([stream([chunk])]))), &[user("Go.")]).await.unwrap()
}

#[tokio::test]
async fn thinking_that_is_counted_only_in_the_total_is_output() {
    let usage = json!({"prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 5000});
    let reply = counted("gemini/gemini-3.5-flash", usage).await;
    assert_eq!((reply.usage.output, reply.cost_micros), (4000, Some(1500 + 36_000)));
}

#[tokio::test]
async fn cached_tokens_are_found_under_each_providers_name_for_them() {
    for field in ["prompt_cache_hit_tokens", "cached_tokens"] {
        let reply = counted("compatible/x", json!({"prompt_tokens": 100, "completion_tokens": 1, field: 90})).await;
        assert_eq!(reply.usage, Usage { input: 10, cache_read: 90, cache_write: 0, output: 1 });
    }
}

#[tokio::test]
async fn what_the_provider_bills_to_the_users_own_key_is_counted() {
    let upstream = json!({"upstream_inference_cost": 0.5});
    for (name, mut usage, expected) in [
        ("x/y", json!({"cost": 0, "is_byok": true, "cost_details": upstream}), Some(500_000)),
        ("x/y", json!({"cost": 0.025, "is_byok": true, "cost_details": upstream}), Some(525_000)),
        ("x/y", json!({"cost": 0.5, "is_byok": false, "cost_details": upstream}), Some(500_000)),
        ("x/y:free", json!({"cost": 0}), Some(0)),
        ("x/y", json!({"cost": 0, "is_byok": true}), None),
        ("anthropic/claude-haiku-4.5", json!({"cost": 0, "is_byok": true}), Some(105)),
    ] {
        usage["prompt_tokens"] = 100.into();
        usage["completion_tokens"] = 1.into();
        assert_eq!(counted(&format!("openrouter/{name}"), usage.clone()).await.cost_micros, expected, "{usage}");
    }
}

#[tokio::test]
async fn a_reply_that_the_server_did_not_count_is_charged_by_its_size() {
    let price = Some(Price { input: 1.0, output: 10.0, cache_read: None, cache_write: None });
    let choice = json!({"delta": {"content": "word".repeat(100)}, "finish_reason": "stop"});
    let server = ModelServer::start([stream([json!({"choices": [choice]})])]);
    let priced = with_key(&ModelConfig { price, ..config("compatible/x", &server) });
    let reply = ask(&priced, &[user(&"word".repeat(1000))]).await.unwrap();
    assert!((2000..2200).contains(&reply.cost_micros.unwrap()), "{reply:?}");
}

#[tokio::test]
async fn an_attempt_that_breaks_is_charged_and_one_that_is_refused_is_not() {
    let price = Some(Price { input: 1.0, output: 10.0, cache_read: None, cache_write: None });
    let task = [user(&"word ".repeat(800))];
    for protocol in Protocol::ALL {
        let broken = || Scripted::text("word ".repeat(160)).dropped();
        let server = ModelServer::start([broken(), Scripted::refusal(503, "Busy."), broken()]);
        let priced = with_key(&ModelConfig { price, ..config(protocol.model(), &server) });

        let ModelFailure { usage, cost_micros, .. } = ask(&priced, &task).await.unwrap_err();
        assert!((1000..1200).contains(&usage.input) && (100..120).contains(&usage.output), "{protocol:?}: {usage:?}");
        assert_eq!(cost_micros, Some(usage.input + 10 * usage.output));
        assert_eq!(ask(&priced, &task).await.unwrap_err().cost_micros, Some(0));
        assert_eq!(ask(&model(protocol, &server), &task).await.unwrap_err().cost_micros, None);
    }
}

#[tokio::test]
async fn an_attempt_that_breaks_in_unseen_reasoning_is_charged_for_its_prompt() {
    let created = json!({"type": "response.created", "response": {}});
    let reasoning = json!({"type": "response.output_item.added", "item": {"type": "reasoning"}});
    let server = ModelServer::start([stream([created.clone(), reasoning]), stream([created])]);
    let model = model(Protocol::Responses, &server);
    let task = [user(&"word ".repeat(800))];
    assert!(ask(&model, &task).await.unwrap_err().usage.input >= 1000);
    assert_eq!(ask(&model, &task).await.unwrap_err().usage.total(), 0);
}

#[tokio::test]
async fn the_cache_is_kept_for_an_hour_and_priced_so() {
    let usage = json!({"cache_creation_input_tokens": 1000, "cache_creation": {"ephemeral_1h_input_tokens": 600}});
    let server = ModelServer::respond(move |_| {
        stream([
            json!({"type": "message_start", "message": {"usage": usage}}),
            json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}),
            json!({"type": "message_stop"}),
        ])
    });
    let haiku = config("anthropic/claude-haiku-4-5", &server);
    assert_eq!(ask(&with_key(&haiku), &[user("Go.")]).await.unwrap().cost_micros, Some(600 * 2 + 500));
    for mark in ["/cache_control/ttl", "/system/0/cache_control/ttl"] {
        assert_eq!(server.request(0).body.pointer(mark), Some(&json!("1h")));
    }

    with_key(&haiku).complete("Summarize.", &[], &[user("A transcript.")], |_| {}).await.unwrap();
    let brief = ModelConfig { cache_lifetime: Some(CacheLifetime::FiveMinutes), ..haiku };
    ask(&with_key(&brief), &[user("Go.")]).await.unwrap();
    assert!(!server.request(1).text.contains("ttl") && !server.request(2).text.contains("ttl"));
}
