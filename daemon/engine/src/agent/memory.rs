//! What a session knows of its agent's conversation, so that a new process can be told what the last one missed.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Parked;
use crate::conversation::{Message, OWN_WORDS};
use crate::{CallId, CallStatus, Event, Session};

/// A longer command is cut where the agent is reminded of it.
const TITLE_CHARS: usize = 300;
/// An agent is told of at most this many calls that were cut short.
const CUT_CALLS: usize = 32;
/// A summary leaves out the oldest entries that do not fit in this, except the user's first message.
const SUMMARY_CHARS: usize = 48_000;
/// Each entry of a summary is cut to this, except the user's last message.
const ENTRY_CHARS: usize = 4_000;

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
    pub started: BTreeSet<CallId>,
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
        let between_turns = !self.turn_goes_on();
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

    fn remember_call(&mut self, action: CallId, status: CallStatus) {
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

    pub(crate) fn name_call(&self, action: CallId) -> String {
        let open = self.actions.get(&action);
        let title = open.and_then(|open| open.assessment.as_ref()).map_or("", |assessment| &assessment.title);
        format!("The {} call `{}`", open.map_or("tool", |open| &open.call.name), clip(title, TITLE_CHARS))
    }

    /// The session so far, for an agent that starts a new conversation in the middle of it.
    pub(crate) fn summarize(&self) -> Option<String> {
        let (mut entries, mut room, mut seen_user) = (Vec::new(), SUMMARY_CHARS, false);
        let messages = self.window.messages();
        let task =
            messages.iter().position(|message| matches!(message, Message::User(text) if !text.starts_with(OWN_WORDS)));
        for (position, message) in messages.iter().enumerate().rev() {
            let entry = match message {
                Message::User(text) if text.starts_with(OWN_WORDS) => continue,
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
        let opening = "You may not have the earlier part of this session, so here is a record of it.";
        (!entries.is_empty()).then(|| format!("{OWN_WORDS}{opening}\n<record>\n{}\n</record>", entries.join("\n")))
    }
}

fn clip(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
