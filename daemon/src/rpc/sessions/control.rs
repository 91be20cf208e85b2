//! Requests that change a session. Each is checked here and decided by the session's actor.

use std::sync::Arc;

use grinta_engine::{Answer, Input, Settings};
use grinta_policy::{Autonomy, Mode};
use grinta_proto::{MESSAGE_BYTES, v1};

use crate::daemon::Daemon;
use crate::error::{Error, Result};
use crate::registry::Entry;
use crate::rpc::wire::Wire;
use crate::session::{self, Actor};
use crate::setup::Environment;

/// A longer idempotency key is refused.
const KEY_BYTES: usize = 256;

pub fn check_text(text: &str) -> Result<()> {
    if text.len() > MESSAGE_BYTES {
        let message = format!("the message is {} bytes, and the limit is {MESSAGE_BYTES}", text.len());
        return Err(Error::invalid(message, "put the text in a file in the workspace, and name the file"));
    }
    Ok(())
}

pub fn check_key(key: String) -> Result<Option<String>> {
    if key.len() > KEY_BYTES {
        let message = format!("the idempotency key is {} bytes, and the limit is {KEY_BYTES}", key.len());
        return Err(Error::invalid(message, "use a UUID or a hash"));
    }
    Ok(Some(key).filter(|key| !key.is_empty()))
}

pub fn environment(wire: Option<v1::Environment>) -> Result<Environment> {
    let wire = wire.unwrap_or_default();
    Environment::new(wire.variables.into_iter().collect(), wire.umask)
}

async fn refresh_from(daemon: &Arc<Daemon>, entry: &Arc<Entry>, wire: Option<v1::Environment>) -> Result<()> {
    if wire.is_none() {
        return Ok(());
    }
    let caller = environment(wire)?;
    session::ask(daemon, entry, move |actor| actor.refresh(&caller)).await
}

pub async fn send(daemon: &Arc<Daemon>, request: v1::SendRequest) -> Result<v1::SendResponse> {
    check_text(&request.text)?;
    if request.text.trim().is_empty() {
        return Err(Error::invalid("the message is empty", "say what the agent should do"));
    }
    let (key, preempt) = (check_key(request.idempotency_key)?, request.interrupt);
    let entry = daemon.registry.resolve(&request.session).await?;
    refresh_from(daemon, &entry, request.environment).await?;
    let text: Arc<str> = request.text.into();
    let queue = move |actor: &mut Actor| {
        if let Some(seq) = key.as_ref().and_then(|key| actor.session.message_with_key(key)) {
            return Ok(v1::SendResponse { seq, duplicate: true });
        }
        actor.prepare_to_work(None)?;
        let seq = actor.session.seq() + 1;
        actor.decide(Input::Send { text: actor.context.secrets.mask(&text).into(), key: key.clone(), preempt })?;
        Ok(v1::SendResponse { seq, duplicate: false })
    };
    session::ask_with_lease(daemon, &entry, queue).await
}

pub async fn answer(daemon: &Arc<Daemon>, request: v1::AnswerRequest) -> Result<Arc<Entry>> {
    check_text(&request.message)?;
    let answer = Answer::from_wire(request.answer)?;
    let answer = answer.ok_or_else(|| Error::invalid("the answer is not set", "give ONCE, SESSION or DENY"))?;
    let entry = daemon.registry.resolve(&request.session).await?;
    let action = Some(request.action).filter(|action| *action != 0);
    let answer = move |actor: &mut Actor| {
        actor.require_disk()?;
        actor.decide(Input::Answer { action, answer, message: actor.context.secrets.mask(&request.message) })
    };
    session::ask_durably(daemon, &entry, answer).await?;
    Ok(entry)
}

/// Gives the turn that it ends.
pub async fn interrupt(daemon: &Arc<Daemon>, entry: &Arc<Entry>) -> Result<u32> {
    end(daemon, entry, Input::Interrupt).await
}

