//! Following one turn until it ends, or until it needs something that this client cannot give.

use std::ops::ControlFlow::{self, Break, Continue};

use futures::StreamExt;
use grinta_proto::v1::event::Kind;
use grinta_proto::v1::{Answer, AnswerRequest, Event, Outcome, SendRequest, Session, SessionRequest, State};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tonic::Code;

use super::OnApproval;
use super::progress::Progress;
use crate::connection::{Connection, RETURN_WAIT};
use crate::error::{Error, Exit, Result};
use crate::follow::{Follow, Update};
use crate::input::Keyboard;
use crate::{output, verdict};

/// As a shell reports a death by SIGTERM.
const TERMINATED: Exit = Exit(143);

type Step = Result<ControlFlow<Exit>>;

pub struct Turn {
    connection: Connection,
    id: String,
    /// What to do about a need for a person when there is no keyboard.
    policy: OnApproval,
    keyboard: Option<Keyboard>,
    json: bool,
    progress: Progress,
    seq: u64,
    started: bool,
    quarantined: bool,
    interrupted: bool,
    /// A description that is ahead of the stream. It is acted on once the events before it are shown.
    ahead: Option<Session>,
    /// The need that has been put to a person, and is still open.
    open: Option<Need>,
}

#[derive(Clone, Copy, PartialEq)]
enum Need {
    Approval { action: u64, grantable: bool },
    Question,
    Retry,
}

impl Turn {
    pub fn new(connection: Connection, id: String, policy: OnApproval, keyboard: Option<Keyboard>, json: bool) -> Self {
        Self {
            connection,
            id,
            policy,
            keyboard,
            json,
            progress: Progress::new(!json),
            seq: 0,
            started: false,
            quarantined: false,
            interrupted: false,
            ahead: None,
            open: None,
        }
    }

    /// SIGHUP keeps its disposition: by default it ends this client alone, and under `nohup` nothing.
    pub async fn follow(mut self, mut interrupts: Signal) -> Result<Exit> {
        let mut terminations = signal(SignalKind::terminate()).expect("SIGTERM can be caught");
        let live = self.progress.is_live();
        let follow = Follow { id: self.id.clone(), from_seq: 1, live, patience: Some(RETURN_WAIT) };
        let mut updates = follow.start(&self.connection);
        loop {
            let keyboard = self.keyboard.as_ref().filter(|_| self.open.is_some());
            let step = tokio::select! {
                Some(update) = updates.next() => self.update(update?).await?,
                line = async { keyboard?.line().await }, if keyboard.is_some() => self.typed(line).await?,
                () = self.progress.tick(), if live && keyboard.is_none() => Continue(()),
                _ = terminations.recv() => self.detach(TERMINATED),
                _ = interrupts.recv() => if self.interrupted {
                    self.detach(Exit::INTERRUPTED)
                } else {
                    self.interrupt();
                    Continue(())
                },
            };
            if let Break(exit) = step {
                return Ok(exit);
            }
        }
    }

    /// The turn's end then comes as an event, like any other.
    pub fn interrupt(&mut self) {
        self.interrupted = true;
        self.withdraw();
        self.progress.say(output::NOTABLE, "interrupting; Ctrl-C again leaves without waiting");
        let (connection, request) = (self.connection.clone(), SessionRequest { session: self.id.clone() });
        tokio::spawn(async move {
            let interrupt = || async { connection.sessions().interrupt(request.clone()).await };
            connection.repeat(interrupt).await.inspect_err(output::warn).ok();
        });
    }

    fn detach(&mut self, exit: Exit) -> ControlFlow<Exit> {
        self.withdraw();
        self.progress.clear();
        let hint = format!("come back with `grinta attach {0}` or `grinta wait {0}`", self.id);
        output::explain(&Error::new(format!("detached from session {}", self.id)).hint(hint));
        Break(exit)
    }

    async fn update(&mut self, update: Update) -> Step {
        let Update::Event(event) = update else {
            self.progress.connection(&update);
            return Ok(Continue(()));
        };
        self.seq = event.seq.unwrap_or(self.seq);
        if self.json {
            // Even once the reader has left, the exit code must be the turn's.
            output::json(&event).or_else(|error| if error.exit == Exit::OK { Ok(()) } else { Err(error) })?;
        }
        if !event.repeat {
            if self.open.is_some_and(|need| need.is_closed_by(&event)) {
                self.withdraw();
            }
            self.progress.event(&event);
            match &event.kind {
                Some(Kind::TurnStarted(_)) => self.started = true,
                Some(Kind::StateChanged(change)) => self.quarantined = change.state() == State::Quarantined,
                Some(Kind::TurnEnded(end)) if !self.quarantined => {
                    self.progress.finish(end);
                    return verdict::conclude_turn(end, self.json).map(Break);
                }
                _ => {}
            }
            if self.may_halt_at(&event) {
                self.ahead = Some(self.connection.get(&self.id).await?);
            }
        }
        match self.ahead.take_if(|session| session.last_seq <= self.seq) {
            Some(session) => self.consider(&session).await,
            None => Ok(Continue(())),
        }
    }

