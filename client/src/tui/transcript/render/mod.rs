//! One event as rows of the transcript. Most events have none.

mod call;
mod changes;
mod recovery;

use grinta_proto::v1::event::Kind;
use grinta_proto::v1::{
    CheckFinished, CheckVerdict, CheckpointTaken, PlanStep, Rewound, StepStatus, TurnEnded, TurnOutcome,
};
use ratatui::text::Span;

use self::call::Card;
use super::history::History;
use super::live::Live;
use crate::text::{count, word};
use crate::tui::rows::highlight::Highlights;
use crate::tui::rows::{
    Break, Row, clip, faint, fold, hang, lines, markdown, prefixed, problem, remark, span, theme, warning,
};
use crate::{describe, pictures};

/// How many rows of a user's message are shown while it is folded.
const MESSAGE_ROWS: usize = 12;
/// How many events back a block looks for a neighbour of its own family.
const NEIGHBOUR_EVENTS: usize = 32;

/// The topic of the notice that confirms a new name, which is no warning.
const RENAMING_TOPIC: &str = "name";
/// The topic of the notice whose first line may list the instructions that were loaded. Its other lines are warnings.
const INSTRUCTIONS_TOPIC: &str = "instructions";

/// Lays out the block of one event.
pub struct Renderer<'a> {
    pub history: &'a History,
    pub live: &'a Live,
    /// The notices that stand at the session's first event.
    pub opening: &'a [String],
    pub width: usize,
    pub now_ms: i64,
    /// Whether the block is unfolded.
    pub expanded: bool,
}

/// A sort of block. Lookups follow each other without a blank row, and so do the steps of a recovery.
#[derive(PartialEq)]
enum Family {
    Lookup,
    Recovery,
    Other,
}

