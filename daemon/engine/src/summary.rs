//! A session as lists and status lines show it, without its conversation.

use serde::{Deserialize, Serialize};

use crate::conversation::Usage;
use crate::event::{Approval, PlanStep, Problem, Refusal, TurnEnd};
use crate::{CallId, Driver, Outcome, Reason, Session, Settings, State, Timestamp};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub id: String,
    pub name: Option<String>,
    pub key: Option<String>,
    pub workspace: String,
    pub worktree: Option<crate::Worktree>,
    pub driver: Driver,
    pub keep_alive: bool,
    pub title: String,
    pub settings: Settings,
    pub seq: u64,
    pub created: Timestamp,
    pub updated: Timestamp,
    pub state: State,
    pub reason: Option<Reason>,
    pub outcome: Outcome,
    /// See [`Session::is_at_rest`].
    pub at_rest: bool,
    /// Its processes are being stopped at this moment.
    pub proving: bool,
    pub turns: u32,
    pub attempt: u32,
    pub max_attempts: u32,
    pub last_turn: Option<TurnEnd>,
    pub approval: Option<Approval>,
    pub question: Option<String>,
    pub quarantine: Option<Refusal>,
    pub last_error: Option<Problem>,
    pub retry_at: Option<Timestamp>,
    pub usage: Usage,
    pub cost_micros: Option<u64>,
    pub context_tokens: u64,
    pub queued: usize,
    pub outstanding: usize,
    /// Calls that the circuit breaker would not run.
    #[serde(default)]
    pub blocked_calls: usize,
    pub plan: Vec<PlanStep>,
    pub jobs: Vec<(CallId, String)>,
}

impl Session {
    pub fn summary(&self) -> Summary {
        let (spec, turn) = (&self.spec, self.turn.as_ref());
        Summary {
            id: spec.id.clone(),
            name: spec.name.clone(),
            key: spec.key.clone(),
            workspace: spec.workspace.clone(),
            worktree: spec.worktree.clone(),
            driver: spec.driver.clone(),
            keep_alive: spec.keep_alive,
            title: self.title.clone(),
            settings: self.settings.clone(),
            seq: self.seq,
            created: self.created,
            updated: self.updated,
            state: self.state.0,
            reason: self.state.1,
            outcome: self.outcome(),
            at_rest: self.is_at_rest(),
            proving: self.in_flight.proof.is_running(),
            turns: self.turns,
            attempt: self.attempt,
            max_attempts: spec.limits.max_attempts,
            last_turn: self.last_turn.clone(),
            approval: self.approval(),
            question: turn.and_then(|turn| turn.question.clone()),
            quarantine: self.quarantine.clone(),
            last_error: self.last_error.clone(),
            retry_at: self.resume_at().or(turn.and_then(|turn| Some(turn.retry?.at))),
            usage: self.usage,
            cost_micros: self.cost_micros,
            context_tokens: self.context_tokens,
            queued: self.queue.iter().filter(|queued| queued.from_user).count(),
            outstanding: self.actions.values().filter(|open| open.is_started()).count(),
            blocked_calls: turn.map_or(0, |_| self.guards.breaker.blocked(spec.guards.breaker_threshold)),
            plan: self.plan.clone(),
            jobs: self.jobs.iter().map(|(&job, command)| (job, command.clone())).collect(),
        }
    }
}
