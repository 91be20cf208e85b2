//! A new session. It exists once its first events are synced, and leaves nothing behind otherwise.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use grinta_engine::{Event, Input, Session, Spec};
use tokio::sync::mpsc;

use super::mailbox::{Mailbox, slot};
use super::{Actor, Context, lease, task};
use crate::clock;
use crate::daemon::Daemon;
use crate::error::{Error, Result};
use crate::journal::{Journal, JournalFile};
use crate::registry::Entry;
use crate::setup::{Environment, Setup};

/// `entry` is in the directory as `Loading`.
pub async fn create(
    daemon: &Arc<Daemon>,
    entry: &Arc<Entry>,
    spec: Spec,
    environment: Environment,
    prompt: Option<String>,
) -> Result<()> {
    let (mailbox, inbox) = mpsc::unbounded_channel();
    *slot(entry) = Some(mailbox.clone());
    match bear(daemon, entry, &mailbox, spec.into(), &environment, prompt).await {
        Ok(actor) => {
            daemon.actors.spawn(task::reside(daemon.clone(), entry.clone(), mailbox, inbox, Some(actor)));
            Ok(())
        }
        Err(error) => {
            let _ = fs::remove_dir_all(daemon.layout.session(entry.id()));
            environment.forget(&daemon.layout, entry.id());
            daemon.leases.clear(entry.id());
            daemon.registry.remove(entry);
            Err(error)
        }
    }
}

async fn bear(
    daemon: &Arc<Daemon>,
    entry: &Arc<Entry>,
    mailbox: &Mailbox,
    spec: Arc<Spec>,
    environment: &Environment,
    prompt: Option<String>,
) -> Result<Box<Actor>> {
    let (id, layout, workspace) = (entry.id(), &daemon.layout, Path::new(&spec.workspace));
    if daemon.closing.is_cancelled() {
        return Err(Error::shutting_down());
    }
    let born = clock::wall();
    let session = Session::new(spec.clone(), born);
    if prompt.is_some() && session.may_write(&spec.settings) {
        lease::take_lease(daemon, id, workspace).await?;
    }
    daemon.leases.mark(id, workspace)?;
    environment.remember(layout, id);

    let file = tokio::task::block_in_place(|| {
        fs::create_dir_all(layout.session(id))?;
        JournalFile::create(layout, id)
    });
    let mut journal = Journal::empty(file.map_err(|error| Error::cannot_write(&layout.session(id), &error))?);
    journal.append(Event::SessionCreated(spec.clone()), born);
    let context = Context::new(daemon, entry, mailbox, &spec, Setup::of(&spec)?, environment.clone());
    context.launcher.check_sandbox().await?;
    let first = prompt.map_or(Input::Tick, |text| Input::Send {
        text: context.secrets.mask(&text).into(),
        key: None,
        preempt: false,
    });
    let mut actor = Actor::new(context, session, journal);
    actor.decide(first)?;
    actor.flush();
    actor.disk_error.take().map_or(Ok(actor), Err)
}