/// Gives the turn that it ends.
pub async fn stop(daemon: &Arc<Daemon>, entry: &Arc<Entry>) -> Result<u32> {
    end(daemon, entry, Input::Stop).await
}

/// A full disk does not keep a user from ending work.
async fn end(daemon: &Arc<Daemon>, entry: &Arc<Entry>, input: Input) -> Result<u32> {
    session::ask(daemon, entry, |actor| {
        let turn = actor.session.summary().turns;
        actor.decide(input).map(|()| turn)
    })
    .await
}

pub async fn cancel(daemon: &Arc<Daemon>, request: v1::CancelRequest) -> Result<Arc<Entry>> {
    let entry = daemon.registry.resolve(&request.session).await?;
    let action = Some(request.action).filter(|action| *action != 0);
    session::ask(daemon, &entry, move |actor| actor.decide(Input::Cancel(action))).await?;
    Ok(entry)
}

pub async fn compact(daemon: &Arc<Daemon>, entry: &Arc<Entry>) -> Result<()> {
    let compact = |actor: &mut Actor| {
        actor.require_disk()?;
        if actor.session.settings().model.starts_with("replay/") {
            let message = "a recording finds its place by the conversation, so that cannot be compacted";
            return Err(Error::invalid(message, "switch to a real model first, with `grinta set`"));
        }
        actor.decide(Input::Compact)
    };
    session::ask_durably(daemon, entry, compact).await
}

pub async fn retry(daemon: &Arc<Daemon>, request: v1::RetryRequest) -> Result<Arc<Entry>> {
    let entry = daemon.registry.resolve(&request.session).await?;
    refresh_from(daemon, &entry, request.environment).await?;
    let retry = move |actor: &mut Actor| {
        actor.prepare_to_work(None)?;
        actor.decide(Input::Retry { force: request.force })
    };
    session::ask_with_lease(daemon, &entry, retry).await?;
    Ok(entry)
}

pub async fn configure(daemon: &Arc<Daemon>, request: v1::ConfigureRequest) -> Result<Arc<Entry>> {
    let (mode, autonomy) = (Mode::from_wire(request.mode)?, Autonomy::from_wire(request.autonomy)?);
    let entry = daemon.registry.resolve(&request.session).await?;
    let configure = move |actor: &mut Actor| {
        actor.require_disk()?;
        let old = actor.session.settings().clone();
        let mut new = Settings { mode: mode.unwrap_or(old.mode), autonomy: autonomy.unwrap_or(old.autonomy), ..old };
        let names_model = request.model.is_some() || request.base_url.is_some();
        if actor.context.setup.agent.is_some() {
            crate::setup::agent::check(&new, names_model)?;
        } else if names_model {
            new = actor.context.model.switch(new, request.model.clone(), request.base_url.clone())?;
            actor.context.model.get(&new)?.check_cost_limit(actor.session.spec().limits.max_cost_micros)?;
        }
        // Not only in a turn: a message may be waiting for a proof, and starts its turn without asking again.
        if !actor.session.is_at_rest() {
            actor.prepare_to_work(Some(&new))?;
        }
        actor.decide(Input::Configure(new))
    };
    session::ask_with_lease(daemon, &entry, configure).await?;
    Ok(entry)
}

pub async fn refresh(daemon: &Arc<Daemon>, request: v1::RefreshRequest) -> Result<Arc<Entry>> {
    let entry = daemon.registry.resolve(&request.session).await?;
    let summary = entry.view().await?.summary.clone();
    if summary.reason == Some(grinta_engine::Reason::ModelError) && request.environment.is_some() {
        let caller = environment(request.environment)?;
        session::ask_with_lease(daemon, &entry, move |actor| actor.supply(&caller)).await?;
    } else if !summary.at_rest || session::is_awake(&entry) {
        // Any other session at rest runs nothing before the next Send, and is not worth a replay to look at.
        refresh_from(daemon, &entry, request.environment).await?;
    }
    Ok(entry)
}
