//! The name of a model. This is the only place that splits one into its parts.

use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

/// A model's name as users write it, `PROVIDER/NAME`. It is stored as that string.
///
/// Any string is accepted, since a third-party agent's name stands in the same place. Whoever needs
/// both parts checks for them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ModelName(String);

impl ModelName {
    /// Takes a name as it was written.
    pub fn new(name: impl Into<String>) -> Self {
        Self(name.into())
    }

    /// Returns what stands before the first `/`, or the whole text if it has none.
    pub fn provider(&self) -> &str {
        self.parts().map_or(&self.0, |(provider, _)| provider)
    }

    /// Returns the provider's own name for the model, which may hold more slashes. It is `None` if it
    /// is missing or empty.
    pub fn name(&self) -> Option<&str> {
        self.parts().map(|(_, name)| name).filter(|name| !name.is_empty())
    }

    /// Returns the path of the recording, if this names one and not a live model.
    pub fn recording(&self) -> Option<&str> {
        self.name().filter(|_| self.provider() == "replay")
    }

    /// Returns the whole name.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn parts(&self) -> Option<(&str, &str)> {
        self.0.split_once('/')
    }
}

impl Deref for ModelName {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ModelName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl From<String> for ModelName {
    fn from(name: String) -> Self {
        Self(name)
    }
}

impl From<&str> for ModelName {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

impl From<ModelName> for String {
    fn from(name: ModelName) -> Self {
        name.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_split_at_its_first_slash_and_stored_whole() {
        for (text, provider, name) in [
            ("openrouter/anthropic/claude", "openrouter", Some("anthropic/claude")),
            ("codex", "codex", None),
            ("openai/", "openai", None),
        ] {
            let model = ModelName::new(text);
            assert_eq!(model.provider(), provider);
            assert_eq!(model.name(), name);
            assert_eq!(serde_json::to_value(&model).unwrap(), text);
        }
    }
}
