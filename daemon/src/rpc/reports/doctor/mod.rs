//! Whether a session could work in a workspace. Each check that fails says how to fix it, and spares the others.

mod agents;
mod checkpoints;
mod instruments;
mod machine;
mod model;
mod sandbox;

use std::fmt::Display;

use crate::config::Config;
use crate::daemon::Daemon;
use crate::error::{Error, Result};
use crate::setup::{self, Environment, Options};

pub struct Check {
    pub name: String,
    pub health: Health,
    pub detail: String,
    pub fix: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Ok,
    /// Sessions work, but something optional is missing.
    Warning,
    Failed,
}

impl Check {
    pub fn ok(name: &str, detail: impl Display) -> Self {
        Self { name: name.to_owned(), health: Health::Ok, detail: detail.to_string(), fix: None }
    }

    pub fn warning(name: &str, detail: impl Display, fix: impl Display) -> Self {
        Self { health: Health::Warning, fix: Some(fix.to_string()), ..Self::ok(name, detail) }
    }

    pub fn failed(name: &str, detail: impl Display, fix: impl Display) -> Self {
        Self { health: Health::Failed, ..Self::warning(name, detail, fix) }
    }

    pub fn from_error(name: &str, error: Error) -> Self {
        Self { health: Health::Failed, fix: error.hint, ..Self::ok(name, error.message) }
    }
}

pub async fn examine(
    daemon: &Daemon,
    workspace: &str,
    environment: Environment,
    options: &Options,
) -> Result<Vec<Check>> {
    let workspace = setup::canonical_workspace(workspace)?;
    let mut checks = Vec::new();
    let mut notices = Vec::new();
    match Config::load(&environment, &workspace, &mut notices) {
        Ok(config) if setup::agent::wanted(&config, options).is_some() => {
            checks.extend([Check::ok("config", "is valid"), agents::chosen(&workspace, &environment, options)]);
        }
        Ok(config) => {
            checks.push(Check::ok("config", "is valid"));
            checks.extend(
                notices.iter().map(|notice| Check::warning("trust", notice, "read it with `grinta trust --show`")),
            );
            checks
                .push(sandbox::check(&workspace, &environment, options.profile.unwrap_or(config.policy.profile)).await);
            checks.extend(model::check(&config, &workspace, &environment, options).await);
            checks.extend(instruments::check(&config, &workspace, &environment));
            checks.push(agents::installed(&config, &workspace, &environment));
        }
        Err(error) => checks.push(Check::from_error("config", error)),
    }
    checks.push(machine::git(&environment));
    checks.push(tokio::task::block_in_place(|| machine::disk(daemon.layout.root())));
    checks.push(checkpoints::check(daemon).await);

    let masker = grinta_policy::Masker::new(environment.secrets());
    checks.iter_mut().for_each(|check| check.detail = masker.mask(&check.detail).into_owned());
    Ok(checks)
}
