//! An agent's calls, from its first mention of one to its result.
//!
//! OpenCode reports a call as running and only then asks whether it may run. So a call is not passed on
//! when the agent first mentions it, but when it asks, writes output, ends or goes on for a moment.

use grinta_engine::agent::Report;
use grinta_engine::{CallId, CallResult, CallStatus};
use grinta_policy::Masker;
use grinta_policy::text::tail;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::step::{Service, Step};
use super::streamed::Streamed;
use super::{Phase, Transcript};
use crate::heard::Heard;
use crate::intent::{Bypass, Intent, Subject};
use crate::rpc::{Fault, INTERNAL_ERROR, Outcome};

/// How much of the end of a call's output the journal keeps.
const OUTPUT_BYTES: usize = 32 << 10;

/// How much of the end of a running call's output is held, so that the masker sees the whole of a secret at the cut.
const HELD_OUTPUT_BYTES: usize = 4 * OUTPUT_BYTES;

/// How many calls may be open. Further ones are not shown, and their requests are refused.
const OPEN_CALLS: usize = 1_024;

/// One open call.
#[derive(Serialize, Deserialize)]
pub(super) struct Call {
    intent: Intent,
    /// The call's number in the session, which it gets when the engine is first told of it.
    #[serde(rename = "action")]
    number: Option<CallId>,
    stage: Stage,
    pub output: Streamed,
    /// How many bytes have been dropped from the start of the output.
    dropped: usize,
    exit_code: Option<i32>,
    /// Whether Grinta made the call up to stand for one request, so that the agent will report no result for it.
    #[serde(rename = "ours")]
    synthetic: bool,
    /// Whether the call cannot be at work while it is only mentioned, as when its arguments are still being written.
    #[serde(default, skip_serializing_if = "super::is_default")]
    is_dormant: bool,
}

/// How far a call has come towards permission.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stage {
    /// The agent has named the call, and neither runs it nor asks.
    Mentioned,
    /// The agent says that the call runs, and has not asked.
    Running,
    /// The agent waits for the engine's decision.
    Asking(Box<Ticket>),
    /// The engine has allowed the call.
    Granted,
    /// The engine has refused and closed the call.
    Refused,
}

/// A request of the agent's that waits for the engine, with its answer for either decision.
#[derive(Serialize, Deserialize)]
pub(crate) struct Ticket {
    /// The id of the request.
    pub id: Value,
    /// What to do if the call is allowed.
    pub yes: Grant,
    /// The response if it is refused.
    pub no: Outcome,
}

/// What follows when a request is allowed.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Grant {
    /// The agent gets this response, and does the work itself.
    Reply(Value),
    /// Grinta does the work, and responds with its result.
    Serve(Service),
}

impl Call {
    fn new(intent: Intent, synthetic: bool) -> Self {
        let output = Streamed::default();
        Self {
            intent,
            number: None,
            stage: Stage::Mentioned,
            output,
            dropped: 0,
            exit_code: None,
            synthetic,
            is_dormant: false,
        }
    }

    fn is_asking(&self) -> bool {
        matches!(self.stage, Stage::Asking(_))
    }

    fn has_never_asked(&self) -> bool {
        matches!(self.stage, Stage::Mentioned | Stage::Running)
    }

    /// Returns whether the call is only mentioned, by an agent that may run it without saying more.
    fn may_run_unseen(&self) -> bool {
        matches!(self.stage, Stage::Mentioned) && !self.is_dormant
    }

    /// Returns how the call went round the gate, if it did, given how it ended.
    fn bypass(&self, status: CallStatus) -> Option<Bypass> {
        let has_run = status == CallStatus::Ok || self.exit_code.is_some_and(|code| code > 0);
        match self.stage {
            Stage::Mentioned | Stage::Running => self.may_have_acted(status).then_some(Bypass::Unasked),
            Stage::Refused => (has_run && !self.synthetic).then_some(Bypass::Refused),
            Stage::Asking(_) => (has_run && !self.synthetic).then_some(Bypass::Unasked),
            Stage::Granted => None,
        }
    }

    /// Returns whether the call may have had an effect, given how it ended. A command that fails can have had one.
    fn may_have_acted(&self, status: CallStatus) -> bool {
        let is_on_files = matches!(self.intent.subject, Subject::Read(_) | Subject::Write(_));
        status != CallStatus::Refused && !(status == CallStatus::Failed && is_on_files)
    }

