//! A session's state, and what may be asked of it.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::sync::Arc;

use grinta_policy::Mode;
use serde::{Deserialize, Serialize};

use crate::agent::Memory;
use crate::call::{OpenCall, Stage};
use crate::compaction::Pressure;
use crate::conversation::{Message, Usage};
use crate::decide::InFlight;
use crate::event::{Approval, PlanStep, Problem, Refusal, TurnEnd, TurnOutcome};
use crate::guards::Guards;
use crate::turn::Turn;
use crate::window::Window;
use crate::{CallId, Driver, Reason, Settings, Spec, State, Timestamp};

/// Everything but `in_flight` is a function of the journal.
#[derive(Clone, Debug, PartialEq)]
pub struct Session {
    pub(crate) spec: Arc<Spec>,
    pub(crate) settings: Settings,
    pub(crate) seq: u64,
    pub(crate) created: Timestamp,
    pub(crate) updated: Timestamp,
    pub(crate) state: (State, Option<Reason>),
    /// The state between turns.
    pub(crate) rest: (State, Option<Reason>),
    pub(crate) title: String,
    pub(crate) last_error: Option<Problem>,

    pub(crate) queue: VecDeque<Queued>,
    pub(crate) keys: HashMap<String, u64>,
    /// A message came after the last turn began to end, so another is due.
    pub(crate) turn_due: bool,
    pub(crate) turns: u32,
    pub(crate) attempt: u32,
    pub(crate) turn: Option<Turn>,
    pub(crate) last_turn: Option<TurnEnd>,

    pub(crate) window: Window,
    pub(crate) pressure: Pressure,
    pub(crate) guards: Guards,
    pub(crate) plan: Vec<PlanStep>,
    pub(crate) replies: u64,
    pub(crate) usage: Usage,
    pub(crate) cost_micros: Option<u64>,
    pub(crate) context_tokens: u64,

    pub(crate) agent: Memory,
    pub(crate) actions: BTreeMap<CallId, OpenCall>,
    pub(crate) next_action: CallId,
    pub(crate) grants: HashSet<String>,
    pub(crate) jobs: BTreeMap<CallId, String>,
    pub(crate) checkpoints: crate::CheckpointTrail,

    /// Nothing may start until every process of the session is proved gone.
    pub(crate) owes_proof: bool,
    /// A call has started under settings that may write, and no proof has come since.
    pub(crate) started_as_writer: bool,
    /// Its processes were left running on purpose, and no daemon has taken them up yet.
    pub(crate) handed_over: bool,
    pub(crate) quarantine: Option<Refusal>,

    pub(crate) in_flight: InFlight,
}

/// Text that the model reads at its next step.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Queued {
    pub id: u64,
    pub text: Arc<str>,
    pub from_user: bool,
}

/// What the state means to someone who waits for the session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Working,
    Finished,
    Failed,
    Stopped,
    Interrupted,
    NeedsPerson,
    Quarantined,
}

impl Session {
    /// The session after its first event, `SessionCreated(spec)`.
    pub fn new(spec: Arc<Spec>, at: Timestamp) -> Self {
        Self {
            settings: spec.settings.clone(),
            spec,
            seq: 1,
            created: at,
            updated: at,
            state: (State::Starting, None),
            rest: (State::AwaitingInput, None),
            title: String::new(),
            last_error: None,
            queue: VecDeque::new(),
            keys: HashMap::new(),
            turn_due: false,
            turns: 0,
            attempt: 1,
            turn: None,
            last_turn: None,
            window: Window::default(),
            pressure: Pressure::default(),
            guards: Guards::default(),
            plan: Vec::new(),
            replies: 0,
            usage: Usage::default(),
            cost_micros: Some(0),
            context_tokens: 0,
            agent: Memory::default(),
            actions: BTreeMap::new(),
            next_action: 1,
            grants: HashSet::new(),
            jobs: BTreeMap::new(),
            checkpoints: crate::CheckpointTrail::default(),
            owes_proof: false,
            started_as_writer: false,
            handed_over: false,
            quarantine: None,
            in_flight: InFlight::default(),
        }
    }