    /// Whether the session may have stopped working. Only its present description can say.
    fn may_halt_at(&self, event: &Event) -> bool {
        match &event.kind {
            Some(Kind::ApprovalRequested(_) | Kind::QuestionAsked(_) | Kind::TurnEnded(_)) => true,
            Some(Kind::StateChanged(change)) => match change.state() {
                State::AwaitingApproval | State::AwaitingInput | State::Quarantined => true,
                // A turn that is stopped before it starts has no end of its own.
                State::Finished | State::Stopped | State::Error => !self.started,
                State::Unspecified | State::Starting | State::Running | State::Retrying | State::RateLimited => false,
            },
            _ => false,
        }
    }

    async fn consider(&mut self, session: &Session) -> Step {
        let need = match (session.outcome(), &session.approval, &session.question) {
            (Outcome::Working, ..) => return Ok(Continue(())),
            (Outcome::NeedsPerson, ..) if self.interrupted => return Ok(Continue(())),
            (Outcome::NeedsPerson, Some(asked), _) => {
                Need::Approval { action: asked.action, grantable: asked.grantable }
            }
            (Outcome::NeedsPerson, None, Some(_)) => Need::Question,
            (Outcome::NeedsPerson, None, None) => Need::Retry,
            _ => return self.conclude(session),
        };
        if self.open == Some(need) {
            return Ok(Continue(()));
        }
        self.progress.flush();
        match (need, &self.keyboard, self.policy) {
            (Need::Approval { .. } | Need::Question, Some(keyboard), _) => {
                let asked = session.approval.as_ref().map(|asked| format!("approve {}", verdict::request(asked)));
                self.progress.say(output::NOTABLE, &format!("? {}", asked.as_deref().unwrap_or(session.question())));
                keyboard.prompt(need.prompt());
                self.open = Some(need);
            }
            (Need::Approval { action, .. }, None, OnApproval::Deny) => {
                self.answer(action, Answer::Deny, "Nobody is here to approve this. Go on without it.").await?;
            }
            (_, _, OnApproval::Wait) => {
                verdict::obstacle(session).inspect(output::explain);
                self.open = Some(need);
            }
            (_, _, OnApproval::Exit | OnApproval::Deny) => return self.conclude(session),
        }
        Ok(Continue(()))
    }

    fn conclude(&mut self, session: &Session) -> Step {
        match &session.last_turn {
            Some(end) => self.progress.finish(end),
            None => self.progress.flush(),
        }
        verdict::conclude(session, self.json).map(Break)
    }

    async fn typed(&mut self, line: Option<String>) -> Step {
        let Some(line) = line else {
            self.withdraw();
            let session = self.connection.get(&self.id).await?;
            self.keyboard = None;
            return self.consider(&session).await;
        };
        let (word, rest) = line.split_once(' ').unwrap_or((&line, ""));
        match (self.open, word.to_lowercase().as_str(), rest) {
            (Some(Need::Approval { action, .. }), "y" | "yes", "") => self.answer(action, Answer::Once, "").await?,
            (Some(Need::Approval { action, grantable: true }), "s" | "session", "") => {
                self.answer(action, Answer::Session, "").await?;
            }
            (Some(Need::Approval { action, .. }), "n" | "no", _) => self.answer(action, Answer::Deny, rest).await?,
            (Some(Need::Question), ..) if !line.is_empty() => {
                self.connection
                    .send(SendRequest { session: self.id.clone(), text: line, ..Default::default() })
                    .await?;
            }
            (need, ..) => {
                need.zip(self.keyboard.as_ref()).inspect(|(need, keyboard)| keyboard.prompt(need.prompt()));
                return Ok(Continue(()));
            }
        }
        self.open = None;
        Ok(Continue(()))
    }

    /// Another client may have answered first, which the stream then tells.
    async fn answer(&self, action: u64, answer: Answer, message: &str) -> Result<()> {
        let request =
            AnswerRequest { session: self.id.clone(), action, answer: answer.into(), message: message.into() };
        let answer = || async {
            match self.connection.sessions().answer(request.clone()).await {
                Err(status) if status.code() == Code::FailedPrecondition => Ok(tonic::Response::new(())),
                result => result.map(|response| response.map(drop)),
            }
        };
        self.connection.repeat(answer).await
    }

    /// Ends the line of a prompt that will not be answered here.
    fn withdraw(&mut self) {
        if self.open.take().is_some() && self.keyboard.is_some() {
            output::raw_stderr("\n");
        }
    }
}

impl Need {
    fn prompt(self) -> &'static str {
        match self {
            Self::Approval { grantable: true, .. } => "[y]es, yes for this [s]ession, or [n]o and a reason: ",
            Self::Approval { grantable: false, .. } => "[y]es, or [n]o and a reason: ",
            Self::Question | Self::Retry => "> ",
        }
    }

    fn is_closed_by(self, event: &Event) -> bool {
        match (self, &event.kind) {
            (_, Some(Kind::Ending(_))) => true,
            (Self::Approval { action, .. }, Some(Kind::ApprovalAnswered(answered))) => answered.action == action,
            (Self::Approval { action, .. }, Some(Kind::CallFinished(result))) => result.action == action,
            (Self::Question, Some(Kind::MessageQueued(_))) | (Self::Retry, Some(Kind::Resumed(_))) => true,
            _ => false,
        }
    }
}