    /// Moves a call that is asking on to `next`, and returns its request. Any other call stays as it is.
    fn take_ticket(&mut self, next: Stage) -> Option<Ticket> {
        match std::mem::replace(&mut self.stage, next) {
            Stage::Asking(ticket) => Some(*ticket),
            other => {
                self.stage = other;
                None
            }
        }
    }

    /// Returns the masked end of the output, as the journal keeps it.
    fn take_output(&mut self, masker: &Masker) -> String {
        tail(&self.output.take(masker), OUTPUT_BYTES).into_owned()
    }
}

impl Transcript {
    /// Opens the call with the agent's key `key`, or says more about an open one.
    pub fn mention(&mut self, key: &str, intent: Intent, running: bool) {
        self.owes_answer = false;
        if !self.calls.contains_key(key) && self.calls.len() < OPEN_CALLS {
            self.calls.insert(key.to_owned(), Call::new(intent.clone(), false));
        }
        let Some(call) = self.calls.get_mut(key) else { return };
        match call.stage {
            Stage::Mentioned | Stage::Running => {
                call.intent = intent;
                if running {
                    call.stage = Stage::Running;
                }
            }
            // What was judged stays as it is, since it decides which requests the permission covers.
            Stage::Asking(_) | Stage::Granted | Stage::Refused => {
                call.intent.diff = call.intent.diff.take().or(intent.diff);
            }
        }
    }

    /// Says whether the call with this key is known not to be at work for as long as it is only mentioned.
    pub fn set_dormant(&mut self, key: &str, is_dormant: bool) {
        if let Some(call) = self.calls.get_mut(key) {
            call.is_dormant = is_dormant;
        }
    }

    pub fn intent(&self, key: &str) -> Option<&Intent> {
        self.calls.get(key).map(|call| &call.intent)
    }

    /// Returns the key of an open call that has this intent and has not asked, for a request that names no call.
    pub fn find_unasked(&self, intent: &Intent) -> Option<String> {
        let found = self.calls.iter().find(|(_, call)| call.has_never_asked() && call.intent == *intent);
        found.map(|(key, _)| key.clone())
    }

    /// Passes a request on to the engine, as part of the call `key` or as a call of its own.
    pub fn ask(&mut self, key: Option<&str>, intent: Intent, ticket: Ticket) {
        self.wake();
        if self.phase != Phase::Prompted || self.calls.len() >= OPEN_CALLS {
            return self.respond(ticket.id, ticket.no);
        }
        self.owes_answer = false;
        self.flush();

        // A second request for a call that is already asking becomes a call of its own.
        let agents_key = key.filter(|key| !self.calls.get(*key).is_some_and(Call::is_asking));
        let key = agents_key.map_or_else(|| format!("grinta/{}", self.next_call), str::to_owned);
        let open = self.calls.remove(&key).filter(|call| !matches!(call.stage, Stage::Refused));
        let mut call = open.unwrap_or_else(|| Call::new(intent.clone(), agents_key.is_none()));

        let number = call.number.unwrap_or_else(|| self.take_number());
        call.number = Some(number);
        call.intent = intent.clone();
        call.stage = Stage::Asking(Box::new(ticket));
        self.calls.insert(key, call);
        self.tell(Heard::Called { action: number, intent, asks: true });
    }

    /// Takes a request that Grinta do some work. One that an allowed call covers is not judged a second time.
    pub fn ask_to_serve(&mut self, id: Value, intent: Intent, service: Service) {
        let related = || self.calls.iter().filter(|(_, call)| !call.synthetic && call.intent.covers(&intent));
        if let Some((key, _)) = related().find(|(_, call)| matches!(call.stage, Stage::Granted)) {
            return self.steps.push_back(Step::Serve { id, call: Some(key.clone()), service });
        }

        // An edit reads its file first, and that must not pass for the edit's own permission.
        let same = related().find(|(_, call)| {
            let alike = std::mem::discriminant(&call.intent.subject) == std::mem::discriminant(&intent.subject);
            let single =
                !matches!(&call.intent.subject, Subject::Read(paths) | Subject::Write(paths) if paths.len() > 1);
            alike && single && call.has_never_asked()
        });
        let key = same.map(|(key, _)| key.clone());
        let no = Err(Fault::new(INTERNAL_ERROR, "the user or their policy refused this"));
        self.ask(key.as_deref(), intent, Ticket { id, yes: Grant::Serve(service), no });
    }

