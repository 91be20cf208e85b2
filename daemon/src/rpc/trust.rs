//! The `Trust` service: verdicts, stored keys and trusted workspaces.

use grinta_engine::Settings;
use grinta_policy::{Action, Autonomy, Mode, Profile};
use grinta_proto::v1::{self, trust_server::Trust};
use tokio::task::block_in_place;
use tonic::{Request, Response};

use super::sessions::environment;
use super::wire::Wire;
use super::{Api, Reply};
use crate::config::{self, Config, Credentials, PROJECT_FILE, Preference, Project};
use crate::error::{Error, Result};
use crate::setup::{self, Environment};

#[tonic::async_trait]
impl Trust for Api {
    async fn risk(&self, request: Request<v1::RiskRequest>) -> Reply<v1::RiskResponse> {
        let request = request.into_inner();
        let (environment, workspace) =
            (environment(request.environment)?, setup::canonical_workspace(&request.workspace)?);
        let config = Config::load(&environment, &workspace, &mut Vec::new())?;
        let settings = Settings {
            mode: Mode::from_wire(request.mode)?.unwrap_or(config.policy.mode),
            autonomy: Autonomy::from_wire(request.autonomy)?.unwrap_or(config.policy.autonomy),
            profile: Profile::from_wire(request.profile)?.unwrap_or(config.policy.profile),
            ..Settings::default()
        };
        let policy = config.policy(&settings, config::places(&workspace, &environment, &self.0.layout));
        let verdict =
            block_in_place(|| policy.judge(Action::Shell { command: &request.command, cwd: None, background: false }));
        let masker = setup::masker(&config, &workspace, &environment);
        Ok(Response::new(v1::RiskResponse {
            level: verdict.level.wire(),
            decision: verdict.decision.wire(),
            reasons: verdict.reasons.iter().map(|reason| masker.mask(reason).into_owned()).collect(),
        }))
    }

    async fn set_key(&self, request: Request<v1::SetKeyRequest>) -> Reply<v1::ListKeysResponse> {
        let request = request.into_inner();
        let environment = environment(request.environment)?;
        if !keyed_providers().any(|(provider, _)| provider == request.provider) {
            let names: Vec<_> = keyed_providers().map(|(provider, _)| provider).collect();
            // The name is not repeated, in case it is the key.
            let hint = format!("choose from {}", names.join(", "));
            return Err(Error::invalid("no provider of that name takes a key", hint).into());
        }
        block_in_place(|| Credentials::set(&environment, &request.provider, request.key.as_deref()))?;
        Ok(Response::new(keys(&environment)?))
    }

    async fn list_keys(&self, request: Request<v1::ListKeysRequest>) -> Reply<v1::ListKeysResponse> {
        Ok(Response::new(keys(&environment(request.into_inner().environment)?)?))
    }

    async fn trust_workspace(&self, request: Request<v1::TrustWorkspaceRequest>) -> Reply<v1::TrustWorkspaceResponse> {
        let request = request.into_inner();
        let (environment, workspace) =
            (environment(request.environment)?, setup::canonical_workspace(&request.workspace)?);
        let project = Project::find(&environment, &workspace)?.ok_or_else(|| {
            Error::invalid(format!("{} has no {PROJECT_FILE}", workspace.display()), "there is nothing to trust")
        })?;
        if request.revoke {
            project.revoke()?;
        } else {
            // Also before it is shown: it may be a link to some other file of the user's.
            project.file.table()?;
            request.accept.map(|digest| block_in_place(|| project.accept(&digest))).transpose()?;
        }
        Ok(Response::new(v1::TrustWorkspaceResponse {
            path: project.file.path.display().to_string(),
            digest: project.digest(),
            trusted: project.is_trusted()?,
            // With no value from the workspace itself, which could hide a line from the person who reviews it.
            content: grinta_policy::Masker::new(environment.secrets()).mask(&project.file.text).into_owned(),
        }))
    }

    async fn set_default(&self, request: Request<v1::SetDefaultRequest>) -> Reply<v1::SetDefaultResponse> {
        let request = request.into_inner();
        let preference = match (request.model, request.agent) {
            (Some(name), None) => Preference::Model { name, base_url: request.base_url },
            (None, Some(name)) => Preference::Agent(name),
            _ => return Err(Error::invalid("a default is a model or an agent", "give one of the two").into()),
        };
        let environment = environment(request.environment)?;
        let path = block_in_place(|| config::set_default(&environment, &preference))?;
        Ok(Response::new(v1::SetDefaultResponse { path: path.display().to_string() }))
    }
}

/// With their variables. The presets for local servers share the key of `compatible`.
fn keyed_providers() -> impl Iterator<Item = (&'static str, &'static str)> {
    let shared = grinta_models::key_variable("compatible");
    let all = grinta_models::providers().filter_map(|name| Some((name, grinta_models::key_variable(name)?)));
    all.filter(move |(name, variable)| *name == "compatible" || Some(*variable) != shared)
}

fn keys(environment: &Environment) -> Result<v1::ListKeysResponse> {
    let stored = Credentials::load(environment)?;
    let describe = |(provider, variable): (&str, &str)| v1::ProviderKey {
        provider: provider.to_owned(),
        variable: variable.to_owned(),
        in_environment: environment.has_key_variable(provider),
        stored: stored.keys.contains_key(provider),
        default_model: grinta_models::choose(&|name| (name == variable).then(|| "set".to_owned()))
            .ok()
            .map(|it| it.name),
    };
    let path = Credentials::path(environment)?.display().to_string();
    Ok(v1::ListKeysResponse { providers: keyed_providers().map(describe).collect(), path })
}
