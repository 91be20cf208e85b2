//! Following one turn until it ends, or until it needs something that this client cannot give.

use std::ops::ControlFlow::{self, Break, Continue};

use futures::StreamExt;
use grinta_proto::v1::event::Kind;
use grinta_proto::v1::{Answer, AnswerRequest, Event, Outcome, SendRequest, Session, State};
use tokio::signal::unix::{Signal, SignalKind};
use tonic::Code;

use super::progress::Progress;
use crate::connection::{Connection, RETURN_WAIT};
use crate::error::{Error, Exit, Result};
use crate::follow::{Follow, Update};
use crate::input::{self, Keyboard};
use crate::systemd::logout;
use crate::{describe, outcome, output};

/// Whether to go on following the turn, or to exit with a code.
type Step = Result<ControlFlow<Exit>>;

/// What `run` does when the session needs a person and there is no keyboard.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum OnApproval {
    /// Exit with code 3, and leave the session waiting
    Exit,
    /// Wait for another client to answer
    Wait,
    /// Deny each approval; a question exits with code 3, or with --detach, --queue or --foreground is left to the model
    Deny,
}

/// Follows the first turn of a session, and puts its questions to the user.
pub struct Turn {
    connection: Connection,
    id: String,
    policy: OnApproval,
    keyboard: Option<Keyboard>,
    json: bool,
    progress: Progress,
    /// The `seq` of the last event that was shown.
    seq: u64,
    /// The events up to this `seq` came before this client. They are shown, and do not say how the turn ends.
    history: u64,
    started: bool,
    ended: bool,
    quarantined: bool,
    /// Whether the user has pressed Ctrl-C.
    interrupted: bool,
    /// A description of the session that is newer than the events shown so far. It is acted on once they catch up.
    snapshot: Option<Session>,
    /// What the user has been asked for and has not yet given.
    pending: Option<Need>,
}

