//! The actor's loop: take what has arrived, commit, act, and wait.
//!
//! Invariant: nothing outside this module's parent can name the actor. Its steps write files, so they run off the
//! workers.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use grinta_engine::{CallId, Effect, Event, Input, Session, State};
use grinta_models::Meter;
use tokio::task::{AbortHandle, JoinSet};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::handle::{Inbox, Request};
use super::removal::RemovalRequest;
use super::task::Stage;
use super::{Context, Handle};
use crate::error::{Error, Result};
use crate::journal::Journal;
use crate::registry::Status;
use crate::{blocking, clock, logging};

/// This many requests are taken under one sync. More wait for the next.
const BATCH_REQUESTS: usize = 64;
/// How often a journal that the disk refuses is tried again.
const FLUSH_RETRY: Duration = Duration::from_secs(1);
/// A session that waits for a message keeps its actor this long, so that the next one needs no replay.
const LINGER: Duration = Duration::from_secs(600);

/// Answers a request after the next commit, and is told whether that reached the disk.
pub(super) type AfterCommit = Box<dyn FnOnce(Result<()>) + Send>;

pub(super) struct Actor {
    pub(super) handle: Handle,
    pub(super) context: Arc<Context>,
    pub(super) session: Session,
    /// Lines logged inside this span go to the session's own log.
    pub(super) span: tracing::Span,
    pub(super) journal: Journal,
    pub(super) snapshots: super::snapshots::SnapshotState,
    /// Why the last flush failed.
    pub(super) disk_error: Option<Error>,
    /// Why the session can never be written again, once its journal has been deleted.
    pub(super) loss: Option<Error>,
    /// The effects that are decided and not started. They wait for the commit, and some for the disk.
    pub(super) effects: Vec<Effect>,
    pub(super) after_commit: Vec<AfterCommit>,
    /// The effects that are running. Dropping the actor aborts them.
    pub(super) tasks: JoinSet<()>,
    /// The latest request to the model, and what it has cost.
    pub(super) model_request: Option<(AbortHandle, Meter)>,
    /// The text of the latest reply, as far as it has been streamed.
    pub(super) shown_text: super::streaming::ShownText,
    /// The way to cancel each call that is running.
    pub(super) calls: HashMap<CallId, CancellationToken>,
    /// The way to cancel the latest preparation or check.
    pub(super) task_step: CancellationToken,
    pub(super) agent: super::agent::Attachment,
    /// Whether the session has a marker in `active/`, and so perhaps the lease.
    pub(super) is_active: bool,
    /// Whether the journal's durable part shows the session holding a place in the queue.
    pub(super) has_stored_place: bool,
    /// How many MCP prompts are being fetched. The marker stays until none is.
    pub(super) prompt_fetches: usize,
    /// Whether the session may have a marker in `queue/`.
    pub(super) has_queue_marker: bool,
    /// The rewind that is under way, if there is one.
    pub(super) rewinding: Option<super::rewind::Rewinding>,
    /// The way to cancel the merge that this actor is carrying out, if there is one.
    pub(super) merging: Option<CancellationToken>,
    /// The task that records, for the check after a reboot, that the turn is at work.
    pub(super) heartbeat: Option<AbortOnDropHandle<()>>,
}

impl Actor {
    pub(super) fn new(context: Context, session: Session, journal: Journal) -> Box<Self> {
        let handle = context.handle.clone();
        Box::new(Self {
            span: logging::session_span(&handle.shared.layout, &session.spec().workspace, handle.id()),
            has_queue_marker: session.spec().queue.is_some(),
            has_stored_place: session.holds_place(),
            handle,
            context: context.into(),
            session,
            journal,
            snapshots: Default::default(),
            disk_error: None,
            loss: None,
            effects: Vec::new(),
            after_commit: Vec::new(),
            tasks: JoinSet::new(),
            model_request: None,
            shown_text: Default::default(),
            calls: HashMap::new(),
            task_step: CancellationToken::new(),
            agent: Default::default(),
            is_active: true,
            prompt_fetches: 0,
            rewinding: None,
            merging: None,
            heartbeat: None,
        })
    }

    /// Gives the engine an input. Its events are committed, and its effects run, once the present batch is taken.
    pub(super) fn decide(&mut self, input: Input) -> Result<()> {
        let now = clock::now();
        self.hurry_checkpoints(&input);
        if matches!(input, Input::Interrupt | Input::Stop | Input::Send { preempt: true, .. }) {
            self.offer_shown_text();
        }
        let decision = self.session.decide(input, now)?;
        self.rest_checkpoints(&decision.events);
        self.inform_sandbox(&decision.events);
        self.context.launcher.let_starts_wait(!self.session.is_reaping() && !self.session.is_handing_over());
        self.span.in_scope(|| super::log::log(&decision));

        for event in decision.events {
            if matches!(event, Event::TurnStarted { .. }) {
                self.context.tools.rules.begin_turn();
            }
            self.journal.append(event, now.wall);
        }
        self.effects.extend(decision.effects);
        Ok(())
    }

