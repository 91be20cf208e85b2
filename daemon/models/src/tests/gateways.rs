//! Providers that the config describes.

use std::pin::Pin;
use std::sync::Mutex;

use grinta_engine::conversation::FailureClass;
use grinta_harness::model::Reply as Scripted;
use serde_json::Value;

use super::*;
use crate::KeyRunner;

fn gateway(name: &str, table: Value, variables: &[(&str, &str)]) -> Result<Model, SetupError> {
    let provider = grinta_engine::ModelName::new(name).provider().to_owned();
    let providers = [(provider, serde_json::from_value(table).unwrap())].into();
    let config = ModelConfig { name: Some(name.to_owned()), ..ModelConfig::default() };
    let lookup = |name: &str| variables.iter().find(|(each, _)| *each == name).map(|(_, value)| value.to_string());
    Model::with_providers(&config, &providers, Path::new("/nonexistent"), &lookup)
}

fn answering_server() -> ModelServer {
    ModelServer::respond(|_| Scripted::text("Hi."))
}

/// Gives these outcomes in turn, as a key's command would.
struct Printing(Mutex<Vec<Result<&'static str, &'static str>>>);

impl KeyRunner for Printing {
    fn run<'a>(&'a self, argv: &'a [String]) -> Pin<Box<dyn Future<Output = Result<String, String>> + Send + 'a>> {
        assert_eq!(argv, ["token", "--print"]);
        let outcome = self.0.lock().unwrap().remove(0);
        Box::pin(async move { outcome.map(str::to_owned).map_err(str::to_owned) })
    }
}

fn with_command(server: &ModelServer, outcomes: &[Result<&'static str, &'static str>]) -> Model {
    let table = json!({"base_url": server.url(), "key_command": ["token", "--print"]});
    gateway("corp/x", table, &[]).unwrap().with_key_runner(Arc::new(Printing(outcomes.to_vec().into())))
}

#[tokio::test]
async fn a_gateway_gets_its_headers_fields_and_key_on_each_protocol() {
    for (word, protocol) in ["chat", "messages", "responses"].into_iter().zip(Protocol::ALL) {
        let server = answering_server().require_key(KEY);
        let table = json!({
            "protocol": word, "base_url": server.url(), "key_variable": "CORP",
            "headers": {"X-Team": "${TEAM}-nightly"}, "body": {"metadata": {"user_id": "u"}, "stream_options": {"x": 1}},
        });
        let variables = [("CORP", KEY), ("TEAM", "red"), ("GRINTA_API_KEY", "another's")];
        ask(&gateway("corp/a/b", table, &variables).unwrap(), &[user("Go.")]).await.unwrap();

        let request = server.request(0);
        assert_eq!(
            (request.protocol, request.model(), request.header("x-team")),
            (protocol, "a/b", Some("red-nightly"))
        );
        assert_eq!(request.body["metadata"]["user_id"], "u");
        assert!(protocol != Protocol::Chat || request.body["stream_options"] == json!({"include_usage": true, "x": 1}));
    }
}

#[tokio::test]
async fn azure_gets_its_own_header_and_query_and_its_model_is_known() {
    let server = answering_server();
    let base_url = format!("{}/openai/deployments/main?api-version=2026-01-01", server.origin());
    let table = json!({"base_url": base_url, "key_variable": "AZURE", "key_header": "api-key"});
    let model = gateway("azure/gpt-6.2-sol", table, &[("AZURE", KEY)]).unwrap();
    ask(&model, &[user("Go.")]).await.unwrap();

    let request = server.request(0);
    assert_eq!(request.target, "/openai/deployments/main/chat/completions?api-version=2026-01-01");
    assert_eq!((request.header("api-key"), request.header("authorization")), (Some(KEY), None));
    assert!(model.working_tokens() == 272_000 && !model.has_price());
}

