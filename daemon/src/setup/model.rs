//! Chooses the model of a session that runs Grinta's own loop, and makes its client.

use std::path::Path;

use grinta_engine::{ModelName, Settings};
use grinta_models::Model;

use super::Options;
use crate::config::Config;
use crate::environment::Environment;
use crate::error::Result;

/// Returns the model that a flag or the config names, or else the default of a provider whose key is at hand.
pub(super) fn choose(
    config: &Config,
    options: &Options,
    environment: &Environment,
    notices: &mut Vec<String>,
) -> Result<ModelName> {
    if let Some(name) = options.model.as_deref().or(config.model.name.as_deref()) {
        return Ok(name.into());
    }
    let choice = grinta_models::choose(&|variable| environment.for_model(variable))?;
    let reason = match environment.get(choice.variable) {
        Some(_) => format!("{} is set", choice.variable),
        None => "its key is stored".to_owned(),
    };
    notices.push(format!("using {}, since {reason}", choice.name));
    Ok(choice.name.into())
}

/// Returns the URL that a flag or the config gives for the model `name`, if either does.
pub fn base_url<'a>(config: &'a Config, options: &'a Options, name: &ModelName) -> Option<&'a str> {
    // The config's URL is for the config's provider, and another provider's key must not go there.
    let configured = config.model.name.as_deref().map(ModelName::from);
    let has_own_url = config.providers.get(name.provider()).is_some_and(|provider| provider.base_url.is_some());
    let is_same_provider = configured.map_or(!has_own_url, |configured| configured.provider() == name.provider());
    options.base_url.as_deref().or(config.model.base_url.as_deref().filter(|_| is_same_provider))
}

/// Makes the client for the model that `settings` name. It fails if the model's key or its config is wanting.
pub fn model(config: &Config, settings: &Settings, workspace: &Path, environment: &Environment) -> Result<Model> {
    let url = settings.base_url.as_deref().map(|url| environment.reveal_url(url, config.model.base_url.as_deref()));
    let model = config.model.for_model(&settings.model, url.transpose()?);
    Ok(Model::with_providers(&model, &config.providers, workspace, &|variable| environment.for_model(variable))?)
}
