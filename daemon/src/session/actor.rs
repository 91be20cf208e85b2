//! The actor's loop: take what has arrived, commit, act, and wait.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use grinta_engine::{CallId, Effect, Input, Session};
use tokio::task::{AbortHandle, JoinSet};
use tokio_util::sync::CancellationToken;

use super::Context;
use super::mailbox::{Inbox, Request, slot};
use crate::clock;
use crate::daemon::Daemon;
use crate::error::{Error, Result};
use crate::journal::Journal;
use crate::registry::Entry;
use crate::setup::Environment;

/// Requests that are taken under one sync. More wait for the next.
const BATCH_REQUESTS: usize = 64;
/// How often a journal that the disk refuses is tried again.
const FLUSH_RETRY: Duration = Duration::from_secs(1);
/// A session that waits for a message keeps its actor this long, so that the next one needs no replay.
const LINGER: Duration = Duration::from_secs(600);

pub type AfterCommit = Box<dyn FnOnce(Result<()>) + Send>;

pub struct Actor {
    pub daemon: Arc<Daemon>,
    pub entry: Arc<Entry>,
    pub context: Arc<Context>,
    pub session: Session,
    pub(super) span: tracing::Span,
    pub(super) journal: Journal,
    /// Why the last flush failed.
    pub(super) disk_error: Option<Error>,
    /// Decided and not started. They wait for the commit, and some for the disk.
    pub(super) effects: Vec<Effect>,
    pub(super) after_commit: Vec<AfterCommit>,
    pub(super) tasks: JoinSet<()>,
    pub(super) model_request: Option<AbortHandle>,
    pub(super) calls: HashMap<CallId, CancellationToken>,
    pub(super) agent: super::agent::Attachment,
    /// It has a marker in `active/`, and perhaps the lease.
    pub(super) marked: bool,
    pub(super) removed: bool,
    /// A rewind is under way. The token fires once it has ended and let go of the lease.
    pub(super) rewinding: Option<CancellationToken>,
}

impl Actor {
    pub(super) fn new(context: Context, session: Session, journal: Journal) -> Box<Self> {
        let (daemon, entry) = (context.daemon.clone(), context.entry.clone());
        Box::new(Self {
            span: crate::logging::session_span(&daemon.layout, &session.spec().workspace, entry.id()),
            daemon,
            entry,
            context: context.into(),
            session,
            journal,
            disk_error: None,
            effects: Vec::new(),
            after_commit: Vec::new(),
            tasks: JoinSet::new(),
            model_request: None,
            calls: HashMap::new(),
            agent: Default::default(),
            marked: true,
            removed: false,
            rewinding: None,
        })
    }

    /// Its events are committed, and its effects run, once the present batch of requests is taken.
    pub fn decide(&mut self, input: Input) -> Result<()> {
        let now = clock::now();
        self.hurry_checkpoints(&input);
        let decision = self.session.decide(input, now)?;
        self.rest_checkpoints(&decision.events);
        self.span.in_scope(|| super::log::log(&decision));
        decision.events.into_iter().for_each(|event| self.journal.append(event, now.wall));
        self.effects.extend(decision.effects);
        Ok(())
    }

    /// For an input that the engine never rejects.
    pub(super) fn tell(&mut self, input: Input) {
        if let Err(error) = self.decide(input) {
            tracing::warn!(error = error.message, "INPUT_REJECTED");
        }
    }

    pub fn refresh(&mut self, caller: &Environment) -> Result<()> {
        tokio::task::block_in_place(|| self.context.secrets.refresh(caller));
        Ok(())
    }

    /// Like [`Self::refresh`], and a turn that failed for want of a key goes on if the caller has it.
    pub fn supply(&mut self, caller: &Environment) -> Result<()> {
        let settings = self.session.settings().clone();
        if self.context.model.get(&settings).is_err()
            && !self.session.in_turn()
            && caller.has_key_variable(&settings.model)
        {
            self.prepare_to_work(None)?;
            tokio::task::block_in_place(|| self.context.secrets.refresh(caller));
            return self.decide(Input::Retry { force: false });
        }
        self.refresh(caller)
    }

    pub(super) async fn run(mut self: Box<Self>, inbox: &mut Inbox) {
        let (closing, mut suspended, mut lingered) = (self.daemon.closing.clone(), false, false);
        loop {
            self.commit();
            if suspended && self.session.is_quiet() {
                return self.close();
            }
            let idle = self.is_idle();
            if self.removed || idle && (lingered || !self.expects_more()) && self.leave(inbox) {
                return;
            }
            let engine = self.session.next_wake(clock::now()).map(Duration::from_millis);
            let timers = [engine, self.disk_error.is_some().then_some(FLUSH_RETRY), idle.then_some(LINGER)];
            let timer = timers.into_iter().flatten().min();
            lingered = false;
            tokio::select! {
                biased;
                () = closing.cancelled(), if !suspended => {
                    suspended = true;
                    self.suspend();
                }
                Some(ended) = self.tasks.join_next() => {
                    if let Some(panic) = ended.err().and_then(|error| error.try_into_panic().ok()) {
                        std::panic::resume_unwind(panic);
                    }
                }
                Some(request) = inbox.recv() => {
                    self.take(request);
                    let waiting = std::iter::from_fn(|| inbox.try_recv().ok());
                    waiting.take(BATCH_REQUESTS).for_each(|request| self.take(request));
                }
                () = tokio::time::sleep(timer.unwrap_or_default()), if timer.is_some() => {
                    lingered = idle;
                    self.tell(Input::Tick);
                }
            }
        }
    }

    fn take(&mut self, request: Request) {
        match request {
            _ if self.removed => {}
            Request::Input(input) => self.tell(input),
            Request::Call(call) => call(self),
        }
    }

    fn suspend(&mut self) {
        if !self.session.is_at_rest() || self.context.launcher.has_processes() {
            self.tell(if self.daemon.is_handing_over() { Input::HandOver } else { Input::Suspend });
        }
        if self.session.is_handing_over() {
            self.context.tools.handover.cancel();
        }
    }

    /// Whether everything that the actor knows is in the journal.
    fn is_idle(&self) -> bool {
        !self.marked && self.session.is_at_rest() && self.journal.is_flushed()
    }

    fn expects_more(&self) -> bool {
        self.session.state() == grinta_engine::State::AwaitingInput
    }

    /// Gives up the mailbox, unless a request has just come.
    fn leave(&self, inbox: &Inbox) -> bool {
        let mut slot = slot(&self.entry);
        if inbox.is_empty() {
            *slot = None;
        }
        slot.is_none()
    }

    fn close(&mut self) {
        if self.journal.backlog().is_empty() {
            return;
        }
        let events = self.journal.backlog().len();
        match self.journal.abandon_backlog() {
            Ok(()) => tracing::error!(events, "EVENTS_SET_ASIDE: the journal refused them, so they are in lost_events"),
            Err(error) => tracing::error!(events, %error, "EVENTS_LOST: the disk refused them. None was acknowledged"),
        }
    }
}