impl Renderer<'_> {
    /// Returns the rows of the event at `seq`, or of the streamed reply if `seq` is the end of the history.
    pub fn rows(&self, seq: u64, highlights: &mut Highlights) -> Vec<Row> {
        let mut rows = match self.history.kind(seq) {
            Some(Kind::ModelReplied(reply)) => self.reply(&reply.reasoning, &reply.text, highlights),
            Some(Kind::ReplyInterrupted(reply)) => {
                let mut rows = self.reply("", &reply.text, highlights);
                rows.push(span("  … cut off here", theme::ATTENTION).into());
                rows
            }
            Some(kind) => self.event(kind),
            None if seq == self.history.end() => self.reply(&self.live.reasoning, &self.live.text, highlights),
            None => Vec::new(),
        };
        if !rows.is_empty() && !self.continues(seq) {
            rows.insert(0, Row::default());
        }
        rows
    }

    fn event(&self, kind: &Kind) -> Vec<Row> {
        let remark = |text: &str| remark(text, self.width);
        let warning = |text: &str| warning(text, self.width);
        match kind {
            Kind::SessionCreated(_) => self.opening.iter().flat_map(|notice| remark(notice)).collect(),
            Kind::MessageDelivered(delivered) => {
                let text = self.history.message(delivered.id).unwrap_or_default();
                let rows = lines(text, theme::STRONG, self.width.saturating_sub(2), Break::Words);
                let mut rows =
                    hang(span("› ", theme::KEY), if self.expanded { rows } else { fold(rows, MESSAGE_ROWS, "") });
                for picture in self.history.pictures(delivered.id) {
                    rows.extend(prefixed(faint("  + "), &pictures::describe(picture), theme::FAINT, self.width));
                }
                rows
            }
            Kind::CallRequested(request) => {
                let call = self.history.call(request.action);
                let card = Card { request, call, live: self.live, expanded: self.expanded };
                card.rows(self.width, self.now_ms)
            }
            Kind::PlanUpdated(update) => plan(&update.steps, self.width),
            Kind::QuestionAsked(asked) => {
                prefixed(span("? ", theme::ATTENTION.bold()), &asked.question, theme::STRONG, self.width)
            }
            Kind::CheckStarted(started) if self.expanded => {
                remark(&format!("Began the {}", describe::check::started(started)))
            }
            Kind::CheckFinished(run) => {
                let warnings = describe::check::warnings(run);
                self.check(run).into_iter().chain(warnings.iter().flat_map(|text| warning(text))).collect()
            }
            Kind::TurnEnded(end) => self.ending(end),
            Kind::ErrorRecorded(error) => problem(&error.message, error.hint.as_deref(), self.width),
            // A failure that is not retried ends the turn, and is shown with that.
            Kind::ModelFailed(failure) if describe::is_failure_news(failure) => warning(&failure.message),
            Kind::CheckpointFailed(failure) => warning(&format!("No checkpoint was taken: {}", failure.message)),
            Kind::Notice(notice) if describe::is_bookkeeping(notice) => Vec::new(),
            Kind::Notice(notice) if notice.topic == RENAMING_TOPIC => remark(&notice.text),
            Kind::Notice(notice) if notice.topic == INSTRUCTIONS_TOPIC && notice.text.starts_with("loaded ") => {
                let mut lines = notice.text.lines();
                remark(lines.next().unwrap_or_default()).into_iter().chain(lines.flat_map(warning)).collect()
            }
            Kind::Notice(notice) if !notice.to_model => warning(&notice.text),
            Kind::Notice(notice) if self.expanded => remark(&format!("Told the model: {}", notice.text)),
            Kind::SettingsChanged(settings) => remark(&format!(
                "Now {}, {} mode, {} autonomy",
                settings.model,
                word(settings.mode()),
                word(settings.autonomy())
            )),
            Kind::Compacted(compacted) if self.expanded => remark(&format!("Summarized:\n{}", compacted.summary)),
            Kind::Compacted(_) => remark("Summarized older steps to free context"),
            Kind::JobStarted(job) => {
                vec![clip(faint(&format!("· Left running as job {}: {}", job.job, job.command)).into(), self.width)]
            }
            Kind::JobEnded(job) => {
                let exit = job.exit_code.map(|code| format!(" with exit code {code}")).unwrap_or_default();
                remark(&format!("Job {} ended{exit}", job.job))
            }
            Kind::Cleared(_) => {
                let heading = "New conversation. The one before is above, and the model no longer knows of it.";
                prefixed(span("◇ ", theme::KEY), heading, theme::FAINT, self.width)
            }
            Kind::CheckpointTaken(CheckpointTaken { turn_changes: Some(files), .. }) => {
                changes::of_turn(files, self.width, self.expanded)
            }
            Kind::CheckpointTaken(taken) if self.expanded => remark(&format!(
                "Checkpoint {}, {}: {} changed",
                taken.number,
                taken.label,
                count(taken.changed, "file")
            )),
            Kind::Rewound(rewound) => prefixed(span("↶ ", theme::KEY), &rewind(rewound), theme::STRONG, self.width),
            _ => recovery::rows(kind, self.width, self.expanded),
        }
    }

    /// Lays out a run of the check. Folded, only a failure has its output.
    fn check(&self, run: &CheckFinished) -> Vec<Row> {
        let has_passed = run.verdict() == CheckVerdict::Passed;
        let symbol = if has_passed { span("✓ ", theme::GOOD) } else { span("✗ ", theme::BAD) };
        let mut rows = prefixed(symbol, &format!("The {}", describe::check::finished(run)), theme::STRONG, self.width);
        if self.expanded || !has_passed {
            rows.extend(hang(
                Span::raw("  "),
                call::output(run.output.lines(), self.width.saturating_sub(2), call::OUTPUT_ROWS, self.expanded),
            ));
        }
        rows
    }

    /// Lays out a reply. Folded, only the last line of its reasoning is shown.
    fn reply(&self, reasoning: &str, text: &str, highlights: &mut Highlights) -> Vec<Row> {
        let width = self.width.saturating_sub(2);
        let style = theme::FAINT.italic();
        let mut rows = match reasoning.trim().lines().next_back() {
            _ if self.expanded => lines(reasoning.trim(), style, width, Break::Words),
            Some(latest) => vec![clip(span(latest, style).into(), width)],
            None => Vec::new(),
        };
        let answer = markdown::render(text, width, highlights);
        if !rows.is_empty() && !answer.is_empty() {
            rows.push(Row::default());
        }
        rows.extend(answer);
        hang(Span::raw("  "), rows)
    }

    /// Says why a turn ended, unless it finished and gave no reason for doubt.
    fn ending(&self, end: &TurnEnded) -> Vec<Row> {
        let ended = |text: &str| prefixed(span("■ ", theme::ATTENTION), text, theme::PLAIN, self.width);
        match (end.outcome(), &end.problem) {
            (_, Some(cause)) => problem(&cause.message, cause.hint.as_deref(), self.width),
            (TurnOutcome::Interrupted, None) => ended("Interrupted"),
            (TurnOutcome::Stopped | TurnOutcome::Limited | TurnOutcome::Failed, None) => ended("Stopped"),
            (TurnOutcome::Finished | TurnOutcome::Unspecified, None) => {
                describe::doubt(end).map_or(Vec::new(), |doubt| ended(&format!("Finished, but {doubt}")))
            }
        }
    }

    /// Returns whether this block follows one of its own family, and so needs no blank row before it.
    fn continues(&self, seq: u64) -> bool {
        let mut earlier = (self.history.first()..seq).rev().take(NEIGHBOUR_EVENTS);
        let own = self.family(seq).filter(|own| *own != Family::Other);
        own.is_some() && own == earlier.find_map(|seq| self.family(seq))
    }

    /// Returns the family of a block, or `None` if it has no rows and so does not part its neighbours.
    fn family(&self, seq: u64) -> Option<Family> {
        match self.history.kind(seq)? {
            Kind::CallRequested(call) if call::is_lookup(call) && !self.expanded => Some(Family::Lookup),
            Kind::CallRequested(_) => Some(Family::Other),
            Kind::ModelReplied(reply) => (reply.text.len() + reply.reasoning.len() > 0).then_some(Family::Other),
            Kind::ReplyInterrupted(_) => Some(Family::Other),
            kind if !recovery::rows(kind, self.width, false).is_empty() => Some(Family::Recovery),
            Kind::MessageDelivered(message) => self.history.message(message.id).map(|_| Family::Other),
            kind => (!self.event(kind).is_empty()).then_some(Family::Other),
        }
    }
}

fn rewind(rewound: &Rewound) -> String {
    format!("Rewound {} to checkpoint {}", describe::rewound(rewound.files, rewound.conversation), rewound.checkpoint)
}

fn plan(steps: &[PlanStep], width: usize) -> Vec<Row> {
    let step = |step: &PlanStep| match step.status() {
        StepStatus::Completed => prefixed(span("  ✓ ", theme::GOOD), &step.text, theme::FAINT, width),
        StepStatus::InProgress => prefixed(span("  › ", theme::KEY), &step.text, theme::STRONG, width),
        StepStatus::Pending | StepStatus::Unspecified => prefixed(faint("  ○ "), &step.text, theme::PLAIN, width),
    };
    let heading = vec![span("≡ ", theme::ACCENT), span("Plan", theme::STRONG)].into();
    std::iter::once(heading).chain(steps.iter().flat_map(step)).collect()
}
