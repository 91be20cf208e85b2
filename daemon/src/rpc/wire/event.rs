//! Events on the wire.

use grinta_engine::conversation::Usage;
use grinta_engine::event::{Approval, Occasion, PlanStep, Problem, ProcessName, Refusal, TurnEnd};
use grinta_engine::picture::Picture;
use grinta_engine::{CallId, CallResult, CallRole, Event, FileChange, FileChangeKind, FileChanges};
use grinta_proto::v1::{self, event::Kind};
use grinta_proto::{AGENT_OFFER_TOPIC, PREPARATION_TOPIC};

use super::session::driver;
use super::{Wire, dollars};
use crate::clock;
use crate::journal::{Health, Record, name_of};
use crate::registry::Live;
use crate::service::Update;

pub fn update(update: Update) -> v1::Event {
    match update {
        Update::Durable { record, is_repeat } => v1::Event { repeat: is_repeat, ..durable_event(&record) },
        Update::Provisional(record) => v1::Event { provisional: true, ..unnumbered_event(&record) },
        Update::Live(live, text) => live_event(live, &text),
        Update::Health(health) => persistence_event(health),
    }
}

/// Gives an event that is in the journal. No other has a `seq`.
pub fn durable_event(record: &Record) -> v1::Event {
    v1::Event { seq: Some(record.seq), ..unnumbered_event(record) }
}

fn unnumbered_event(record: &Record) -> v1::Event {
    v1::Event { time_ms: record.time, kind: Some(kind(record)), ..v1::Event::default() }
}

fn live_event(live: Live, text: &str) -> v1::Event {
    let text = text.to_owned();
    happening_now(match live {
        Live::Text => Kind::TextDelta(v1::TextDelta { text }),
        Live::Reasoning => Kind::ReasoningDelta(v1::TextDelta { text }),
        Live::Output(action) => Kind::OutputDelta(v1::OutputDelta { action, text }),
        Live::Progress(action) => Kind::Progress(v1::Progress { action, text }),
    })
}

fn persistence_event(health: Health) -> v1::Event {
    happening_now(Kind::PersistenceChanged(v1::PersistenceChanged { health: health.wire() }))
}

fn happening_now(kind: Kind) -> v1::Event {
    v1::Event { time_ms: clock::wall(), kind: Some(kind), ..v1::Event::default() }
}

/// Stands for an event that has no message of its own on the wire.
fn notice(topic: &str, text: String) -> Kind {
    Kind::Notice(v1::Notice { topic: topic.to_owned(), text, to_model: false })
}