    /// Answers the request of the call with this number, as the engine has decided.
    pub fn permit(&mut self, number: CallId, allow: bool) {
        let asking = self.calls.iter_mut().find(|(_, call)| call.number == Some(number) && call.is_asking());
        let Some((key, call)) = asking else { return };
        let key = key.clone();
        let next = if allow { Stage::Granted } else { Stage::Refused };
        let Some(Ticket { id, yes, no }) = call.take_ticket(next) else { return };
        match (allow, yes) {
            (true, Grant::Serve(service)) => {
                return self.steps.push_back(Step::Serve { id, call: Some(key), service });
            }
            (true, Grant::Reply(reply)) => self.respond(id, Ok(reply)),
            (false, _) => self.respond(id, no),
        }
        self.served(&key, CallStatus::Ok, "Allowed.");
    }

    /// Returns whether a request for a file or a terminal waits for the engine's decision.
    pub fn awaits_service(&self) -> bool {
        self.calls
            .values()
            .any(|call| matches!(&call.stage, Stage::Asking(ticket) if matches!(ticket.yes, Grant::Serve(_))))
    }

    /// Returns whether a request waits for the engine's decision.
    pub fn is_asking(&self) -> bool {
        self.calls.values().any(Call::is_asking)
    }

    /// Returns whether the agent has a call open that may be at work.
    pub fn has_call_in_progress(&self) -> bool {
        self.calls
            .values()
            .any(|call| call.may_run_unseen() || !matches!(call.stage, Stage::Mentioned | Stage::Refused))
    }

    /// Makes a job of each command that outlives the prompt, and whose end will be heard of. That holds for those in
    /// Grinta's terminals, and for the agent's own if `agent_tells`.
    pub fn move_commands_to_background(&mut self, agent_tells: bool) {
        let running = self.calls.iter().filter(|(_, call)| matches!(call.stage, Stage::Running | Stage::Granted));
        let commands = running.filter(|(_, call)| agent_tells || call.synthetic).filter_map(|(key, call)| {
            let Subject::Shell { command, .. } = &call.intent.subject else { return None };
            Some((key.clone(), command.clone(), call.output.as_str().trim_end().to_owned()))
        });
        for (key, command, output) in commands.collect::<Vec<_>>() {
            self.foresee_job(&key, Some(&key), &command);
            self.start_job(&key, None);
            let output = format!("{output}\n[The command goes on in the background.]");
            self.finish(&key, CallStatus::Ok, output.trim_start());
        }
    }

    /// Passes every open request on again, for an engine that has been restarted.
    pub fn repeat_requests(&mut self) {
        let asking = self.calls.values().filter(|call| call.is_asking());
        let asked = asking
            .filter_map(|call| Some(Heard::Called { action: call.number?, intent: call.intent.clone(), asks: true }));
        self.steps.extend(asked.map(Step::Tell));
    }

    /// Answers every open request: with `reply` if it asks for permission, and otherwise with its refusal.
    pub fn void_requests(&mut self, reply: &Value) {
        let mut tickets = Vec::new();
        for call in self.calls.values_mut() {
            if let Some(ticket) = call.take_ticket(Stage::Refused) {
                tickets.push(ticket);
            }
        }
        for Ticket { id, yes, no } in tickets {
            self.respond(id, if matches!(yes, Grant::Reply(_)) { Ok(reply.clone()) } else { no });
        }
    }

    /// Hands out the next call's number.
    pub(super) fn take_number(&mut self) -> CallId {
        let number = self.next_call;
        self.next_call += 1;
        number
    }

    /// Makes sure that the engine knows of a call, and returns its number. Gives `None` if the engine has closed it.
    pub(super) fn announce(&mut self, key: &str) -> Option<CallId> {
        let call = self.calls.get(key).filter(|call| !matches!(call.stage, Stage::Refused))?;
        if call.number.is_some() {
            return call.number;
        }

        let intent = call.intent.clone();
        let action = self.take_number();
        self.calls.get_mut(key)?.number = Some(action);
        self.flush();
        self.tell(Heard::Called { action, intent, asks: false });
        Some(action)
    }

