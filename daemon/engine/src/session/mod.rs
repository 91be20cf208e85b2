//! A session's state, in parts that each own their fields, and what may be asked of it.
//!
//! Invariant: everything but `in_flight` is a function of the journal, and changes only in [`Session::apply`].

mod admission;
mod apply;
mod calls;
mod checkpoint_trail;
mod hosts;
mod inbox;
mod instructions;
mod jobs;
mod omissions;
mod pairs;
mod plan_leave;
mod recovery;
mod rewinding;
mod server;
mod size_check;
mod spending;
mod summary;
mod task;
mod turn;
mod user_command;
mod window;

use std::collections::BTreeMap;
use std::sync::Arc;

use grinta_policy::Mode;
use serde::{Deserialize, Serialize};

use self::admission::Admission;
pub use self::admission::QueueStanding;
use self::calls::Calls;
pub use self::checkpoint_trail::CheckpointTrail;
use self::hosts::Hosts;
use self::inbox::Inbox;
pub(crate) use self::inbox::{Queued, mode_note};
pub use self::instructions::NestedInstructions;
use self::jobs::Jobs;
use self::omissions::Omissions;
use self::plan_leave::PlanLeave;
use self::recovery::Recovery;
pub(crate) use self::server::{ALL_REPAIRS, ServerMemory, may_be_refusal};
pub(crate) use self::size_check::SizeStage;
use self::spending::Spending;
pub use self::summary::{Outcome, Summary};
pub(crate) use self::task::CheckStage;
use self::task::TaskState;
pub(crate) use self::turn::{Failing, Phase, Turn};
pub(crate) use self::user_command::CommandProgress;
use self::user_command::UserCommand;
use self::window::Window;
use crate::agent::AgentMemory;
use crate::compaction::Pressure;
use crate::conversation::{Message, Repair};
use crate::decide::InFlight;
use crate::event::{Approval, PlanStep, Problem, TurnEnd};
use crate::guards::Guards;
use crate::state::Status;
use crate::{CallId, Driver, OpenCall, Settings, Spec, State, Timestamp};

/// One session's whole state.
///
/// Its serialized form is for a cache, and only the build that wrote one can rely on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub(crate) spec: Arc<Spec>,
    pub(crate) settings: Settings,
    seq: u64,
    created: Timestamp,
    /// When the latest event happened.
    pub(crate) updated: Timestamp,
    title: String,
    last_error: Option<Problem>,
    pub(crate) status: Status,
    /// The status that the session has between turns, which the latest ending chose.
    pub(crate) rest: Status,

    /// How many turns have begun.
    pub(crate) turns: u32,
    pub(crate) turn: Option<Turn>,
    pub(crate) last_turn: Option<TurnEnd>,

    pub(crate) inbox: Inbox,
    pub(crate) window: Window,
    pub(crate) plan: Vec<PlanStep>,
    pub(crate) instructions: Vec<NestedInstructions>,
    pub(crate) calls: Calls,
    pub(crate) jobs: Jobs,
    pub(crate) hosts: Hosts,
    pub(crate) user_command: Option<UserCommand>,
    plan_leave: PlanLeave,
    pub(crate) omissions: Omissions,
    pub(crate) checkpoints: CheckpointTrail,
    pub(crate) branch: crate::branch::Branch,
    pub(crate) spending: Spending,
    pub(crate) recovery: Recovery,
    pub(crate) admission: Admission,
    pub(crate) task: TaskState,

    pub(crate) pressure: Pressure,
    pub(crate) guards: Guards,
    pub(crate) server: ServerMemory,
    pub(crate) agent: AgentMemory,

    #[serde(skip)]
    pub(crate) in_flight: InFlight,
}

impl Session {
    /// Makes the session as it is after its first event, `SessionCreated(spec)`.
    pub fn new(spec: Arc<Spec>, at: Timestamp) -> Self {
        Self {
            settings: spec.settings.clone(),
            admission: Admission::new(&spec),
            spec,
            seq: 1,
            created: at,
            updated: at,
            title: String::new(),
            last_error: None,
            status: Status::plain(State::Starting),
            rest: Status::plain(State::AwaitingInput),
            turns: 0,
            turn: None,
            last_turn: None,
            inbox: Inbox::default(),
            window: Window::default(),
            plan: Vec::new(),
            instructions: Vec::new(),
            calls: Calls::default(),
            jobs: Jobs::default(),
            hosts: Hosts::default(),
            user_command: None,
            plan_leave: PlanLeave::default(),
            omissions: Omissions::default(),
            checkpoints: CheckpointTrail::default(),
            branch: Default::default(),
            spending: Spending::default(),
            recovery: Recovery::default(),
            task: TaskState::default(),
            pressure: Pressure::default(),
            guards: Guards::default(),
            server: ServerMemory::default(),
            agent: AgentMemory::default(),
            in_flight: InFlight::default(),
        }
    }

