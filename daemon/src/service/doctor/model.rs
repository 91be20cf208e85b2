//! The key, the model and its server, tried with a small request.

use std::sync::Arc;
use std::time::Duration;

use grinta_engine::conversation::FailureClass;
use grinta_models::{Examination, KeySource, Model};
use runner_core::Supervisor;

use super::{Check, Subject};
use crate::config::Config;
use crate::processes::KeyCommandRunner;
use crate::setup;

/// The check fails after this long. A local server may have to load the model first.
const PATIENCE: Duration = Duration::from_secs(60);
/// A smaller window gets a warning: the system prompt and the tools leave little of it for the work.
const ROOMY_WINDOW_TOKENS: u64 = 16_000;

pub(super) async fn check(config: &Config, subject: &Subject, supervisor: &Supervisor) -> Vec<Check> {
    let own_config = config.clone();
    let model = subject.look(move |Subject { workspace, environment, options }| {
        let prepared = setup::prepare(&workspace.to_string_lossy(), environment.clone(), options, false)?;
        setup::model(&own_config, &prepared.spec.settings, workspace, &prepared.environment)
    });
    let model = match model.await {
        Ok(model) => model,
        Err(error) => return vec![Check::from_error("model", error)],
    };
    let model = model.with_key_runner(Arc::new(KeyCommandRunner::standalone(supervisor, subject.environment.clone())));

    let key = match model.key_source() {
        Some(KeySource::Variable(name)) => format!("{name} is set"),
        Some(KeySource::Command(_)) => "the provider's `key_command` gives it".to_owned(),
        None => "none is set, and the provider needs none".to_owned(),
    };
    let mut checks = vec![Check::ok("key", key)];
    match examine(&model).await {
        Ok(found) => {
            checks.push(answers(&model, &found));
            checks.extend(tools(&found));
            checks.extend(window(config, &found));
        }
        Err(failed) => checks.push(failed),
    }

    // A server may quote a secret header that it refuses.
    let masker = grinta_policy::Masker::new(config.secrets());
    for check in &mut checks {
        check.detail = masker.mask(&check.detail).into_owned();
    }
    checks
}

/// Tries the model. If it does not answer, the error is the check that says why.
async fn examine(model: &Model) -> Result<Examination, Check> {
    let Ok(outcome) = tokio::time::timeout(PATIENCE, model.examine()).await else {
        let detail = format!("{} sent nothing for {} s", model.name(), PATIENCE.as_secs());
        return Err(Check::failed("model", detail, "check the server's own log, and the base URL"));
    };
    outcome.map_err(|failure| {
        if failure.class == FailureClass::RateLimited {
            return Check::warning("model", failure.message, "a session would wait and try again");
        }
        let fix = failure.hint.as_deref().unwrap_or("try again, or look at the provider's status");
        Check::failed("model", &failure.message, fix)
    })
}

fn answers(model: &Model, found: &Examination) -> Check {
    let name = model.name();
    if model.is_recording() {
        return Check::ok("model", format!("{name} is a recording that can be played"));
    }
    let window = found.window.unwrap_or(model.context_tokens());
    let working = model.working_tokens();
    // The window of a server that its user runs is whatever that was started with.
    let is_assumed = found.window.is_none() && found.raise_window.is_some();
    let mut context = format!("{}{window} tokens", if is_assumed { "taken to be " } else { "" });
    if working < window {
        context += &format!(", of which a session starts by using {working}");
    }
    let price = if model.has_price() { "known" } else { "unknown" };
    Check::ok("model", format!("{name} answers; its context is {context}, and its price is {price}"))
}

fn tools(found: &Examination) -> Option<Check> {
    let detail = "the server's chat template leaves the tools out, so the model could only pretend to work";
    let fix = "use a model that can call tools, with a template for them (llama.cpp: --jinja, or --chat-template-file)";
    found.drops_tools.then(|| Check::failed("tools", detail, fix))
}

/// Warns of a self-hosted server whose window is small, or may be.
fn window(config: &Config, found: &Examination) -> Option<Check> {
    let detail = match found.window {
        Some(tokens) if tokens < ROOMY_WINDOW_TOKENS => {
            format!("the server's window is only {tokens} tokens, and the system prompt and the tools take thousands")
        }
        None if found.truncates_silently && config.model.context_tokens.is_none() => {
            "the server silently drops what does not fit, and its window may be only 4,096 tokens".to_owned()
        }
        Some(_) | None => return None,
    };
    Some(Check::warning("context", detail, found.raise_window?))
}
