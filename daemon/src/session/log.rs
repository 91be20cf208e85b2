//! The lines of `session.jsonl` that tell a decision. Their names are in docs/troubleshooting.md.

use grinta_engine::{Decision, Event, Remark};

use crate::journal::name_of;

pub(super) fn log(decision: &Decision) {
    for event in &decision.events {
        match event {
            Event::StateChanged { state, reason } => {
                tracing::info!(state = name_of(state), reason = reason.as_ref().map(name_of), "STATE_CHANGED");
            }
            Event::CallRequested { action, tool, assessment } => {
                let level = name_of(&assessment.level);
                let decision = name_of(&assessment.decision);
                tracing::info!(action, tool, title = assessment.title, level, decision, "ACTION_START");
            }
            Event::CallFinished { action, result, duration_ms } => {
                let status = name_of(&result.status);
                tracing::info!(action, status, exit_code = result.exit_code, duration_ms, "ACTION_END");
            }
            Event::ModelFailed { failure, failures, .. } => {
                tracing::warn!(error = failure.message, failures, "MODEL_FAILED");
            }
            Event::Compacted(compaction) => tracing::info!(dropped = compaction.dropped, "COMPACTED"),
            Event::Notice { topic, .. } => tracing::info!(topic, "NOTICE"),
            Event::ErrorRecorded(problem) => tracing::warn!(error = problem.message, "ERROR_RECORDED"),
            Event::RunnerLost { detail, attempt, .. } => tracing::warn!(detail, attempt, "RUNNER_LOST"),
            Event::ProofObtained { stopped } => tracing::info!(stopped = stopped.len(), "PROOF_OBTAINED"),
            Event::ProofRefused(refusal) => {
                tracing::warn!(reason = refusal.reason, detail = refusal.detail, "PROOF_REFUSED");
            }
            Event::ProofOverridden => tracing::warn!("PROOF_OVERRIDDEN"),
            _ => {}
        }
    }
    for remark in &decision.remarks {
        match remark {
            Remark::InvalidTransition { from, to } => {
                tracing::error!(from = name_of(from), to = name_of(to), "INVALID_TRANSITION");
            }
            Remark::DrainTimedOut { outstanding } => {
                tracing::warn!(outstanding_count = outstanding, "DRAIN_STEP_BARRIER_TIMEOUT");
            }
            Remark::ActionCleared { action, reason, outstanding } => tracing::info!(
                pending_action_id = action,
                clear_reason = name_of(reason),
                outstanding_count = outstanding,
                "PENDING_ACTION_CLEARED"
            ),
        }
    }
}
