//! Relays one session to the editor for as long as it is open, whichever client gives it work.

use agent_client_protocol::Client;
use agent_client_protocol::v1::schema::{
    ConfigOptionUpdate, PromptResponse, RequestPermissionOutcome, RequestPermissionRequest, SessionConfigOption,
    SessionId, SessionNotification, SessionUpdate, SetSessionConfigOptionResponse, StopReason, UsageUpdate,
};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use futures::future::{BoxFuture, OptionFuture};
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use grinta_proto::AGENT_OFFER_TOPIC;
use grinta_proto::v1::event::Kind;
use grinta_proto::v1::{
    Answer, AnswerRequest, ApprovalRequested, Attachment, ConfigureRequest, Driver, Event, McpServers, Mode,
    SendRequest, Session, Usage,
};
use serde_json::json;
use tokio::sync::mpsc;

use super::content::protocol_error;
use super::ending;
use super::settings::{self, Menu};
use super::updates::{self, Translator};
use crate::connection::{Connection, RETURN_WAIT};
use crate::error::{Error, Result};
use crate::follow::{Follow, Update};
use crate::{environment, output};

/// The connection to the editor.
pub(super) type Editor = ConnectionTo<Client>;

/// What the editor asks of an open session.
pub(super) enum Instruction {
    Prompt { text: String, pictures: Vec<Attachment>, responder: Box<Responder> },
    SetOption { change: ConfigureRequest, responder: Box<Responder> },
    Cancel,
}

/// A prompt that has not been answered.
struct Prompt {
    /// The id of its message.
    message: u64,
    /// The tokens that the session had used before it.
    usage_before: Usage,
    is_cancelled: bool,
    responder: Responder,
}

/// Passes one session's events to the editor, and the editor's prompts and answers back.
pub(super) struct Relay {
    connection: Connection,
    editor: Editor,
    /// The latest description of the session. It is fetched again when its usage may have changed.
    session: Session,
    /// The editor's MCP servers. They go with each prompt, so a session that lost them in a reboot gets them back.
    servers: McpServers,
    menu: Option<Menu>,
    /// What the thread is to begin with, in Grinta's own words.
    pub notices: Vec<String>,
    /// What the editor was last told of the session's context and cost.
    shown_usage: Option<UsageUpdate>,
    /// What the editor calls the session, which may be its name.
    pub alias: SessionId,
    events: BoxStream<'static, Result<Update>>,
    translator: Translator,
    /// The `seq` of the last event that was relayed.
    seq: u64,
    /// The `seq` of the last `Ending`. A message after it belongs to the next turn.
    ending_seq: u64,
    prompts: Vec<Prompt>,
    /// An open approval request that the editor has not been shown.
    unasked: Option<ApprovalRequested>,
    /// The call whose approval request the editor is showing, and the user's answer to come.
    asked: Option<(u64, BoxFuture<'static, Option<Answer>>)>,
}

impl Relay {
    pub async fn new(
        connection: Connection,
        session: Session,
        alias: SessionId,
        servers: McpServers,
        editor: Editor,
    ) -> Self {
        let follow = Follow { id: session.id.clone(), from_seq: 1, live: true, max_outage: Some(RETURN_WAIT) };
        Self {
            events: follow.start(&connection),
            menu: Menu::fetch(&connection, &session).await,
            translator: Translator::new(&session.workspace),
            connection,
            editor,
            session,
            servers,
            notices: Vec::new(),
            shown_usage: None,
            alias,
            seq: 0,
            ending_seq: 0,
            prompts: Vec::new(),
            unasked: None,
            asked: None,
        }
    }

    /// Returns the session's config options, if it has any.
    pub fn options(&mut self) -> Option<Vec<SessionConfigOption>> {
        Some(self.menu.as_mut()?.options(&self.session, self.session.mode(), &self.session.model))
    }

    /// Relays all that has happened in the session so far.
    pub async fn replay(&mut self) -> Result<()> {
        self.catch_up(self.session.last_seq).await?;
        self.show_usage();
        Ok(())
    }