    pub fn spec(&self) -> &Arc<Spec> {
        &self.spec
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// How many events have been applied.
    pub fn seq(&self) -> u64 {
        self.seq
    }

    pub fn state(&self) -> State {
        self.state.0
    }

    /// What to send the model.
    pub fn prompt(&self) -> &Arc<Vec<Message>> {
        self.window.messages()
    }

    /// The message that was sent with this idempotency key.
    pub fn message_with_key(&self, key: &str) -> Option<u64> {
        self.keys.get(key).copied()
    }

    /// Returns the calls that have no result yet.
    pub fn calls(&self) -> &BTreeMap<CallId, OpenCall> {
        &self.actions
    }

    /// The former name of [`Self::calls`].
    #[deprecated(since = "0.2.0", note = "renamed to `calls`")]
    pub fn actions(&self) -> &BTreeMap<CallId, OpenCall> {
        self.calls()
    }

    /// Returns the repairs with which the next request is to be written.
    pub fn repairs(&self) -> Vec<crate::conversation::Repair> {
        Default::default()
    }

    pub fn in_turn(&self) -> bool {
        self.turn.is_some()
    }

    pub fn is_ending(&self) -> bool {
        self.turn.as_ref().is_some_and(|turn| turn.ending.is_some())
    }

    /// Whether a turn is open and has not begun to end.
    pub(crate) fn turn_goes_on(&self) -> bool {
        self.in_turn() && !self.is_ending()
    }

    /// Whether the user has said something that the model has not read yet.
    pub(crate) fn has_user_message(&self) -> bool {
        self.queue.iter().any(|queued| queued.from_user)
    }

    /// Whether it has no work, no job and no proof outstanding, so that a restart owes it nothing.
    pub fn is_at_rest(&self) -> bool {
        self.turn.is_none() && !self.turn_due && self.jobs.is_empty() && !self.is_reaping() && self.state == self.rest
    }

    /// Whether its processes are being stopped, or will be before anything else happens.
    pub fn is_reaping(&self) -> bool {
        self.owes_proof || self.in_flight.sweep
    }

    /// Whether a turn with these settings could change the workspace.
    pub fn may_write(&self, settings: &Settings) -> bool {
        match self.spec.driver {
            Driver::Own => settings.mode == Mode::Agent,
            Driver::Agent => true,
            Driver::Command(crate::Command { writes }) => writes,
        }
    }

    /// Whether its processes could write even if its present settings do not: a job outlives a change of mode.
    pub fn may_have_writers(&self) -> bool {
        self.started_as_writer
    }

    pub fn approval(&self) -> Option<Approval> {
        let (&action, open) = self.actions.iter().find(|(_, open)| open.stage == Stage::Asked)?;
        Some(Approval { action, tool: open.call.name.clone(), assessment: open.assessment.clone()? })
    }

    pub fn outcome(&self) -> Outcome {
        match self.state.0 {
            State::Quarantined => Outcome::Quarantined,
            _ if self.is_reaping() || self.turn_due => Outcome::Working,
            State::Starting | State::Running | State::Retrying | State::RateLimited => Outcome::Working,
            State::AwaitingApproval => Outcome::NeedsPerson,
            State::AwaitingInput if self.turn.is_some() => Outcome::NeedsPerson,
            State::Error => Outcome::Failed,
            State::Finished => Outcome::Finished,
            State::Stopped if self.state.1 == Some(Reason::Interrupted) => Outcome::Interrupted,
            State::Stopped => Outcome::Stopped,
            State::AwaitingInput => match self.last_turn.as_ref().map(|end| end.outcome) {
                None | Some(TurnOutcome::Finished) => Outcome::Finished,
                Some(TurnOutcome::Interrupted) => Outcome::Interrupted,
                Some(TurnOutcome::Stopped | TurnOutcome::Limited) => Outcome::Stopped,
                Some(TurnOutcome::Failed) => Outcome::Failed,
            },
        }
    }
}