fn kind(record: &Record) -> Kind {
    match record.event.clone() {
        Event::SessionCreated(spec) => Kind::SessionCreated(v1::SessionCreated {
            id: spec.id.clone(),
            workspace: spec.workspace.clone(),
            driver: driver(&spec.driver),
            model: spec.settings.model.to_string(),
        }),
        Event::StateChanged { state, reason } => {
            Kind::StateChanged(v1::StateChanged { state: state.wire(), reason: reason.as_ref().map(name_of) })
        }
        Event::SettingsChanged(settings) => Kind::SettingsChanged(v1::SettingsChanged {
            model: settings.model.into(),
            mode: settings.mode.wire(),
            autonomy: settings.autonomy.wire(),
        }),
        Event::Branch(event) => Kind::Notice(super::branch::notice(&event)),
        Event::Renamed { name: Some(name) } => notice("name", format!("The session is now named {name}.")),
        Event::Renamed { name: None } => notice("name", "The session has no name now.".to_owned()),
        Event::Moved { workspace } => notice("workspace", format!("The session now works in {workspace}.")),
        Event::InstructionsRead(read) => {
            let loaded = (!read.files.is_empty()).then(|| format!("loaded {}", read.files.join(", ")));
            let lines: Vec<_> = loaded.into_iter().chain(read.warnings).collect();
            notice("instructions", lines.join("\n"))
        }
        Event::ErrorRecorded(Problem { message, hint }) => Kind::ErrorRecorded(v1::ErrorRecorded { message, hint }),
        Event::Notice { topic, text, to_model } => Kind::Notice(v1::Notice { topic, text, to_model }),

        Event::MessageQueued { text, pictures, .. } => {
            let pictures = pictures.into_iter().map(picture).collect();
            Kind::MessageQueued(v1::MessageQueued { id: record.seq, text: text.to_string(), pictures })
        }
        Event::MessageDelivered { id } => Kind::MessageDelivered(v1::MessageDelivered { id }),
        Event::MessageWithdrawn { id } => Kind::MessageWithdrawn(v1::MessageWithdrawn { id }),
        Event::CommandQueued { action, command, .. } => Kind::CommandQueued(v1::CommandQueued { action, command }),
        Event::Cleared => Kind::Cleared(v1::Cleared {}),
        Event::ReplyInterrupted { text } => Kind::ReplyInterrupted(v1::ReplyInterrupted { text }),
        Event::TurnStarted { turn } => Kind::TurnStarted(v1::TurnStarted { turn }),
        Event::Ending(ending) => Kind::Ending(v1::Ending { outcome: ending.outcome.wire() }),
        Event::TurnEnded(end) => Kind::TurnEnded(turn_end(end)),

        Event::ModelReplied(reply) => Kind::ModelReplied(v1::ModelReplied {
            text: reply.text.clone(),
            reasoning: reply.reasoning.clone(),
            calls: (reply.calls.iter().cloned())
                .map(|call| v1::ToolCall { tool: call.name, arguments: call.arguments })
                .collect(),
            usage: Some(usage(reply.usage)),
            cost: reply.cost_micros.map(dollars),
        }),
        Event::ModelFailed { failure, failures, retry } => Kind::ModelFailed(v1::ModelFailed {
            message: failure.message,
            retry_at_ms: retry.map(|retry| retry.at),
            failures,
            outage_until_ms: retry.and_then(|retry| retry.outage_until),
            usage: (failure.usage.total() > 0).then(|| usage(failure.usage)),
            cost: failure.cost_micros.map(dollars),
        }),
        Event::ModelCancelled(charge) => Kind::ModelFailed(v1::ModelFailed {
            message: "the request to the model was cancelled".to_owned(),
            usage: Some(usage(charge.usage)),
            cost: charge.cost_micros.map(dollars),
            ..Default::default()
        }),
        Event::AgentParked(_) => notice("handover", "The agent keeps running, for the next daemon.".to_owned()),
        Event::AgentStarted { conversation, .. } => {
            Kind::AgentStarted(v1::AgentStarted { agent_session: conversation })
        }
        Event::AgentOffered(offer) => notice(
            AGENT_OFFER_TOPIC,
            format!("The agent lists {} models and {} commands.", offer.models.len(), offer.commands.len()),
        ),
        Event::PlanUpdated { steps } => Kind::PlanUpdated(v1::PlanUpdated { steps: plan(steps) }),
        Event::QuestionAsked { question } => Kind::QuestionAsked(v1::QuestionAsked { question }),
        Event::CompactionRequested => {
            notice("compaction", "The conversation will be compacted before the next step.".to_owned())
        }
        Event::Compacted(compaction) => Kind::Compacted(v1::Compacted {
            summary: compaction.summary().to_owned(),
            usage: Some(usage(compaction.usage)),
            cost: compaction.cost_micros.map(dollars),
        }),

        Event::CallRequested { action, tool, assessment } => Kind::CallRequested(v1::CallRequested {
            action,
            tool,
            title: assessment.title,
            level: assessment.level.wire(),
            kind: assessment.kind.wire(),
            role: role(assessment.role).into(),
            paths: assessment.paths,
        }),
        Event::ApprovalRequested(request) => Kind::ApprovalRequested(approval(request)),
        Event::ApprovalAnswered { action, answer, message } => {
            Kind::ApprovalAnswered(v1::ApprovalAnswered { action, answer: answer.wire(), message })
        }
        Event::CallStarted { action } => Kind::CallStarted(v1::CallStarted { action }),
        Event::CallFinished { action, result, duration_ms } => {
            Kind::CallFinished(v1::CallFinished { duration_ms, ..call_result(action, result) })
        }
        Event::LateResult { action, result } => Kind::LateResult(call_result(action, result)),
        Event::JobStarted { job, command } => Kind::JobStarted(v1::JobStarted { job, command }),
        Event::JobEnded { job, exit_code } => Kind::JobEnded(v1::JobEnded { job, exit_code }),

        Event::WorktreePlanned(worktree) => {
            notice(PREPARATION_TOPIC, format!("The worktree {} is being made.", worktree.path))
        }
        Event::WorktreeMade { workspace, .. } => {
            notice(PREPARATION_TOPIC, format!("The session now works in {workspace}."))
        }
        Event::Prepared { .. } => notice(PREPARATION_TOPIC, "The workspace is ready for the agent.".to_owned()),
        Event::CheckStarted { command, attempt, max_attempts } => {
            Kind::CheckStarted(v1::CheckStarted { command, attempt, max_attempts })
        }
        Event::CheckFinished { check, result } => {
            Kind::CheckFinished(super::check::finished(&check, (*result).clone()))
        }

        Event::CheckpointTaken(checkpoint) => Kind::CheckpointTaken(v1::CheckpointTaken {
            number: checkpoint.number,
            label: checkpoint.label,
            changed: checkpoint.snapshot.changed,
            turn_changes: checkpoint
                .snapshot
                .files
                .filter(|_| checkpoint.occasion == Occasion::TurnEnd)
                .map(changed_files),
        }),
        Event::CheckpointFailed { message, .. } => Kind::CheckpointFailed(v1::CheckpointFailed { message }),
        Event::Rewound(rewind) => Kind::Rewound(v1::Rewound {
            checkpoint: rewind.checkpoint,
            files: rewind.files,
            conversation: rewind.conversation.is_some(),
            to_seq: rewind.to_seq,
        }),

        Event::RunnerLost { runner, detail, attempt } => {
            Kind::RunnerLost(v1::RunnerLost { runner: runner.wire(), detail, attempt })
        }
        Event::ProofObtained { stopped } => Kind::ProofObtained(v1::ProofObtained { stopped: processes(stopped) }),
        Event::ProofRefused(refused) => Kind::ProofRefused(refusal(refused)),
        Event::ProofOverridden => Kind::ProofOverridden(v1::ProofOverridden {}),
        Event::ResumeExpired => notice(
            "recovery",
            "This turn was cut short too long ago, or with its foreground run. It waits for `grinta retry`.".to_owned(),
        ),
        Event::Resumed { attempt, max_attempts } => Kind::Resumed(v1::Resumed { attempt, max_attempts }),
        Event::Suspended => Kind::Suspended(v1::Suspended { handover: false }),
        Event::HandedOver => Kind::Suspended(v1::Suspended { handover: true }),
        Event::Admitted => notice("queue", "The task has a place, and goes to work.".to_owned()),
        Event::Requeued => notice("queue", "The task waits for another turn.".to_owned()),
        Event::PrerequisiteMet { session, waived: false } => {
            notice("queue", format!("Session {session} has succeeded."))
        }
        Event::PrerequisiteMet { session, waived: true } => {
            notice("queue", format!("The task no longer waits for session {session}."))
        }
        Event::SecretsMissing { names } if names.is_empty() => {
            notice("queue", "The task has its secrets again.".to_owned())
        }
        Event::SecretsMissing { names } => notice(
            "queue",
            format!(
                "The task waits for {}, since secrets do not outlive a reboot. Run `grinta queue resume` where that is set.",
                names.join(", ")
            ),
        ),
        Event::Adopted => {
            notice("handover", "A new daemon took over the session, with whatever was running.".to_owned())
        }
    }
}

