//! Settings are fitted to what the catalogue says of a model.

use grinta_harness::model::Reply as Scripted;
use serde_json::Value;

use super::*;
use crate::Effort;

/// Gives the body of the request that `name` is sent under the config that `change` makes.
async fn sent(name: &str, change: impl FnOnce(&mut ModelConfig)) -> Value {
    let server = ModelServer::start([Scripted::text("Hi.")]);
    let mut config = config(name, &server);
    change(&mut config);
    ask(&with_key(&config), &[user("Go.")]).await.unwrap();
    server.request(0).body.clone()
}

#[tokio::test]
async fn an_effort_that_the_model_lacks_becomes_the_nearest_that_it_has() {
    for (name, effort, pointer, expected) in [
        ("openai/gpt-5.5", Effort::Max, "/reasoning/effort", json!("xhigh")),
        ("openai/gpt-5.5", Effort::Minimal, "/reasoning/effort", json!("low")),
        ("openai/gpt-5.5", Effort::None, "/reasoning/effort", json!("none")),
        ("openai/gpt-6.2-sol", Effort::None, "/reasoning/effort", json!("low")),
        ("openai/gpt-4.1", Effort::High, "/reasoning", Value::Null),
        ("openai/unlisted", Effort::Max, "/reasoning/effort", json!("max")),
        ("anthropic/claude-opus-4-6", Effort::XHigh, "/output_config/effort", json!("high")),
        ("anthropic/claude-opus-5-5", Effort::None, "/thinking/type", json!("adaptive")),
        ("anthropic/claude-haiku-5-5", Effort::None, "/thinking/type", json!("disabled")),
        ("moonshot/kimi-k3", Effort::Medium, "/reasoning_effort", json!("low")),
        ("openrouter/openai/gpt-5.5", Effort::Max, "/reasoning/effort", json!("xhigh")),
    ] {
        let body = sent(name, |config| config.reasoning_effort = Some(effort)).await;
        assert_eq!(body.pointer(pointer).unwrap_or(&Value::Null), &expected, "{name} at {effort:?}");
    }
}

#[tokio::test]
async fn a_limit_on_the_reply_is_cut_to_the_models_own() {
    for (name, field, expected) in [
        ("anthropic/claude-haiku-4-5", "max_tokens", 64_000),
        ("openai/gpt-5.5", "max_output_tokens", 128_000),
        ("cerebras/gpt-oss-120b", "max_tokens", 32_768),
        ("compatible/x", "max_tokens", 500_000),
    ] {
        assert_eq!(sent(name, |config| config.max_output_tokens = Some(500_000)).await[field], expected, "{name}");
    }

    let no_room_to_think = |config: &mut ModelConfig| {
        config.max_output_tokens = Some(1000);
        config.reasoning_effort = Some(Effort::High);
    };
    assert_eq!(sent("anthropic/claude-haiku-4-5", no_room_to_think).await["thinking"], Value::Null);
}

#[test]
fn a_session_works_below_the_higher_price_unless_a_window_is_configured() {
    let server = ModelServer::start([]);
    for (name, context_tokens, whole, working) in [
        ("openai/gpt-6.2-sol", None, 922_000, 272_000),
        ("openrouter/openai/gpt-6.2-sol", None, 922_000, 272_000),
        ("openai/gpt-6.2-sol", Some(900_000), 900_000, 900_000),
        ("anthropic/claude-opus-5-5", None, 1_000_000, 1_000_000),
    ] {
        let model = with_key(&ModelConfig { context_tokens, ..config(name, &server) });
        assert_eq!((model.context_tokens(), model.working_tokens()), (whole, working), "{name}");
    }
}
