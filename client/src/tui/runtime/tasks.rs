//! Runs effects as tasks, and brings back their messages.
//!
//! Each task belongs to a scope. Ending a scope ends its tasks and discards what they had already
//! sent, so a reply about one session or report is never taken for one about the next.

use std::time::Duration;

use futures::future::BoxFuture;
use grinta_proto::v1::{CreateRequest, ListEventsRequest, WithdrawRequest};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::drafts::Drafts;
use super::outlet::{Envelope, Outlet};
use super::{feeds, local, requests, review};
use crate::connection::Connection;
use crate::error::{Error, Result};
use crate::tui::message::{Effect, Message, TerminalEffect};
use crate::tui::rows::highlight::Code;

/// How many messages may be unread before tasks wait. The daemon then skips live events rather than wait too.
const UNREAD_MESSAGES: usize = 1024;

/// How long leaving waits for an answer, a stop or a rewind that is still on its way.
const LAST_REQUESTS_WAIT: Duration = Duration::from_secs(1);

/// The running tasks, and the channel that brings back their messages.
pub struct Tasks {
    connection: Connection,
    drafts: Drafts,
    sender: mpsc::Sender<Envelope>,
    receiver: mpsc::Receiver<Envelope>,
    /// The token that cancels the present tasks of each [`Scope`].
    scopes: [CancellationToken; 4],
    running: TaskTracker,
}

/// How long a task lives, and its messages count.
#[derive(Clone, Copy)]
enum Scope {
    /// The task lives as long as the UI, because it changes something that the user asked for.
    Program,
    /// The task lives until the list of sessions is watched anew.
    List,
    /// The task lives until another session is opened.
    Session,
    /// The task lives until its report is closed or replaced.
    Report,
}

impl Tasks {
    pub fn new(connection: Connection) -> Self {
        let (sender, receiver) = mpsc::channel(UNREAD_MESSAGES);
        let connection = connection.patient_with_links();
        let drafts = Drafts::new(connection.endpoint().state_dir());
        Self { connection, drafts, sender, receiver, scopes: Default::default(), running: TaskTracker::new() }
    }

    /// Waits for the next message whose scope has not ended. It is safe to cancel.
    pub async fn next(&mut self) -> Message {
        loop {
            let Envelope { scope, message } = self.receiver.recv().await.expect("a sender is kept here");
            if !scope.is_cancelled() {
                return message;
            }
        }
    }