    /// Relays the events up to `seq`, without putting any approval request to the editor.
    async fn catch_up(&mut self, seq: u64) -> Result<()> {
        while self.seq < seq {
            let update = self.events.next().await;
            self.on_update(update).await?;
        }
        Ok(())
    }

    /// Relays until the channel closes. If the session is lost first, each open prompt fails with the cause.
    pub async fn run(mut self, mut instructions: mpsc::UnboundedReceiver<Instruction>) {
        let Err(error) = self.relay(&mut instructions).await else { return };
        output::warn(&error);
        for prompt in self.prompts {
            let _ = prompt.responder.respond_with_error(protocol_error(&error));
        }
    }

    async fn relay(&mut self, instructions: &mut mpsc::UnboundedReceiver<Instruction>) -> Result<()> {
        if self.session.driver() == Driver::Agent && !self.servers.servers.is_empty() {
            let text = "A third-party agent is not given the editor's MCP servers. Add them to its own config.";
            self.notices.push(text.to_owned());
        }
        for text in std::mem::take(&mut self.notices) {
            let notice = self.translator.notice(&text);
            self.notify(notice);
        }
        if self.session.driver() == Driver::Own
            && let Some(commands) = settings::custom_commands(&self.connection, &self.session).await
        {
            self.notify(SessionUpdate::AvailableCommandsUpdate(commands));
        }

        loop {
            self.ask();
            let answer = OptionFuture::from(self.asked.as_mut().map(|(_, answer)| answer));
            tokio::select! {
                instruction = instructions.recv() => match instruction {
                    Some(Instruction::Prompt { text, pictures, responder }) => self.send(text, pictures, *responder).await,
                    Some(Instruction::SetOption { change, responder }) => {
                        let response = self.set_option(change).await.map_err(|error| protocol_error(&error));
                        let _ = responder.respond_with_result(response.map(|response| json!(response)));
                    }
                    Some(Instruction::Cancel) => self.cancel().await?,
                    None => return Ok(()),
                },
                Some(answer) = answer => self.answer(answer).await,
                update = self.events.next() => self.on_update(update).await?,
            }
        }
    }

    async fn send(&mut self, text: String, pictures: Vec<Attachment>, responder: Responder) {
        let request = SendRequest {
            session: self.session.id.clone(),
            text,
            pictures,
            environment: Some(environment::current()),
            mcp_servers: Some(self.servers.clone()),
            ..SendRequest::default()
        };
        let usage_before = self.session.usage.unwrap_or_default();
        match self.connection.send(request).await {
            Ok(sent) => self.prompts.push(Prompt { message: sent.seq, usage_before, is_cancelled: false, responder }),
            Err(error) => {
                let _ = responder.respond_with_error(protocol_error(&error));
            }
        }
    }

    async fn set_option(&mut self, change: ConfigureRequest) -> Result<SetSessionConfigOptionResponse> {
        let connection = &self.connection;
        let request = ConfigureRequest { session: self.session.id.clone(), ..change };
        self.session = connection.repeat(|| async { connection.sessions().configure(request.clone()).await }).await?;
        Ok(SetSessionConfigOptionResponse::new(self.options().unwrap_or_default()))
    }

    async fn cancel(&mut self) -> Result<()> {
        for prompt in &mut self.prompts {
            prompt.is_cancelled = true;
        }

        let session = self.connection.interrupt(&self.session.id).await?;
        self.catch_up(session.last_seq).await?;
        // A prompt that is still open has a turn that never began, or that a quarantine keeps from ending.
        self.answer_prompts(u64::MAX, &Ok(StopReason::Cancelled));
        Ok(())
    }

    /// Puts the open approval request to the editor, unless it has been already.
    fn ask(&mut self) {
        let Some(approval) = self.unasked.take() else { return };
        let (call, options) = updates::permission(&approval, self.session.workspace.as_ref());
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
        let request = AnswerRequest {
            session: self.session.id.clone(),
            action: call,
            answer: answer.into(),
            message: String::new(),
        };
        // Another client may have been first.
        if let Err(error) = self.connection.answer(request).await {
            output::warn(&error);
        }
    }

