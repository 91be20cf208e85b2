//! Relays one session to the editor for as long as it is open, whichever client gives it work.

use agent_client_protocol::Client;
use agent_client_protocol::v1::schema::{
    PromptResponse, RequestPermissionOutcome, RequestPermissionRequest, SessionId, SessionNotification, StopReason,
};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use futures::future::{BoxFuture, OptionFuture};
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use grinta_proto::v1::event::Kind;
use grinta_proto::v1::{
    Answer, AnswerRequest, ApprovalRequested, Event, SendRequest, Session, SessionRequest, TurnEnded, TurnOutcome,
};
use serde_json::json;
use tokio::sync::mpsc;

use super::content::protocol_error;
use super::updates::{self, Translator};
use crate::connection::{Connection, RETURN_WAIT};
use crate::error::{Error, Result};
use crate::follow::{Follow, Update};
use crate::{environment, output};

/// The connection to the editor.
pub(super) type Editor = ConnectionTo<Client>;

/// What the editor asks of an open session.
pub(super) enum Instruction {
    Prompt { text: String, responder: Box<Responder> },
    Cancel,
}

/// Passes one session's events to the editor, and the editor's prompts and answers back.
pub(super) struct Relay {
    connection: Connection,
    editor: Editor,
    id: String,
    /// What the editor calls the session, which may be its name.
    alias: SessionId,
    events: BoxStream<'static, Result<Update>>,
    translator: Translator,
    /// The `seq` of the last event that was relayed.
    seq: u64,
    /// The `seq` of the last `Ending`. A message after it belongs to the next turn.
    ending_seq: u64,
    /// The prompts that have not been answered, each with the id of its message.
    prompts: Vec<(u64, Responder)>,
    /// An open approval request that the editor has not been shown.
    unasked: Option<ApprovalRequested>,
    /// The call whose approval request the editor is showing, and the user's answer to come.
    asked: Option<(u64, BoxFuture<'static, Option<Answer>>)>,
}

impl Relay {
    pub fn new(connection: Connection, session: &Session, alias: SessionId, editor: Editor) -> Self {
        let follow = Follow { id: session.id.clone(), from_seq: 1, live: true, max_outage: Some(RETURN_WAIT) };
        Self {
            events: follow.start(&connection),
            connection,
            editor,
            id: session.id.clone(),
            alias,
            translator: Translator::new(&session.workspace),
            seq: 0,
            ending_seq: 0,
            prompts: Vec::new(),
            unasked: None,
            asked: None,
        }
    }

    /// Relays the events up to `seq`, without putting any approval request to the editor.
    pub async fn catch_up(&mut self, seq: u64) -> Result<()> {
        while self.seq < seq {
            let update = self.events.next().await;
            self.on_update(update)?;
        }
        Ok(())
    }

    /// Relays until the channel closes. If the session is lost first, each open prompt fails with the cause.
    pub async fn run(mut self, mut instructions: mpsc::UnboundedReceiver<Instruction>) {
        let Err(error) = self.relay(&mut instructions).await else { return };
        output::warn(&error);
        for (_, responder) in self.prompts {
            let _ = responder.respond_with_error(protocol_error(&error));
        }
    }

    async fn relay(&mut self, instructions: &mut mpsc::UnboundedReceiver<Instruction>) -> Result<()> {
        loop {
            self.ask();
            let answer = OptionFuture::from(self.asked.as_mut().map(|(_, answer)| answer));
            tokio::select! {
                instruction = instructions.recv() => match instruction {
                    Some(Instruction::Prompt { text, responder }) => self.send(text, *responder).await,
                    Some(Instruction::Cancel) => self.cancel().await?,
                    None => return Ok(()),
                },
                Some(answer) = answer => self.answer(answer).await,
                update = self.events.next() => self.on_update(update)?,
            }
        }
    }

    async fn send(&mut self, text: String, responder: Responder) {
        let environment = Some(environment::current());
        let request = SendRequest { session: self.id.clone(), text, environment, ..SendRequest::default() };
        match self.connection.send(request).await {
            Ok(sent) => self.prompts.push((sent.seq, responder)),
            Err(error) => {
                let _ = responder.respond_with_error(protocol_error(&error));
            }
        }
    }

