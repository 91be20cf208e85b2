//! One event as rows of the transcript. Most events have none.

use grinta_proto::v1::event::Kind;
use grinta_proto::v1::{PlanStep, Rewound, StepStatus, TurnEnded, TurnOutcome};
use ratatui::text::Span;

use super::{call, fold, problem, recovery};
use crate::describe;
use crate::text::{count, word};
use crate::tui::text::highlight::Highlights;
use crate::tui::text::{Break, Row, clip, faint, hang, lines, markdown, marked, span, theme};
use crate::tui::transcript::history::History;
use crate::tui::transcript::live::Live;

/// A longer message of the user's is folded.
const MESSAGE_ROWS: usize = 12;
/// How far back a block looks for a neighbour to sit close to.
const NEIGHBOUR_EVENTS: usize = 32;

pub struct Block<'a> {
    pub history: &'a History,
    pub live: &'a Live,
    pub width: usize,
    pub now_ms: i64,
    pub expanded: bool,
}

/// Blocks of one family follow each other without a blank row.
#[derive(PartialEq)]
enum Family {
    Lookup,
    Recovery,
    Other,
}

impl Block<'_> {
    pub fn rows(&self, seq: u64, highlights: &mut Highlights) -> Vec<Row> {
        let mut rows = match self.history.kind(seq) {
            Some(Kind::ModelReplied(reply)) => self.reply(&reply.reasoning, &reply.text, highlights),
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
        let remark = |text: &str| marked(faint("· "), text, theme::FAINT, self.width);
        let warning = |text: &str| marked(span("! ", theme::ATTENTION.bold()), text, theme::PLAIN, self.width);
        match kind {
            Kind::MessageDelivered(delivered) => {
                let text = self.history.message(delivered.id).unwrap_or_default();
                let rows = lines(text, theme::STRONG, self.width.saturating_sub(2), Break::Words);
                hang(span("› ", theme::KEY), if self.expanded { rows } else { fold(rows, MESSAGE_ROWS, "") })
            }
            Kind::CallRequested(request) => call::card(self, request),
            Kind::PlanUpdated(update) => plan(&update.steps, self.width),
            Kind::QuestionAsked(asked) => {
                marked(span("? ", theme::ATTENTION.bold()), &asked.question, theme::STRONG, self.width)
            }
            Kind::TurnEnded(end) => self.ending(end),
            Kind::ErrorRecorded(error) => problem(&error.message, error.hint.as_deref(), self.width),
            // One that is not sent again ends the turn, which tells of it.
            Kind::ModelFailed(failure) if failure.retry_at_ms.is_some() => warning(&failure.message),
            Kind::CheckpointFailed(failure) => warning(&format!("No checkpoint was taken: {}", failure.message)),
            Kind::Notice(notice) if !notice.to_model => warning(&notice.text),
            Kind::Notice(notice) if self.expanded => remark(&format!("Told the model: {}", notice.text)),
            Kind::SettingsChanged(now) => {
                remark(&format!("Now {}, {} mode, {} autonomy", now.model, word(now.mode()), word(now.autonomy())))
            }
            Kind::Compacted(compacted) if self.expanded => remark(&format!("Summarized:\n{}", compacted.summary)),
            Kind::Compacted(_) => remark("Summarized older steps to free context"),
            Kind::JobStarted(job) => {
                vec![clip(faint(&format!("· Left running as job {}: {}", job.job, job.command)).into(), self.width)]
            }
            Kind::JobEnded(job) => {
                let exit = job.exit_code.map(|code| format!(" with exit code {code}")).unwrap_or_default();
                remark(&format!("Job {} ended{exit}", job.job))
            }
            Kind::CheckpointTaken(taken) if self.expanded => remark(&format!(
                "Checkpoint {}, {}: {} changed",
                taken.number,
                taken.label,
                count(taken.changed, "file")
            )),
            Kind::Rewound(rewound) => marked(span("↶ ", theme::KEY), &rewind(rewound), theme::STRONG, self.width),
            _ => recovery::story(kind, self.width, self.expanded),
        }
    }

    fn reply(&self, reasoning: &str, text: &str, highlights: &mut Highlights) -> Vec<Row> {
        let (width, style) = (self.width.saturating_sub(2), theme::FAINT.italic());
        let mut rows = match reasoning.trim().lines().next_back() {
            _ if self.expanded => lines(reasoning.trim(), style, width, Break::Words),
            Some(latest) => vec![clip(span(latest, style).into(), width)],
            None => Vec::new(),
        };
        let answer = markdown::render(text, width, highlights);
        rows.extend((!rows.is_empty() && !answer.is_empty()).then(Row::default));
        rows.extend(answer);
        hang(Span::raw("  "), rows)
    }

    fn ending(&self, end: &TurnEnded) -> Vec<Row> {
        let ended = |text| marked(span("■ ", theme::ATTENTION), text, theme::PLAIN, self.width);
        match (end.outcome(), &end.problem) {
            (_, Some(cause)) => problem(&cause.message, cause.hint.as_deref(), self.width),
            (TurnOutcome::Interrupted, None) => ended("Interrupted"),
            (TurnOutcome::Stopped | TurnOutcome::Limited | TurnOutcome::Failed, None) => ended("Stopped"),
            (TurnOutcome::Finished | TurnOutcome::Unspecified, None) => Vec::new(),
        }
    }

    fn continues(&self, seq: u64) -> bool {
        let mut earlier = (self.history.first()..seq).rev().take(NEIGHBOUR_EVENTS);
        let own = self.family(seq).filter(|own| *own != Family::Other);
        own.is_some() && own == earlier.find_map(|seq| self.family(seq))
    }

    /// `None` for an event that comes between neighbours without parting them.
    fn family(&self, seq: u64) -> Option<Family> {
        match self.history.kind(seq)? {
            Kind::CallRequested(call) if call::is_lookup(&call.tool) && !self.expanded => Some(Family::Lookup),
            Kind::CallRequested(_) => Some(Family::Other),
            Kind::ModelReplied(reply) => (reply.text.len() + reply.reasoning.len() > 0).then_some(Family::Other),
            kind if !recovery::story(kind, self.width, false).is_empty() => Some(Family::Recovery),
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
        StepStatus::Completed => marked(span("  ✓ ", theme::GOOD), &step.text, theme::FAINT, width),
        StepStatus::InProgress => marked(span("  › ", theme::KEY), &step.text, theme::STRONG, width),
        StepStatus::Pending | StepStatus::Unspecified => marked(faint("  ○ "), &step.text, theme::PLAIN, width),
    };
    let heading = vec![span("≡ ", theme::ACCENT), span("Plan", theme::STRONG)].into();
    std::iter::once(heading).chain(steps.iter().flat_map(step)).collect()
}
