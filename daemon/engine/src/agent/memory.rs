//! What a session knows of its agent's conversation, so that a new process can be told what the last one missed.
//!
//! Invariant: only an answer shows that a prompt arrived, so until one comes everything in the prompt is
//! kept to be said again.

use std::collections::BTreeSet;
use std::sync::Arc;

use grinta_policy::text::first_chars;
use serde::{Deserialize, Serialize};

use super::{Offer, Parked, UNASKED_CALL};
use crate::conversation::{Message, OWN_WORDS};
use crate::picture::summarized;
use crate::{CallId, CallStatus, Event, Session, topic};

/// A longer command is cut where the agent is reminded of it.
const TITLE_CHARS: usize = 300;
/// An agent is told of at most this many calls that were cut short.
const CUT_CALLS: usize = 32;
/// A summary leaves out the oldest entries that do not fit in this, except the user's first message.
const SUMMARY_CHARS: usize = 48_000;
/// Each entry of a summary is cut to this, except the user's last message.
const ENTRY_CHARS: usize = 4_000;

/// What the agent has been told, and what it has yet to hear.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct AgentMemory {
    /// The agent's own id for its conversation.
    pub conversation: Option<String>,
    pub mode: Option<String>,
    /// Whether this conversation has answered, and so needs no summary of the session.
    pub briefed: bool,
    /// Whether the open turn has sent a prompt.
    pub prompted: bool,
    /// The user's messages and the check's failures that have had no answer.
    pub unanswered: Vec<Message>,
    /// A line for each call that was cut short.
    pub cut_calls: Vec<String>,
    /// How many of those lines went out with the last prompt.
    cut_calls_sent: usize,
    /// The open calls that have started, even if they now wait for a further permission.
    pub started: BTreeSet<CallId>,
    pub parked: Option<Parked>,
    /// How many calls the agent has made without asking, which the user's rules would have stopped.
    pub unasked_calls: u32,
    pub offer: Option<Arc<Offer>>,
    /// The messages that the open turn has steered with. An answer does not show that the agent has read them.
    pub steered: Vec<Message>,
    /// The ids of the queued messages that came during a prompt of an agent that steers.
    steering: BTreeSet<u64>,
    /// The jobs that the open turn started, and still waits for.
    pub awaited_jobs: BTreeSet<CallId>,
    /// How often the open turn has told the agent that its jobs are about to be stopped.
    pub job_reminders: u32,
    /// Whether the agent has answered, and has been prompted since only about its jobs.
    pub has_answer_in_hand: bool,
}

impl AgentMemory {
    pub fn steers(&self) -> bool {
        self.offer.as_ref().is_some_and(|offer| offer.steers)
    }

    fn apply_to_jobs(&mut self, event: &Event) {
        match event {
            Event::TurnStarted { .. } => {
                self.awaited_jobs.clear();
                self.job_reminders = 0;
                self.has_answer_in_hand = false;
            }
            Event::JobStarted { job, .. } => {
                self.awaited_jobs.insert(*job);
            }
            Event::JobEnded { job, .. } => {
                self.awaited_jobs.remove(job);
            }
            Event::Notice { topic, .. } if topic == topic::LOOSE_JOBS => {
                self.awaited_jobs.clear();
                self.job_reminders += 1;
                self.has_answer_in_hand = true;
            }
            Event::CallRequested { .. } | Event::MessageQueued { .. } | Event::CheckStarted { .. } => {
                self.has_answer_in_hand = false
            }
            _ => {}
        }
    }

    /// An agent cannot be made to forget, so it gets a new conversation.
    fn leave_conversation(&mut self) {
        *self = Self {
            mode: self.mode.take(),
            offer: self.offer.take(),
            unasked_calls: self.unasked_calls,
            ..Self::default()
        };
    }

    fn note_answer(&mut self) {
        self.briefed = true;
        self.unanswered.clear();
        self.cut_calls.drain(..self.cut_calls_sent);
        self.cut_calls_sent = 0;
    }
}

impl Session {
    /// Updates the agent's memory. It must see each event before the rest of the session does.
    pub(crate) fn apply_to_agent_memory(&mut self, event: &Event) {
        let between_turns = !self.turn_goes_on();
        let seq = self.seq();
        let memory = &mut self.agent;
        memory.apply_to_jobs(event);
        match event {
            Event::AgentStarted { conversation, mode } => {
                memory.briefed &= memory.conversation.as_ref() == Some(conversation);
                memory.conversation = Some(conversation.clone());
                memory.mode.clone_from(mode);
            }
            Event::AgentParked(parked) => memory.parked = Some(parked.clone()),
            Event::Adopted | Event::RunnerLost { .. } | Event::ProofObtained { .. } => memory.parked = None,
            Event::AgentOffered(offer) => memory.offer = Some(offer.clone()),
            Event::TurnStarted { .. } => {
                memory.prompted = false;
                memory.steered.clear();
                memory.steering.clear();
            }
            Event::MessageQueued { .. } if between_turns => memory.unanswered.clear(),
            Event::MessageQueued { .. } if memory.prompted && memory.steers() => {
                memory.steering.insert(seq);
            }
            Event::MessageDelivered { id } => {
                memory.prompted = true;
                memory.cut_calls_sent = memory.cut_calls.len();
                if let Some(message) = self.inbox.user_messages().find(|queued| queued.id == *id) {
                    let kept = if memory.steering.remove(id) { &mut memory.steered } else { &mut memory.unanswered };
                    kept.push(message.message());
                }
                memory.unanswered.extend(self.inbox.notice(*id, topic::CHECK).map(Message::User));
            }
            Event::ModelReplied(_) | Event::CallRequested { .. } => memory.note_answer(),
            Event::Notice { topic, .. } if topic == UNASKED_CALL => memory.unasked_calls += 1,
            Event::CallStarted { action } => {
                memory.started.insert(*action);
            }
            Event::CallFinished { action, result, .. } => self.remember_call(*action, result.status),
            Event::Rewound(rewind) if rewind.conversation.is_some() => memory.leave_conversation(),
            Event::Notice { topic, .. } if topic == topic::AGENT_REFUSED_PICTURE => memory.leave_conversation(),
            _ => {}
        }
    }