    async fn cancel(&mut self) -> Result<()> {
        let connection = &self.connection;
        let request = SessionRequest { session: self.id.clone() };
        let session = connection.repeat(|| async { connection.sessions().interrupt(request.clone()).await }).await?;
        self.catch_up(session.last_seq).await?;
        // A prompt that is still open has a turn that never began, or that a quarantine keeps from ending.
        self.answer_prompts(u64::MAX, &Ok(StopReason::Cancelled));
        Ok(())
    }

    /// Puts the open approval request to the editor, unless it has been already.
    fn ask(&mut self) {
        let Some(approval) = self.unasked.take() else { return };
        let (call, options) = updates::permission(&approval);
        let response = self.editor.send_request(RequestPermissionRequest::new(self.alias.clone(), call, options));
        let answer = response.block_task().map(|response| match response.ok()?.outcome {
            RequestPermissionOutcome::Selected(selected) => Answer::from_str_name(&selected.option_id.0),
            _ => None,
        });
        self.asked = Some((approval.action, answer.boxed()));
    }

    /// Passes on the user's answer. With none, as when the editor closes, the request stays open for any other client.
    async fn answer(&mut self, answer: Option<Answer>) {
        let Some((call, _)) = self.asked.take() else { return };
        let Some(answer) = answer else { return };
        let request =
            AnswerRequest { session: self.id.clone(), action: call, answer: answer.into(), message: String::new() };
        let connection = &self.connection;
        // Another client may have been first.
        if let Err(error) = connection.repeat(|| async { connection.sessions().answer(request.clone()).await }).await {
            output::warn(&error);
        }
    }

    fn on_update(&mut self, update: Option<Result<Update>>) -> Result<()> {
        let update = update.ok_or_else(|| Error::new("the session can no longer be followed"))??;
        let Update::Event(Event { seq, repeat, kind, .. }) = update else { return Ok(()) };
        self.seq = seq.unwrap_or(self.seq);
        let Some(kind) = kind else { return Ok(()) };

        // The editor already shows the prompts that it sent itself.
        let echo =
            matches!(&kind, Kind::MessageQueued(message) if self.prompts.iter().any(|(id, _)| *id == message.id));
        if !repeat && !echo {
            for update in self.translator.translate(&kind) {
                // If the editor is gone, the connection ends this process.
                let _ = self.editor.send_notification(SessionNotification::new(self.alias.clone(), update));
            }
        }

        match kind {
            _ if seq.is_none() => {}
            Kind::ApprovalRequested(approval) => self.unasked = Some(approval),
            Kind::ApprovalAnswered(answered) => self.withdraw(answered.action),
            Kind::CallFinished(call) => self.withdraw(call.action),
            // The next prompt is the answer.
            Kind::QuestionAsked(_) => self.answer_prompts(self.seq, &Ok(StopReason::EndTurn)),
            Kind::Ending(_) => self.ending_seq = self.seq,
            Kind::TurnEnded(end) => self.answer_prompts(self.ending_seq, &stop_reason(end)),
            _ => {}
        }
        Ok(())
    }

    /// Forgets a call's approval request, which has been closed.
    fn withdraw(&mut self, call: u64) {
        self.unasked.take_if(|approval| approval.action == call);
        self.asked.take_if(|(asked, _)| *asked == call);
    }

    /// Answers the prompts whose messages came before `seq`.
    fn answer_prompts(&mut self, seq: u64, end: &Result<StopReason>) {
        for (_, responder) in self.prompts.extract_if(.., |(id, _)| *id < seq) {
            let response = end.as_ref().map(|reason| json!(PromptResponse::new(*reason)));
            let _ = responder.respond_with_result(response.map_err(protocol_error));
        }
    }
}

/// Says in ACP's terms why a turn ended. A failed turn is an error.
fn stop_reason(end: TurnEnded) -> Result<StopReason> {
    match end.outcome() {
        TurnOutcome::Finished => Ok(StopReason::EndTurn),
        TurnOutcome::Interrupted | TurnOutcome::Stopped => Ok(StopReason::Cancelled),
        TurnOutcome::Limited => Ok(StopReason::MaxTurnRequests),
        TurnOutcome::Failed | TurnOutcome::Unspecified => {
            Err(end.problem.map_or_else(|| Error::new("the turn failed"), Error::from))
        }
    }
}