fn role(role: Option<CallRole>) -> v1::CallRole {
    match role {
        Some(CallRole::Plan) => v1::CallRole::Plan,
        Some(CallRole::Question) => v1::CallRole::Question,
        Some(CallRole::Job(_)) => v1::CallRole::Job,
        Some(CallRole::Interactive) => v1::CallRole::Interactive,
        Some(CallRole::Listing) => v1::CallRole::Listing,
        Some(CallRole::Creation) | None => v1::CallRole::Unspecified,
    }
}

fn call_result(action: CallId, result: CallResult) -> v1::CallFinished {
    let partial_output = result.partial_output().map(str::to_owned);
    let exit_line = result.exit_line();
    let CallResult { status, output, exit_code, diff, files, pictures, .. } = result;
    v1::CallFinished {
        action,
        status: status.wire(),
        output: output.to_string(),
        exit_code,
        diff,
        duration_ms: 0,
        partial_output,
        exit_line,
        changes: files.map(|files| changed_files(*files)),
        pictures: pictures.into_iter().map(picture).collect(),
    }
}

fn picture(Picture { name, media_type, width, height, hash, .. }: Picture) -> v1::Picture {
    v1::Picture { name, media_type, width, height, hash }
}

fn changed_files(FileChanges { files, total }: FileChanges) -> v1::ChangedFiles {
    let file = |FileChange { path, kind, lines }| {
        let change = match kind {
            FileChangeKind::Added => v1::Change::Added,
            FileChangeKind::Modified => v1::Change::Modified,
            FileChangeKind::Deleted => v1::Change::Deleted,
        };
        let (added, removed) = lines.unzip();
        v1::ChangedFile { path, change: change.into(), added, removed }
    };
    v1::ChangedFiles { files: files.into_iter().map(file).collect(), total }
}