    async fn on_update(&mut self, update: Option<Result<Update>>) -> Result<()> {
        let update = update.ok_or_else(|| Error::new("the session can no longer be followed"))??;
        let Update::Event(Event { seq, repeat, kind, .. }) = update else { return Ok(()) };
        self.seq = seq.unwrap_or(self.seq);
        let Some(kind) = kind else { return Ok(()) };

        // The editor already shows the prompts that it sent itself.
        let echo = matches!(&kind, Kind::MessageQueued(message) if self.prompts.iter().any(|prompt| prompt.message == message.id));
        if !repeat && !echo {
            for update in self.translator.translate(&kind) {
                self.notify(update);
            }
        }
        if seq.is_some() && changes_usage(&kind) {
            self.refresh().await?;
            self.show_usage();
        }

        match kind {
            _ if seq.is_none() => {}
            Kind::ApprovalRequested(approval) => self.unasked = Some(approval),
            Kind::ApprovalAnswered(answered) => self.withdraw(answered.action),
            Kind::CallFinished(call) => self.withdraw(call.action),
            // The next prompt is the answer.
            Kind::QuestionAsked(_) => self.answer_prompts(self.seq, &Ok(StopReason::EndTurn)),
            Kind::SettingsChanged(new) => self.show_options(new.mode(), &new.model),
            Kind::Notice(notice) if notice.topic == AGENT_OFFER_TOPIC => self.show_offer().await?,
            Kind::Ending(_) => self.ending_seq = self.seq,
            Kind::TurnEnded(end) => self.answer_prompts(self.ending_seq, &ending::stop_reason(end)),
            _ => {}
        }
        Ok(())
    }

    fn notify(&self, update: SessionUpdate) {
        // If the editor is gone, the connection ends this process.
        let _ = self.editor.send_notification(SessionNotification::new(self.alias.clone(), update));
    }

    /// Describes the session anew, unless its description covers the last event, as it does in a replay.
    async fn refresh(&mut self) -> Result<()> {
        if self.session.last_seq < self.seq {
            self.session = self.connection.get(&self.session.id).await?;
        }
        Ok(())
    }

    fn show_options(&mut self, mode: Mode, model: &str) {
        if let Some(options) = self.menu.as_mut().map(|menu| menu.options(&self.session, mode, model)) {
            self.notify(SessionUpdate::ConfigOptionUpdate(ConfigOptionUpdate::new(options)));
        }
    }

    /// Shows the models and the commands that a third-party agent now offers.
    async fn show_offer(&mut self) -> Result<()> {
        self.refresh().await?;
        self.show_options(self.session.mode(), &self.session.model.clone());
        self.notify(SessionUpdate::AvailableCommandsUpdate(settings::commands(&self.session)));
        Ok(())
    }

    fn show_usage(&mut self) {
        let changed = ending::usage_update(&self.session).filter(|usage| Some(usage) != self.shown_usage.as_ref());
        if let Some(usage) = changed {
            self.notify(SessionUpdate::UsageUpdate(usage.clone()));
            self.shown_usage = Some(usage);
        }
    }

    /// Forgets a call's approval request, which has been closed.
    fn withdraw(&mut self, call: u64) {
        self.unasked.take_if(|approval| approval.action == call);
        self.asked.take_if(|(asked, _)| *asked == call);
    }

    /// Answers the prompts whose messages came before `seq`.
    fn answer_prompts(&mut self, seq: u64, end: &Result<StopReason>) {
        for prompt in self.prompts.extract_if(.., |prompt| prompt.message < seq) {
            // The protocol wants this answer after a cancellation, even if the turn had just ended in another way.
            let end = if prompt.is_cancelled { &Ok(StopReason::Cancelled) } else { end };
            let usage = ending::tokens_since(prompt.usage_before, &self.session);
            let response = end.as_ref().map(|reason| json!(PromptResponse::new(*reason).usage(usage)));
            let _ = prompt.responder.respond_with_result(response.map_err(protocol_error));
        }
    }
}

/// Says whether an event may change the session's tokens, its cost or the size of its context.
fn changes_usage(event: &Kind) -> bool {
    matches!(
        event,
        Kind::ModelReplied(_) | Kind::Compacted(_) | Kind::Rewound(_) | Kind::SettingsChanged(_) | Kind::TurnEnded(_)
    )
}
