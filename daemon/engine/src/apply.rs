//! What each event does to a session. Live decisions and replay both come through here.
//!
//! It decides nothing and cannot fail: an event that makes no sense in the present state is ignored.

use std::sync::Arc;

use crate::call::{Cover, OpenCall, Stage};
use crate::conversation::{OWN_WORDS, Reply, ToolCall, Usage};
use crate::event::{Ending, Occasion};
use crate::session::Queued;
use crate::turn::{Pause, Turn};
use crate::{Answer, CallId, Driver, Event, Session, State, Timestamp};

/// A longer first message is cut to make the session's title.
const TITLE_CHARS: usize = 120;

impl Session {
    pub fn apply(&mut self, event: &Event, at: Timestamp) {
        self.seq += 1;
        self.updated = at;
        if self.spec.driver == Driver::Agent {
            self.remember(event);
        } else {
            self.watch(event);
            self.gauge(event);
        }
        match event {
            Event::SessionCreated(_)
            | Event::CompactionRequested
            | Event::LateResult { .. }
            | Event::Notice { to_model: false, .. } => {}
            Event::StateChanged { state, reason } => {
                self.state = (*state, *reason);
                if *state == State::Running {
                    self.in_open_turn(|turn| turn.retry = None);
                }
            }
            Event::SettingsChanged(settings) => self.settings = settings.clone(),
            Event::ErrorRecorded(problem) => self.last_error = Some(problem.clone()),
            Event::Notice { text, to_model: true, .. } => {
                let text = format!("{OWN_WORDS}{text}").into();
                self.queue.push_back(Queued { id: self.seq, text, from_user: false });
            }

            Event::MessageQueued { text, key } => self.queue_message(text, key.as_ref()),
            Event::MessageDelivered { id } => {
                let position = self.queue.iter().position(|queued| queued.id == *id);
                if let Some(queued) = position.and_then(|position| self.queue.remove(position)) {
                    self.window.push_user(queued.text);
                }
            }
            Event::TurnStarted { turn } => {
                self.turn = Some(Turn { after_seq: self.seq - 1, ..Turn::default() });
                (self.turns, self.attempt, self.turn_due) = (*turn, 1, false);
                (self.last_turn, self.last_error, self.handed_over) = (None, None, false);
            }
            Event::Ending(ending) => self.begin_ending(ending),
            Event::TurnEnded(end) => (self.turn, self.last_turn) = (None, Some(end.clone())),

            Event::ModelReplied(reply) => self.take_reply(reply),
            Event::ModelFailed { failures, retry, .. } => {
                self.in_open_turn(|turn| (turn.failures, turn.retry) = (*failures, *retry));
            }
            Event::Compacted(compaction) => {
                self.window.compact(compaction.dropped, &compaction.preface);
                self.context_tokens = self.estimated_tokens();
                self.pay(compaction.usage, compaction.cost_micros);
            }
            Event::AgentStarted { .. } | Event::AgentParked(_) => {}
            Event::PlanUpdated { steps } => self.plan.clone_from(steps),
            Event::QuestionAsked { question } => self.in_open_turn(|turn| turn.question = Some(question.clone())),

            Event::CallRequested { action, tool, assessment } => {
                // A third-party agent's call comes with no reply before it.
                let call = || ToolCall { id: action.to_string(), name: tool.clone(), arguments: String::new() };
                let open = self.actions.entry(*action).or_insert_with(|| OpenCall::new(call()));
                open.assessment = Some(assessment.clone());
                self.next_action = self.next_action.max(action + 1);
            }
            Event::ApprovalRequested(approval) => self.in_open_action(approval.action, |open| {
                (open.stage, open.assessment) = (Stage::Asked, Some(approval.assessment.clone()));
            }),
            Event::ApprovalAnswered { action, answer, message } => self.take_answer(*action, *answer, message),
            Event::CallStarted { action } => {
                self.started_as_writer |= self.may_write(&self.settings);
                self.in_open_action(*action, |open| open.stage = Stage::Started { at });
            }
            Event::CallFinished { action, result, .. } => {
                self.actions.remove(action);
                self.window.push_result(*action, result);
            }
            Event::JobStarted { job, command } => drop(self.jobs.insert(*job, command.clone())),
            Event::JobEnded { job, .. } => drop(self.jobs.remove(job)),

            Event::CheckpointTaken(checkpoint) => {
                self.checkpoints.note(checkpoint);
                self.cover(checkpoint.occasion, Cover::Taken);
            }
            Event::CheckpointFailed { occasion, .. } => self.cover(*occasion, Cover::Failed),
            Event::Rewound(rewind) => {
                if let Some(conversation) = &rewind.conversation {
                    self.window.replace(conversation.clone());
                    self.queue.retain(|queued| queued.from_user);
                    (self.plan, self.context_tokens) = (Vec::new(), 0);
                }
            }

            Event::RunnerLost { attempt, .. } => {
                (self.owes_proof, self.handed_over) = (true, false);
                if attempt.is_some() {
                    self.in_open_turn(|turn| turn.pause = Some(Pause::Lost { at }));
                }
                // The workspace may change before they run.
                self.actions.values_mut().for_each(|open| open.cover = Cover::Untried);
            }
            Event::ProofObtained { .. } | Event::ProofOverridden => {
                (self.owes_proof, self.quarantine, self.started_as_writer) = (false, None, false);
            }
            Event::ProofRefused(refusal) => (self.owes_proof, self.quarantine) = (true, Some(refusal.clone())),
            Event::ResumeExpired => self.in_open_turn(|turn| (turn.expired, turn.retry) = (true, None)),
            Event::Resumed { attempt, .. } => {
                (self.attempt, self.handed_over) = (*attempt, false);
                self.in_open_turn(|turn| (turn.pause, turn.expired) = (None, false));
            }
            Event::HandedOver => {
                self.handed_over = true;
                self.in_open_turn(|turn| turn.pause = turn.pause.or(Some(Pause::Suspended)));
            }
            Event::Adopted => self.handed_over = false,
            Event::Suspended => {
                self.owes_proof = true;
                self.in_open_turn(|turn| turn.pause = turn.pause.or(Some(Pause::Suspended)));
                self.actions.values_mut().for_each(|open| open.cover = Cover::Untried);
            }
        }
    }

