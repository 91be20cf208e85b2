//! What a session has learned about its model's server: its real window, and the repairs that it needs.
//!
//! Invariant: a repair is kept only once it is known to be what helped, and a change of model forgets everything.

use serde::{Deserialize, Serialize};

use super::size_check::SizeCheck;
use crate::conversation::{FailureClass, ModelFailure, Repair};
use crate::event::Remedy;
use crate::{Event, Settings};

/// The repairs that a session may keep, in the order in which they are tried.
pub(crate) const ALL_REPAIRS: [Repair; 3] = [Repair::WithoutReasoning, Repair::AlternatingRoles, Repair::PlainSchemas];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ServerMemory {
    /// Whether any model has replied in this session.
    has_history: bool,
    /// Whether the present model has.
    has_answered: bool,
    /// The window that the server told with a reply, which replaces the one in the settings.
    told_limit: Option<u64>,
    /// The limit that the server named when it refused a prompt, which no other window overrides.
    enforced_limit: Option<u64>,
    /// The repairs with which every request is written.
    kept: Vec<Repair>,
    /// The remedy that seemed to help the last time and was not kept. It is the first to be tried again.
    favourite: Option<Remedy>,
    trial: Trial,
    pub size_check: SizeCheck,
}

/// The search for a remedy, from a refused request to the next reply.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Trial {
    /// The remedy that the next request tries.
    current: Option<Remedy>,
    /// Whether the failure that it answers was surely a refusal, and could not have passed by itself.
    is_conclusive: bool,
    /// How many failures may have been refusals. A rate limit or a broken stream is none.
    refusals: u32,
    /// The remedies that have been tried on the conversation as it now is.
    tried: Vec<Remedy>,
    /// Whether the conversation has been compacted as a remedy.
    has_compacted: bool,
}

/// Whether the server may be objecting to the request itself. Some answer 500 to a conversation that
/// their template cannot render, and others only when they are down.
pub(crate) fn may_be_refusal(failure: &ModelFailure) -> bool {
    let is_bare_500 = failure.status == Some(500) && failure.retry_after_ms.is_none();
    failure.class == FailureClass::Rejected || failure.class == FailureClass::Transient && is_bare_500
}

/// Returns what a remedy does to the conversation's pictures. No such repair is kept for later ones.
fn picture_repair(remedy: Remedy) -> Option<Repair> {
    match remedy {
        Remedy::Repair(repair @ (Repair::NewestPictureOnly | Repair::WithoutPictures)) => Some(repair),
        Remedy::AllRepairs => Some(Repair::WithoutPictures),
        _ => None,
    }
}

fn is_only_for_pictures(remedy: Remedy) -> bool {
    remedy != Remedy::AllRepairs && picture_repair(remedy).is_some()
}

impl ServerMemory {
    /// `settings`, and the conversation's size in `tokens`, are as they were before the event.
    pub(super) fn apply(&mut self, event: &Event, settings: &Settings, tokens: u64) {
        self.size_check.apply(event, tokens);
        match event {
            Event::SettingsChanged(new) if !new.has_same_model(settings) => {
                *self = Self { has_history: self.has_history, ..Self::default() };
            }
            Event::TurnStarted { .. } => self.trial = Trial::default(),
            Event::ModelFailed { failure, retry, .. } => {
                self.enforced_limit = failure.context_limit.or(self.enforced_limit);
                self.note_failure(failure, retry.and_then(|retry| retry.remedy));
            }
            Event::Compacted(_) if self.is_trying_compaction() => {
                self.trial.has_compacted = true;
                self.trial.tried = vec![Remedy::Compact];
            }
            Event::ModelReplied(reply) => {
                self.has_history = true;
                self.has_answered = true;
                self.told_limit = reply.context_limit.or(self.told_limit);
                self.conclude_trial();
            }
            _ => {}
        }
    }

    fn note_failure(&mut self, failure: &ModelFailure, remedy: Option<Remedy>) {
        // Neither a rate limit nor a bad summary says whether the present remedy helps.
        if may_be_refusal(failure) && remedy != Some(Remedy::DiscardSummary) {
            self.trial.current = remedy;
            self.trial.is_conclusive = failure.class == FailureClass::Rejected;
            self.trial.refusals += 1;
            self.trial.tried.extend(remedy);
        }
    }

    fn conclude_trial(&mut self) {
        let is_proved = self.would_a_reply_prove_remedy();
        match std::mem::take(&mut self.trial).current {
            None => self.favourite = self.favourite.filter(|remedy| *remedy == Remedy::Compact),
            Some(remedy) if remedy == Remedy::Compact || !is_proved => self.favourite = Some(remedy),
            // The window remembers which pictures were refused.
            Some(remedy) if is_only_for_pictures(remedy) => {}
            Some(remedy) => {
                self.kept = self.repairs_with(Some(remedy));
                self.favourite = None;
            }
        }
    }

    /// Whether a reply would show that the remedy on trial is what helped. After a 500 an outage may just have ended, so
    /// the remedy must help twice running.
    pub fn would_a_reply_prove_remedy(&self) -> bool {
        self.trial.is_conclusive || self.favourite == self.trial.current
    }

    /// Returns how many failures since the last reply may have been refusals.
    pub fn refusals(&self) -> u32 {
        self.trial.refusals
    }

    fn repairs_with(&self, remedy: Option<Remedy>) -> Vec<Repair> {
        let applies = |repair: &Repair| {
            self.kept.contains(repair) || remedy == Some(Remedy::AllRepairs) || remedy == Some(Remedy::Repair(*repair))
        };
        ALL_REPAIRS.into_iter().filter(applies).collect()
    }

    /// Returns the repairs with which the next request is written.
    pub fn repairs(&self) -> Vec<Repair> {
        let mut repairs = self.repairs_with(self.trial.current);
        repairs.extend(self.trial.current.and_then(picture_repair));
        repairs
    }

    /// Returns how many of the newest pictures the next request shows, if it is to go without the others.
    pub fn pictures_spared(&self) -> Option<usize> {
        self.trial.current.and_then(picture_repair).map(|repair| usize::from(repair == Repair::NewestPictureOnly))
    }

    pub fn kept_repairs(&self) -> &[Repair] {
        &self.kept
    }

    pub fn favourite(&self) -> Option<Remedy> {
        self.favourite
    }

    /// Whether a remedy would change the request, and has not been tried on this conversation.
    pub fn is_untried(&self, remedy: Remedy) -> bool {
        let changes_request =
            remedy == Remedy::Compact || is_only_for_pictures(remedy) || self.repairs_with(Some(remedy)) != self.kept;
        changes_request && !self.trial.tried.contains(&remedy)
    }

    /// Whether a compaction is due because the server refused the conversation.
    pub fn is_trying_compaction(&self) -> bool {
        self.trial.current == Some(Remedy::Compact) && !self.trial.has_compacted
    }

    /// Whether the server has written a summary since it began to refuse, and so is not down.
    pub fn has_compacted_in_vain(&self) -> bool {
        self.trial.has_compacted
    }

    pub fn has_history(&self) -> bool {
        self.has_history
    }

    pub fn has_answered(&self) -> bool {
        self.has_answered
    }

    /// Returns the window that the conversation must be kept within, or `None` if no limit is known.
    pub fn context_limit(&self, settings: &Settings) -> Option<u64> {
        let limits = [self.told_limit.or(Some(settings.context_tokens)), self.enforced_limit];
        limits.into_iter().flatten().filter(|limit| *limit > 0).min()
    }
}