#[tokio::test]
async fn a_gateway_for_messages_gets_the_older_version_and_a_mark_on_the_last_block() {
    let server = answering_server();
    let table = json!({"protocol": "messages", "base_url": format!("{}/anthropic", server.origin())});
    let model = gateway("bedrock/anthropic.claude-opus-5-5", table, &[("GRINTA_API_KEY", KEY)]).unwrap();
    let messages = [user("One."), user("Two.")];
    ask(&model, &messages[..1]).await.unwrap();
    ask(&model, &messages).await.unwrap();

    let request = server.request(1);
    assert_eq!((request.header("anthropic-version"), request.key()), (Some("2023-06-01"), None));
    let blocks = &request.body["messages"][0]["content"];
    assert!(request.body["cache_control"].is_null() && blocks[0]["cache_control"].is_null());
    assert_eq!(blocks[1]["cache_control"]["type"], "ephemeral");
}

#[tokio::test]
async fn a_table_adds_to_the_preset_of_its_name() {
    let server = answering_server().require_key(KEY);
    let table = json!({"base_url": server.url(), "headers": {"x-route": "eu"}});
    let model = gateway("openai/gpt-5.5", table, &[("OPENAI_API_KEY", KEY), ("OPENAI_PROJECT_ID", "p")]).unwrap();
    assert!(ask(&model, &[user("Go.")]).await.unwrap().cost_micros.is_some());
    let request = server.request(0);
    assert_eq!((request.header("x-route"), request.header("openai-project")), (Some("eu"), Some("p")));
}

#[tokio::test]
async fn a_keys_command_runs_once_and_again_when_the_key_expires() {
    let server = answering_server().require_key("first-token");
    let model = with_command(&server, &[Ok("first-token\n"), Ok("second-token"), Ok("stale-token")]);
    ask(&model, &[user("Go.")]).await.unwrap();
    ask(&model, &[user("Go.")]).await.unwrap();
    server.change_key("second-token");
    ask(&model, &[user("Go.")]).await.unwrap();
    assert_eq!(server.request_count(), 4);

    server.change_key("third-token");
    let failure = ask(&model, &[user("Go.")]).await.unwrap_err();
    assert!(failure.class == FailureClass::Final && !failure.message.contains("-token"), "{failure:?}");
    assert!(failure.hint.unwrap().contains("key_command"));
}

#[tokio::test]
async fn a_keys_command_that_gives_no_key_is_named_and_not_quoted() {
    let server = answering_server();
    let model = with_command(&server, &[Err("not logged in (exit 1)"), Ok("\n"), Ok("Token: hunter2")]);
    for (class, words) in [
        (FailureClass::Unreachable, "failed: not logged in (exit 1)"),
        (FailureClass::Final, "printed nothing"),
        (FailureClass::Final, "printed something other than one key"),
    ] {
        let failure = ask(&model, &[user("Go.")]).await.unwrap_err();
        assert_eq!((failure.class, failure.message), (class, format!("the provider's `key_command` {words}")));
    }
    assert_eq!(server.request_count(), 0);
}

#[test]
fn a_table_that_cannot_work_is_refused_by_its_key() {
    for (mut table, expected) in [
        (json!({"base_url": null}), "corp/ needs a base URL; set `base_url` under [providers.corp]"),
        (json!({"key_variable": "CORP"}), "there is no API key for corp; set CORP"),
        (json!({"key_command": " "}), "`providers.corp.key_command` is empty"),
        (json!({"key_header": "api key"}), "`providers.corp.key_header` is not the name of an HTTP header"),
        (json!({"headers": {"a": "${GONE}"}}), "`providers.corp.headers.a` needs GONE, which is not set"),
        (json!({"headers": {"a": "hunter2\r\nb: c"}}), "`providers.corp.headers.a` holds a line break"),
        (json!({"body": {"stream": false}}), "`providers.corp.body.stream` is a field that Grinta writes itself"),
    ] {
        table.as_object_mut().unwrap().entry("base_url").or_insert("http://127.0.0.1/v1".into());
        let SetupError { message, hint } = gateway("corp/x", table, &[]).unwrap_err();
        assert!(format!("{message}; {hint}").contains(expected) && !message.contains("hunter2"), "{message}; {hint}");
    }
}
