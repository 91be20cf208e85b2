//! The providers: where each one lives, which protocol it speaks and where its key is.
//!
//! A provider is a preset, a `[providers.NAME]` table, or a table over the preset of the same name.
//! One provider's key is never looked up for another.

mod config;
mod presets;

use grinta_engine::ModelName;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Map, Value};
use url::Url;

pub use self::config::{KeyCommand, ProviderConfig, Providers};
use self::presets::{GATEWAY, PRESETS};
pub(crate) use self::presets::{Preset, SelfHosted};
use crate::key::{Key, KeySource, is_key};
use crate::wire::Protocol;
use crate::{Lookup, SetupError, variable};

/// The fields of a request that carry the conversation or decide how the reply is read. `body` may not set them.
const OWN_FIELDS: [&str; 6] = ["messages", "input", "system", "instructions", "tools", "stream"];

/// Gives the names of the built-in providers that are reached over HTTP.
pub fn providers() -> impl Iterator<Item = &'static str> {
    PRESETS.iter().map(|preset| preset.name)
}

/// Gives the variable that holds the key of a built-in provider, which is named alone or as `PROVIDER/NAME`.
pub fn key_variable(provider: &str) -> Option<&'static str> {
    key_variables(provider).first().copied()
}

/// Gives every variable in which the key of a built-in provider is looked for.
pub fn key_variables(provider: &str) -> &'static [&'static str] {
    preset(ModelName::new(provider).provider()).map_or(&[], |preset| preset.key_variables)
}

fn preset(name: &str) -> Option<&'static Preset> {
    PRESETS.iter().find(|preset| preset.name == name)
}

/// A model picked because its provider's key is at hand.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    /// The model's name, as `PROVIDER/NAME`.
    pub name: String,
    /// The variable that held the key.
    pub variable: &'static str,
}

/// Picks the default model of the first hosted provider whose key is set.
pub fn choose(lookup: Lookup) -> Result<Choice, SetupError> {
    let hosted = || PRESETS.iter().filter_map(|preset| Some((preset, preset.default_model?)));
    let choice = hosted().find_map(|(preset, model)| {
        let variable = preset.key_variables.iter().find(|name| variable(lookup, name).is_some())?;
        Some(Choice { name: format!("{}/{model}", preset.name), variable })
    });
    choice.ok_or_else(|| {
        let variables: Vec<_> = hosted().map(|(preset, _)| preset.key_variables[0]).collect();
        SetupError::new(
            "no model is configured, and no API key is set",
            format!(
                "pass `--model PROVIDER/NAME` or `--agent NAME`, store a key with `grinta auth PROVIDER`, or set one \
                 of {}",
                variables.join(", ")
            ),
        )
    })
}

/// A provider as the presets and the config describe it together.
pub(crate) struct Provider<'a> {
    pub name: &'a str,
    pub preset: &'static Preset,
    config: ProviderConfig,
}

impl<'a> Provider<'a> {
    /// Finds the provider of this name among the presets and the `configured` ones.
    pub fn find(name: &'a str, configured: &Providers) -> Option<Self> {
        let config = configured.get(name);
        let preset = preset(name).or(config.map(|_| &GATEWAY))?;
        Some(Self { name, preset, config: config.cloned().unwrap_or_default() })
    }

    pub fn protocol(&self) -> Protocol {
        self.config.protocol.unwrap_or(self.preset.protocol)
    }

    /// Gives the URL that the protocol's route is appended to. `given` is the session's own, and comes first.
    pub fn base_url(&self, given: Option<&str>, lookup: Lookup) -> Result<Url, SetupError> {
        let hint = match self.preset.name {
            "" => format!("set `base_url` under [providers.{}] to one such as https://host/v1", self.name),
            _ => "pass one such as `--base-url http://localhost:8080/v1`".to_owned(),
        };
        let base = (given.or(self.config.base_url.as_deref()).map(|url| url.trim().to_owned()))
            .or_else(|| variable(lookup, self.preset.base_url_variable?))
            .or_else(|| self.preset.base_url.map(str::to_owned))
            .ok_or_else(|| SetupError::new(format!("{}/ needs a base URL", self.name), &hint))?;
        let mut url = Url::parse(&base)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| SetupError::new(format!("the base URL {base:?} is not an http or https URL"), &hint))?;

