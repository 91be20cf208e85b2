//! Reaching a session. Its task is started if it has none.
//!
//! Invariant: a mailbox is added, given up and written to under one lock. So a task that leaves either sees a request
//! or is replaced, and no request reaches a later session that has the same id.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use futures::future::BoxFuture;
use grinta_engine::Input;
use tokio::sync::{mpsc, oneshot};

use super::removal::RemovalRequest;
use super::task::{self, Stage};
use super::{Actor, Context, Shared};
use crate::erased::{Erased, erase, try_typed};
use crate::error::{Error, Result};
use crate::id::SessionId;
use crate::registry::{Entry, Status, View};

/// It is unbounded, because each sender is a request or an effect that posts once and then waits or ends.
pub(super) type Mailbox = mpsc::UnboundedSender<Request>;
pub(super) type Inbox = mpsc::UnboundedReceiver<Request>;

/// The mailboxes of the sessions that have a task.
pub(super) type Mailboxes = Mutex<HashMap<SessionId, Mailbox>>;

/// Work for the actor whose result someone waits for.
type Question = Box<dyn FnOnce(&mut Actor) -> Result<Erased> + Send>;

/// What the answer to a [`Question`] does if the disk refuses its events.
#[derive(Clone, Copy)]
enum Unwritten {
    Succeeds,
    Fails,
}

pub(super) enum Request {
    /// An input that the engine never rejects.
    Input(Input),
    /// Work for the actor. Only this module can post any.
    Call(Box<dyn FnOnce(&mut Actor) + Send>),
    Remove(RemovalRequest),
}

/// The way to one session, whether or not it has an actor. It is cheap to clone.
#[derive(Clone)]
pub struct Handle {
    pub(super) shared: Arc<Shared>,
    entry: Arc<Entry>,
}

impl Handle {
    pub fn new(shared: &Arc<Shared>, entry: Arc<Entry>) -> Self {
        Self { shared: shared.clone(), entry }
    }

    pub fn id(&self) -> &SessionId {
        self.entry.id()
    }

    pub fn entry(&self) -> &Arc<Entry> {
        &self.entry
    }

    /// Waits until the session is open. Fails if it is unreadable or removed, or if the daemon closes first.
    pub async fn view(&self) -> Result<Arc<View>> {
        self.wait_until(|_| true).await
    }

    /// Like [`Self::view`], and also waits until the view meets `condition`.
    pub fn wait_until<'a>(
        &'a self,
        condition: impl Fn(&View) -> bool + Send + Sync + 'a,
    ) -> BoxFuture<'a, Result<Arc<View>>> {
        self.wait_until_boxed(Box::new(condition))
    }

    fn wait_until_boxed<'a>(
        &'a self,
        condition: Box<dyn Fn(&View) -> bool + Send + Sync + 'a>,
    ) -> BoxFuture<'a, Result<Arc<View>>> {
        Box::pin(async { self.shared.shutdown.until_ended(self.entry.wait_until(condition)).await? })
    }

    /// Gives the parts that the session works with, opening it if need be.
    pub async fn context(&self) -> Result<Arc<Context>> {
        self.ask(|actor| Ok(actor.context.clone())).await
    }

    /// Whether the session has a task, so that asking it costs no replay.
    pub fn is_awake(&self) -> bool {
        self.mailboxes().contains_key(self.id())
    }

    fn mailboxes(&self) -> MutexGuard<'_, HashMap<SessionId, Mailbox>> {
        crate::lock(&self.shared.mailboxes)
    }

    pub(super) fn wake(&self) {
        self.post(Request::Input(Input::Tick));
    }

    /// The request is dropped if the session has been removed, or the daemon is shutting down or does not serve it.
    pub(super) fn post(&self, request: Request) {
        if self.shared.purpose.require_served(self.id()).is_err() {
            return;
        }
        let mut mailboxes = self.mailboxes();
        if self.shared.shutdown.has_begun() || matches!(self.entry.status(), Status::Removed) {
            return;
        }
        if let Some(mailbox) = mailboxes.get(self.id()) {
            let _ = mailbox.send(request);
            return;
        }

        let (mailbox, inbox) = mpsc::unbounded_channel();
        let stage = match request {
            // A session with no task is at rest or waits in the queue, and need not be opened to be removed.
            Request::Remove(request) => Stage::Remove { request, actor: None },
            request @ (Request::Input(_) | Request::Call(_)) => {
                let _ = mailbox.send(request);
                Stage::Recover
            }
        };
        mailboxes.insert(self.id().clone(), mailbox.clone());
        task::start(self.clone(), mailbox, inbox, stage);
    }

    /// Gives a session that is being created its mailbox.
    pub(super) fn open_mailbox(&self) -> (Mailbox, Inbox) {
        let (mailbox, inbox) = mpsc::unbounded_channel();
        self.mailboxes().insert(self.id().clone(), mailbox.clone());
        (mailbox, inbox)
    }

    /// Gives up the mailbox unless a request has just come, and says whether it did.
    pub(super) fn try_close_mailbox(&self, inbox: &Inbox) -> bool {
        let mut mailboxes = self.mailboxes();
        let is_empty = inbox.is_empty();
        if is_empty {
            mailboxes.remove(self.id());
        }
        is_empty
    }

    pub(super) fn close_mailbox(&self) {
        self.mailboxes().remove(self.id());
    }

    /// Frees the session's id and name. Nothing of it may be touched afterwards, since they may be another's.
    pub(super) fn unregister(&self) {
        let mut mailboxes = self.mailboxes();
        mailboxes.remove(self.id());
        self.shared.registry.remove(&self.entry);
    }

    /// Runs `work` in the actor, and answers once its events are published.
    pub(super) fn ask<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Actor) -> Result<T> + Send + 'static,
    ) -> impl Future<Output = Result<T>> + Send {
        try_typed(self.exchange(Box::new(|actor| work(actor).map(erase)), Unwritten::Succeeds))
    }

    /// Like [`Self::ask`], and fails unless the events are on disk.
    pub(super) fn ask_durably<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Actor) -> Result<T> + Send + 'static,
    ) -> impl Future<Output = Result<T>> + Send {
        try_typed(self.exchange(Box::new(|actor| work(actor).map(erase)), Unwritten::Fails))
    }

    fn exchange(&self, question: Question, unwritten: Unwritten) -> BoxFuture<'_, Result<Erased>> {
        Box::pin(async move {
            self.view().await?;
            let (answer, answered) = oneshot::channel();
            self.post(Request::Call(Box::new(move |actor| {
                let result = actor.handle.shared.shutdown.require_serving().and_then(|()| question(actor));
                actor.after_commit.push(Box::new(move |written| {
                    let _ = answer.send(match unwritten {
                        Unwritten::Succeeds => result,
                        Unwritten::Fails => result.and_then(|value| written.map(|()| value)),
                    });
                }));
            })));
            match answered.await {
                Ok(answer) => answer,
                Err(_) => Err(self.why_unanswered().await),
            }
        })
    }

    /// Says why a request was dropped.
    pub(super) async fn why_unanswered(&self) -> Error {
        if self.shared.shutdown.has_begun() {
            return Error::shutting_down();
        }
        if let Err(refusal) = self.shared.purpose.require_served(self.id()) {
            return refusal;
        }
        self.view().await.err().unwrap_or_else(Error::panicked)
    }
}