    /// Tells the engine of every call that runs without having asked.
    pub fn announce_running(&mut self) {
        let running = self.calls.iter().filter(|(_, call)| matches!(call.stage, Stage::Running));
        for key in running.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.announce(&key);
        }
    }

    pub fn append_output(&mut self, key: &str, piece: &str) {
        let Some(action) = self.announce(key) else { return };
        let Some(call) = self.calls.get_mut(key) else { return };
        let shown = call.output.push(piece, &self.masker);
        if call.output.as_str().len() > 2 * HELD_OUTPUT_BYTES {
            call.dropped += call.output.keep_end(HELD_OUTPUT_BYTES);
        }
        if let Some(text) = shown {
            self.tell(Heard::Output { action, text });
        }
    }

    /// Takes all of the output so far, from an agent that sends it anew each time. Only what is new is shown live.
    pub fn replace_output(&mut self, key: &str, output: &str) {
        let Some(call) = self.calls.get_mut(key).filter(|_| !output.is_empty()) else { return };
        match output.get(call.dropped..).and_then(|rest| rest.strip_prefix(call.output.as_str())) {
            Some(more) => self.append_output(key, more),
            None => {
                call.output = Streamed::new(output);
                call.dropped = 0;
            }
        }
    }

    pub fn set_exit_code(&mut self, key: &str, exit_code: Option<i32>) {
        if let Some(call) = self.calls.get_mut(key) {
            call.exit_code = exit_code.or(call.exit_code);
        }
    }

    /// Closes a call. If `output` is empty, the output that came earlier stands.
    pub fn finish(&mut self, key: &str, status: CallStatus, output: &str) {
        if self.phase == Phase::Cancelling {
            return;
        }
        let action = self.announce(key);
        let Some(mut call) = self.calls.remove(key) else { return };
        if !output.is_empty() {
            call.output = Streamed::new(output);
        }
        let output = call.take_output(&self.masker);
        let status = match call.exit_code {
            Some(code) if code != 0 && status == CallStatus::Ok => CallStatus::Failed,
            Some(_) | None => status,
        };

        // Only now is it certain that no request is coming.
        if let Some(bypass) = call.bypass(status) {
            self.tell(Heard::Unasked(call.intent.clone(), bypass));
        }
        if let Stage::Asking(ticket) = call.stage {
            self.respond(ticket.id, ticket.no);
        }
        if let Some(action) = action {
            let diff = call.intent.diff.filter(|_| status == CallStatus::Ok);
            let result = CallResult { exit_code: call.exit_code, diff, ..CallResult::new(status, output) };
            self.report(Report::Finished { action, result });
        }
    }

    /// Notes that Grinta's part in a call is done, which closes the call if it is synthetic.
    pub fn served(&mut self, key: &str, status: CallStatus, output: &str) {
        if self.calls.get(key).is_some_and(|call| call.synthetic) {
            self.finish(key, status, output);
        }
    }

    /// Forgets the calls that were only ever mentioned, and passes on those that may have run all the same.
    fn drop_mentioned_calls(&mut self) {
        let unseen = self.calls.values().filter(|call| call.may_run_unseen());
        self.steps.extend(unseen.map(|call| Step::Tell(Heard::Unasked(call.intent.clone(), Bypass::Unconfirmed))));
        self.calls.retain(|_, call| !matches!(call.stage, Stage::Mentioned));
    }

    /// Closes the calls that the agent left open at the end of its prompt, as of unknown outcome.
    pub(super) fn abandon_calls(&mut self) {
        self.drop_mentioned_calls();
        while let Some((key, call)) = self.calls.first_key_value() {
            let note = "[The agent ended its turn without saying how this call ended. It may still be running.]";
            let key = key.clone();
            let output = format!("{}\n{note}", call.output.as_str().trim_end());
            self.finish(&key, CallStatus::Interrupted, output.trim_start());
        }
    }

    /// Passes on all that is left, for an agent that is gone. Returns the output of its open calls.
    pub fn drain_open_calls(&mut self) -> Vec<(CallId, String)> {
        self.announce_running();
        self.flush();
        self.drop_mentioned_calls();
        let unasked = self.calls.values().filter(|call| matches!(call.stage, Stage::Running));
        self.steps.extend(unasked.map(|call| Step::Tell(Heard::Unasked(call.intent.clone(), Bypass::Unasked))));
        let calls = std::mem::take(&mut self.calls).into_values();
        calls.filter_map(|mut call| Some((call.number?, call.take_output(&self.masker)))).collect()
    }
}
