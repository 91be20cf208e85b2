//! Lists what a session would mask. No value leaves this module.

use std::collections::BTreeSet;

use grinta_policy::{Masker, Reach};

use super::Service;
use crate::config::Config;
use crate::environment::Environment;
use crate::error::Result;
use crate::{blocking, setup};

/// A secret without its value.
pub struct SecretName {
    pub name: String,
    /// This is `environment`, `config`, `MCP login` or the path of a file.
    pub source: String,
    /// Where it is masked, or `None` if the user has exempted it.
    pub reach: Option<Reach>,
}

impl Service {
    /// Names the secrets that a new session in `workspace` would know.
    pub async fn secret_names(&self, workspace: String, mut environment: Environment) -> Result<Vec<SecretName>> {
        blocking::run_in(workspace.clone(), move || {
            let workspace = setup::canonical_workspace(&workspace)?;
            let config = Config::load(&environment, &workspace, &mut Vec::new())?;
            environment.note_provider_keys(&config.providers);
            let known = setup::known_secrets(&config, &workspace, &environment);
            let masker =
                Masker::exempting(&config.secrets.not_secret).with(known.iter().map(|(_, secret)| secret.clone()));

            let mut listed = BTreeSet::new();
            let mut names = Vec::new();
            for (source, secret) in known.iter().filter(|(_, secret)| secret.is_maskable()) {
                if listed.insert((source, secret.label())) {
                    names.push(SecretName {
                        name: masker.mask(&secret.label()).into_owned(),
                        source: masker.mask(source).into_owned(),
                        reach: (!masker.exempts(&secret.name)).then_some(secret.reach),
                    });
                }
            }
            Ok(names)
        })
        .await
    }
}
