//! What is open between Grinta and an agent, in no protocol's words: requests, unfinished text and calls.
//!
//! Invariant: whatever leaves it for the daemon is masked and bounded, except an [`Intent`](crate::Intent),
//! which the policy must read as it is.

mod calls;

use std::collections::{BTreeMap, VecDeque};

use grinta_engine::CallId;
use grinta_engine::agent::Report;
use grinta_engine::conversation::{Reply, Usage};
use grinta_engine::event::{PlanStep, Problem};
use grinta_policy::{MaskStream, Masker};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use self::calls::{Grant, Ticket};
use crate::agent::Heard;
use crate::rpc::{Message, Outcome};
use crate::services::Service;
use crate::text;

/// Longer text is journalled as several replies, and a longer single chunk is cut.
const REPLY_BYTES: usize = 512 << 10;
/// A longer plan is cut.
const PLAN_STEPS: usize = 200;
/// A longer plan step or progress line is cut.
const REMARK_BYTES: usize = 1_000;

/// What a dialect wants done, in order.
pub(crate) enum Step {
    Write(Message),
    Tell(Heard),
    Serve { id: Value, call: Option<String>, service: Service },
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Transcript {
    #[serde(skip)]
    pub masker: Masker,
    #[serde(skip)]
    pub steps: VecDeque<Step>,
    pub phase: Phase,
    /// The agent states its costs, so text between those statements is not of unknown cost.
    pub priced: bool,
    requests: u64,
    /// The methods of the requests that have no response yet.
    awaited: BTreeMap<u64, String>,
    text: Flow,
    reasoning: Flow,
    next_action: CallId,
    calls: BTreeMap<String, calls::Call>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    #[default]
    Handshake,
    Idle,
    Prompted,
    /// Agents report an aborted call as failed or even completed, so results now count for nothing.
    Cancelling,
}

/// Text that arrives in pieces, and is shown live as well as kept.
#[derive(Default, Serialize, Deserialize)]
struct Flow {
    /// Not masked.
    whole: String,
    #[serde(skip)]
    live: Option<MaskStream>,
}

impl Flow {
    /// Returns what may be shown now.
    fn push(&mut self, piece: &str, masker: &Masker) -> Option<String> {
        self.whole.push_str(piece);
        let shown = self.live.get_or_insert_with(|| masker.stream()).push_str(piece);
        (!shown.is_empty()).then(|| text::tail(&shown, REPLY_BYTES))
    }

    fn is_holding(&self) -> bool {
        self.live.as_ref().is_some_and(MaskStream::is_holding)
    }

    fn take(&mut self, masker: &Masker) -> String {
        masker.mask(&std::mem::take(self).whole).into_owned()
    }
}

impl Transcript {
    pub fn new(masker: Masker, first_action: CallId) -> Self {
        Self { masker, next_action: first_action, ..Self::default() }
    }

    /// Whether what the agent says is new. Outside a prompt it is history, which it replays when it resumes.
    pub fn is_listening(&self) -> bool {
        matches!(self.phase, Phase::Prompted | Phase::Cancelling)
    }

    pub fn request(&mut self, method: &str, params: Value) {
        self.requests += 1;
        self.awaited.insert(self.requests, method.to_owned());
        self.steps.push_back(Step::Write(Message::Request { id: self.requests.into(), method: method.into(), params }));
    }

    pub fn take_awaited(&mut self, id: &Value) -> Option<String> {
        self.awaited.remove(&id.as_u64()?)
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.steps.push_back(Step::Write(Message::Notification { method: method.into(), params }));
    }

    pub fn respond(&mut self, id: Value, outcome: Outcome) {
        self.steps.push_back(Step::Write(Message::Response { id, outcome }));
    }

    fn tell(&mut self, heard: Heard) {
        self.steps.push_back(Step::Tell(heard));
    }

    pub fn report(&mut self, report: Report) {
        self.tell(Heard::Report(report));
    }

    /// The conversation is open, or has changed its mode.
    pub fn started(&mut self, conversation: String, mode: Option<String>) {
        if self.phase == Phase::Handshake {
            self.phase = Phase::Idle;
        }
        self.report(Report::Started { conversation, mode });
    }

    pub fn say(&mut self, piece: &str) {
        if let Some(shown) = self.text.push(piece, &self.masker) {
            self.tell(Heard::Text(shown));
        }
        self.flush_if_long();
    }

    pub fn think(&mut self, piece: &str) {
        if self.is_speaking() {
            self.flush();
        }
        if let Some(shown) = self.reasoning.push(piece, &self.masker) {
            self.tell(Heard::Reasoning(shown));
        }
        self.flush_if_long();
    }

    pub fn is_speaking(&self) -> bool {
        !self.text.whole.is_empty()
    }

    /// Whether some text ends in what may be the start of a secret.
    pub fn is_holding(&self) -> bool {
        let output = self.calls.values().map(|call| &call.output);
        [&self.text, &self.reasoning].into_iter().chain(output).any(Flow::is_holding)
    }

    fn flush_if_long(&mut self) {
        let is_long = |flow: &Flow| {
            // Waiting for the masker keeps a secret from being split between two replies.
            flow.whole.len() > if flow.is_holding() { 2 * REPLY_BYTES } else { REPLY_BYTES }
        };
        if is_long(&self.text) || is_long(&self.reasoning) {
            self.flush();
        }
    }

    /// Makes a reply of the text so far, if there is any.
    pub fn flush(&mut self) {
        if self.is_speaking() || !self.reasoning.whole.is_empty() {
            self.account(Usage::default(), self.priced.then_some(0));
        }
    }

    /// Makes a reply of the text so far and of what has been used.
    pub fn account(&mut self, usage: Usage, cost_micros: Option<u64>) {
        let [text, reasoning] =
            [&mut self.text, &mut self.reasoning].map(|flow| text::head(&flow.take(&self.masker), 2 * REPLY_BYTES));
        self.report(Report::Said(Reply { text, reasoning, usage, cost_micros, ..Reply::default() }));
    }

    pub fn plan(&mut self, steps: impl Iterator<Item = PlanStep>) {
        let steps = steps.take(PLAN_STEPS).map(|step| PlanStep { text: self.remark(&step.text), ..step }).collect();
        self.report(Report::Planned(steps));
    }

    pub fn progress(&mut self, text: &str) {
        self.tell(Heard::Progress(self.remark(text)));
    }

    fn remark(&self, text: &str) -> String {
        text::head(&self.masker.mask(text), REMARK_BYTES)
    }

    /// The agent has ended the prompt.
    pub fn answered(&mut self) {
        self.end_prompt(Report::Answered);
    }

    /// It has done so at its own limit of `what`.
    pub fn limited(&mut self, what: &str) {
        let message = format!("the agent stopped at its own limit of {what}");
        self.end_prompt(Report::Limited(Problem { message, hint: Some("go on with `grinta retry`".to_owned()) }));
    }

    fn end_prompt(&mut self, report: Report) {
        self.flush();
        if self.phase == Phase::Prompted {
            self.abandon_calls();
            self.report(report);
        }
        self.phase = Phase::Idle;
    }
}
