//! An agent's calls, from its first mention of one to its result.
//!
//! OpenCode reports a call as running and only then asks whether it may run. So a call is not passed on
//! when the agent first mentions it, but when it asks, writes output, ends or goes on for a moment.

use grinta_engine::agent::Report;
use grinta_engine::{CallId, CallResult, CallStatus};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Flow, Phase, Step, Transcript};
use crate::agent::Heard;
use crate::intent::{Intent, Subject};
use crate::rpc::{Fault, INTERNAL_ERROR, Outcome};
use crate::services::Service;
use crate::text;

/// The journal keeps this much of the end of a call's output.
const OUTPUT_BYTES: usize = 32 << 10;
/// This much is held until then, so that the masker sees the whole of a secret at the cut.
const HELD_OUTPUT_BYTES: usize = 4 * OUTPUT_BYTES;
/// With this many open, further calls are not shown and their requests are refused.
const OPEN_CALLS: usize = 1_024;

#[derive(Serialize, Deserialize)]
pub(super) struct Call {
    intent: Intent,
    /// Set once the engine knows of it.
    action: Option<CallId>,
    stage: Stage,
    pub output: Flow,
    /// How much of the output has been dropped from its start.
    dropped: usize,
    exit_code: Option<i32>,
    /// It stands for one request, and the agent will report no result for it.
    ours: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stage {
    Mentioned,
    /// So the agent says, without having asked.
    Running,
    Asking(Box<Ticket>),
    Granted,
    /// The engine has closed it.
    Refused,
}

/// A request that waits for the engine, with its answer for either verdict.
#[derive(Serialize, Deserialize)]
pub(crate) struct Ticket {
    pub id: Value,
    pub yes: Grant,
    pub no: Outcome,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Grant {
    Reply(Value),
    Serve(Service),
}

impl Call {
    fn new(intent: Intent, ours: bool) -> Self {
        let output = Flow::default();
        Self { intent, action: None, stage: Stage::Mentioned, output, dropped: 0, exit_code: None, ours }
    }
}

impl Transcript {
    /// Opens a call, or says more about an open one.
    pub fn mention(&mut self, key: &str, intent: Intent, running: bool) {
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
            // What was judged stays as it is, since it decides which requests the verdict covers.
            Stage::Asking(_) | Stage::Granted | Stage::Refused => {
                call.intent.diff = call.intent.diff.take().or(intent.diff);
            }
        }
    }

    pub fn intent(&self, key: &str) -> Option<&Intent> {
        self.calls.get(key).map(|call| &call.intent)
    }

    /// Passes a request on to the engine, as part of the call `key` or as a call of its own.
    pub fn ask(&mut self, key: Option<&str>, intent: Intent, ticket: Ticket) {
        if self.phase != Phase::Prompted || self.calls.len() >= OPEN_CALLS {
            return self.respond(ticket.id, ticket.no);
        }
        self.flush();
        let is_asking = |key: &str| self.calls.get(key).is_some_and(|call| matches!(call.stage, Stage::Asking(_)));
        let (key, ours) = match key.filter(|key| !is_asking(key)) {
            Some(key) => (key.to_owned(), false),
            None => (format!("grinta/{}", self.next_action), true),
        };
        let open = self.calls.remove(&key).filter(|call| !matches!(call.stage, Stage::Refused));
        let mut call = open.unwrap_or_else(|| Call::new(intent.clone(), ours));
        let action = call.action.unwrap_or_else(|| self.new_action());
        (call.action, call.intent, call.stage) = (Some(action), intent.clone(), Stage::Asking(Box::new(ticket)));
        self.calls.insert(key, call);
        self.tell(Heard::Called { action, intent, asks: true });
    }

    /// A request that Grinta do the work. One that a granted call covers is not judged a second time.
    pub fn ask_to_serve(&mut self, id: Value, intent: Intent, service: Service) {
        let related = || self.calls.iter().filter(|(_, call)| !call.ours && call.intent.covers(&intent));
        if let Some((key, _)) = related().find(|(_, call)| matches!(call.stage, Stage::Granted)) {
            return self.steps.push_back(Step::Serve { id, call: Some(key.clone()), service });
        }
        // An edit reads its file first, and that must not pass for the edit's own permission.
        let same = related().find(|(_, call)| {
            let alike = std::mem::discriminant(&call.intent.subject) == std::mem::discriminant(&intent.subject);
            let single =
                !matches!(&call.intent.subject, Subject::Read(paths) | Subject::Write(paths) if paths.len() > 1);
            alike && single && matches!(call.stage, Stage::Mentioned | Stage::Running)
        });
        let key = same.map(|(key, _)| key.clone());
        let no = Err(Fault::new(INTERNAL_ERROR, "the user or their policy refused this"));
        self.ask(key.as_deref(), intent, Ticket { id, yes: Grant::Serve(service), no });
    }

    pub fn permit(&mut self, action: CallId, allow: bool) {
        let asking = |call: &Call| call.action == Some(action) && matches!(call.stage, Stage::Asking(_));
        let Some((key, call)) = self.calls.iter_mut().find(|(_, call)| asking(call)) else { return };
        let verdict = if allow { Stage::Granted } else { Stage::Refused };
        let Stage::Asking(ticket) = std::mem::replace(&mut call.stage, verdict) else { return };
        let (key, Ticket { id, yes, no }) = (key.clone(), *ticket);
        match (allow, yes) {
            (true, Grant::Serve(service)) => {
                return self.steps.push_back(Step::Serve { id, call: Some(key), service });
            }
            (true, Grant::Reply(reply)) => self.respond(id, Ok(reply)),
            (false, _) => self.respond(id, no),
        }
        self.served(&key, CallStatus::Ok, "Allowed.");
    }

