//! What an agent is told. It reads nothing during a prompt, so messages wait for the next one.

use super::{Decider, Link};
use crate::agent::Order;
use crate::conversation::OWN_WORDS;
use crate::event::{Problem, TurnOutcome};
use crate::{Reason, State};

/// Refusals get this many prompts of their own in a turn. After that, the turn ends when the agent stops.
const FOLLOW_UPS: u32 = 3;

const GO_ON_WITHOUT: &str = "Go on with the task without that call, and end with your whole answer.";

const RESTARTED: &str = "Your process was stopped in the middle of your work, together with every command that it had \
    started, and has been started again. Files are as that work left them. Whatever your history says of a call \
    that was in progress then, its outcome is unknown, and it has not been run again.";

/// Some agents end the prompt at a refusal without telling their model.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Refusals {
    /// The last thing that happened was this refusal.
    last: Option<String>,
    /// A notice is queued that is worth a prompt of its own.
    owed: bool,
    follow_ups: u32,
}

impl Refusals {
    pub fn went_on(&mut self) {
        self.last = None;
    }
}

impl Decider<'_> {
    pub(super) fn prompt_agent(&mut self) {
        let (session, fresh) = (&*self.session, self.session.in_flight.agent.fresh);
        let memory = &session.agent;
        let has_request = session.has_user_message();
        let restarted = fresh && (memory.prompted || !has_request && !session.prompt().is_empty());
        let summary = (fresh && !memory.briefed).then(|| session.summarize()).flatten();
        let repeated = memory.unanswered.iter().filter(|_| restarted && summary.is_none());
        let repeated = repeated.map(|text| format!("{OWN_WORDS}This message may not have reached you:\n{text}"));
        let mut parts: Vec<String> = summary.iter().cloned().chain(repeated).collect();

        let mut news: Vec<&str> = restarted.then_some(RESTARTED).into_iter().collect();
        news.extend(memory.cut.iter().filter(|_| fresh).map(String::as_str));
        if !has_request && (restarted || session.queue.is_empty()) {
            news.push("Go on with the task.");
        }
        let (news, first_of_turn) = (news.join("\n"), !memory.prompted);
        if first_of_turn {
            self.run().refusals = Refusals::default();
        }
        if !news.is_empty() {
            self.tell_model("recovery", news);
        }

        let (requests, notices): (Vec<_>, Vec<_>) = self.session.queue.iter().partition(|queued| queued.from_user);
        parts.extend(notices.iter().chain(&requests).map(|queued| queued.text.to_string()));
        self.transition((State::Running, None));
        self.deliver_messages();
        let run = self.run();
        (run.link, run.fresh) = (Link::Prompted, false);
        self.order(Order::Prompt(parts.join("\n\n")));
    }

    pub(super) fn explain_refusal(&mut self, explanation: String, has_users_words: bool) {
        if has_users_words {
            self.run().refusals.owed = true;
            self.tell_model("refusal", explanation);
        } else {
            self.run().refusals.last = Some(explanation);
        }
    }

    pub(super) fn agent_limited(&mut self, problem: Problem) {
        self.run().link = Link::Idle;
        if !self.session.has_user_message() {
            self.end(TurnOutcome::Limited, Some(Reason::AgentLimit), Some(problem));
        }
    }

    pub(super) fn agent_answered(&mut self) {
        self.run().link = Link::Idle;
        let refusals = &mut self.run().refusals;
        let (last, owed) = (refusals.last.take(), std::mem::take(&mut refusals.owed));
        if (last.is_some() || owed) && refusals.follow_ups < FOLLOW_UPS {
            refusals.follow_ups += 1;
            let text = last.into_iter().chain([GO_ON_WITHOUT.to_owned()]).collect::<Vec<_>>().join(" ");
            self.tell_model("refusal", text);
        } else if !self.session.has_user_message() {
            self.end(TurnOutcome::Finished, None, None);
        }
    }
}