        // People paste whole endpoints too, and Anthropic's base with or without the `/v1` that others have.
        let path = url.path().trim_end_matches('/');
        let mut path = path.strip_suffix(self.protocol().route()).unwrap_or(path).to_owned();
        if self.protocol() == Protocol::Messages && !path.ends_with("/v1") {
            path.push_str("/v1");
        }
        url.set_path(&path);
        Ok(url)
    }

    /// Finds the key, or the command that prints it. It is `None` where the provider can do without.
    pub fn key(&self, lookup: Lookup) -> Result<Option<Key>, SetupError> {
        let header = self.config.key_header.as_deref().map(|name| self.header_name("key_header", name)).transpose()?;
        let names = self.key_variables();
        let found = names.iter().find_map(|&name| Some((name, variable(lookup, name)?)));
        // A table's command stands above a preset's variable, and below the table's own.
        let found = found.filter(|_| self.config.key_variable.is_some() || self.config.key_command.is_none());

        if let Some((name, value)) = found {
            if !is_key(&value) {
                let message = format!("{name} holds a space or another character that no key has");
                return Err(SetupError::new(message, "copy the key again"));
            }
            let usual_header = self.preset.key_header.filter(|_| name == names[0]).map(HeaderName::from_static);
            return Ok(Some(Key::new(KeySource::Variable(name.to_owned()), Some(value), header.or(usual_header))));
        }
        if let Some(command) = &self.config.key_command {
            let argv = command.argv().ok_or_else(|| self.invalid("key_command", "is empty"))?;
            return Ok(Some(Key::new(KeySource::Command(argv), None, header)));
        }

        // A gateway before a hosted provider may be paid for by a header.
        let is_paid_for = self.preset.default_model.is_none() || !self.config.headers.is_empty();
        if self.config.key_variable.is_some() || !is_paid_for {
            return Err(SetupError::new(format!("there is no API key for {}", self.name), self.key_hint()));
        }
        Ok(None)
    }

    fn key_variables(&self) -> Vec<&str> {
        self.config.key_variable.as_deref().map_or_else(|| self.preset.key_variables.to_vec(), |name| vec![name])
    }

    /// Says how to give this provider a key.
    pub fn key_hint(&self) -> String {
        match (&self.config.key_variable, self.preset.key_variables.first()) {
            (Some(name), _) => format!("set {name}"),
            (None, Some(name)) => format!("set {name}, or store a key with `grinta auth`"),
            (None, None) => {
                format!("check `key_variable`, `key_command` and `headers` under [providers.{}]", self.name)
            }
        }
    }

    /// Gives the headers that go with every request, but for the key's.
    pub fn headers(&self, lookup: Lookup) -> Result<HeaderMap, SetupError> {
        let mut headers = HeaderMap::new();
        for (name, source) in self.preset.header_variables {
            if let Some(value) = variable(lookup, source).and_then(|value| HeaderValue::from_str(&value).ok()) {
                headers.insert(*name, value);
            }
        }

        for (name, template) in &self.config.headers {
            let key = format!("headers.{}", name.escape_debug());
            let mut text = template.trim().to_owned();
            for reference in config::references(template) {
                let value = variable(lookup, reference).ok_or_else(|| {
                    let message = format!("`providers.{}.{key}` needs {reference}, which is not set", self.name);
                    SetupError::new(message, format!("set {reference}"))
                })?;
                text = text.replace(&format!("${{{reference}}}"), &value);
            }
            // The value is not shown, since it may be a secret.
            let mut value = HeaderValue::from_str(&text)
                .map_err(|_| self.invalid(&key, "holds a line break or another control character"))?;
            value.set_sensitive(true);
            headers.insert(self.header_name(&key, name)?, value);
        }
        Ok(headers)
    }

    /// Gives the fields to merge into every request.
    pub fn body(&self) -> Result<Map<String, Value>, SetupError> {
        match OWN_FIELDS.iter().find(|field| self.config.body.contains_key(**field)) {
            Some(field) => Err(self.invalid(&format!("body.{field}"), "is a field that Grinta writes itself")),
            None => Ok(self.config.body.clone().into_iter().collect()),
        }
    }

    fn header_name(&self, key: &str, name: &str) -> Result<HeaderName, SetupError> {
        name.trim().parse().map_err(|_| self.invalid(key, "is not the name of an HTTP header"))
    }

    /// Makes the error for one key of this provider's table.
    fn invalid(&self, key: &str, fault: &str) -> SetupError {
        SetupError::new(format!("`providers.{}.{key}` {fault}", self.name), "correct it in the config, or remove it")
    }
}
