//! What a person has been asked, and has answered, about the hosts that the sandbox does not list.
//!
//! A request about a host is an ordinary approval that belongs to no call, so every client can show and answer it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Calls;
use crate::event::Approval;
use crate::{Answer, Assessment, CallId, Event, topic};

/// Requests about hosts are numbered from just above this, far from any call.
const FIRST_NUMBER: CallId = 1_000_000_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Hosts {
    /// The request that waits for a person. Its title is the host and its port.
    asked: Option<Approval>,
    /// How many requests there have been.
    requests: u64,
    /// The answers that still hold. One for the session always does, a denial until the turn ends, and one for once
    /// until a command ends.
    answers: BTreeMap<String, Answer>,
    /// The latest answer, until the model is told of it: the host, the answer and the person's words.
    untold: Option<(String, Answer, String)>,
}

impl Hosts {
    /// Takes in an event. `calls` are as they were before it.
    pub(super) fn apply(&mut self, event: &Event, calls: &Calls) {
        match event {
            Event::ApprovalRequested(approval) if approval.action > FIRST_NUMBER => {
                self.requests += 1;
                self.asked = Some(approval.clone());
            }
            Event::ApprovalAnswered { action, answer, message } => {
                if let Some(Approval { assessment, .. }) = self.asked.take_if(|asked| asked.action == *action) {
                    self.answers.insert(assessment.title.clone(), *answer);
                    self.untold = Some((assessment.title, *answer, message.clone()));
                }
            }
            Event::Notice { topic, to_model: true, .. } if topic == topic::HOST => self.untold = None,
            Event::CallFinished { action, .. } => {
                let assessment = calls.get(*action).and_then(|open| open.assessment.as_ref());
                if !assessment.is_none_or(Assessment::is_read_only) {
                    self.answers.retain(|_, answer| *answer != Answer::Once);
                }
            }
            Event::Ending(_) => {
                self.asked = None;
                self.untold = None;
                self.answers.retain(|_, answer| *answer == Answer::Session);
            }
            _ => {}
        }
    }

    pub fn asked(&self) -> Option<&Approval> {
        self.asked.as_ref()
    }

    /// Returns the number that the next request gets.
    pub fn next_number(&self) -> CallId {
        FIRST_NUMBER + self.requests + 1
    }

    /// Returns whether `host` may be reached, or `None` if no answer about it holds.
    pub fn allows(&self, host: &str) -> Option<bool> {
        self.answers.get(host).map(|answer| *answer != Answer::Deny)
    }

    /// Returns how many hosts have been denied in this turn.
    pub fn denials(&self) -> usize {
        self.answers.values().filter(|answer| **answer == Answer::Deny).count()
    }

    pub fn untold(&self) -> Option<&(String, Answer, String)> {
        self.untold.as_ref()
    }
}
