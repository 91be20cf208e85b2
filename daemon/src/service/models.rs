//! The models that a session could switch to, for a client's menu.

use std::collections::BTreeSet;

use grinta_engine::Driver;
use grinta_models::{known_models, providers};

use super::Service;
use crate::error::Result;

/// A longer list from a server is cut to this many models.
const SERVED_MODELS: usize = 1000;

impl Service {
    /// Lists a session's present model, and others that it has a key or a server for, in order of their names.
    pub async fn models(&self, session: &str) -> Result<Vec<String>> {
        let handle = self.find(session).await?;
        let view = handle.view().await?;
        if !matches!(view.summary.driver, Driver::Own) {
            return Ok(Vec::new());
        }

        let settings = &view.summary.settings;
        let context = handle.context().await?;
        let mut models = BTreeSet::from([settings.model.to_string()]);
        models.extend(context.setup.config.model.name.clone());

        let environment = context.secrets.environment();
        let has_key = |provider: &&str| {
            grinta_models::key_variables(provider).iter().any(|variable| environment.for_model(variable).is_some())
        };
        models.extend(providers().filter(has_key).flat_map(known_models).map(str::to_owned));

        // A provider with known models is not asked, since its own list also has models that cannot chat.
        if known_models(settings.model.provider()).next().is_none()
            && let Ok(model) = context.model.get(settings)
        {
            models.extend(model.served_models().await.into_iter().take(SERVED_MODELS));
        }
        Ok(models.iter().map(|model| context.secrets.mask(model)).collect())
    }
}
