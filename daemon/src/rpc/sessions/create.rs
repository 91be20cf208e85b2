//! `Create`: from a request to a session that is on disk and running.

use std::sync::Arc;

use grinta_engine::{Session, Spec};
use grinta_policy::{Autonomy, Mode, Profile};
use grinta_proto::v1;

use super::control::{check_key, check_text, environment};
use crate::command::Launch;
use crate::daemon::Daemon;
use crate::error::{Error, Kind, Result};
use crate::journal::Health;
use crate::registry::View;
use crate::rpc::wire::{self, Wire};
use crate::setup::{self, Options};
use crate::worktree::Git;
use crate::{clock, session};

const NAME_BYTES: usize = 64;
/// Crockford's base 32, which has no letters that look like digits.
const ID_ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
const ID_CHARS: usize = 10;

pub async fn create(daemon: Arc<Daemon>, request: v1::CreateRequest) -> Result<v1::CreateResponse> {
    check_text(&request.prompt)?;
    let (key, name) = (check_key(request.idempotency_key)?, check_name(request.name)?);
    let launch = request.command.map(Launch::new).transpose()?;
    let id = new_id(key.as_deref());
    if name.is_some() || daemon.layout.session(&id).exists() {
        daemon.registry.all().await;
    }
    if let Some(first) = daemon.registry.get(&id) {
        return repeated(&*first.view().await?, key);
    }

    let wants_worktree = request.options.as_ref().is_some_and(|options| options.worktree);
    let (mut options, environment) = (options(request.options)?, environment(request.environment)?);
    let prepare = |workspace: &str, options: &Options| match &launch {
        Some(launch) => launch.prepare(workspace, environment.clone(), options.keep_alive),
        None => setup::prepare(workspace, environment.clone(), options, request.preview),
    };
    let mut prepared = prepare(&request.workspace, &options)?;
    if request.preview {
        let session = Session::new(prepared.spec.into(), clock::wall());
        let view = View { summary: session.summary(), seq: 0, len: 0, health: Health::Ok };
        return Ok(v1::CreateResponse { session: Some(wire::session(&view)), notices: prepared.notices });
    }

    let entry = match daemon.registry.reserve(&id, name.as_deref()) {
        Ok(entry) => entry,
        Err(first) if first.id() == id => return repeated(&*first.view().await?, key),
        Err(namesake) => {
            let message = format!("session {} is already named {:?}", namesake.id(), name.unwrap_or_default());
            return Err(Error::new(Kind::NameTaken, message).hint("choose another name, or `grinta send` to that one"));
        }
    };
    let (git, mut worktree) = (Git { daemon: &daemon, environment: &environment }, None);
    if wants_worktree {
        // Only now, with the request known to be good, so that a mistake costs no checkout.
        let relocated = async {
            let origin = options.origin.insert(prepared.spec.workspace.clone().into());
            let created = git.create_worktree(origin, &id).await?;
            worktree = Some(created.worktree);
            let mut prepared = prepare(&created.workspace.to_string_lossy(), &options)?;
            prepared.notices.extend(created.notices);
            Ok::<_, Error>(prepared)
        };
        prepared = match relocated.await {
            Ok(prepared) => prepared,
            Err(error) => {
                git.abandon(worktree.as_ref(), &id).await;
                daemon.registry.remove(&entry);
                return Err(error);
            }
        };
    }
    let notices = prepared.notices;
    let spec = Spec { id, name, key, worktree: worktree.clone(), ..prepared.spec };
    let line = launch.as_ref().map(|launch| launch.line(&prepared.environment));
    let prompt = line.or(Some(request.prompt).filter(|prompt| !prompt.trim().is_empty()));
    if let Some(launch) = launch {
        entry.terminal.set(launch.into_terminal());
    }
    if let Err(error) = session::create(&daemon, &entry, spec, prepared.environment, prompt).await {
        git.abandon(worktree.as_ref(), entry.id()).await;
        return Err(error);
    }
    Ok(v1::CreateResponse { session: Some(wire::session(&*entry.view().await?)), notices })
}

fn repeated(first: &View, key: Option<String>) -> Result<v1::CreateResponse> {
    if key.is_none() || first.summary.key != key {
        return Err(Error::new(Kind::Internal, "the new session's id is taken").hint("try again with another key"));
    }
    Ok(v1::CreateResponse { session: Some(wire::session(first)), notices: Vec::new() })
}

/// A key always leads to the same id, so a repeated request is recognised without any index.
fn new_id(key: Option<&str>) -> String {
    let random = fastrand::u128(..).to_le_bytes();
    let hash = blake3::hash(key.map_or(&random, str::as_bytes));
    hash.as_bytes()[..ID_CHARS].iter().map(|byte| char::from(ID_ALPHABET[usize::from(byte % 32)])).collect()
}

fn check_name(name: String) -> Result<Option<String>> {
    if name.len() > NAME_BYTES || name.contains(char::is_control) || name.starts_with('-') {
        let message = format!("a name has at most {NAME_BYTES} bytes, no control character and no leading dash");
        return Err(Error::invalid(message, "choose another, such as fix-login"));
    }
    Ok(Some(name).filter(|name| !name.is_empty()))
}

pub fn options(wire: Option<v1::SessionOptions>) -> Result<Options> {
    let wire = wire.unwrap_or_default();
    if wire.max_steps == Some(0) || wire.max_cost.is_some_and(|cost| !(cost.is_finite() && cost > 0.0)) {
        return Err(Error::invalid("--max-steps and --max-cost must be above zero", "leave one out for no limit"));
    }
    Ok(Options {
        model: wire.model,
        base_url: wire.base_url,
        agent: wire.agent,
        mode: Mode::from_wire(wire.mode)?,
        autonomy: Autonomy::from_wire(wire.autonomy)?,
        profile: Profile::from_wire(wire.profile)?,
        max_steps: wire.max_steps,
        max_cost_micros: wire.max_cost.map(|cost| (cost * 1e6).ceil() as u64),
        keep_alive: wire.keep_alive,
        origin: None,
    })
}
