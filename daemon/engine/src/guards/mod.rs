//! What keeps a model from going round in circles. The guards watch the journal, so they remember
//! across a restart; `decide::guarding` acts on what they say.
//!
//! Invariant: every guard gives up. After a bounded number of prompts it asks the user, ends the
//! turn or stands aside.

mod breaker;
mod command;
mod gate;

use serde::{Deserialize, Serialize};

pub(crate) use breaker::Breaker;
pub(crate) use gate::Gate;

use crate::call::{Cover, OpenCall};
use crate::conversation::{Reply, StopReason};
use crate::{CallKind, CallResult, CallRole, CallStatus, Event, Session};

/// The topics of the guards' notices. The notices that one reply draws count as one prompt,
/// since the model reads them together.
pub(crate) const BREAKER: &str = "circuit_breaker";
pub(crate) const GATE: &str = "grounding_gate";
pub(crate) const NULL_ACTION: &str = "null_action";

/// The `[guards]` table of the config.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GuardConfig {
    /// Identical failures of a call, or rounds of a cycle, after which it is not run again. 0 is never.
    pub breaker_threshold: u32,
    /// Replies that the breaker answers with a recovery prompt. At the next one the session asks the user.
    pub breaker_prompts: u32,
    /// Empty or cut replies in a row that get a recovery prompt. One more fails the turn.
    pub null_action_prompts: u32,
    pub grounding: bool,
    /// Replies whose writes or final answer the grounding gate holds back. Then it stands aside.
    pub grounding_prompts: u32,
    /// How long the drain barrier waits. Then the turn goes on.
    pub drain_ms: u64,
    /// How full the context may get before it is compacted.
    pub compact_at_percent: u8,
}

impl Default for GuardConfig {
    fn default() -> Self {
        Self {
            breaker_threshold: 3,
            breaker_prompts: 3,
            null_action_prompts: 3,
            grounding: true,
            grounding_prompts: 2,
            drain_ms: 2_000,
            compact_at_percent: 80,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Guards {
    pub breaker: Breaker,
    pub gate: Gate,
    /// Replies in a row that [`is_null`].
    pub null_replies: u32,
}

/// Whether a reply neither acts nor answers.
pub(crate) fn is_null(reply: &Reply) -> bool {
    reply.calls.is_empty() && (reply.text.trim().is_empty() || reply.stop == StopReason::Truncated)
}

/// A call as the guards see it.
pub(crate) struct Call<'a>(&'a OpenCall);

impl<'a> Call<'a> {
    pub fn new(open: &'a OpenCall) -> Self {
        Self(open)
    }

    fn kind(&self) -> CallKind {
        self.0.assessment.as_ref().map_or(CallKind::Other, |assessment| assessment.kind)
    }

    fn role(&self) -> Option<CallRole> {
        self.0.assessment.as_ref()?.role
    }

    fn command(&self) -> Option<&str> {
        self.0.assessment.as_ref()?.command()
    }

    fn is_file_edit(&self) -> bool {
        self.kind() == CallKind::Edit
    }

    fn is_look(&self) -> bool {
        matches!(
            (self.kind(), self.role()),
            (CallKind::Read | CallKind::Search, None) | (_, Some(CallRole::Interactive))
        )
    }
}

/// A call and how it ended.
struct Ended<'a> {
    call: Call<'a>,
    result: &'a CallResult,
    ran: bool,
    read_only: bool,
    /// A checkpoint stands before it, so the next one will show whether it changed anything.
    covered: bool,
}

impl<'a> Ended<'a> {
    fn new(action: &'a OpenCall, result: &'a CallResult) -> Self {
        Self {
            call: Call::new(action),
            result,
            ran: action.is_started(),
            read_only: action.assessment.as_ref().is_none_or(|assessment| assessment.is_read_only()),
            covered: action.cover == Cover::Taken,
        }
    }

    fn succeeded(&self) -> bool {
        self.result.status == CallStatus::Ok
    }
}

impl Session {
    /// Call before the event is applied, while a finishing action is still known.
    pub(crate) fn watch(&mut self, event: &Event) {
        let (guards, has_jobs) = (&mut self.guards, !self.jobs.is_empty());
        match event {
            // A person has had a look, and may well have changed what the guards cannot see.
            Event::MessageQueued { .. } | Event::TurnStarted { .. } => *guards = Guards::default(),
            Event::ModelReplied(reply) => {
                guards.null_replies = if is_null(reply) { guards.null_replies + 1 } else { 0 };
                guards.breaker.prompted = false;
                guards.gate.replied();
            }
            Event::CallFinished { action, result, .. } => {
                if let Some(action) = self.actions.get(action) {
                    let ended = Ended::new(action, result);
                    guards.breaker.record(&ended, self.spec.guards.breaker_threshold, has_jobs);
                    guards.gate.record(&ended);
                }
            }
            Event::JobStarted { job, .. } => {
                if let Some(action) = self.actions.get(job).filter(|action| Call::new(action).command().is_some()) {
                    guards.breaker.changed_unseen(&Call::new(action));
                }
            }
            Event::CheckpointTaken(checkpoint) => {
                guards.breaker.checkpointed(checkpoint.snapshot.changed > 0, has_jobs)
            }
            // A step that no window can hold would otherwise be repeated and summarized without end.
            Event::Compacted(compaction) if compaction.dropped >= self.window.messages().len() => {}
            Event::JobEnded { .. } | Event::Compacted(_) => guards.breaker.forget_cycles(),
            Event::Notice { topic, .. } if topic == BREAKER => {
                guards.breaker.prompts += u32::from(!std::mem::replace(&mut guards.breaker.prompted, true));
            }
            Event::Notice { topic, .. } if topic == GATE => guards.gate.prompted = true,
            _ => {}
        }
    }
}