    /// Whether a request for a file or a terminal waits for its verdict.
    pub fn awaits_service(&self) -> bool {
        self.calls
            .values()
            .any(|call| matches!(&call.stage, Stage::Asking(ticket) if matches!(ticket.yes, Grant::Serve(_))))
    }

    /// For an engine that has been restarted.
    pub fn repeat_requests(&mut self) {
        let asking = self.calls.values().filter(|call| matches!(call.stage, Stage::Asking(_)));
        let asked = asking
            .filter_map(|call| Some(Heard::Called { action: call.action?, intent: call.intent.clone(), asks: true }));
        self.steps.extend(asked.map(Step::Tell));
    }

    /// Answers every open request: with `reply` if it asks for permission, and otherwise with its no.
    pub fn void_requests(&mut self, reply: &Value) {
        let mut tickets = Vec::new();
        for call in self.calls.values_mut().filter(|call| matches!(call.stage, Stage::Asking(_))) {
            if let Stage::Asking(ticket) = std::mem::replace(&mut call.stage, Stage::Refused) {
                tickets.push(*ticket);
            }
        }
        for Ticket { id, yes, no } in tickets {
            self.respond(id, if matches!(yes, Grant::Reply(_)) { Ok(reply.clone()) } else { no });
        }
    }

    fn new_action(&mut self) -> CallId {
        self.next_action += 1;
        self.next_action - 1
    }

    /// Makes sure that the engine knows of a call, unless it has closed it.
    fn announce(&mut self, key: &str) -> Option<CallId> {
        let call = self.calls.get(key).filter(|call| !matches!(call.stage, Stage::Refused))?;
        if call.action.is_some() {
            return call.action;
        }
        let (intent, action) = (call.intent.clone(), self.new_action());
        self.calls.get_mut(key)?.action = Some(action);
        self.flush();
        self.tell(Heard::Called { action, intent, asks: false });
        Some(action)
    }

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
        let held = call.output.whole.len();
        if held > 2 * HELD_OUTPUT_BYTES {
            text::keep_tail(&mut call.output.whole, HELD_OUTPUT_BYTES);
            call.dropped += held - call.output.whole.len();
        }
        if let Some(text) = shown {
            self.tell(Heard::Output { action, text });
        }
    }

    /// For an agent that sends all of the output so far each time.
    pub fn replace_output(&mut self, key: &str, output: &str) {
        let Some(call) = self.calls.get_mut(key).filter(|_| !output.is_empty()) else { return };
        match output.get(call.dropped..).and_then(|rest| rest.strip_prefix(call.output.whole.as_str())) {
            Some(more) => self.append_output(key, more),
            None => (call.output, call.dropped) = (Flow { whole: output.to_owned(), live: None }, 0),
        }
    }

    pub fn set_exit_code(&mut self, key: &str, exit_code: Option<i32>) {
        if let Some(call) = self.calls.get_mut(key) {
            call.exit_code = exit_code.or(call.exit_code);
        }
    }

    /// With no `output`, what came earlier stands.
    pub fn finish(&mut self, key: &str, status: CallStatus, output: &str) {
        if self.phase == Phase::Cancelling {
            return;
        }
        let action = self.announce(key);
        let Some(mut call) = self.calls.remove(key) else { return };
        if !output.is_empty() {
            call.output.whole = output.to_owned();
        }
        let output = text::tail(&call.output.take(&self.masker), OUTPUT_BYTES);
        let status = match call.exit_code {
            Some(code) if code != 0 && status == CallStatus::Ok => CallStatus::Failed,
            Some(_) | None => status,
        };
        if let Stage::Asking(ticket) = call.stage {
            self.respond(ticket.id, ticket.no);
        }
        if let Some(action) = action {
            let diff = call.intent.diff.filter(|_| status == CallStatus::Ok);
            let result = CallResult { exit_code: call.exit_code, diff, ..CallResult::new(status, output) };
            self.report(Report::Finished { action, result });
        }
    }

    /// Grinta's part in a call is done, which ends it if it has no other.
    pub fn served(&mut self, key: &str, status: CallStatus, output: &str) {
        if self.calls.get(key).is_some_and(|call| call.ours) {
            self.finish(key, status, output);
        }
    }

    pub(super) fn abandon_calls(&mut self) {
        self.calls.retain(|_, call| !matches!(call.stage, Stage::Mentioned));
        while let Some((key, call)) = self.calls.first_key_value() {
            let note = "[The agent ended its turn without saying how this call ended. It may still be running.]";
            let (key, output) = (key.clone(), format!("{}\n{note}", call.output.whole.trim_end()));
            self.finish(&key, CallStatus::Interrupted, output.trim_start());
        }
    }

    /// Passes on all that is left, for an agent that is gone. Returns the output of its open calls.
    pub fn cut(&mut self) -> Vec<(CallId, String)> {
        self.announce_running();
        self.flush();
        let calls = std::mem::take(&mut self.calls).into_values();
        calls
            .filter_map(|mut call| Some((call.action?, text::tail(&call.output.take(&self.masker), OUTPUT_BYTES))))
            .collect()
    }
}
