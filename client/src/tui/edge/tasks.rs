//! Runs effects as tasks, and brings back their messages.
//!
//! Each task belongs to a scope. Ending a scope ends its tasks and discards what they had already
//! sent, so a reply about one session or report is never taken for one about the next.

use std::path::Path;
use std::time::Duration;

use grinta_proto::v1::ListEventsRequest;
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::drafts::Drafts;
use super::{feeds, host, requests};
use crate::connection::Connection;
use crate::error::{Error, Result};
use crate::tui::message::{Effect, Message, TerminalEffect};
use crate::tui::text::highlight::Code;

/// With this many unread, tasks wait. The daemon then skips live events rather than wait too.
const UNREAD_MESSAGES: usize = 1024;
/// How long leaving waits for an answer, a stop or a rewind that is still on its way.
const LAST_CALLS_WAIT: Duration = Duration::from_secs(1);

type Letter = (CancellationToken, Message);

pub struct Tasks {
    connection: Connection,
    drafts: Drafts,
    sender: mpsc::Sender<Letter>,
    receiver: mpsc::Receiver<Letter>,
    scopes: [CancellationToken; 4],
    running: TaskTracker,
}

#[derive(Clone, Copy)]
enum Scope {
    Program,
    List,
    Session,
    Report,
}

pub struct Outlet {
    scope: CancellationToken,
    sender: mpsc::Sender<Letter>,
}

impl Outlet {
    pub async fn send(&self, message: Message) {
        // The receiver goes only when the UI does.
        let _ = self.sender.send((self.scope.clone(), message)).await;
    }
}

impl Tasks {
    pub fn new(connection: Connection) -> Self {
        let (sender, receiver) = mpsc::channel(UNREAD_MESSAGES);
        let drafts = Drafts::new(connection.endpoint().state_dir());
        Self { connection, drafts, sender, receiver, scopes: Default::default(), running: TaskTracker::new() }
    }

    /// It is safe to cancel.
    pub async fn next(&mut self) -> Message {
        loop {
            let (scope, message) = self.receiver.recv().await.expect("a sender is kept here");
            if !scope.is_cancelled() {
                return message;
            }
        }
    }

    /// Hands back an effect that needs the terminal.
    pub fn start(&mut self, effect: Effect) -> Option<TerminalEffect> {
        use Scope::{List, Program, Report, Session};
        let daemon = self.connection.clone();
        match effect {
            Effect::Close => [Session, Report].into_iter().for_each(|scope| self.end(scope)),
            Effect::Open(id) => self.feed(Session, |outlet| async move {
                let ended = feeds::session(&daemon, id.clone(), &outlet).await;
                if !requests::is_removed(&daemon, id).await {
                    return ended;
                }
                outlet.send(Message::Removed).await;
                Ok(())
            }),
            Effect::LoadOlder { session, before_seq, limit } => self.try_ask(Session, async move {
                feeds::page(&daemon, ListEventsRequest { session, before_seq, limit }).await.map(Message::OlderPage)
            }),
            Effect::WatchSessions { limit } => {
                self.end(List);
                self.feed(List, |outlet| async move { feeds::sessions(&daemon, limit, &outlet).await });
            }
            Effect::Preview(request) => {
                self.ask(Session, async move { Message::Previewed(requests::create(&daemon, request).await) });
            }
            Effect::Create(request) => {
                self.ask(Session, async move { Message::Created(requests::create(&daemon, request).await) });
            }
            Effect::Send { session, text } => {
                self.ask(Session, async move { Message::Sent(requests::send(&daemon, session, text).await) });
            }
            Effect::Answer(request) => {
                self.ask(Program, async move { Message::Answered(requests::answer(&daemon, request).await) });
            }
            Effect::Control { session, control } => {
                self.try_ask(Program, async move { requests::control(&daemon, session, control).await });
            }
            Effect::Configure(request) => {
                self.try_ask(Program, async move { requests::configure(&daemon, request).await })
            }
            Effect::Fetch { session, topic } => {
                self.end(Report);
                let outlet = self.outlet(Report);
                self.ask(Report, async move { Message::Report(feeds::report(&daemon, session, topic, &outlet).await) });
            }
            Effect::CancelFetch => self.end(Report),
            Effect::ListCheckpoints(session) => {
                self.ask(Report, async move { Message::Checkpoints(requests::checkpoints(&daemon, session).await) });
            }
            Effect::Rewind(request) => {
                let scope = if request.preview { Report } else { Program };
                self.ask(scope, async move { Message::Rewind(requests::rewind(&daemon, request).await) });
            }
            Effect::ListChoices => self.try_ask(Session, async move { requests::choices(&daemon).await }),
            Effect::SetUp { key, default } => {
                self.ask(Session, async move { Message::SetUp(requests::set_up(&daemon, key, default).await) });
            }
            Effect::LoadDraft(subject) => {
                if let Some(text) = self.drafts.load(&subject) {
                    self.ask(Session, async { Message::Draft(text) });
                }
            }
            // Not in a task, so that saves keep their order and the last one precedes the exit.
            Effect::SaveDraft { subject, text } => {
                if let Err(error) = self.drafts.save(subject, text) {
                    self.ask(
                        Program,
                        async move { Message::Failed(Error::new(format!("cannot save the draft: {error}"))) },
                    );
                }
            }
            Effect::ListFiles(workspace) => self.compute(move || Message::Files(host::files(Path::new(&workspace)))),
            Effect::Highlight(code) => {
                self.compute(|| Message::Highlighted(code.into_iter().map(Code::highlight).collect()))
            }
            Effect::Terminal(effect) => return Some(effect),
        }
        None
    }

    /// Ends every task, but lets the calls that change something reach the daemon first.
    pub async fn finish(mut self) {
        [Scope::List, Scope::Session, Scope::Report].into_iter().for_each(|scope| self.end(scope));
        self.running.close();
        let _ = timeout(LAST_CALLS_WAIT, self.running.wait()).await;
    }

    fn end(&mut self, scope: Scope) {
        std::mem::take(&mut self.scopes[scope as usize]).cancel();
    }

    fn outlet(&self, scope: Scope) -> Outlet {
        Outlet { scope: self.scopes[scope as usize].clone(), sender: self.sender.clone() }
    }

    fn feed<F: Future<Output = Result<()>> + Send + 'static>(&self, scope: Scope, task: impl FnOnce(Outlet) -> F) {
        let task = task(self.outlet(scope));
        self.try_ask(scope, async { task.await.map(|()| Message::Tick) });
    }

    fn compute(&self, work: impl FnOnce() -> Message + Send + 'static) {
        self.try_ask(Scope::Session, async { spawn_blocking(work).await.map_err(Error::new) });
    }

    fn try_ask(&self, scope: Scope, task: impl Future<Output = Result<Message>> + Send + 'static) {
        self.ask(scope, async { task.await.unwrap_or_else(Message::Failed) });
    }

    fn ask(&self, scope: Scope, task: impl Future<Output = Message> + Send + 'static) {
        let outlet = self.outlet(scope);
        self.running
            .spawn(outlet.scope.clone().run_until_cancelled_owned(async move { outlet.send(task.await).await }));
    }
}