    /// Returns what the session was created to be, with its present name and workspace.
    pub fn spec(&self) -> &Arc<Spec> {
        &self.spec
    }

    /// Returns the present settings.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Returns how many events have been applied.
    pub fn seq(&self) -> u64 {
        self.seq
    }

    /// Returns the state that clients see.
    pub fn state(&self) -> State {
        self.status.state
    }

    /// Returns the conversation to send the model.
    pub fn prompt(&self) -> &Arc<Vec<Message>> {
        self.window.messages()
    }

    /// Returns the repairs with which the next request is to be written.
    pub fn repairs(&self) -> Vec<Repair> {
        self.server.repairs()
    }

    /// Returns the id of the message that was sent with this idempotency key.
    pub fn message_with_key(&self, key: &str) -> Option<u64> {
        self.inbox.message_with_key(key)
    }

    /// Returns the calls that have no result yet.
    pub fn calls(&self) -> &BTreeMap<CallId, OpenCall> {
        self.calls.open()
    }

    /// The former name of [`Self::calls`].
    #[deprecated(since = "0.2.0", note = "renamed to `calls`")]
    pub fn actions(&self) -> &BTreeMap<CallId, OpenCall> {
        self.calls()
    }

    /// Returns the request for approval that waits for a person, if there is one.
    pub fn approval(&self) -> Option<Approval> {
        self.calls.approval().or_else(|| self.hosts.asked().cloned())
    }

    /// Whether a turn has begun and is not over.
    pub fn in_turn(&self) -> bool {
        self.turn.is_some()
    }

    /// Returns when the open turn began.
    pub fn turn_started_at(&self) -> Option<Timestamp> {
        Some(self.turn.as_ref()?.started_at)
    }

    /// Whether a turn has begun to end, and is not over.
    pub fn is_ending(&self) -> bool {
        self.turn.as_ref().is_some_and(|turn| turn.ending().is_some())
    }

    /// Whether a turn is open and has not begun to end.
    pub(crate) fn turn_goes_on(&self) -> bool {
        self.in_turn() && !self.is_ending()
    }

    /// Whether the session has no work, no job and no proof outstanding, so that a restart owes it nothing.
    pub fn is_at_rest(&self) -> bool {
        let has_work = self.has_work() || self.is_merging();
        !has_work && !self.jobs.any_running() && !self.is_recovering() && self.status == self.rest
    }

    /// Whether the session's processes are being stopped, or will be before anything else happens.
    pub fn is_reaping(&self) -> bool {
        self.recovery.owes_proof() || self.in_flight.proof.is_sweep_wanted()
    }

    /// Whether the host has yet to answer [`Input::Rebooted`](crate::Input::Rebooted).
    pub fn awaits_workspace_check(&self) -> bool {
        self.in_flight.awaits_workspace_check
    }

    /// Whether nothing may start until the processes are proved gone, or the workspace is checked.
    pub(crate) fn is_recovering(&self) -> bool {
        self.is_reaping() || self.in_flight.awaits_workspace_check
    }

    /// Whether a turn with these settings could change the workspace.
    pub fn may_write(&self, settings: &Settings) -> bool {
        match self.spec.driver {
            _ if self.awaits_worktree() => false,
            // The set-up writes in any mode.
            _ if self.needs_preparing() && self.spec.worktree.is_some() => true,
            Driver::Own => {
                settings.mode == Mode::Agent || self.plan_leave.holds_in(settings.mode) || self.user_command.is_some()
            }
            Driver::Agent => true,
            Driver::Command(crate::Command { writes }) => writes,
        }
    }

    /// Whether the session's processes could write even if its present settings do not, since a job
    /// outlives a change of mode.
    pub fn may_have_writers(&self) -> bool {
        self.recovery.may_have_writers()
    }

    /// Whether the open turn's calls are a third-party agent's.
    pub(crate) fn agent_has_turn(&self) -> bool {
        self.has_agent() && !self.runs_user_command()
    }

    /// Whether a third-party agent does the session's work.
    pub(crate) fn has_agent(&self) -> bool {
        self.spec.driver == Driver::Agent
    }
}
