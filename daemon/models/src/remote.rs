//! One attempt at a reply from a server.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use grinta_engine::conversation::{FailureClass, Message, ModelFailure, Reply, ToolSpec};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, Response, StatusCode};
use tokio::time::{Instant, timeout, timeout_at};
use url::{Position, Url};

use crate::catalog::{self, Tariff};
use crate::client::Route;
use crate::config::Timeouts;
use crate::failure::{self, failure, root_cause};
use crate::provider::Provider;
use crate::stream::{OnDelta, Progress, Reader};
use crate::wire::{Body, Prompt, Protocol, Target, messages};
use crate::{Lookup, ModelConfig, SetupError};

/// The rest of an error's body is not read.
const ERROR_BODY_BYTES: usize = 64 * 1024;
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(10);
/// A connection is reused only if its body was read to the end. A server that keeps the body open
/// for longer after the last event costs this much, and its connection.
const BODY_END_TIMEOUT: Duration = Duration::from_millis(20);

pub(crate) struct Remote {
    pub target: Target,
    provider: &'static Provider,
    endpoint: Url,
    client: Client,
    proxy_variable: Option<&'static str>,
    /// The variable that held the key, and the key.
    key: Option<(&'static str, String)>,
    timeouts: Timeouts,
    tariff: Option<Tariff>,
    /// Set once Anthropic has refused a thinking block because something before it changed, as
    /// masking a secret or offering a new tool does. It is then asked to drop such blocks.
    unbound: AtomicBool,
    body: Mutex<Body>,
}

impl Remote {
    pub fn new(
        provider: &'static Provider,
        id: &str,
        config: &ModelConfig,
        lookup: Lookup,
    ) -> Result<Self, SetupError> {
        let name = format!("{}/{id}", provider.name);
        let listed = catalog::find(&name);
        let endpoint = provider.endpoint(config.base_url.as_deref(), lookup)?;
        let key = provider.key(lookup)?;
        let route = Route::to(&endpoint, lookup);
        Ok(Self {
            target: Target {
                name,
                provider: provider.name,
                id: id.to_owned(),
                context_tokens: (config.context_tokens)
                    .or(listed.map(|entry| entry.context_tokens))
                    .unwrap_or(provider.context_tokens),
                max_output_tokens: config.max_output_tokens,
                temperature: config.temperature,
                effort: config.reasoning_effort,
            },
            provider,
            endpoint,
            client: route.client()?,
            proxy_variable: route.proxy.map(|(variable, _)| variable),
            key,
            timeouts: config.timeouts(),
            tariff: config.price.map(Tariff::from).or(listed.map(|entry| entry.tariff)),
            unbound: AtomicBool::new(false),
            body: Mutex::default(),
        })
    }

    pub fn key_variable(&self) -> Option<&'static str> {
        self.key.as_ref().map(|(variable, _)| *variable)
    }

    pub fn has_price(&self) -> bool {
        // OpenRouter states the cost of each reply.
        self.tariff.is_some() || self.provider.name == "openrouter"
    }

    pub async fn complete(
        &self,
        system: &str,
        tools: &[ToolSpec],
        messages: &[Message],
        on_delta: OnDelta<'_>,
    ) -> Result<Reply, ModelFailure> {
        let unbound = self.unbound.load(Ordering::Relaxed);
        let prompt = Prompt { system, tools, messages, unbound };
        let mut outcome = self.attempt(prompt, on_delta).await;
        if !unbound && outcome.as_ref().is_err_and(messages::is_binding_error) {
            self.unbound.store(true, Ordering::Relaxed);
            outcome = self.attempt(Prompt { unbound: true, ..prompt }, on_delta).await;
        }
        outcome.map_err(|failure| self.without_key(failure))
    }