    fn in_open_turn(&mut self, change: impl FnOnce(&mut Turn)) {
        self.turn.as_mut().map(change);
    }

    fn in_open_action(&mut self, action: CallId, change: impl FnOnce(&mut OpenCall)) {
        self.actions.get_mut(&action).map(change);
    }

    fn queue_message(&mut self, text: &Arc<str>, key: Option<&String>) {
        if self.title.is_empty() {
            let line = text.lines().map(str::trim).find(|line| !line.is_empty());
            self.title = line.unwrap_or_default().chars().take(TITLE_CHARS).collect();
        }
        self.keys.extend(key.map(|key| (key.clone(), self.seq)));
        self.queue.push_back(Queued { id: self.seq, text: text.clone(), from_user: true });
        self.turn_due = !self.turn_goes_on();
        self.in_open_turn(|turn| turn.question = None);
    }

    fn begin_ending(&mut self, ending: &Ending) {
        self.rest = ending.rest();
        self.owes_proof |= ending.reap;
        self.turn_due = false;
        self.last_error = ending.problem.clone().or(self.last_error.take());
        self.in_open_turn(|turn| {
            (turn.ending, turn.question, turn.retry) = (Some(ending.clone()), None, None);
        });
    }

    /// For a request that was answered.
    fn pay(&mut self, usage: Usage, cost_micros: Option<u64>) {
        self.usage += usage;
        self.cost_micros = self.cost_micros.zip(cost_micros).map(|(sum, cost)| sum.saturating_add(cost));
        self.in_open_turn(|turn| {
            turn.cost_micros = turn.cost_micros.saturating_add(cost_micros.unwrap_or(0));
            (turn.failures, turn.retry) = (0, None);
        });
    }

    fn take_reply(&mut self, reply: &Arc<Reply>) {
        self.replies += 1;
        // A third-party agent states its usage with only some of its replies.
        if self.spec.driver != Driver::Agent || reply.usage.total() > 0 {
            self.context_tokens = reply.usage.total();
        }
        self.pay(reply.usage, reply.cost_micros);
        self.in_open_turn(|turn| {
            turn.steps += 1;
            if !reply.text.trim().is_empty() {
                turn.answer.clone_from(&reply.text);
            }
        });
        self.window.push_reply(reply.clone(), self.next_action);
        for call in &reply.calls {
            self.actions.insert(self.next_action, OpenCall::new(call.clone()));
            self.next_action += 1;
        }
    }

    fn take_answer(&mut self, action: CallId, answer: Answer, message: &str) {
        let Some(open) = self.actions.get_mut(&action) else { return };
        // The person may have edited files while they thought about it.
        open.cover = Cover::Untried;
        open.stage = match answer {
            Answer::Once | Answer::Session => Stage::Approved,
            Answer::Deny => Stage::Denied { message: message.to_owned() },
        };
        if answer == Answer::Session {
            self.grants.extend(open.assessment.as_ref().and_then(|assessment| assessment.grant.clone()));
        }
    }

    fn cover(&mut self, occasion: Occasion, cover: Cover) {
        match occasion {
            Occasion::TurnStart => self.in_open_turn(|turn| turn.start_checkpointed = true),
            Occasion::Before(action) => self.in_open_action(action, |open| open.cover = cover),
            Occasion::TurnEnd => self.in_open_turn(|turn| turn.end_checkpointed = true),
            Occasion::BeforeRewind => {}
        }
    }
}