    fn remember_call(&mut self, id: CallId, status: CallStatus) {
        let outcome = match status {
            CallStatus::Ok => "succeeded",
            CallStatus::Failed => "failed",
            CallStatus::Refused => "was refused, and did not run",
            CallStatus::NotStarted => "never started",
            CallStatus::Interrupted | CallStatus::TimedOut => {
                "was cut short, and may have done none, some or all of its work; check before you repeat it"
            }
        };
        let line = format!("{} {outcome}.", self.name_call(id));

        self.agent.started.remove(&id);
        let is_cut = matches!(status, CallStatus::Interrupted | CallStatus::NotStarted);
        if is_cut && self.agent.cut_calls.len() < CUT_CALLS {
            self.agent.cut_calls.push(line.clone());
        }
        self.window.push_outcome(id, line.into(), status != CallStatus::Ok);
    }

    /// Returns the subject of a sentence that tells the agent about one of its open calls.
    pub(crate) fn name_call(&self, id: CallId) -> String {
        let open = self.calls.get(id);
        let tool = open.map_or("tool", |open| &open.call.name);
        let title = open.and_then(|open| open.assessment.as_ref()).map_or("", |assessment| &assessment.title);
        format!("The {tool} call `{}`", shorten(title, TITLE_CHARS))
    }

    /// Tells the session so far, for an agent that starts a new conversation in the middle of it.
    pub fn summarize_for_agent(&self) -> Option<Message> {
        let said_by_user = self.window.user_positions();
        let mut entries = Vec::new();
        let mut shown = Vec::new();
        let mut room = SUMMARY_CHARS;
        for (position, message) in self.window.messages().iter().enumerate().rev() {
            let is_latest_request = said_by_user.last() == Some(&position);
            let entry = match message {
                Message::User(_) if said_by_user.binary_search(&position).is_err() => continue,
                Message::User(text) if is_latest_request => format!("User: {text}"),
                Message::User(text) => format!("User: {}", shorten(text, ENTRY_CHARS)),
                Message::UserWithPictures { text, pictures } if self.is_still_owed(message, is_latest_request) => {
                    shown.splice(..0, pictures.iter().cloned());
                    format!("User: {text}")
                }
                Message::UserWithPictures { text, pictures } if is_latest_request => {
                    format!("User: {}", summarized(text, pictures))
                }
                Message::UserWithPictures { text, pictures } => {
                    format!("User: {}", summarized(&shorten(text, ENTRY_CHARS), pictures))
                }
                Message::Assistant(reply) if reply.text.trim().is_empty() => continue,
                Message::Assistant(reply) => format!("You: {}", shorten(&reply.text, ENTRY_CHARS)),
                Message::ToolResult { text, .. } => text.to_string(),
            };

            if is_latest_request || said_by_user.first() == Some(&position) {
                entries.push(entry);
            } else if entry.len() < room {
                room -= entry.len();
                entries.push(entry);
            } else if room > 0 {
                room = 0;
                entries.push("(Earlier steps are left out.)".to_owned());
            }
        }
        if entries.is_empty() {
            return None;
        }

        entries.reverse();
        let opening = "You may not have the earlier part of this session, so here is a record of it.";
        let record = format!("{OWN_WORDS}{opening}\n<record>\n{}\n</record>", entries.join("\n"));
        Some(Message::user(record.into(), shown))
    }

    /// Whether the pictures of a user's message go with the record: it has had no answer, or nothing newer has been
    /// said. Others stay out, since a picture that made the agent fail must not come with every later message too.
    fn is_still_owed(&self, message: &Message, is_latest_request: bool) -> bool {
        self.agent.unanswered.iter().chain(&self.agent.steered).any(|unanswered| unanswered == message)
            || is_latest_request && !self.inbox.has_user_message()
    }
}

/// Cuts `text` after this many characters, and shows that it was cut.
fn shorten(text: &str, chars: usize) -> std::borrow::Cow<'_, str> {
    grinta_policy::text::head(text, first_chars(text, chars).len())
}
