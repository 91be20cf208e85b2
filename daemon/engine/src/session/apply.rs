//! What each event does to a session. Live decisions and replay both come through here.
//!
//! Invariant: it decides nothing and cannot fail. An event that makes no sense in the present state is ignored.

use std::sync::Arc;

use grinta_policy::text::first_chars;

use super::Turn;
use crate::branch::BranchEvent;
use crate::conversation::Reply;
use crate::event::Rewind;
use crate::picture::Picture;
use crate::state::Status;
use crate::{Event, Session, Timestamp, topic};

/// A longer first message is cut to make the session's title.
const TITLE_CHARS: usize = 120;

impl Session {
    /// Takes in the next event of the journal, which happened at `at`.
    pub fn apply(&mut self, event: &Event, at: Timestamp) {
        if *event == Event::Cleared {
            return self.clear_conversation(at);
        }
        self.seq += 1;
        self.updated = at;

        // These look at the other parts as they were before the event.
        let is_users_own = self.is_of_user_command(event);
        self.apply_to_pictures(event);
        if is_users_own {
            // The guards and the agent have no part in it.
        } else if self.has_agent() {
            self.apply_to_agent_memory(event);
            self.spending.apply_to_agent(event);
        } else {
            self.apply_to_guards(event);
            self.pressure.apply(event);
            self.server.apply(event, &self.settings, self.window.estimated_tokens());
        }
        if let Some(turn) = self.turn.as_mut().filter(|_| !is_users_own) {
            turn.apply(event, at, &self.calls);
        }
        self.jobs.apply(event, &self.calls);
        self.hosts.apply(event, &self.calls);
        self.branch.apply(event);
        self.recovery.apply(event, self.may_write(&self.settings));
        self.spending.apply(event);
        self.admission.apply(event);

        self.apply_to_conversation(event);
        self.apply_to_instructions(event);
        self.calls.apply(event, at);
        self.apply_to_plan_leave(event);
        self.omissions.apply(event);
        self.apply_to_own_fields(event);
        self.apply_to_user_command(event);
        self.task.apply(event, at);
    }

    /// Withholds the pictures that the server or the agent has been found to refuse, until the model changes.
    fn apply_to_pictures(&mut self, event: &Event) {
        match event {
            Event::ModelReplied(_) if self.server.would_a_reply_prove_remedy() => {
                self.window.withhold_oldest_pictures(self.pictures_on_trial().len());
            }
            Event::Notice { topic, .. } if topic == topic::AGENT_REFUSED_PICTURE => {
                self.window.withhold_oldest_pictures(usize::MAX);
            }
            Event::SettingsChanged(new) if !new.has_same_model(&self.settings) => self.window.restore_pictures(),
            _ => {}
        }
    }

    /// Lists the pictures that the next request goes without, to see whether the server then takes it.
    pub(crate) fn pictures_on_trial(&self) -> Vec<&Picture> {
        let Some(spared) = self.server.pictures_spared() else { return Vec::new() };
        let mut pictures: Vec<_> = self.window.shown_pictures().collect();
        pictures.truncate(pictures.len().saturating_sub(spared));
        pictures
    }

    /// To every part, a new conversation is the old one rewound to before its first message.
    fn clear_conversation(&mut self, at: Timestamp) {
        let to_nothing = Rewind { checkpoint: 0, files: false, to_seq: 1, conversation: Some(Vec::new()) };
        self.apply(&Event::Rewound(to_nothing), at);
        self.title.clear();
    }

    /// Updates the inbox, the prompt window and the plan.
    fn apply_to_conversation(&mut self, event: &Event) {
        match event {
            Event::MessageQueued { text, expansion, pictures, key } => {
                let text = expansion.as_ref().unwrap_or(text);
                self.inbox.push_message(self.seq, text.clone(), pictures.clone(), key.clone(), !self.turn_goes_on());
            }
            Event::Notice { topic, text, to_model: true } => self.inbox.push_notice(self.seq, topic, text),
            Event::MessageDelivered { id } => {
                if let Some(queued) = self.inbox.remove(*id) {
                    self.window.push_said(queued.message(), queued.is_from_user());
                }
            }
            Event::MessageWithdrawn { id } => {
                self.inbox.remove(*id);
            }
            Event::ReplyInterrupted { text } => {
                let reply = Reply { text: text.clone(), ..Reply::default() };
                self.window.push_reply(reply.into(), self.calls.next_id());
            }
            Event::TurnStarted { .. } | Event::Ending(_) => self.inbox.drop_wish_for_turn(),
            Event::Requeued => self.inbox.wish_for_turn(),
            Event::SettingsChanged(settings) if settings.mode != self.settings.mode => self.inbox.note_new_mode(),
            Event::ModelReplied(reply) => self.take_reply(reply),
            Event::CallFinished { action, result, .. } => self.window.push_result(*action, result),
            Event::PlanUpdated { steps } => self.plan.clone_from(steps),
            Event::Compacted(compaction) => self.window.compact(compaction.dropped, &compaction.preface),
            Event::Rewound(rewind) => {
                if let Some(conversation) = &rewind.conversation {
                    self.window.replace(conversation.clone());
                    self.inbox.rewind();
                    self.plan.clear();
                }
            }
            _ => {}
        }
    }

    fn take_reply(&mut self, reply: &Arc<Reply>) {
        // A third-party agent states its usage with only some of its replies.
        if !self.has_agent() || reply.usage.total() > 0 {
            self.window.set_counted_tokens(reply.usage.total());
        }
        self.window.push_reply(reply.clone(), self.calls.next_id());
    }

    /// Updates the fields that belong to no part.
    fn apply_to_own_fields(&mut self, event: &Event) {
        match event {
            Event::StateChanged { state, reason } => self.status = Status { state: *state, reason: *reason },
            Event::SettingsChanged(settings) => self.settings = settings.clone(),
            Event::Renamed { name } => Arc::make_mut(&mut self.spec).name.clone_from(name),
            Event::Moved { workspace } => Arc::make_mut(&mut self.spec).workspace.clone_from(workspace),
            Event::WorktreeMade { workspace, setup } => {
                let spec = Arc::make_mut(&mut self.spec);
                spec.worktree.clone_from(&self.task.planned_worktree);
                spec.workspace.clone_from(workspace);
                spec.setup.clone_from(setup);
            }
            Event::Prepared { setup: Some(setup), .. } => Arc::make_mut(&mut self.spec).setup.clone_from(setup),
            Event::ErrorRecorded(problem) => self.last_error = Some(problem.clone()),
            Event::MessageQueued { text, .. } if self.title.is_empty() => {
                let line = text.lines().map(str::trim).find(|line| !line.is_empty());
                self.title = first_chars(line.unwrap_or_default(), TITLE_CHARS).to_owned();
            }
            Event::TurnStarted { turn } => {
                self.turns = *turn;
                self.turn = Some(Turn::new(self.seq - 1, self.updated, self.status));
                self.last_turn = None;
                self.last_error = None;
            }
            Event::Ending(ending) => {
                self.rest = ending.rest();
                if ending.problem.is_some() {
                    self.last_error.clone_from(&ending.problem);
                }
            }
            Event::TurnEnded(end) => {
                self.turn = None;
                self.last_turn = Some(end.clone());
            }
            Event::CheckpointTaken(checkpoint) => self.checkpoints.push(checkpoint),
            Event::Branch(BranchEvent::HandingOver) => self.checkpoints.has_met_base = true,
            Event::Rewound(rewind) if rewind.files => self.checkpoints.rewound_to = Some(rewind.checkpoint),
            _ => {}
        }
    }
}
