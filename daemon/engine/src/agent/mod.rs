//! What a session and the driver of a third-party agent say to each other.

mod memory;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use self::memory::Memory;
use crate::conversation::Reply;
use crate::event::{PlanStep, Problem, Runner};
use crate::{Assessment, CallId, CallResult};

/// What an agent's driver says. Its text is masked already.
#[derive(Clone, Debug)]
pub enum Report {
    /// The conversation is open and takes prompts, or has changed its mode.
    Started {
        conversation: String,
        mode: Option<String>,
    },
    Said(Reply),
    Planned(Vec<PlanStep>),

    /// If it `asks`, the agent waits for [`Order::Permit`]; it may ask about one call more than once.
    /// Otherwise the call is running already.
    Called {
        action: CallId,
        tool: String,
        assessment: Assessment,
        asks: bool,
    },
    Finished {
        action: CallId,
        result: CallResult,
    },
    /// The prompt is over, and each of its calls has finished.
    Answered,
    /// Like `Answered`, but a limit of the agent's own ended the prompt before the work was done.
    Limited(Problem),
    /// The answer to [`Order::Park`]: the driver's state, with which its run is over. With none, it goes on.
    Parked(Option<Value>),
    /// The run is over, and another would end in the same way.
    Failed(Problem),
    /// The run is over, by a death or by [`Order::Stop`]. With the output of the open calls.
    Gone {
        runner: Runner,
        detail: String,
        output: Vec<(CallId, String)>,
    },
}

/// What an agent's driver is to do. It answers with [`crate::Input::Agent`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AgentEffect {
    Start {
        run: u64,
        resume: Resume,
    },
    /// Take up a process from the state that it was parked with.
    Adopt {
        run: u64,
        state: Value,
    },
    Order(Order),
}

/// What the process of the present run is to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Order {
    Prompt(String),
    Permit {
        action: CallId,
        allow: bool,
    },
    /// Cancel the open prompt, if any, and end the run.
    Stop,
    /// End the run, and leave the process working for the next daemon.
    Park,
}

impl AgentEffect {
    /// Whether it only ends this daemon's part in the work.
    pub(crate) fn winds_down(&self) -> bool {
        matches!(self, Self::Order(Order::Stop | Order::Park))
    }
}

/// An agent that runs with no daemon attached.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parked {
    /// It has not ended its prompt.
    pub prompted: bool,
    /// The driver's own, and masked. The engine never looks inside.
    pub state: Value,
}

/// Where a new run of an agent takes up from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resume {
    /// The agent's own id for its conversation.
    pub conversation: Option<String>,
    pub mode: Option<String>,
    /// The driver numbers the calls, from here on.
    pub first_action: CallId,
    pub spent_micros: u64,
}
