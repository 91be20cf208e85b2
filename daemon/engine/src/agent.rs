//! What a session knows of a third-party agent, and what the two say to each other.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::conversation::{Message, Reply};
use crate::event::{PlanStep, Problem, Runner};
use crate::{ActionId, Assessment, CallResult, CallStatus, Event, Session};

/// A longer command is cut where the agent is reminded of it.
const TITLE_CHARS: usize = 300;
/// An agent is told of at most this many calls that were cut short.
const CUT_CALLS: usize = 32;
/// A summary leaves out the oldest entries that do not fit in this, except the user's first message.
const SUMMARY_CHARS: usize = 48_000;
/// Each entry of a summary is cut to this, except the user's last message.
const ENTRY_CHARS: usize = 4_000;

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
    /// For the user alone.
    Remarked(String),
    /// If it `asks`, the agent waits for [`AgentEffect::Permit`]; it may ask about one call more than once.
    /// Otherwise the call is running already.
    Called {
        action: ActionId,
        tool: String,
        assessment: Assessment,
        asks: bool,
    },
    Finished {
        action: ActionId,
        result: CallResult,
    },
    /// The prompt is over, and each of its calls has finished.
    Answered,
    /// The answer to [`AgentEffect::Park`]: the driver's state, with which its run is over. With none, it goes on.
    Parked(Option<Value>),
    /// The run is over, and another would end in the same way.
    Failed(Problem),
    /// The run is over, by a death or by [`AgentEffect::Stop`]. With the output of the open calls.
    Gone {
        runner: Runner,
        detail: String,
        output: Vec<(ActionId, String)>,
    },
}

/// What an agent's driver is to do. It answers with [`crate::Input::Agent`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AgentEffect {
    Start {
        run: u64,
        resume: Resume,
    },
    Prompt(String),
    Permit {
        action: ActionId,
        allow: bool,
    },
    Stop,
    /// Let go of the process, and leave it running for the next daemon.
    Park,
    /// Take up a process from the state that it was parked with.
    Adopt {
        run: u64,
        state: Value,
    },
}

impl AgentEffect {
    /// Whether it only ends this daemon's part in the work.
    pub(crate) fn winds_down(&self) -> bool {
        matches!(self, Self::Stop | Self::Park)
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
    pub first_action: ActionId,
    pub spent_micros: u64,
}

/// What the agent has been told, and what it has yet to hear. It is a function of the journal.
///
/// Only an answer shows that a prompt arrived, so until one comes everything in the prompt is kept to be said again.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Memory {
    pub conversation: Option<String>,
    pub mode: Option<String>,
    /// This conversation has answered, so it needs no summary.
    pub briefed: bool,
    /// The open turn has sent a prompt.
    pub prompted: bool,
    /// The user's messages that have had no answer.
    pub unanswered: Vec<Arc<str>>,
    /// A line for each call that was cut short, and how many of those lines have been sent.
    pub cut: Vec<String>,
    pub cut_sent: usize,
    /// Open calls that have started, even if they now wait for a further permission.
    pub started: BTreeSet<ActionId>,
    pub parked: Option<Parked>,
}

impl Memory {
    fn answered(&mut self) {
        self.briefed = true;
        self.unanswered.clear();
        self.cut.drain(..std::mem::take(&mut self.cut_sent));
    }
}

impl Session {
    /// Sees each event of an agent's session before the rest of [`Session::apply`] does.
    pub(crate) fn remember(&mut self, event: &Event) {
        let between_turns = !self.in_turn() || self.is_ending();
        let memory = &mut self.agent;
        match event {
            Event::AgentStarted { conversation, mode } => {
                memory.briefed &= memory.conversation.as_ref() == Some(conversation);
                (memory.conversation, memory.mode) = (Some(conversation.clone()), mode.clone());
            }
            Event::AgentParked(parked) => memory.parked = Some(parked.clone()),
            Event::Adopted | Event::RunnerLost { .. } | Event::ProofObtained { .. } => memory.parked = None,
            Event::TurnStarted { .. } => memory.prompted = false,
            Event::MessageQueued { .. } if between_turns => memory.unanswered.clear(),
            Event::MessageDelivered { id } => {
                (memory.prompted, memory.cut_sent) = (true, memory.cut.len());
                let message = self.queue.iter().find(|queued| queued.id == *id && queued.from_user);
                memory.unanswered.extend(message.map(|queued| queued.text.clone()));
            }
            Event::ModelReplied(_) | Event::CallRequested { .. } => memory.answered(),
            Event::CallStarted { action } => drop(memory.started.insert(*action)),
            Event::CallFinished { action, result, .. } => self.remember_call(*action, result.status),
            // An agent cannot be made to forget, so it gets a new conversation.
            Event::Rewound(rewind) if rewind.conversation.is_some() => {
                *memory = Memory { mode: memory.mode.take(), ..Memory::default() };
            }
            _ => {}
        }
    }

    fn remember_call(&mut self, action: ActionId, status: CallStatus) {
        let outcome = match status {
            CallStatus::Ok => "succeeded",
            CallStatus::Failed => "failed",
            CallStatus::Refused => "was refused, and did not run",
            CallStatus::NotStarted => "never started",
            CallStatus::Interrupted | CallStatus::TimedOut => {
                "was cut short, and may have done none, some or all of its work; check before you repeat it"
            }
        };
        let line = format!("{} {outcome}.", self.name_call(action));
        self.agent.started.remove(&action);
        let is_cut = matches!(status, CallStatus::Interrupted | CallStatus::NotStarted);
        if is_cut && self.agent.cut.len() < CUT_CALLS {
            self.agent.cut.push(line.clone());
        }
        self.window.push_outcome(action, line.into(), status != CallStatus::Ok);
    }

    pub(crate) fn name_call(&self, action: ActionId) -> String {
        let open = self.actions.get(&action);
        let title = open.and_then(|open| open.assessment.as_ref()).map_or("", |assessment| &assessment.title);
        format!("The {} call `{}`", open.map_or("tool", |open| &open.call.name), clip(title, TITLE_CHARS))
    }

    /// The session so far, for an agent that starts a new conversation in the middle of it.
    pub(crate) fn summarize(&self) -> Option<String> {
        let (mut entries, mut room, mut seen_user) = (Vec::new(), SUMMARY_CHARS, false);
        let messages = self.window.messages();
        let task =
            messages.iter().position(|message| matches!(message, Message::User(text) if !text.starts_with("[Grinta]")));
        for (position, message) in messages.iter().enumerate().rev() {
            let entry = match message {
                Message::User(text) if text.starts_with("[Grinta]") => continue,
                Message::User(text) if !seen_user => {
                    seen_user = true;
                    entries.push(format!("User: {text}"));
                    continue;
                }
                Message::Assistant(reply) if reply.text.trim().is_empty() => continue,
                Message::User(text) => format!("User: {}", clip(text, ENTRY_CHARS)),
                Message::Assistant(reply) => format!("You: {}", clip(&reply.text, ENTRY_CHARS)),
                Message::ToolResult { text, .. } => text.to_string(),
            };
            if Some(position) == task {
                entries.push(entry);
            } else if entry.len() < room {
                room -= entry.len();
                entries.push(entry);
            } else if std::mem::take(&mut room) > 0 {
                entries.push("(Earlier steps are left out.)".to_owned());
            }
        }
        entries.reverse();
        let opening = "[Grinta] You may not have the earlier part of this session, so here is a record of it.";
        (!entries.is_empty()).then(|| format!("{opening}\n<record>\n{}\n</record>", entries.join("\n")))
    }
}

fn clip(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
