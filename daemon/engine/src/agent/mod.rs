//! What a session and the driver of a third-party agent say to each other.
//!
//! Invariant: a session has one run of its agent at a time, and ignores the reports of earlier ones.

mod memory;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use self::memory::AgentMemory;
use crate::conversation::Reply;
use crate::event::{Cutoff, PlanStep, Problem, Runner};
use crate::{Assessment, CallId, CallResult};

/// The topic of the notice that an agent has made a call without asking, which the user's rules would have stopped.
pub const UNASKED_CALL: &str = "unasked_call";

/// What an agent's driver says. Its text is masked already.
#[derive(Clone, Debug)]
pub enum Report {
    /// The conversation is open and takes prompts, or has changed its mode.
    Started {
        /// The agent's own id for the conversation.
        conversation: String,
        /// The agent's own name for its mode.
        mode: Option<String>,
    },
    /// The agent said something, or stated what it has used.
    Said(Reply),
    /// The agent set its whole plan.
    Planned(Vec<PlanStep>),
    /// The agent makes a call. It may ask about one call more than once.
    Called {
        /// The number that the driver gave the call.
        action: CallId,
        /// The name of the call's tool.
        tool: String,
        /// What the call is, and what policy says to it.
        assessment: Assessment,
        /// Whether the agent waits for [`Order::Permit`]. Otherwise the call is running already.
        asks: bool,
    },
    /// One of the agent's calls has ended.
    Finished {
        /// The call's number.
        action: CallId,
        /// How it ended.
        result: CallResult,
    },
    /// The prompt is over, and each of its calls has finished.
    Answered,
    /// The prompt is over, because a limit of the agent's own ended it before the work was done.
    Limited(Problem, Cutoff),
    /// The run is over, because the agent's model refused to answer.
    Declined(Problem),
    /// The driver answers [`Order::Park`] with its state, which ends its run. With no state, the run goes on.
    Parked(Option<Value>),
    /// The run is over, and another would end in the same way.
    Failed(Problem),
    /// The run is over, by a death or by [`Order::Stop`].
    Gone {
        /// What died.
        runner: Runner,
        /// How it died, in words.
        detail: String,
        /// What each open call had written by then.
        output: Vec<(CallId, String)>,
    },
}

/// What an agent's driver is to do. It answers with [`crate::Input::Agent`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AgentEffect {
    /// Start a new process of the agent.
    Start {
        /// The number that the run's reports must carry.
        run: u64,
        /// Where the run takes up from.
        resume: Resume,
    },
    /// Take up a process that an earlier daemon parked.
    Adopt {
        /// The number that the run's reports must carry.
        run: u64,
        /// The state that the driver was parked with.
        state: Value,
    },
    /// Pass an order to the present run.
    Order(Order),
}

/// What the process of the present run is to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Order {
    /// Send the agent this prompt.
    Prompt(String),
    /// Answer the agent's request to make a call.
    Permit {
        /// The call's number.
        action: CallId,
        /// Whether the call may run.
        allow: bool,
    },
    /// Cancel the open prompt, if any, and end the run.
    Stop,
    /// End the run, and leave the process working for the next daemon.
    Park,
}

impl AgentEffect {
    /// Whether the effect only ends this daemon's part in the work.
    pub(crate) fn winds_down(&self) -> bool {
        matches!(self, Self::Order(Order::Stop | Order::Park))
    }
}

/// An agent that runs with no daemon attached.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parked {
    /// Whether the agent is still working on a prompt.
    pub prompted: bool,
    /// The driver's own state, masked. The engine never looks inside.
    pub state: Value,
}

/// Where a new run of an agent takes up from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resume {
    /// The agent's own id for its conversation.
    pub conversation: Option<String>,
    /// The agent's own name for the mode that it was in.
    pub mode: Option<String>,
    /// The number that the driver gives the run's first call.
    pub first_action: CallId,
    /// What the session has cost so far, in millionths of a US dollar.
    pub spent_micros: u64,
}
