//! A provider's key: where it comes from, how it is sent and when it is fetched again.
//!
//! A key is only ever in memory here, and is taken out of every message that leaves the crate.

use std::pin::Pin;
use std::sync::{Mutex, MutexGuard, PoisonError};

use grinta_engine::conversation::{FailureClass, ModelFailure};
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};

use crate::failure::failure;
use crate::{key_variables, providers};

/// A longer key is refused. Bedrock's signed tokens have a few thousand bytes.
const MAX_KEY_BYTES: usize = 16 << 10;
/// A shorter key is taken for a placeholder such as `x`, and is left in messages.
const SECRET_KEY_BYTES: usize = 8;

/// Runs a provider's `key_command`. The daemon implements it, since this crate starts no process.
pub trait KeyRunner: Send + Sync {
    /// Runs a program with its arguments. It gives what the program printed, or one line on why it failed.
    fn run<'a>(&'a self, argv: &'a [String]) -> Pin<Box<dyn Future<Output = Result<String, String>> + Send + 'a>>;
}

/// Where a model's key comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeySource {
    /// The environment variable of this name holds it, or a stored key stands in for that variable.
    Variable(String),
    /// This program, with these arguments, prints it.
    Command(Vec<String>),
}

pub(crate) struct Key {
    pub source: KeySource,
    /// The key itself. It is `None` until its command has run, and again once the server has refused it.
    value: Mutex<Option<String>>,
    /// The header that carries it bare. With none, it is sent as a bearer token.
    header: Option<HeaderName>,
}

/// Whether `text` can be sent as a key.
pub(crate) fn is_key(text: &str) -> bool {
    (1..=MAX_KEY_BYTES).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic())
}

impl Key {
    pub fn new(source: KeySource, value: Option<String>, header: Option<HeaderName>) -> Self {
        Self { source, value: Mutex::new(value), header }
    }

    fn value(&self) -> MutexGuard<'_, Option<String>> {
        self.value.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs the key's command unless a key is at hand, and says whether it did.
    pub async fn fetch(&self, runner: Option<&dyn KeyRunner>) -> Result<bool, ModelFailure> {
        let KeySource::Command(argv) = &self.source else { return Ok(false) };
        if self.value().is_some() {
            return Ok(false);
        }

        let runner = runner.ok_or_else(|| command_failed(FailureClass::Final, "cannot be run here"))?;
        // Such a command asks a server of its own, so its failure is waited out like the model's.
        let output = runner.run(argv).await;
        let output = output.map_err(|why| command_failed(FailureClass::Unreachable, &format!("failed: {why}")))?;
        let key = output.trim();
        if !is_key(key) {
            let printed = if key.is_empty() { "printed nothing" } else { "printed something other than one key" };
            return Err(command_failed(FailureClass::Final, printed));
        }
        *self.value() = Some(key.to_owned());
        Ok(true)
    }

    /// Forgets a key that the server has refused, and says whether its command can give another.
    pub fn expire(&self) -> bool {
        let has_command = matches!(self.source, KeySource::Command(_));
        if has_command {
            *self.value() = None;
        }
        has_command
    }

    /// Gives the header that carries the key, if one is at hand.
    pub fn header(&self) -> Option<(HeaderName, HeaderValue)> {
        let key = self.value().clone()?;
        let text = if self.header.is_some() { key } else { format!("Bearer {key}") };
        let mut value = HeaderValue::try_from(text).ok()?;
        value.set_sensitive(true);
        Some((self.header.clone().unwrap_or(AUTHORIZATION), value))
    }

    /// Replaces the key in `text` by the name of its source, since some servers quote the key that they refuse.
    pub fn hide_in(&self, text: &str) -> String {
        let Some(key) = self.value().clone().filter(|key| key.len() >= SECRET_KEY_BYTES) else {
            return text.to_owned();
        };
        match &self.source {
            KeySource::Variable(name) => text.replace(&key, &format!("${name}")),
            KeySource::Command(_) => text.replace(&key, "$(key_command)"),
        }
    }

    /// Says what to check when the server refuses the key.
    pub fn refusal_hint(&self) -> String {
        match &self.source {
            KeySource::Variable(name)
                if providers().any(|provider| key_variables(provider).contains(&name.as_str())) =>
            {
                format!("check the key in {name}, or the one stored with `grinta auth`")
            }
            KeySource::Variable(name) => format!("check the key in {name}"),
            KeySource::Command(_) => "check that `key_command` prints a key that this server accepts".to_owned(),
        }
    }
}

fn command_failed(class: FailureClass, how: &str) -> ModelFailure {
    let hint = "run it yourself: it must print the key and nothing else, and ask for nothing";
    ModelFailure { hint: Some(hint.to_owned()), ..failure(class, &format!("the provider's `key_command` {how}")) }
}