    /// Like [`Self::decide`], for an input that the engine never rejects.
    pub(super) fn tell(&mut self, input: Input) {
        if let Err(error) = self.decide(input) {
            tracing::warn!(error = error.message, "INPUT_REJECTED");
        }
    }

    /// Runs until the session is idle, is to be removed or opened again, has lost its journal or is suspended.
    pub(super) async fn run(mut self: Box<Self>, inbox: &mut Inbox) -> Result<Stage> {
        let shared = self.handle.shared.clone();
        let mut arrived = None;
        let mut is_suspended = false;
        let mut has_lingered = false;
        loop {
            let removal = self.step(arrived.take(), inbox);
            if let Some(loss) = self.loss.clone() {
                // Before the actor is dropped with its unsent answers, whose askers then look for the cause.
                self.handle.entry().set_status(Status::Unreadable(loss.clone()));
                return Err(loss);
            }
            if let Some(request) = removal {
                return Ok(Stage::Remove { request, actor: Some(self) });
            }
            if let Some(fault) = self.fault_of_audit() {
                return Ok(Stage::Open { fault: Some(fault) });
            }
            self.refresh_snapshots();
            if is_suspended && self.session.is_quiet() {
                blocking::in_place(|| self.set_backlog_aside());
                return Ok(Stage::End);
            }
            let is_idle = self.is_idle();
            let may_leave = is_idle && (has_lingered || self.session.state() != State::AwaitingInput);
            if may_leave && self.handle.try_close_mailbox(inbox) {
                return Ok(Stage::End);
            }

            has_lingered = false;
            let timer = self.next_timer(is_idle);
            tokio::select! {
                biased;
                // A merge winds down first, since a reap could stop it halfway through the user's checkout.
                () = shared.shutdown.begun(), if !is_suspended && self.merging.is_none() => {
                    is_suspended = true;
                    self.suspend();
                }
                Some(ended) = self.tasks.join_next() => {
                    if let Some(panic) = ended.err().and_then(|error| error.try_into_panic().ok()) {
                        std::panic::resume_unwind(panic);
                    }
                }
                Some(request) = inbox.recv() => arrived = Some(request),
                () = tokio::time::sleep(timer.unwrap_or_default()), if timer.is_some() => {
                    has_lingered = is_idle;
                    self.tell(Input::Tick);
                }
            }
        }
    }

    /// Takes a request that has `arrived` with those behind it, and commits. Gives a removal that may go ahead.
    fn step(&mut self, arrived: Option<Request>, inbox: &mut Inbox) -> Option<RemovalRequest> {
        let Some(first) = arrived else {
            self.commit();
            return None;
        };
        // One hand-over of the worker covers the logs, the markers and the sync.
        blocking::in_place(|| {
            let waiting = std::iter::from_fn(|| inbox.try_recv().ok());
            let removal = self.take_batch(std::iter::once(first).chain(waiting));
            self.commit();
            removal
        })
    }

    /// Stops at a removal that may go ahead, so that whatever is behind it stays in the inbox.
    fn take_batch(&mut self, requests: impl Iterator<Item = Request>) -> Option<RemovalRequest> {
        for request in requests.take(BATCH_REQUESTS) {
            match request {
                Request::Input(input) => self.tell(input),
                Request::Call(work) => work(self),
                Request::Remove(request) => match self.require_unused() {
                    Ok(()) => return Some(request),
                    Err(refusal) => request.answer(Err(refusal)),
                },
            }
        }
        None
    }

    fn next_timer(&self, is_idle: bool) -> Option<Duration> {
        let engine = self.session.next_wake(clock::now()).map(Duration::from_millis);
        let flush = self.disk_error.is_some().then_some(FLUSH_RETRY);
        [engine, flush, is_idle.then_some(LINGER)].into_iter().flatten().min()
    }

    pub(super) fn suspend(&mut self) {
        if !self.has_no_work() || self.context.launcher.has_processes() {
            self.tell(if self.handle.shared.shutdown.is_handing_over() { Input::HandOver } else { Input::Suspend });
        }
        if self.session.is_handing_over() {
            self.context.tools.handover.cancel();
        }
    }

    /// Whether the session is at rest, or only waits in the queue.
    pub(super) fn has_no_work(&self) -> bool {
        self.session.is_at_rest() || self.session.only_waits_in_queue()
    }

    /// Whether everything that the actor knows is in the journal.
    fn is_idle(&self) -> bool {
        !self.is_active && self.has_no_work() && self.journal.is_flushed()
    }

    /// Saves the events that the journal has refused, as the daemon closes.
    fn set_backlog_aside(&self) {
        let events = self.journal.backlog().len();
        if events == 0 {
            return;
        }
        match self.journal.abandon_backlog() {
            Ok(()) => tracing::error!(events, "EVENTS_SET_ASIDE: the journal refused them, so they are in lost_events"),
            Err(error) => tracing::error!(events, %error, "EVENTS_LOST: the disk refused them. None was acknowledged"),
        }
    }
}