fn processes(names: Vec<ProcessName>) -> Vec<v1::ProcessName> {
    names.into_iter().map(|ProcessName { pid, command }| v1::ProcessName { pid, command }).collect()
}

pub fn refusal(Refusal { reason, remaining, detail }: Refusal) -> v1::ProofRefused {
    v1::ProofRefused { reason, remaining: processes(remaining), detail }
}

pub(super) fn approval(Approval { action, tool, assessment }: Approval) -> v1::ApprovalRequested {
    v1::ApprovalRequested {
        action,
        tool,
        title: assessment.title,
        level: assessment.level.wire(),
        kind: assessment.kind.wire(),
        role: role(assessment.role).into(),
        paths: assessment.paths,
        reasons: assessment.reasons,
        preview: assessment.preview,
        grantable: assessment.grant.is_some(),
    }
}

pub(super) fn turn_end(end: TurnEnd) -> v1::TurnEnded {
    let TurnEnd { turn, outcome, answer, problem: cause, cutoff, exit_code, failed_call, files_changed } = end;
    let problem = cause.map(problem);
    let cutoff = cutoff.map(Wire::wire).unwrap_or_default();
    v1::TurnEnded { turn, outcome: outcome.wire(), answer, problem, cutoff, exit_code, failed_call, files_changed }
}

pub(super) fn problem(Problem { message, hint }: Problem) -> v1::Problem {
    v1::Problem { message, hint }
}

pub(super) fn plan(steps: Vec<PlanStep>) -> Vec<v1::PlanStep> {
    steps.into_iter().map(|step| v1::PlanStep { text: step.text, status: step.status.wire() }).collect()
}

pub fn usage(Usage { input, cache_read, cache_write, output }: Usage) -> v1::Usage {
    v1::Usage { input, cache_read, cache_write, output }
}
