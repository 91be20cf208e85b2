//! From a config and an environment to a model, or to an error that says what to do.

use grinta_harness::model::Reply as Scripted;
use url::Url;

use super::*;
use crate::Price;
use crate::client::Route;

fn named(name: &str) -> ModelConfig {
    ModelConfig { name: Some(name.to_owned()), ..ModelConfig::default() }
}

#[track_caller]
fn check(config: ModelConfig, variables: &[(&str, &str)], expected: &str) {
    let SetupError { message, hint } = set_up(&config, variables).unwrap_err();
    assert!(format!("{message}; {hint}").contains(expected), "{message}; {hint}");
}

#[test]
fn a_model_that_cannot_work_is_refused_with_the_cause() {
    check(ModelConfig::default(), &[("OPENAI_API_KEY", " ")], "no API key is set; pass `--model");
    check(named("gpt-6"), &[], "lacks a provider or a name; write PROVIDER/NAME");
    check(named("antropic/x"), &[], "no provider called \"antropic\"");
    check(named("anthropic/x"), &[], "set ANTHROPIC_API_KEY");
    check(named("openai/x"), &[("OPENAI_API_KEY", "a\nb")], "OPENAI_API_KEY holds a space");
    check(named("compatible/x"), &[], "needs a base URL");
    check(ModelConfig { base_url: Some("localhost:8080".into()), ..named("vllm/x") }, &[], "not an http or https URL");
    check(
        ModelConfig { stall_timeout_seconds: Some(f64::NAN), ..named("vllm/x") },
        &[],
        "`model.stall_timeout_seconds`",
    );
    check(ModelConfig { context_tokens: Some(8), ..named("vllm/x") }, &[], "at least 1024");
    let keyed = |variable| [("OPENAI_API_KEY", KEY), variable];
    check(named("openai/x"), &keyed(("SSL_CERT_FILE", "/nonexistent")), "cannot read SSL_CERT_FILE");
    check(named("openai/x"), &keyed(("ALL_PROXY", "socks5://127.0.0.1")), "ALL_PROXY is not the URL of an HTTP proxy");
}

#[test]
fn a_price_that_is_no_amount_is_refused_by_its_key_and_value() {
    let fair = Price { input: 1.0, output: 2.0, cache_read: None, cache_write: None };
    for (bad, shown) in [(f64::INFINITY, "inf"), (f64::NAN, "NaN"), (-1.0, "-1.0"), (1e300, "1e300")] {
        for (key, price) in [
            ("input", Price { input: bad, ..fair }),
            ("output", Price { output: bad, ..fair }),
            ("cache_read", Price { cache_read: Some(bad), ..fair }),
            ("cache_write", Price { cache_write: Some(bad), ..fair }),
        ] {
            let config = ModelConfig { price: Some(price), ..named("vllm/x") };
            check(config.clone(), &[], &format!("`model.price.{key}` must be between 0 and 1000000 US dollars"));
            check(config, &[], &format!("and is {shown};"));
        }
    }
}

#[test]
fn only_the_models_that_were_trained_on_patches_are_said_to_be() {
    let uses_patches = |id: &str| set_up(&named(&format!("vllm/{id}")), &[]).unwrap().uses_apply_patch();
    for id in ["gpt-5", "gpt-5.4-mini", "openai/gpt-6.2-sol", "codex-mini-latest"] {
        assert!(uses_patches(id), "{id}");
    }
    for id in ["gpt-4.1", "gpt-4o", "gpt-35-turbo", "openai/gpt-oss-120b", "claude-opus-5-5", "mock"] {
        assert!(!uses_patches(id), "{id}");
    }
}

#[test]
fn each_key_chooses_a_model_with_a_known_price() {
    let hosted = [
        "anthropic",
        "openai",
        "gemini",
        "deepseek",
        "openrouter",
        "groq",
        "mistral",
        "xai",
        "moonshot",
        "zai",
        "together",
        "fireworks",
        "cerebras",
    ];
    let keys = hosted.map(|provider| (crate::key_variable(provider).unwrap(), KEY));
    let config = ModelConfig { base_url: Some("http://127.0.0.1/v1".into()), ..ModelConfig::default() };
    for (first, provider) in hosted.iter().enumerate() {
        let model = set_up(&config, &keys[first..]).unwrap();
        assert!(model.name().starts_with(provider) && model.has_price(), "{model:?}");
    }
}

#[tokio::test]
async fn urls_and_keys_work_as_people_paste_them() {
    let server = ModelServer::respond(|_| Scripted::text("Hi.")).require_key(KEY);
    let padded = format!(" {KEY}\r\n");
    for (name, variable, path) in [
        ("anthropic/x", "ANTHROPIC_API_KEY", ""),
        ("anthropic/x", "ANTHROPIC_AUTH_TOKEN", "/v1/"),
        ("openai/x", "OPENAI_API_KEY", "/v1/responses"),
        ("openai/x", "OPENAI_API_KEY", "/v1?api-version=1"),
    ] {
        let url = format!("{}{path}", server.origin());
        let variables = [(variable, padded.as_str()), ("ANTHROPIC_BASE_URL", &url), ("OPENAI_BASE_URL", &url)];
        ask(&set_up(&named(name), &variables).unwrap(), &[user("Go.")]).await.unwrap();
    }
    assert_eq!(server.request(0).header("x-api-key"), Some(KEY));
    assert_eq!(server.request(1).header("x-api-key"), None);
    assert_eq!(server.request(3).target, "/v1/responses?api-version=1");
}

#[test]
fn the_proxy_is_the_sessions_and_is_not_used_for_loopback() {
    let lookup = |name: &str| ["HTTPS_PROXY", "all_proxy"].contains(&name).then(|| "http://127.0.0.1".to_owned());
    let route = |url: &str| Route::to(&Url::parse(url).unwrap(), &lookup);
    let proxy = |url: &str| route(url).proxy.map(|(variable, _)| variable);
    assert_eq!(proxy("https://models.invalid"), Some("HTTPS_PROXY"));
    assert_eq!(proxy("http://models.invalid"), Some("all_proxy"));
    assert_eq!([proxy("http://localhost:1"), proxy("http://127.0.0.1"), proxy("https://[::1]")], [None; 3]);
    assert!(route("https://models.invalid").tls && !route("http://models.invalid").tls);
}

#[tokio::test]
async fn a_request_goes_through_the_proxy_unless_its_host_is_excepted() {
    for (no_proxy, expected) in [(None, (1, 0)), (Some("127.0.0.1".to_owned()), (0, 1))] {
        let proxy = ModelServer::start([]);
        let server = ModelServer::start([]);
        let route = Route { proxy: Some(("HTTP_PROXY", proxy.origin())), no_proxy, ..Route::default() };
        route.client().unwrap().post(format!("{}/responses", server.url())).send().await.unwrap();
        assert_eq!((proxy.request_count(), server.request_count()), expected);
    }
}
