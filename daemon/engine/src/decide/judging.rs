//! Asking the host what a call is and what policy says to it.
//!
//! A call is judged only when its turn has come, since the calls before it can change the verdict.
//!
//! Invariant: a verdict counts only if nothing that it rests on has changed since it was asked for.
//! Whatever could change it withdraws the question, which is then put again. A crash needs no care,
//! since judging changes nothing.

use grinta_policy::Decision;

use super::Decider;
use crate::{Assessment, CallId, CallResult, CallStatus, Effect, Event};

/// A call that takes longer to judge, as on a hung file system, fails without running.
const JUDGE_WITHIN_MS: u64 = 120_000;

/// The one question that the host has yet to answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Judgement {
    /// The number that the answer must carry.
    number: u64,
    /// The call that is being judged.
    call: CallId,
    /// When the answer is no longer waited for, on the steady clock.
    pub deadline: u64,
}

impl Decider<'_> {
    /// Asks the host to judge a call, unless that question is out already.
    pub(super) fn seek_judgement(&mut self, id: CallId) {
        let in_flight = &mut self.session.in_flight;
        if in_flight.judgement.is_some_and(|judgement| judgement.call == id) {
            return;
        }
        in_flight.judgements += 1;
        let number = in_flight.judgements;
        let deadline = self.now.steady.saturating_add(JUDGE_WITHIN_MS);
        in_flight.judgement = Some(Judgement { number, call: id, deadline });

        let call = self.session.calls[id].call.clone();
        self.effect(Effect::Judge { judgement: number, call });
    }

    /// Makes the answer that is on its way count for nothing.
    pub(super) fn withdraw_judgement(&mut self) {
        self.session.in_flight.judgement = None;
    }

    /// Withdraws the question about a call that is being closed.
    pub(super) fn withdraw_judgement_of(&mut self, id: CallId) {
        self.session.in_flight.judgement.take_if(|judgement| judgement.call == id);
    }

    pub(super) fn judged(&mut self, number: u64, verdict: Result<Assessment, String>) {
        let awaited = self.session.in_flight.judgement.take_if(|judgement| judgement.number == number);
        let Some(Judgement { call: id, .. }) = awaited else { return };
        match verdict {
            Ok(mut assessment) => {
                // Only a request for approval shows the preview.
                if assessment.decision != Decision::Ask {
                    assessment.preview = None;
                }
                let tool = self.session.calls[id].call.name.clone();
                self.emit(Event::CallRequested { action: id, tool, assessment });
            }
            Err(complaint) => self.close_malformed(id, complaint),
        }
    }

    pub(super) fn expire_judgement(&mut self) {
        let expired = self.session.in_flight.judgement.take_if(|judgement| judgement.deadline <= self.now.steady);
        if let Some(Judgement { call: id, .. }) = expired {
            let seconds = JUDGE_WITHIN_MS / 1000;
            let text = format!("This call did not run: the files that it names did not answer within {seconds} s.");
            self.close(id, CallResult::new(CallStatus::Failed, text));
        }
    }
}
