//! Reaching a session's actor, which is started if it has none.

use std::sync::{Arc, MutexGuard};

use grinta_engine::Input;
use tokio::sync::{mpsc, oneshot};

use super::{Actor, task};
use crate::daemon::Daemon;
use crate::error::{Error, Result};
use crate::registry::Entry;

/// Unbounded, because each sender is a request or an effect that posts once and then waits or ends.
pub type Mailbox = mpsc::UnboundedSender<Request>;
pub type Inbox = mpsc::UnboundedReceiver<Request>;

pub enum Request {
    Input(Input),
    Call(Box<dyn FnOnce(&mut Actor) + Send>),
}

pub(super) fn slot(entry: &Entry) -> MutexGuard<'_, Option<Mailbox>> {
    crate::lock(&entry.mailbox)
}

pub fn is_awake(entry: &Entry) -> bool {
    slot(entry).is_some()
}

pub fn wake(daemon: &Arc<Daemon>, entry: &Arc<Entry>) {
    post(daemon, entry, Request::Input(Input::Tick));
}

fn post(daemon: &Arc<Daemon>, entry: &Arc<Entry>, request: Request) {
    if daemon.closing.is_cancelled() {
        return;
    }
    // Under the lock, so that an actor that leaves either sees the request or is replaced.
    let mut slot = slot(entry);
    let _ = slot.get_or_insert_with(|| task::start(daemon, entry)).send(request);
}

/// Runs `work` in the actor, and answers once its events are published.
pub async fn ask<T: Send + 'static>(
    daemon: &Arc<Daemon>,
    entry: &Arc<Entry>,
    work: impl FnOnce(&mut Actor) -> Result<T> + Send + 'static,
) -> Result<T> {
    Ok(exchange(daemon, entry, work).await?.0)
}

/// Like [`ask`], and fails unless the events are on disk.
pub async fn ask_durably<T: Send + 'static>(
    daemon: &Arc<Daemon>,
    entry: &Arc<Entry>,
    work: impl FnOnce(&mut Actor) -> Result<T> + Send + 'static,
) -> Result<T> {
    let (value, durable) = exchange(daemon, entry, work).await?;
    durable.map(|()| value)
}

async fn exchange<T: Send + 'static>(
    daemon: &Arc<Daemon>,
    entry: &Arc<Entry>,
    work: impl FnOnce(&mut Actor) -> Result<T> + Send + 'static,
) -> Result<(T, Result<()>)> {
    entry.view().await?;
    let (answer, answered) = oneshot::channel();
    let call = move |actor: &mut Actor| {
        let result = if actor.daemon.closing.is_cancelled() { Err(Error::shutting_down()) } else { work(actor) };
        actor.after_commit.push(Box::new(|durable| drop(answer.send(result.map(|value| (value, durable))))));
    };
    post(daemon, entry, Request::Call(Box::new(call)));
    match answered.await {
        Ok(answer) => answer,
        Err(_) if daemon.closing.is_cancelled() => Err(Error::shutting_down()),
        Err(_) => Err(entry.view().await.err().unwrap_or_else(Error::panicked)),
    }
}
