//! What a session and the driver of a third-party agent say to each other.
//!
//! Invariant: a session has one run of its agent at a time, and ignores the reports of earlier ones.

mod memory;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use self::memory::AgentMemory;
use crate::conversation::{ModelFailure, Reply};
use crate::event::{Cutoff, PlanStep, Problem, Runner};
use crate::picture::Picture;
use crate::{Assessment, CallId, CallResult, ModelName};

/// The topic of the notice that an agent has made a call without asking, which the user's rules would have stopped.
pub const UNASKED_CALL: &str = "unasked_call";

/// Whether a message is meant as one of the agent's commands. A leading path, such as `/etc/hosts`, is not.
pub fn is_slash_command(text: &str) -> bool {
    slash_command_name(text).is_some()
}

/// Returns the name of the command that a message begins with, without its slash.
pub(crate) fn slash_command_name(text: &str) -> Option<&str> {
    let name = text.strip_prefix('/')?.split(char::is_whitespace).next();
    name.filter(|name| !name.is_empty() && !name.contains('/'))
}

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
    /// The agent has named its models or its commands. A list that is empty has not been named yet.
    Offered(Offer),
    /// The driver has something to tell the user, which changes nothing.
    Remarked(String),
    /// The agent's model has begun another reply.
    Stepped,
    /// The agent has taken the message with this id into its open prompt.
    Steered(u64),
    /// The agent has begun to work with no prompt. Nothing more is reported until [`Order::Attend`], a prompt or a stop.
    Woke,
    /// A command of the agent goes on in the background.
    JobStarted {
        /// The number of the call that started it.
        job: CallId,
        /// The command, or the agent's words for it.
        command: String,
    },
    /// A background command of the agent has ended.
    JobEnded {
        /// The job's number.
        job: CallId,
        /// Its exit code, if the agent said.
        exit_code: Option<i32>,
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
    /// The prompt is over with no answer: the agent cancelled it by itself, or said and did nothing.
    Unanswered(Problem),
    /// The prompt is over, because a limit of the agent's own ended it before the work was done.
    Limited(Problem, Cutoff),
    /// The run is over, because the agent's model refused to answer.
    Declined(Problem),
    /// The prompt is over, because the process has spent its [`Resume::budget_micros`].
    OverBudget,
    /// The agent cannot use its model for now, because of a usage limit or an outage.
    HeldUp {
        /// What went wrong, and how long the agent was told to wait.
        failure: ModelFailure,
        /// What has become of the prompt.
        prompt: HeldPrompt,
    },
    /// The driver answers [`Order::Park`] with its state, which ends its run. With no state, the run goes on.
    Parked(Option<Value>),
    /// The run is over, and another would end in the same way.
    Failed(Problem),
    /// The run is over, since the agent was killed for the session's limit on memory.
    OutOfMemory {
        /// The limit, and how the agent ended.
        problem: Problem,
        /// What each open call had written by then.
        output: Vec<(CallId, String)>,
    },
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

/// What has become of a prompt that a usage limit or an outage held up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeldPrompt {
    /// It is over, and its text stays in the agent's conversation.
    Kept,
    /// It is over, and the agent may have taken its text back.
    Dropped,
    /// It is still open, since the agent waits by itself for a time that it does not tell.
    Open,
}

/// What an agent lets its user choose and do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Offer {
    /// The agent's own name for the model that it uses, if it says.
    pub model: Option<String>,
    /// The models that it lists. It may take other names too.
    pub models: Vec<String>,
    /// Its slash commands.
    pub commands: Vec<SlashCommand>,
    /// Whether it takes a message in the middle of a prompt.
    pub steers: bool,
}

/// A command that an agent carries out when a prompt begins with a slash and its name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SlashCommand {
    /// Its name, without the slash.
    pub name: String,
    /// What it does, in the agent's words.
    pub description: String,
}

/// The settings that an agent is told through its own options.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Choice {
    /// The agent's name, followed by a slash and its own name for a model if the user chose one.
    pub model: ModelName,
    /// Whether the session is in plan or chat mode.
    pub read_only: bool,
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
    /// Send the agent this prompt, with these pictures.
    Prompt(String, Vec<Picture>),
    /// Pass a message into the open prompt. If the agent takes it, the driver reports [`Report::Steered`].
    Steer {
        /// The message's id.
        id: u64,
        /// What the user said.
        text: String,
        /// The pictures that the user attached.
        pictures: Vec<Picture>,
    },
    /// Set the agent's model and mode, as soon as it can take them and before the next prompt.
    Choose(Choice),
    /// Number the agent's calls from this on, since a command of the user's has taken the number before it.
    NumberCallsFrom(CallId),
    /// Go on reporting after [`Report::Woke`], as during a prompt.
    Attend,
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
    /// Whether the agent has answered, and the turn waits for its jobs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub awaits_jobs: bool,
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
    /// How much more the turn may cost, in the same unit, if it has a limit.
    pub budget_micros: Option<u64>,
    /// The model and the mode that the user wants.
    pub choice: Choice,
}
