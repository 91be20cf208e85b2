//! A session's events, told in lines of plain text.

use std::collections::HashMap;

use clap::builder::styling::Style;
use grinta_proto::v1::event::Kind;
use grinta_proto::v1::{Answer, CallFinished, CallStatus, Event, PersistenceHealth, Runner, StepStatus};

use crate::output::{BAD, BOLD, DIM, GOOD, NOTABLE, PLAIN};
use crate::{text, verdict};

/// A call's title is cut here. `--json` has all of it.
const TITLE_CELLS: usize = 160;

/// How much of the end of a call's output is told, and of each line of that.
const OUTPUT_LINES: usize = 6;
const OUTPUT_CELLS: usize = 200;

/// The words for one event. They may span lines, and are not yet escaped.
pub struct Passage {
    pub style: Style,
    pub words: String,
    /// It is bookkeeping, or something that a follower of the turn says in its own way.
    pub aside: bool,
}

/// Remembers the open calls, since their later events name them only by number.
#[derive(Default)]
pub struct Story {
    calls: HashMap<u64, String>,
}

impl Story {
    /// An open call, as it is told.
    pub fn call(&self, action: u64) -> String {
        self.calls.get(&action).cloned().unwrap_or_else(|| format!("call {action}"))
    }

    /// `None` for live deltas, and for kinds that this version does not know.
    pub fn tell(&mut self, event: &Event) -> Option<Passage> {
        let said = |style, words: String| Passage { style, words, aside: false };
        let aside = |style, words: String| Passage { style, words, aside: true };
        Some(match event.kind.as_ref()? {
            Kind::SessionCreated(made) => {
                aside(DIM, format!("session {} created in {}", made.id, text::path(&made.workspace)))
            }
            Kind::StateChanged(change) => {
                let reason = change.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
                aside(DIM, format!("state: {}{reason}", text::word(change.state())))
            }
            Kind::SettingsChanged(now) => {
                let (mode, autonomy) = (text::word(now.mode()), text::word(now.autonomy()));
                said(DIM, format!("now on {}, in {mode} mode, with {autonomy} autonomy", now.model))
            }
            Kind::ErrorRecorded(error) => {
                let hint = error.hint.as_ref().map(|hint| format!("\nhint: {hint}")).unwrap_or_default();
                said(BAD, format!("error: {}{hint}", error.message))
            }
            Kind::Notice(notice) if notice.to_model => aside(DIM, format!("told the model: {}", notice.text)),
            Kind::Notice(notice) => said(NOTABLE, notice.text.clone()),

            Kind::MessageQueued(message) => aside(BOLD, format!("> {}", message.text.trim_end())),
            Kind::MessageDelivered(message) => aside(DIM, format!("message {} delivered", message.id)),
            Kind::TurnStarted(start) => aside(DIM, format!("turn {} started", start.turn)),
            Kind::Ending(ending) => aside(DIM, format!("ending as {}", text::word(ending.outcome()))),
            Kind::TurnEnded(end) => {
                let problem = end.problem.as_ref().map(|problem| format!(": {}", problem.message)).unwrap_or_default();
                aside(BOLD, format!("turn {} {}{problem}", end.turn, text::word(end.outcome())))
            }

            Kind::ModelReplied(reply) if reply.text.trim().is_empty() => {
                aside(DIM, format!("the model made {}", text::count(reply.calls.len(), "call")))
            }
            Kind::ModelReplied(reply) => aside(PLAIN, reply.text.trim().to_owned()),
            Kind::ModelFailed(failure) => match failure.retry_at_ms {
                Some(at) => {
                    let wait = text::duration(u64::try_from(at - event.time_ms).unwrap_or_default());
                    said(NOTABLE, format!("! {}; trying again in {wait}", failure.message))
                }
                None => aside(BAD, format!("! {}", failure.message)),
            },
            Kind::PlanUpdated(plan) => {
                let steps = plan.steps.iter().map(|step| format!("\n  {} {}", checkbox(step.status()), step.text));
                said(DIM, format!("plan:{}", steps.collect::<String>()))
            }
            Kind::QuestionAsked(asked) => aside(NOTABLE, format!("? {}", asked.question)),
            Kind::Compacted(_) => said(DIM, "older steps were summarized, to free room in the context".to_owned()),
            Kind::AgentStarted(agent) => aside(DIM, format!("the agent's own session is {}", agent.agent_session)),

            Kind::CallRequested(call) => {
                let title = format!("{} {}", call.tool, text::clip(&text::one_line(&call.title), TITLE_CELLS));
                self.calls.insert(call.action, title.trim_end().to_owned());
                aside(DIM, format!("call {}: {title}", call.action))
            }
            Kind::ApprovalRequested(asked) => aside(NOTABLE, format!("? approve {}", verdict::request(asked))),
            Kind::ApprovalAnswered(answered) => {
                let answer = match answered.answer() {
                    Answer::Deny => "denied",
                    Answer::Session => "approved for this session",
                    Answer::Once | Answer::Unspecified => "approved",
                };
                said(DIM, format!("{answer}: {}", self.call(answered.action)))
            }
            Kind::CallStarted(call) => aside(DIM, format!("call {} started", call.action)),
            Kind::CallFinished(result) => {
                let (style, words) = outcome(&self.call(result.action), result);
                self.calls.remove(&result.action);
                said(style, words)
            }
            Kind::LateResult(late) => aside(DIM, format!("call {} returned too late to count", late.action)),
            Kind::JobStarted(job) => said(DIM, format!("job {} goes on in the background", job.job)),
            Kind::JobEnded(job) => {
                let code = job.exit_code.map(|code| format!(" with exit code {code}")).unwrap_or_default();
                aside(DIM, format!("job {} ended{code}", job.job))
            }

            Kind::CheckpointTaken(taken) => aside(DIM, format!("checkpoint {}: {}", taken.number, taken.label)),
            Kind::CheckpointFailed(failed) => said(NOTABLE, format!("! no checkpoint was taken: {}", failed.message)),
            Kind::Rewound(rewind) => said(
                NOTABLE,
                format!("rewound {} to checkpoint {}", rewound(rewind.files, rewind.conversation), rewind.checkpoint),
            ),

            Kind::RunnerLost(loss) => {
                let what = match (loss.detail.as_str(), loss.runner()) {
                    ("", Runner::Keeper) => "a keeper died",
                    ("", Runner::Agent) => "the agent died",
                    ("", Runner::Daemon | Runner::Unspecified) => "the daemon died",
                    (detail, _) => detail,
                };
                let cost = loss.attempt.map(|attempt| format!(", which cut attempt {attempt} short"));
                said(NOTABLE, format!("! {what}{}", cost.unwrap_or_default()))
            }
            Kind::ProofObtained(proof) if proof.stopped.is_empty() => {
                aside(DIM, "proved that no process is left".to_owned())
            }
            Kind::ProofObtained(proof) => {
                let (count, names) = (text::count(proof.stopped.len(), "process"), verdict::processes(&proof.stopped));
                said(PLAIN, format!("stopped {count}, and proved that none is left\n{}", names.join("\n")))
            }
            Kind::ProofRefused(refused) => aside(BAD, format!("! no proof: {}", verdict::refusal(refused))),
            Kind::ProofOverridden(_) => said(NOTABLE, "! a user chose to go on without proof".to_owned()),
            Kind::Resumed(again) => {
                said(GOOD, format!("going on: attempt {} of {}", again.attempt, again.max_attempts))
            }
            Kind::Suspended(how) if how.handover => {
                said(NOTABLE, "the daemon is restarting; commands keep running".to_owned())
            }
            Kind::Suspended(_) => {
                said(NOTABLE, "the daemon is shutting down; the turn goes on at its next start".to_owned())
            }

            Kind::PersistenceChanged(change) if change.health() == PersistenceHealth::Ok => {
                said(GOOD, "the disk takes writes again, and the journal is whole".to_owned())
            }
            Kind::PersistenceChanged(change) => {
                let health = text::word(change.health());
                said(BAD, format!("! the disk refuses writes (persistence {health}); changes wait until it has room"))
            }
            Kind::TextDelta(_) | Kind::ReasoningDelta(_) | Kind::OutputDelta(_) | Kind::Progress(_) => return None,
        })
    }
}

