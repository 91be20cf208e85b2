//! Sessions on the wire.

use grinta_engine::agent::{Offer, SlashCommand, UNASKED_CALL};
use grinta_engine::{Driver, Outcome, State, Worktree};
use grinta_proto::v1;

use super::event::{approval, plan, problem, refusal, turn_end, usage};
use super::{Wire, dollars};
use crate::error::Error;
use crate::journal::{Health, name_of};
use crate::registry::{RewindState, Status, View};
use crate::service::{Listed, Listing};

/// Describes a session.
pub fn session(view: &View) -> v1::Session {
    let session = with_rewind_or_merge(as_journalled(view), view);
    v1::Session { needs: super::branch::need(&session, &view.summary.branch).map(str::to_owned), ..session }
}

/// While a session is being rewound or merged, that takes the place of how its last turn ended.
fn with_rewind_or_merge(session: v1::Session, view: &View) -> v1::Session {
    let shown_as = |state: State, reason: &str, outcome: Outcome, session| v1::Session {
        state: state.wire(),
        reason: Some(reason.to_owned()),
        outcome: outcome.wire(),
        ..session
    };
    match view.rewind.clone() {
        None if view.is_merging() => shown_as(State::Running, "merging", Outcome::Working, session),
        None => session,
        Some(RewindState::Running) => shown_as(State::Running, "rewinding", Outcome::Working, session),
        Some(RewindState::Waiting { message, hint }) => {
            let last_error = Some(v1::Problem { message, hint: Some(hint) });
            shown_as(
                State::AwaitingInput,
                "rewind_waiting",
                Outcome::NeedsPerson,
                v1::Session { last_error, ..session },
            )
        }
    }
}

/// Describes a session by the summary of its journal.
fn as_journalled(view: &View) -> v1::Session {
    let summary = view.summary.clone();
    v1::Session {
        id: summary.id,
        name: summary.name,
        state: summary.state.wire(),
        reason: summary.reason.as_ref().map(name_of),
        outcome: summary.outcome.wire(),
        attempt: summary.attempt,
        max_attempts: summary.max_attempts,
        workspace: summary.workspace,
        branch: summary.worktree.is_some().then(|| super::branch::status(&summary.branch)),
        needs: None,
        agent: (summary.driver == Driver::Agent).then(|| summary.settings.model.provider().to_owned()),
        worktree: summary.worktree.map(worktree),
        check: summary.check.map(super::check::status),
        persistence_health: view.health.wire(),
        warnings: view
            .health
            .warning()
            .into_iter()
            .chain((summary.unasked_calls > 0).then_some(UNASKED_CALL))
            .map(str::to_owned)
            .collect(),
        driver: driver(&summary.driver),
        title: summary.title,
        model: summary.settings.model.into(),
        mode: summary.settings.mode.wire(),
        autonomy: summary.settings.autonomy.wire(),
        profile: summary.settings.profile.wire(),
        keep_alive: summary.keep_alive,
        created_ms: summary.created,
        updated_ms: summary.updated,
        last_seq: view.seq,
        turns: summary.turns,
        last_turn: summary.last_turn.map(turn_end),
        approval: summary.approval.map(approval),
        question: summary.question,
        quarantine: summary.quarantine.map(refusal),
        last_error: summary.last_error.map(problem),
        retry_at_ms: summary.retry_at,
        outage_until_ms: summary.outage_until,
        usage: Some(usage(summary.usage)),
        cost: summary.cost_micros.map(dollars),
        context_tokens: summary.context_tokens,
        context_limit: summary.settings.context_tokens,
        queued: summary.queued as u32,
        outstanding: summary.outstanding as u32,
        plan: plan(summary.plan),
        jobs: summary.jobs.into_iter().map(|(job, command)| v1::JobStarted { job, command }).collect(),
        missing_secrets: summary.queue.map(|standing| standing.missing_secrets).unwrap_or_default(),
        agent_offer: summary.offer.as_deref().cloned().map(offer),
    }
}

fn worktree(Worktree { repository, path, branch, base }: Worktree) -> v1::Worktree {
    let base_branch = base.as_ref().and_then(|base| base.branch.clone());
    let (base, base_commit) = base.map(|base| (base.reference, base.commit)).unzip();
    v1::Worktree { repository, path, branch, base, base_branch, base_commit }
}

fn offer(Offer { model, models, commands, steers }: Offer) -> v1::AgentOffer {
    let command = |SlashCommand { name, description }| v1::AgentCommand { name, description };
    v1::AgentOffer { model, models, commands: commands.into_iter().map(command).collect(), steers }
}

pub fn listed_session(listed: Listed) -> v1::Session {
    match listed {
        Listed::Open(view) => session(&view),
        Listed::Stalled(view) => v1::Session { warnings: vec![Status::STALLED.to_owned()], ..session(&view) },
        Listed::Unreadable(id, error) => unreadable_session(&id, error),
    }
}

pub fn listing(Listing { sessions, total }: Listing) -> v1::ListResponse {
    let sessions = sessions.into_iter().map(|listed| without_long_text(listed_session(listed)));
    v1::ListResponse { sessions: sessions.collect(), total: total as u64 }
}

fn without_long_text(mut session: v1::Session) -> v1::Session {
    if let Some(end) = &mut session.last_turn {
        end.answer = String::new();
    }
    if let Some(approval) = &mut session.approval {
        approval.preview = None;
    }
    if let Some(run) = session.check.as_mut().and_then(|check| check.last.as_mut()) {
        run.output = String::new();
    }
    session.agent_offer = None;
    session
}

/// Stands in for a session that cannot be read, so that a list does not hide that something is wrong.
fn unreadable_session(id: &str, error: Error) -> v1::Session {
    v1::Session {
        id: id.to_owned(),
        state: State::Error.wire(),
        reason: Some("journal_unreadable".to_owned()),
        outcome: Outcome::Failed.wire(),
        persistence_health: Health::Failed.wire(),
        last_error: Some(problem(error.into())),
        ..v1::Session::default()
    }
}

pub(super) fn driver(driver: &Driver) -> i32 {
    match driver {
        Driver::Command(_) => v1::Driver::Command.into(),
        Driver::Own => v1::Driver::Own.into(),
        Driver::Agent => v1::Driver::Agent.into(),
    }
}
