//! The providers: where each one lives, which protocol it speaks and where its key is.

use url::Url;

use crate::wire::Protocol;
use crate::{Lookup, SetupError, variable};

pub(crate) struct Provider {
    pub name: &'static str,
    pub protocol: Protocol,
    base_url: Option<&'static str>,
    /// The variable with which the provider's own SDK overrides the base URL.
    base_url_variable: Option<&'static str>,
    /// The first that is set holds the key.
    pub key_variables: &'static [&'static str],
    /// Only hosted providers have one, and only they need a key.
    default_model: Option<&'static str>,
    /// Assumed for a model that the catalog does not know.
    pub context_tokens: u64,
}

/// In the order in which [`choose`] prefers them.
const PROVIDERS: &[Provider] = &[
    Provider {
        name: "anthropic",
        protocol: Protocol::Messages,
        base_url: Some("https://api.anthropic.com"),
        base_url_variable: Some("ANTHROPIC_BASE_URL"),
        key_variables: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
        default_model: Some("claude-opus-5-5"),
        context_tokens: 200_000,
    },
    Provider {
        name: "openai",
        protocol: Protocol::Responses,
        base_url: Some("https://api.openai.com/v1"),
        base_url_variable: Some("OPENAI_BASE_URL"),
        key_variables: &["OPENAI_API_KEY"],
        default_model: Some("gpt-6.2-sol"),
        context_tokens: 272_000,
    },
    hosted(
        "gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        &["GEMINI_API_KEY"],
        "gemini-3.8-flash",
    ),
    hosted("deepseek", "https://api.deepseek.com", &["DEEPSEEK_API_KEY"], "deepseek-v4-pro"),
    hosted("openrouter", "https://openrouter.ai/api/v1", &["OPENROUTER_API_KEY"], "openai/gpt-6.2-sol"),
    local("ollama", "http://localhost:11434/v1"),
    local("lmstudio", "http://localhost:1234/v1"),
    local("vllm", "http://localhost:8000/v1"),
    local("llamacpp", "http://localhost:8080/v1"),
    COMPATIBLE,
];

const COMPATIBLE: Provider = Provider {
    name: "compatible",
    protocol: Protocol::Chat,
    base_url: None,
    base_url_variable: None,
    key_variables: &["GRINTA_API_KEY"],
    default_model: None,
    context_tokens: 128_000,
};

const fn hosted(
    name: &'static str,
    base_url: &'static str,
    key_variables: &'static [&'static str],
    model: &'static str,
) -> Provider {
    Provider { name, base_url: Some(base_url), key_variables, default_model: Some(model), ..COMPATIBLE }
}

const fn local(name: &'static str, base_url: &'static str) -> Provider {
    Provider { name, base_url: Some(base_url), context_tokens: 32_768, ..COMPATIBLE }
}

/// The names of the providers that are reached over HTTP.
pub fn providers() -> impl Iterator<Item = &'static str> {
    PROVIDERS.iter().map(|provider| provider.name)
}

/// The variable that holds the key of a provider, given alone or as `PROVIDER/NAME`.
pub fn key_variable(provider: &str) -> Option<&'static str> {
    key_variables(provider).first().copied()
}

/// Every variable that its key is looked for in.
pub fn key_variables(provider: &str) -> &'static [&'static str] {
    provider.split('/').next().and_then(Provider::named).map_or(&[], |provider| provider.key_variables)
}

/// A model picked because its provider's key is at hand.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    /// `PROVIDER/NAME`.
    pub name: String,
    /// The variable that held the key.
    pub variable: &'static str,
}

/// Picks the default model of the first hosted provider whose key is set.
pub fn choose(lookup: Lookup) -> Result<Choice, SetupError> {
    let hosted = || PROVIDERS.iter().filter_map(|each| Some((each, each.default_model?)));
    let choice = hosted().find_map(|(provider, model)| {
        let (variable, _) = provider.find_key(lookup)?;
        Some(Choice { name: format!("{}/{model}", provider.name), variable })
    });
    choice.ok_or_else(|| {
        let variables: Vec<_> = hosted().map(|(provider, _)| provider.key_variables[0]).collect();
        SetupError::new(
            "no model is configured, and no API key is set",
            format!("pass `--model PROVIDER/NAME`, or set one of {}", variables.join(", ")),
        )
    })
}

impl Provider {
    pub fn named(name: &str) -> Option<&'static Self> {
        PROVIDERS.iter().find(|provider| provider.name == name)
    }

    fn find_key(&self, lookup: Lookup) -> Option<(&'static str, String)> {
        self.key_variables.iter().find_map(|&name| Some((name, variable(lookup, name)?)))
    }

    /// The key and the variable that held it, or `None` where the provider can do without.
    pub fn key(&self, lookup: Lookup) -> Result<Option<(&'static str, String)>, SetupError> {
        match self.find_key(lookup) {
            Some((name, key)) if !key.bytes().all(|byte| byte.is_ascii_graphic()) => Err(SetupError::new(
                format!("{name} holds a space or another character that no key has"),
                "copy the key again",
            )),
            None if self.default_model.is_some() => {
                Err(SetupError::new(format!("there is no API key for {}", self.name), self.key_hint()))
            }
            found => Ok(found),
        }
    }

    pub fn key_hint(&self) -> String {
        format!("set {}, or store a key with `grinta auth`", self.key_variables[0])
    }

    /// The URL to which requests are posted.
    pub fn endpoint(&self, configured: Option<&str>, lookup: Lookup) -> Result<Url, SetupError> {
        let hint = "pass one such as `--base-url http://localhost:8080/v1`";
        let base = (configured.map(|url| url.trim().to_owned()))
            .or_else(|| variable(lookup, self.base_url_variable?))
            .or_else(|| self.base_url.map(str::to_owned))
            .ok_or_else(|| SetupError::new(format!("{}/ needs a base URL", self.name), hint))?;
        let mut url = Url::parse(&base)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| SetupError::new(format!("the base URL {base:?} is not an http or https URL"), hint))?;
        // People paste whole endpoints too, and Anthropic's base with the `/v1` that others have.
        let route = self.protocol.route();
        let path = url.path().trim_end_matches('/');
        let mut path = path.strip_suffix(route).unwrap_or(path);
        if self.protocol == Protocol::Messages {
            path = path.strip_suffix("/v1").unwrap_or(path);
        }
        url.set_path(&format!("{path}{route}"));
        Ok(url)
    }
}