/// What a rewind put back.
pub fn rewound(files: bool, conversation: bool) -> &'static str {
    match (files, conversation) {
        (true, false) => "the files",
        (false, true) => "the conversation",
        (true, true) | (false, false) => "the files and the conversation",
    }
}

pub fn checkbox(status: StepStatus) -> &'static str {
    match status {
        StepStatus::Completed => "[x]",
        StepStatus::InProgress => "[>]",
        StepStatus::Pending | StepStatus::Unspecified => "[ ]",
    }
}

fn outcome(call: &str, result: &CallFinished) -> (Style, String) {
    let took = text::duration(result.duration_ms);
    let failure = match (result.status(), result.exit_code) {
        (CallStatus::Ok, None | Some(0)) => return (DIM, format!("✓ {call} ({took})")),
        (CallStatus::Interrupted, _) => return (NOTABLE, format!("✗ {call} (interrupted, outcome unknown)")),
        (CallStatus::NotStarted, _) => return (DIM, format!("✗ {call} (never started)")),
        (CallStatus::Refused, _) => "refused".to_owned(),
        (CallStatus::TimedOut, _) => format!("timed out after {took}"),
        (CallStatus::Ok | CallStatus::Failed | CallStatus::Unspecified, Some(code)) => format!("exit {code}, {took}"),
        (CallStatus::Failed | CallStatus::Unspecified, None) => "failed".to_owned(),
    };
    let mut lines: Vec<&str> = result.output.lines().rev().filter(|line| !line.is_empty()).take(OUTPUT_LINES).collect();
    lines.reverse();
    let tail: String = lines.iter().map(|line| format!("\n    {}", text::clip(line, OUTPUT_CELLS))).collect();
    (PLAIN, format!("✗ {call} ({failure}){tail}"))
}