/// What a waiting session needs from a person.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    /// An answer to an approval request. If it is `grantable`, the answer may hold for the whole session.
    Approval { call: u64, grantable: bool },
    /// A message that answers the model's question.
    Question,
    /// A `grinta retry`.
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
            history: 0,
            started: false,
            ended: false,
            quarantined: false,
            interrupted: false,
            snapshot: None,
            pending: None,
        }
    }

    /// Takes up the `session` where it stands, which may be past the end of its first turn.
    pub fn catch_up_with(&mut self, session: Session) {
        self.history = session.last_seq;
        self.snapshot = Some(session);
    }

    /// Follows the turn to its end, and returns the exit code. Without `interrupts`, every signal is the caller's.
    ///
    /// SIGHUP is not caught: by default it ends this client alone, and under `nohup` it ends nothing.
    pub async fn follow(&mut self, mut interrupts: Option<Signal>) -> Result<Exit> {
        let mut terminations = interrupts.is_some().then(|| input::catch(SignalKind::terminate()));
        let live = self.progress.is_live();
        let follow = Follow { id: self.id.clone(), from_seq: 1, live, max_outage: Some(RETURN_WAIT) };
        let mut updates = follow.start(&self.connection);
        loop {
            let keyboard = self.keyboard.as_ref().filter(|_| self.pending.is_some());
            let step = tokio::select! {
                Some(update) = updates.next() => self.update(update?).await?,
                line = async { keyboard?.line().await }, if keyboard.is_some() => self.on_line(line).await?,
                () = self.progress.tick(), if live && keyboard.is_none() => Continue(()),
                Some(()) = async { terminations.as_mut()?.recv().await } => self.detach(Exit::of_signal(SignalKind::terminate())),
                Some(()) = async { interrupts.as_mut()?.recv().await } => if self.interrupted {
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

    /// Returns whether the turn was followed to its end, and was not left at work or waiting.
    pub fn has_ended(&self) -> bool {
        self.ended
    }

    /// Asks the daemon to interrupt the turn, without waiting. The turn's end then comes as an event, like any other.
    pub fn interrupt(&mut self) {
        self.interrupted = true;
        self.cancel_prompt();
        self.progress.say(output::NOTABLE, "interrupting; Ctrl-C again leaves without waiting");
        let connection = self.connection.clone();
        let id = self.id.clone();
        tokio::spawn(async move {
            if let Err(error) = connection.interrupt(&id).await {
                output::warn(&error);
            }
        });
    }

    /// Leaves the session running, and says how to come back to it.
    fn detach(&mut self, exit: Exit) -> ControlFlow<Exit> {
        self.cancel_prompt();
        self.progress.clear();
        let hint = format!("come back with `grinta attach {0}` or `grinta wait {0}`", self.id);
        output::explain(&Error::new(format!("detached from session {}", self.id)).hint(hint));
        logout::warn(self.connection.status());
        Break(exit)
    }

    async fn update(&mut self, update: Update) -> Step {
        let Update::Event(event) = update else {
            self.progress.connection_changed(&update);
            return Ok(Continue(()));
        };
        self.seq = event.seq.unwrap_or(self.seq);
        if self.json {
            output::json(&event)?;
        }
        if !event.repeat {
            if self.pending.is_some_and(|need| need.is_closed_by(&event)) {
                self.cancel_prompt();
            }
            self.progress.event(&event);
            match &event.kind {
                Some(Kind::TurnStarted(_)) => self.started = true,
                Some(Kind::StateChanged(change)) => self.quarantined = change.state() == State::Quarantined,
                Some(Kind::TurnEnded(end)) if !self.quarantined && self.seq > self.history => {
                    self.ended = true;
                    self.progress.finish(end);
                    return outcome::report_turn(end, self.json).map(Break);
                }
                _ => {}
            }
            if self.seq >= self.history && self.may_halt_at(&event) {
                self.snapshot = Some(self.connection.get(&self.id).await?);
            }
        }

        match self.snapshot.take_if(|session| session.last_seq <= self.seq) {
            Some(session) => self.act_on(&session).await,
            None => Ok(Continue(())),
        }
    }

    /// Returns whether the session may have stopped working at this event. Only a fresh description of it can say.
    fn may_halt_at(&self, event: &Event) -> bool {
        match &event.kind {
            Some(Kind::ApprovalRequested(_) | Kind::QuestionAsked(_) | Kind::TurnEnded(_)) => true,
            Some(Kind::Notice(notice)) => notice.topic == "queue",
            Some(Kind::StateChanged(change)) => match change.state() {
                State::AwaitingApproval | State::AwaitingInput | State::Quarantined => true,
                // A turn that is stopped before it starts has no end of its own.
                State::Finished | State::Stopped | State::Error => !self.started,
                State::Unspecified | State::Starting | State::Running | State::Retrying | State::RateLimited => false,
            },
            _ => false,
        }
    }

    /// Goes on, asks the user, denies or exits, according to what the session is waiting for.
    async fn act_on(&mut self, session: &Session) -> Step {
        let need = match (session.outcome(), &session.approval, &session.question) {
            (Outcome::Working, ..) => return Ok(Continue(())),
            (Outcome::NeedsPerson, ..) if self.interrupted => return Ok(Continue(())),
            (Outcome::NeedsPerson, Some(asked), _) => Need::Approval { call: asked.action, grantable: asked.grantable },
            (Outcome::NeedsPerson, None, Some(_)) => Need::Question,
            (Outcome::NeedsPerson, None, None) => Need::Retry,
            _ => return self.finish(session),
        };
        if self.pending == Some(need) {
            return Ok(Continue(()));
        }

        self.progress.flush();
        match (need, &self.keyboard, self.policy) {
            (Need::Approval { .. } | Need::Question, Some(keyboard), _) => {
                let asked = session.approval.as_ref().map(|asked| format!("approve {}", describe::approval(asked)));
                self.progress.say(output::NOTABLE, &format!("? {}", asked.as_deref().unwrap_or(session.question())));
                keyboard.prompt(need.prompt());
                self.pending = Some(need);
            }
            (Need::Approval { call, .. }, None, OnApproval::Deny) => {
                self.answer(call, Answer::Deny, "Nobody is here to approve this. Go on without it.").await?;
            }
            (_, _, OnApproval::Wait) => {
                if let Some(blocker) = outcome::blocker(session) {
                    output::explain(&blocker);
                }
                self.pending = Some(need);
            }
            (_, _, OnApproval::Exit | OnApproval::Deny) => return self.finish(session),
        }
        Ok(Continue(()))
    }

    fn finish(&mut self, session: &Session) -> Step {
        self.ended = !matches!(session.outcome(), Outcome::NeedsPerson | Outcome::Quarantined);
        match &session.last_turn {
            Some(end) => self.progress.finish(end),
            None => self.progress.flush(),
        }
        outcome::report(session, self.json).map(Break)
    }

    /// Takes a line that the user typed at a prompt. `None` is the end of input, after which nobody is asked again.
    async fn on_line(&mut self, line: Option<String>) -> Step {
        let Some(line) = line else {
            self.cancel_prompt();
            let session = self.connection.get(&self.id).await?;
            self.keyboard = None;
            return self.act_on(&session).await;
        };

        let (word, rest) = line.split_once(' ').unwrap_or((&line, ""));
        match (self.pending, word.to_lowercase().as_str(), rest) {
            (Some(Need::Approval { call, .. }), "y" | "yes", "") => self.answer(call, Answer::Once, "").await?,
            (Some(Need::Approval { call, grantable: true }), "s" | "session", "") => {
                self.answer(call, Answer::Session, "").await?;
            }
            (Some(Need::Approval { call, .. }), "n" | "no", _) => self.answer(call, Answer::Deny, rest).await?,
            (Some(Need::Question), ..) if !line.is_empty() => {
                self.connection
                    .send(SendRequest { session: self.id.clone(), text: line, ..Default::default() })
                    .await?;
            }
            (need, ..) => {
                if let Some(need) = need
                    && let Some(keyboard) = &self.keyboard
                {
                    keyboard.prompt(need.prompt());
                }
                return Ok(Continue(()));
            }
        }
        self.pending = None;
        Ok(Continue(()))
    }

    /// Answers an approval request. It is no error if another client answered first, which the events then show.
    async fn answer(&self, call: u64, answer: Answer, message: &str) -> Result<()> {
        let request =
            AnswerRequest { session: self.id.clone(), action: call, answer: answer.into(), message: message.into() };
        let answer = || async {
            match self.connection.sessions().answer(request.clone()).await {
                Err(status) if status.code() != Code::FailedPrecondition => Err(status),
                Ok(_) | Err(_) => Ok(tonic::Response::new(())),
            }
        };
        self.connection.repeat(answer).await
    }

    /// Ends the line of a prompt that will not be answered here.
    fn cancel_prompt(&mut self) {
        if self.pending.take().is_some() && self.keyboard.is_some() {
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

    /// Returns whether this event means that the need is gone, perhaps because another client met it.
    fn is_closed_by(self, event: &Event) -> bool {
        match (self, &event.kind) {
            (_, Some(Kind::Ending(_))) => true,
            (Self::Approval { call, .. }, Some(Kind::ApprovalAnswered(answered))) => answered.action == call,
            (Self::Approval { call, .. }, Some(Kind::CallFinished(result))) => result.action == call,
            (Self::Question, Some(Kind::MessageQueued(_))) | (Self::Retry, Some(Kind::Resumed(_))) => true,
            _ => false,
        }
    }
}
