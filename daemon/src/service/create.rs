//! From a request to a session that is on disk and running. A request that fails leaves nothing behind.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use grinta_engine::{Session, Spec};

use super::attachments::{Attachment, fit_all};
use super::limits::{check_key, check_name, check_text};
use super::{PlainCommand, Service, to_the_end};
use crate::environment::Environment;
use crate::error::{Error, Kind, Result};
use crate::id::SessionId;
use crate::pictures::Fitted;
use crate::processes::require_enforceable;
use crate::registry::{Entry, Taken, View};
use crate::session::{FirstMessage, Handle};
use crate::setup::{self, Options, Prepared, Setup};
use crate::terminal::Terminal;
use crate::{blocking, clock};

/// A request for a session.
#[derive(Clone)]
pub struct NewSession {
    /// An absolute path.
    pub workspace: String,
    pub environment: Environment,
    pub options: Options,
    /// The first message. With a blank one, the session waits for a message.
    pub prompt: String,
    /// The first message's pictures.
    pub pictures: Vec<Attachment>,
    /// What to run in place of an agent.
    pub command: Option<PlainCommand>,
    pub name: Option<String>,
    /// A second request with the same key gives the session that the first one made.
    pub key: Option<String>,
    /// Whether to work in a new git worktree of the workspace.
    pub worktree: bool,
}

pub struct Created {
    pub view: Arc<View>,
    /// What the user should know of the choices that were made.
    pub notices: Vec<String>,
}

impl Service {
    /// Creates a session, and returns once its first events are on disk.
    pub async fn create(&self, request: NewSession) -> Result<Created> {
        request.check()?;
        let service = self.clone();
        to_the_end(async move { service.create_once(request).await }).await
    }

    /// Gives the session that [`Self::create`] would make, and makes nothing. Having no model is no error here.
    pub async fn preview(&self, request: NewSession) -> Result<Created> {
        request.check()?;
        let Prepared { spec, notices, .. } = request.prepare(true).await?;
        let summary = Session::new(spec.into(), clock::wall()).summary();
        Ok(Created { view: View { seq: 0, ..View::stored(summary, 0) }.into(), notices })
    }

    async fn create_once(&self, mut request: NewSession) -> Result<Created> {
        let registry = &self.shared.registry;
        let id = SessionId::generate(request.key.as_deref());
        self.shared.purpose.require_served(&id)?;
        let directory = self.layout().session(&id);
        // Otherwise no session at rest can be in the way, and none has to be read.
        if request.name.is_some() || blocking::run(move || directory.exists()).await {
            registry.all().await;
        }
        if let Some(first) = registry.get(&id)
            && let Some(created) = self.repeated(&first, &request).await?
        {
            return Ok(created);
        }

        let pictures = fit_all(std::mem::take(&mut request.pictures), &mut request.prompt).await?;
        let _joining = self.join_queue(&id, &mut request).await?;
        let prepared = request.prepare(false).await?;
        let limits = Setup::of(&prepared.spec)?.config.limits;
        require_enforceable(&self.shared.supervisor, &limits, &prepared.environment).await?;
        let entry = loop {
            match registry.reserve(&id, request.name.as_deref()) {
                Ok(entry) => break entry,
                Err(taken) if *taken.0.id() != id => {
                    return Err(taken.refusal_of_name(request.name.as_deref().unwrap_or_default()));
                }
                Err(Taken(first)) => {
                    if let Some(created) = self.repeated(&first, &request).await? {
                        return Ok(created);
                    }
                }
            }
        };

        let handle = Handle::new(&self.shared, entry);
        let environment = request.environment.clone();
        let started = AssertUnwindSafe(self.start(&handle, request, pictures, prepared)).catch_unwind().await;
        match started.unwrap_or_else(|_| Err(Error::panicked())) {
            Ok(notices) => Ok(Created { view: handle.view().await?, notices }),
            Err(error) => {
                handle.abandon(environment).await;
                // It may be the shutdown that made it fail, and then the client repeats it to the next daemon.
                self.shutdown().require_serving()?;
                Err(error)
            }
        }
    }

    /// Waits for the session that has this request's id. Gives `None` if that one came to nothing.
    async fn repeated(&self, first: &Entry, request: &NewSession) -> Result<Option<Created>> {
        // A foreground run ends at a quarantine, so it must not see an old one that is about to be lifted.
        let is_batch = self.shared.purpose.batch().is_some();
        let is_current = |view: &View| !(is_batch && view.summary.proving && view.summary.quarantine.is_some());
        let view = match self.shutdown().until_begun(first.wait_until(is_current)).await? {
            Err(error) if error.kind == Kind::NotFound => return Ok(None),
            view => view?,
        };
        if request.key.is_none() || view.summary.key != request.key {
            return Err(Error::new(Kind::Internal, "the new session's id is taken").hint("try again with another key"));
        }
        Ok(Some(Created { view, notices: Vec::new() }))
    }

    /// Makes the worktree if one is wanted, and then the session. Gives the notices for the user.
    async fn start(
        &self,
        handle: &Handle,
        mut request: NewSession,
        pictures: Vec<Fitted>,
        mut prepared: Prepared,
    ) -> Result<Vec<String>> {
        let directory = prepared.spec.workspace.clone().into();
        // Only now, with the request known to be good, so that a mistake costs no checkout.
        if request.worktree {
            prepared = self.with_worktree(handle, &mut request, prepared).await?;
        }

        // A queued task gets its status when it is admitted.
        if prepared.spec.queue.is_none() {
            prepared.add_git_status(&self.shared.supervisor).await?;
        }

        let NewSession { prompt, command, name, key, .. } = request;
        let prompt = match command {
            Some(command) => {
                let line = command.line(&prepared.environment);
                handle.entry().terminal.set(Terminal::new(Some(command.argv), command.size, command.paced));
                Some(line)
            }
            None => Some(prompt).filter(|prompt| !prompt.trim().is_empty()),
        };
        prepared.notices.extend(prepared.environment.limits().first_notice());
        let batch = self.shared.purpose.batch().map(|batch| batch.digest.clone());
        let spec = Spec { id: handle.id().to_string(), name, key, batch, ..prepared.spec };
        let first = prompt.map(|text| FirstMessage { text, pictures, directory });
        handle.create(spec, prepared.environment, first).await?;
        Ok(prepared.notices)
    }
}

impl NewSession {
    fn check(&self) -> Result<()> {
        check_text(&self.prompt)?;
        check_key(self.key.as_deref())?;
        check_name(self.name.as_deref())?;
        if !self.worktree && (self.options.task.base.is_some() || self.options.task.branch.is_some()) {
            return Err(Error::invalid("--base and --branch are for a worktree", "add `--worktree`"));
        }
        if self.command.is_some() && self.options.task.check.is_some() {
            return Err(Error::invalid("a plain command has no check", "make the check a part of the command"));
        }
        if self.command.is_some() && !self.pictures.is_empty() {
            return Err(Error::invalid("a plain command takes no pictures", "give it the file as an argument"));
        }
        self.command.as_ref().map_or(Ok(()), PlainCommand::check)
    }

    /// Reads the config and whatever else of the workspace goes into a session.
    pub(super) async fn prepare(&self, is_preview: bool) -> Result<Prepared> {
        let Self { workspace, environment, options, command, .. } = self.clone();
        let prepare = move || match command {
            Some(command) => command.prepare(&workspace, environment, &options),
            None => setup::prepare(&workspace, environment, &options, is_preview),
        };
        blocking::run_in(&self.workspace, prepare).await
    }
}