    async fn attempt(&self, prompt: Prompt<'_>, on_delta: OnDelta<'_>) -> Result<Reply, ModelFailure> {
        let mut patience = self.timeouts.first_token;
        let mut deadline = Instant::now() + patience;
        let sent = timeout_at(deadline, self.send(prompt)).await;
        let mut response = sent.map_err(|_| stalled(patience))??;
        if !response.status().is_success() {
            return Err(self.refusal(response).await);
        }
        let mut reader = Reader::new(self.provider.protocol);
        loop {
            let chunk = timeout_at(deadline, response.chunk()).await;
            let chunk = chunk.map_err(|_| stalled(patience))?.map_err(|error| broken(&error))?;
            let Some(chunk) = chunk else { break };
            match reader.feed(&chunk, on_delta)? {
                // A flood of pings never leaves the read pending, so the timer alone is not enough.
                Progress::Idle if Instant::now() >= deadline => return Err(stalled(patience)),
                Progress::Idle => {}
                Progress::Content => {
                    patience = self.timeouts.stall;
                    deadline = Instant::now() + patience;
                }
                Progress::Done => {
                    let _ = timeout(BODY_END_TIMEOUT, response.chunk()).await;
                    break;
                }
            }
        }
        let mut reply = reader.finish(on_delta)?.into_reply(&self.target.name);
        // A server that reported no usage did not work for free.
        if let Some(tariff) = self.tariff.filter(|_| reply.usage.total() > 0) {
            reply.cost_micros = Some(tariff.cost_micros(reply.usage));
        }
        Ok(reply)
    }

    async fn send(&self, prompt: Prompt<'_>) -> Result<Response, ModelFailure> {
        let protocol = self.provider.protocol;
        let body = self.body.lock().expect("a panic ends the session's use of this model").encode(
            protocol,
            &self.target,
            prompt,
        );
        let mut request = self.client.post(self.endpoint.clone()).header(CONTENT_TYPE, "application/json");
        request = match &self.key {
            Some(("ANTHROPIC_API_KEY", key)) => request.header("x-api-key", key),
            Some((_, key)) => request.bearer_auth(key),
            None => request,
        };
        if protocol == Protocol::Messages {
            for (name, value) in messages::headers(&self.target, prompt) {
                request = request.header(name, value);
            }
        }
        request.body(body).send().await.map_err(|error| self.unsent(&error))
    }

    fn unsent(&self, error: &reqwest::Error) -> ModelFailure {
        if !error.is_connect() {
            return broken(error);
        }
        let cause = root_cause(error);
        let hint = match self.proxy_variable {
            _ if cause.contains("certificate") => {
                "add its authority to the system's certificates, or set SSL_CERT_FILE".to_owned()
            }
            Some(variable) => format!("check the base URL, and the proxy in {variable}"),
            None => "check that the server is running and that the base URL is right".to_owned(),
        };
        let message = format!("cannot reach {}: {cause}", self.shown_endpoint());
        ModelFailure { hint: Some(hint), ..failure(FailureClass::Unreachable, &message) }
    }

    async fn refusal(&self, mut response: Response) -> ModelFailure {
        let mut body = Vec::new();
        let read = async {
            while body.len() < ERROR_BODY_BYTES
                && let Ok(Some(chunk)) = response.chunk().await
            {
                body.extend_from_slice(&chunk);
            }
        };
        // The status tells the most, so a body that never comes is done without.
        let _ = timeout(ERROR_BODY_TIMEOUT, read).await;
        let status = response.status();
        let mut failure = failure::from_response(status, response.headers(), &body, SystemTime::now());
        let endpoint = self.shown_endpoint();
        if failure.class == FailureClass::Final && failure.hint.is_none() {
            failure.hint = Some(match (status, &self.key) {
                (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, Some((variable, _))) => {
                    format!("check the key in {variable}, or the one stored with `grinta auth`")
                }
                (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, None) => self.provider.key_hint(),
                (StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED, _) => {
                    format!("check the model's name and the base URL; this went to {endpoint}")
                }
                _ if status.is_redirection() => {
                    format!("{endpoint} redirects; give the final address as the base URL")
                }
                _ => "check the model's name and the `[model]` settings".to_owned(),
            });
        }
        failure
    }

    /// Without the password or the query, either of which may be a secret.
    fn shown_endpoint(&self) -> String {
        let rest = &self.endpoint[Position::BeforeHost..Position::AfterPath];
        format!("{}://{rest}", self.endpoint.scheme())
    }

    /// Some servers quote the key that they refuse. A placeholder such as `x` is left alone.
    fn without_key(&self, mut failure: ModelFailure) -> ModelFailure {
        if let Some((variable, key)) = self.key.as_ref().filter(|(_, key)| key.len() >= 8) {
            failure.message = failure.message.replace(key, &format!("${variable}"));
        }
        failure
    }
}

fn stalled(patience: Duration) -> ModelFailure {
    let message = format!("timed out: the model sent nothing for {} s", patience.as_secs_f64());
    failure(FailureClass::Transient, &message)
}

fn broken(error: &reqwest::Error) -> ModelFailure {
    let message = format!("the connection to the model broke: {}", root_cause(error));
    failure(FailureClass::Transient, &message)
}
