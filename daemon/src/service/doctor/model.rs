//! The key and the model, tried with one small request.

use std::time::Duration;

use grinta_engine::conversation::{FailureClass, Message};
use grinta_models::Model;

use super::{Check, Subject};
use crate::config::Config;
use crate::setup;

/// The check fails after this long. A local server may have to load the model first.
const PATIENCE: Duration = Duration::from_secs(60);

pub(super) async fn check(config: &Config, subject: &Subject) -> Vec<Check> {
    let own_config = config.clone();
    let model = subject.look(move |Subject { workspace, environment, options }| {
        let prepared = setup::prepare(&workspace.to_string_lossy(), environment.clone(), options, false)?;
        setup::model(&own_config, &prepared.spec.settings, workspace, &prepared.environment)
    });
    let model = match model.await {
        Ok(model) => model,
        Err(error) => return vec![Check::from_error("model", error)],
    };
    let key = model
        .key_variable()
        .map_or("none is set, and the provider needs none".to_owned(), |name| format!("{name} is set"));
    let mut checks = vec![Check::ok("key", key), answers(&model).await];
    if model.name().starts_with("ollama/") && config.model.context_tokens.is_none() {
        let detail = "Ollama silently drops what does not fit, and its window may be only 4,096 tokens";
        checks.push(Check::warning(
            "context",
            detail,
            "raise the model's num_ctx, and set `model.context_tokens` to match",
        ));
    }
    checks
}

async fn answers(model: &Model) -> Check {
    let name = model.name();
    let question = [Message::User("Reply with the word OK.".into())];
    // The first token is proof enough, and dropping the request keeps a talkative model cheap.
    let spoke = tokio::sync::Notify::new();
    let outcome = tokio::select! {
        reply = model.complete("", &[], &question, |_| spoke.notify_one()) => reply.map(drop),
        () = spoke.notified() => Ok(()),
        () = tokio::time::sleep(PATIENCE) => {
            let detail = format!("{name} sent nothing for {} s", PATIENCE.as_secs());
            return Check::failed("model", detail, "check the server's own log, and the base URL");
        }
    };
    match outcome {
        Ok(()) if model.is_recording() => Check::ok("model", format!("{name} is a recording that can be played")),
        Ok(()) => {
            let price = if model.has_price() { "known" } else { "unknown" };
            Check::ok(
                "model",
                format!("{name} answers; its context is {} tokens, and its price is {price}", model.context_tokens()),
            )
        }
        Err(failure) if failure.class == FailureClass::RateLimited => {
            Check::warning("model", failure.message, "a session would wait and try again")
        }
        Err(failure) => {
            let fix = failure.hint.as_deref().unwrap_or("try again, or look at the provider's status");
            Check::failed("model", &failure.message, fix)
        }
    }
}
