//! The calls that have no result yet, and what the user has allowed for the whole session.
//!
//! Invariant: calls are numbered in the order of their replies, and no number is used twice.

use std::collections::{BTreeMap, HashSet};
use std::ops::Index;

use serde::{Deserialize, Serialize};

use crate::call::{Cover, Stage};
use crate::conversation::ToolCall;
use crate::event::{Approval, Occasion};
use crate::{Answer, Assessment, CallId, Event, OpenCall, Timestamp};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Calls {
    #[serde(with = "super::pairs")]
    open: BTreeMap<CallId, OpenCall>,
    /// The highest number that a call has had, or 0.
    last_id: CallId,
    /// The [`Assessment::grant`] of each call that was allowed for the whole session.
    grants: HashSet<String>,
}

impl Calls {
    pub(super) fn apply(&mut self, event: &Event, at: Timestamp) {
        match event {
            Event::ModelReplied(reply) => {
                for call in &reply.calls {
                    self.last_id += 1;
                    self.open.insert(self.last_id, OpenCall::new(call.clone()));
                }
            }
            Event::CallRequested { action, tool, assessment } => {
                // A third-party agent's call comes with no reply before it.
                let agents_call = || ToolCall { id: action.to_string(), name: tool.clone(), arguments: String::new() };
                let open = self.open.entry(*action).or_insert_with(|| OpenCall::new(agents_call()));
                open.assessment = Some(assessment.clone());
                self.last_id = self.last_id.max(*action);
            }
            Event::ApprovalRequested(approval) => self.change(approval.action, |open| {
                open.stage = Stage::Asked;
                open.assessment = Some(approval.assessment.clone());
            }),
            Event::ApprovalAnswered { action, answer, message } => self.take_answer(*action, *answer, message),
            Event::CallStarted { action } => self.change(*action, |open| open.stage = Stage::Started { at }),
            Event::CallFinished { action, .. } => {
                self.open.remove(action);
            }
            Event::CheckpointTaken(checkpoint) => self.cover(checkpoint.occasion, Cover::Taken),
            Event::CheckpointFailed { occasion, .. } => self.cover(*occasion, Cover::Failed),
            // The workspace may change before the calls run.
            Event::RunnerLost { .. } | Event::Suspended => {
                for open in self.open.values_mut() {
                    open.cover = Cover::Untried;
                }
            }
            _ => {}
        }
    }

    /// Says what a call is to run, where no reply has.
    pub(super) fn set_request(&mut self, id: CallId, call: ToolCall) {
        self.change(id, |open| open.call = call);
    }

    fn change(&mut self, id: CallId, change: impl FnOnce(&mut OpenCall)) {
        if let Some(open) = self.open.get_mut(&id) {
            change(open);
        }
    }

    fn cover(&mut self, occasion: Occasion, cover: Cover) {
        if let Occasion::Before(id) = occasion {
            self.change(id, |open| open.cover = cover);
        }
    }

    fn take_answer(&mut self, id: CallId, answer: Answer, message: &str) {
        let Some(open) = self.open.get_mut(&id) else { return };
        // The person may have edited files while they thought about it.
        open.cover = Cover::Untried;
        open.stage = match answer {
            Answer::Once | Answer::Session => Stage::Approved,
            Answer::Deny => Stage::Denied { message: message.to_owned() },
        };
        if answer == Answer::Session
            && let Some(Assessment { grant: Some(grant), .. }) = &open.assessment
        {
            self.grants.insert(grant.clone());
        }
    }

    pub fn open(&self) -> &BTreeMap<CallId, OpenCall> {
        &self.open
    }

    pub fn get(&self, id: CallId) -> Option<&OpenCall> {
        self.open.get(&id)
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    /// Returns the number that the next new call gets.
    pub fn next_id(&self) -> CallId {
        self.last_id + 1
    }

    /// Returns the numbers of the open calls for which `wanted` holds, in order.
    pub fn ids_where(&self, wanted: impl Fn(&OpenCall) -> bool) -> Vec<CallId> {
        self.open.iter().filter(|(_, open)| wanted(open)).map(|(&id, _)| id).collect()
    }

    /// Returns the numbers of the open calls after `id`, in order.
    pub fn ids_after(&self, id: CallId) -> impl DoubleEndedIterator<Item = CallId> {
        self.open.range(id + 1..).map(|(&id, _)| id)
    }

    /// Whether the user has allowed calls like this one for the whole session.
    pub fn is_granted(&self, assessment: &Assessment) -> bool {
        assessment.grant.as_ref().is_some_and(|grant| self.grants.contains(grant))
    }

    pub fn approval(&self) -> Option<Approval> {
        let (&action, open) = self.open.iter().find(|(_, open)| open.stage == Stage::Asked)?;
        Some(Approval { action, tool: open.call.name.clone(), assessment: open.assessment.clone()? })
    }
}

impl Index<CallId> for Calls {
    type Output = OpenCall;

    fn index(&self, id: CallId) -> &OpenCall {
        &self.open[&id]
    }
}
