//! Whether a reply without calls finishes the turn.
//!
//! Invariant: only text with a known good ending finishes it. Any other reply is answered with a prompt, a
//! bounded number of times, or fails the turn.

use super::Decider;
use crate::conversation::{Reply, StopReason};
use crate::event::{Cutoff, Problem};
use crate::{Reason, guards, topic};

/// After this many reminders of jobs, a model that keeps starting new ones may finish all the same.
pub(super) const JOB_REMINDERS: u32 = 3;

/// What ends a notice that comes after an answer.
pub(super) const ANSWER_AGAIN: &str = "If that matters to the task, deal with it. Then give your whole answer again.";

/// What the model is asked, once, about an answer that may be a call.
const CALL_OR_ANSWER: &str = "Your reply holds what looks like a tool call, but nothing was run. If you meant to make \
    it, make it now as a real call of one of your tools, with no text before it. If you only meant to mention it, \
    give your whole answer again.";

/// What is wrong with a reply that neither acts nor answers.
struct Shortfall {
    /// What the model is told, or `None` if asking again is no use.
    prompt: Option<&'static str>,
    /// What the turn fails with once the prompts are used up.
    problem: Problem,
}

impl Decider<'_> {
    /// Finishes the turn, fails it or queues a prompt, at a time when the model has had the last word.
    pub(super) fn weigh_answer(&mut self) {
        let session = &*self.session;
        let Some(reply) = session.window.last_reply() else { return };
        // A crash may have come between a prompt and its delivery.
        let is_prompted = |topic| session.inbox.has_notice(topic);

        if guards::is_null(reply) {
            let Shortfall { prompt, problem } = self.shortfall(reply);
            let cutoff = match reply.stop {
                StopReason::Refused => Some(Cutoff::Refusal),
                StopReason::Truncated => Some(Cutoff::Tokens),
                StopReason::Complete | StopReason::Paused | StopReason::Malformed | StopReason::Unknown => None,
            };
            let has_prompts_left = session.guards.null_replies <= session.spec.guards.null_action_prompts;
            match prompt.filter(|_| has_prompts_left) {
                Some(_) if is_prompted(topic::NULL_ACTION) => {}
                Some(prompt) => self.tell_model(topic::NULL_ACTION, prompt),
                None => self.fail_by(cutoff, Reason::ModelError, problem),
            }
        } else if reply.may_hold_call && session.guards.doubtful_answers == 1 {
            if !is_prompted(topic::NULL_ACTION) {
                self.tell_model(topic::NULL_ACTION, CALL_OR_ANSWER);
            }
        } else if ![topic::GATE, topic::LOOSE_JOBS, topic::CHECK].into_iter().any(is_prompted) {
            self.finish_unless_owed_a_look();
        }
    }

    fn finish_unless_owed_a_look(&mut self) {
        if let Some(prompt) = self.session.guards.gate.objection_to_finishing(&self.session.spec.guards) {
            self.tell_model(topic::GATE, prompt);
        } else if let Some(reminder) = self.job_reminder() {
            self.tell_model(topic::LOOSE_JOBS, reminder);
        } else {
            if self.session.window.last_reply().is_some_and(|reply| reply.may_hold_call) {
                self.tell_user("written_call", "The answer holds what looks like a tool call. It was not run.");
            }
            self.finish();
        }
    }

    /// Returns what the model should hear of its jobs before its answer stands, if anything.
    fn job_reminder(&self) -> Option<String> {
        let lines = self.session.jobs.loose_ends(!self.session.spec.keep_alive);
        // At a limit the model could not reply, and a good answer would be lost.
        if lines.is_empty() || self.session.guards.job_reminders >= JOB_REMINDERS || self.limit_reached().is_some() {
            return None;
        }
        Some(format!("{}\n{ANSWER_AGAIN}", lines.join("\n")))
    }

    fn shortfall(&self, reply: &Reply) -> Shortfall {
        let count = self.session.guards.null_replies;
        let detail = if reply.stop_detail.is_empty() { String::new() } else { format!(" ({})", reply.stop_detail) };
        let retry = format!("try again with `grinta retry {}`, or use another model", self.session.spec.id);
        let shortfall =
            |prompt, message, hint: &str| Shortfall { prompt, problem: Problem { message, hint: Some(hint.into()) } };
        match reply.stop {
            StopReason::Refused => shortfall(None, format!("the model refused to answer{detail}"), "reword the task"),
            StopReason::Truncated => shortfall(
                Some(
                    "Your reply was cut off by the output limit, and any call in it was not run. Go on in smaller \
                     steps: write a large file in several parts.",
                ),
                format!("the model's reply was cut off by the output limit {count} times in a row"),
                "raise `model.max_output_tokens`, or lower `model.reasoning_effort`",
            ),
            StopReason::Malformed => shortfall(
                Some(
                    "Your tool call could not be read, so nothing was run. Make it again as a real tool call with \
                     valid JSON arguments, and not as text.",
                ),
                format!("the model's call could not be read {count} times in a row{detail}"),
                "check with `grinta doctor` that the server supports tools, or use another model",
            ),
            StopReason::Unknown => shortfall(
                Some(
                    "The server ended your reply before it was complete, and any call in it was not run. Go on with \
                     the task, or give your whole answer again.",
                ),
                format!("the server ended the model's reply abnormally {count} times in a row{detail}"),
                &retry,
            ),
            StopReason::Complete | StopReason::Paused => shortfall(
                Some("Your reply was empty. Call a tool to go on with the task, or give your final answer as text."),
                format!("the model gave an empty reply {count} times in a row"),
                &retry,
            ),
        }
    }
}