    /// Starts an effect. One that needs the terminal is handed back instead.
    pub fn start(&mut self, effect: Effect) -> Option<TerminalEffect> {
        use Scope::{List, Program, Report, Session};
        let daemon = self.connection.clone();
        match effect {
            Effect::Close => {
                self.end(Session);
                self.end(Report);
            }
            Effect::Open(id) => self.spawn_feed(Session, |outlet| async move {
                let ended = feeds::session(&daemon, id.clone(), &outlet).await;
                if !requests::is_removed(&daemon, id).await {
                    return ended;
                }
                outlet.send(Message::Removed).await;
                Ok(())
            }),
            Effect::LoadOlder { session, before_seq, limit } => self.spawn_fallible(Session, async move {
                feeds::page(&daemon, ListEventsRequest { session, before_seq, limit }).await.map(Message::OlderPage)
            }),
            Effect::WatchSessions { limit } => {
                self.end(List);
                self.spawn_feed(List, |outlet| async move { feeds::sessions(&daemon, limit, &outlet).await });
            }
            Effect::Preview(request) => {
                self.spawn(Session, async move { Message::Previewed(requests::create(&daemon, request).await) });
            }
            Effect::Create(request, pictures) => {
                let creating = async move {
                    let pictures = local::pictures(pictures).await?;
                    requests::create(&daemon, CreateRequest { pictures, ..request }).await
                };
                self.spawn(Session, async move { Message::Created(creating.await) });
            }
            Effect::Send { session, text, pictures } => {
                let sending =
                    async move { requests::send(&daemon, session, text, local::pictures(pictures).await?).await };
                self.spawn(Session, async move { Message::Sent(sending.await) });
            }
            Effect::RunCommand { session, command } => {
                self.spawn(
                    Session,
                    async move { Message::Sent(requests::run_command(&daemon, session, command).await) },
                );
            }
            Effect::FindHolder(workspace) => {
                self.spawn_fallible(Session, async move { daemon.holder(workspace).await.map(Message::Holder) });
            }
            Effect::TakeOver(request) => {
                self.spawn(Session, async move { Message::TookOver(requests::take_over(&daemon, request).await) });
            }
            Effect::Find(session) => {
                self.spawn_fallible(Session, async move { daemon.get(&session).await.map(Message::Found) });
            }
            Effect::Withdraw { session, id, text, pictures } => self.spawn_fallible(Session, async move {
                daemon.conversations().withdraw(WithdrawRequest { session, id }).await?;
                Ok(Message::TakenBack { text, pictures })
            }),
            Effect::FetchPrompt { session, seq } => {
                self.spawn_fallible(Session, async move { requests::prompt(&daemon, session, seq).await });
            }
            Effect::AcceptPlan(session) => {
                self.spawn_fallible(Program, async move { requests::accept_plan(&daemon, session).await });
            }
            Effect::ListModels(session) => {
                self.spawn_fallible(Session, async move { requests::models(&daemon, session).await });
            }
            Effect::ListModelsFor(request) => {
                self.spawn_fallible(Session, async move { requests::models_for(&daemon, request).await });
            }
            Effect::ListCommands(session) => {
                self.spawn(Session, async move { Message::Commands(requests::commands(&daemon, session).await) });
            }
            Effect::ListCommandsFor(request) => {
                self.spawn(Session, async move { Message::Commands(requests::commands_for(&daemon, request).await) });
            }
            Effect::Answer(request) => {
                self.spawn(Program, async move { Message::Answered(daemon.answer(request).await.map(drop)) });
            }
            Effect::Merge { subject, request } => {
                self.spawn(Program, async move { review::merge(&daemon, subject, request).await });
            }
            Effect::Reply { subject, text } => {
                self.spawn(Program, async move { review::reply(&daemon, subject, text).await });
            }
            Effect::Remove { subject, force } => {
                self.spawn(Program, async move { review::remove(&daemon, subject, force).await });
            }
            Effect::Control { session, control } => {
                self.spawn_fallible(Program, async move { requests::control(&daemon, session, control).await });
            }
            Effect::Configure(request) => {
                self.spawn_fallible(Program, async move { requests::configure(&daemon, request).await })
            }
            Effect::Fetch { session, topic } => {
                self.end(Report);
                let outlet = self.outlet(Report);
                self.spawn(
                    Report,
                    async move { Message::Report(feeds::report(&daemon, session, topic, &outlet).await) },
                );
            }
            Effect::CancelFetch => self.end(Report),
            Effect::ListCheckpoints(session) => {
                self.spawn(Report, async move { Message::Checkpoints(requests::checkpoints(&daemon, session).await) });
            }
            Effect::Rewind(request) => {
                let scope = if request.preview { Report } else { Program };
                self.spawn(scope, async move { Message::Rewind(requests::rewind(&daemon, request).await) });
            }
            Effect::ListChoices => self.spawn_fallible(Session, async move { requests::choices(&daemon).await }),
            Effect::SetUp { key, default } => {
                self.spawn(Session, async move { Message::SetUp(requests::set_up(&daemon, key, default).await) });
            }
            Effect::LoadDraft(subject) => {
                if let Some((text, pictures)) = self.drafts.load(&subject) {
                    self.spawn(Session, async { Message::Draft { text, pictures } });
                }
            }
            // This is not a task, so that saves keep their order and the last one precedes the exit.
            Effect::SaveDraft { subject, text, pictures } => {
                if let Err(error) = self.drafts.save(subject, text, pictures) {
                    let error = Error::new(format!("cannot save the draft: {error}"));
                    self.spawn(Program, async { Message::Failed(error) });
                }
            }
            Effect::FindPictures { paths, labels, pasted } => self.spawn_computation(move || {
                if local::are_files(&paths) { Message::Tick } else { Message::NotPictures { labels, pasted } }
            }),
            Effect::ListFiles(workspace) => {
                self.spawn_fallible(Session, async move { requests::files(&daemon, workspace).await });
            }
            Effect::Highlight(code) => {
                self.spawn_computation(|| Message::Highlighted(code.into_iter().map(Code::highlight).collect()))
            }
            Effect::Terminal(effect) => return Some(effect),
        }
        None
    }

    /// Ends every task, but first lets the requests that change something reach the daemon.
    pub async fn finish(mut self) {
        for scope in [Scope::List, Scope::Session, Scope::Report] {
            self.end(scope);
        }
        self.running.close();
        let _ = timeout(LAST_REQUESTS_WAIT, self.running.wait()).await;
    }

    /// Cancels the tasks of a scope, and opens it afresh for new ones.
    fn end(&mut self, scope: Scope) {
        std::mem::take(&mut self.scopes[scope as usize]).cancel();
    }

    fn outlet(&self, scope: Scope) -> Outlet {
        Outlet { scope: self.scopes[scope as usize].clone(), sender: self.sender.clone() }
    }

    /// Starts a task that sends any number of messages.
    fn spawn_feed<F: Future<Output = Result<()>> + Send + 'static>(
        &self,
        scope: Scope,
        task: impl FnOnce(Outlet) -> F,
    ) {
        let task = task(self.outlet(scope));
        self.spawn_fallible(scope, async { task.await.map(|()| Message::Tick) });
    }

    /// Runs slow work on another thread, and sends its message.
    fn spawn_computation(&self, work: impl FnOnce() -> Message + Send + 'static) {
        self.spawn_fallible(Scope::Session, async { spawn_blocking(work).await.map_err(Error::new) });
    }

    /// Starts a task that sends one message, or its error.
    fn spawn_fallible(&self, scope: Scope, task: impl Future<Output = Result<Message>> + Send + 'static) {
        self.spawn(scope, async { task.await.unwrap_or_else(Message::Failed) });
    }

    /// Starts a task that sends one message.
    fn spawn(&self, scope: Scope, task: impl Future<Output = Message> + Send + 'static) {
        self.spawn_boxed(scope, Box::pin(task));
    }

    /// This takes a boxed task, so that tokio's code for tasks is compiled once for all of them.
    fn spawn_boxed(&self, scope: Scope, task: BoxFuture<'static, Message>) {
        let outlet = self.outlet(scope);
        let scope = outlet.scope.clone();
        self.running.spawn(scope.run_until_cancelled_owned(async move { outlet.send(task.await).await }));
    }
}
