//! What keeps a model from going round in circles. The guards watch the journal, so they remember
//! across a restart; `decide::guarding` acts on what they say.
//!
//! Invariant: every guard gives up. After a bounded number of prompts it asks the user, ends the
//! turn or stands aside.

mod breaker;
mod command;
mod gate;
mod read_files;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::breaker::Breaker;
pub use self::command::shown_files;
use self::gate::Gate;
use crate::call::Cover;
use crate::conversation::{Reply, StopReason};
use crate::{Assessment, CallKind, CallResult, CallRole, CallStatus, Event, OpenCall, Session, topic};

/// The `[guards]` table of the config.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct GuardConfig {
    /// After this many identical failures of a call, or rounds of a cycle, it is not run again. 0 is never.
    pub breaker_threshold: u32,
    /// How many replies the breaker answers with a recovery prompt. At the next one the session asks the user.
    pub breaker_prompts: u32,
    /// How many empty, cut or unreadable replies in a row get a recovery prompt. One more fails the turn.
    pub null_action_prompts: u32,
    /// Whether the grounding gate is on.
    pub grounding: bool,
    /// In how many replies the grounding gate holds back writes or the final answer. Then it stands aside.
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

/// What the guards have seen since the user last spoke.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Guards {
    pub breaker: Breaker,
    pub gate: Gate,
    /// How many replies in a row have neither acted nor answered.
    pub null_replies: u32,
    /// How many answers since the last call have held something that looks like one.
    pub doubtful_answers: u32,
    /// How many answers have been met with a reminder of jobs.
    pub job_reminders: u32,
    /// Whether the model has given a good answer, and has yet to reply to such a reminder.
    pub has_answer_in_hand: bool,
}

/// Whether a reply neither acts nor answers. Text is an answer only if it came to a good end.
pub(crate) fn is_null(reply: &Reply) -> bool {
    let ended_well = matches!(reply.stop, StopReason::Complete | StopReason::Paused);
    reply.calls.is_empty() && (reply.text.trim().is_empty() || !ended_well)
}

/// What the guards ask of a call. One that has not been judged is of no particular kind.
impl OpenCall {
    fn kind(&self) -> CallKind {
        self.assessment.as_ref().map_or(CallKind::Other, |assessment| assessment.kind)
    }

    fn role(&self) -> Option<CallRole> {
        self.assessment.as_ref()?.role
    }

    fn command(&self) -> Option<&str> {
        self.assessment.as_ref()?.command()
    }

    fn paths(&self) -> &[String] {
        self.assessment.as_ref().map_or(&[], |assessment| &assessment.paths)
    }

    fn is_read_only(&self) -> bool {
        self.assessment.as_ref().is_none_or(Assessment::is_read_only)
    }
}

/// A call and how it ended.
struct Ended<'a> {
    call: &'a OpenCall,
    result: &'a CallResult,
}

impl Ended<'_> {
    fn ran(&self) -> bool {
        self.call.is_started()
    }

    fn succeeded(&self) -> bool {
        self.result.status == CallStatus::Ok
    }

    /// Whether a checkpoint stands before the call, so that the next one will show if it changed anything.
    fn is_covered(&self) -> bool {
        self.call.cover == Cover::Taken
    }
}

impl Session {
    /// Updates the guards. It must see each event before the rest of the session does, while a finishing
    /// call is still open.
    pub(crate) fn apply_to_guards(&mut self, event: &Event) {
        let has_jobs = self.jobs.any_running();
        let guards = &mut self.guards;
        match event {
            // A person has had a look, and may well have changed what the guards cannot see.
            Event::MessageQueued { .. } | Event::TurnStarted { .. } => {
                *guards = Guards { gate: std::mem::take(&mut guards.gate).reopened(), ..Guards::default() };
            }
            Event::Rewound(_) => *guards = Guards::default(),
            Event::CheckStarted { .. } => guards.has_answer_in_hand = false,
            Event::ModelReplied(reply) => {
                guards.null_replies = if is_null(reply) { guards.null_replies + 1 } else { 0 };
                guards.doubtful_answers =
                    if reply.calls.is_empty() { guards.doubtful_answers + u32::from(reply.may_hold_call) } else { 0 };
                guards.has_answer_in_hand = false;
                guards.breaker.note_reply();
                guards.gate.note_reply();
            }
            Event::CallFinished { action, result, .. } => {
                if let Some(call) = self.calls.get(*action) {
                    let ended = Ended { call, result };
                    guards.breaker.record(&ended, self.spec.guards.breaker_threshold, has_jobs);
                    guards.gate.record(&ended);
                }
            }
            Event::JobStarted { job, .. } => {
                if let Some(call) = self.calls.get(*job).filter(|call| call.command().is_some()) {
                    guards.breaker.note_unseen_change(call);
                }
            }
            Event::CheckpointTaken(checkpoint) => {
                guards.breaker.note_checkpoint(checkpoint.snapshot.changed > 0, has_jobs);
            }
            // A step that no window can hold would otherwise be repeated and summarized without end.
            Event::Compacted(compaction) if compaction.dropped >= self.window.messages().len() => {}
            Event::JobEnded { .. } | Event::Compacted(_) => guards.breaker.forget_cycles(),
            Event::Notice { topic, .. } => match topic.as_str() {
                topic::BREAKER => guards.breaker.note_prompt(),
                topic::GATE => guards.gate.note_prompt(),
                topic::LOOSE_JOBS => {
                    guards.job_reminders += 1;
                    guards.has_answer_in_hand = true;
                }
                _ => {}
            },
            _ => {}
        }
    }
}
