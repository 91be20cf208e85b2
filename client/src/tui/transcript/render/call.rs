//! A tool call as a card: one row for what and how it went, and a little of its output or diff.

use anstream::adapter::strip_str;
use grinta_proto::v1::{Answer, CallFinished, CallKind, CallRequested, CallStatus};
use ratatui::text::Span;

use super::changes;
use crate::tui::rows::{Break, Row, beside, clip, clock, diff, faint, fold, hang, lines, span, spinner, theme, wrap};
use crate::tui::transcript::history::Call;
use crate::tui::transcript::live::Live;
use crate::{describe, text};

/// How many rows of output a folded card shows.
pub(super) const OUTPUT_ROWS: usize = 5;

/// How many it shows of a command that the user typed, and so wants to read.
const USERS_OUTPUT_ROWS: usize = 40;

/// How many rows of a diff a folded card shows.
const DIFF_ROWS: usize = 16;

/// Returns whether the call only looks something up, so that its output is of interest to the model alone.
pub fn is_lookup(request: &CallRequested) -> bool {
    matches!(request.kind(), CallKind::Read | CallKind::Search)
}

/// All that is known of one call, ready to be laid out.
pub struct Card<'a> {
    pub request: &'a CallRequested,
    pub call: Call<'a>,
    pub live: &'a Live,
    /// Whether the whole title, output and diff are shown.
    pub expanded: bool,
}

/// How a call stands: the symbol before its title, and the facts after it.
struct Status {
    symbol: Span<'static>,
    facts: Row,
}

impl Card<'_> {
    pub fn rows(&self, width: usize, now_ms: i64) -> Vec<Row> {
        // A plan and a question have blocks of their own.
        if self.request.kind() == CallKind::Dialogue && !self.went_wrong() {
            return Vec::new();
        }
        let status = match self.call.result {
            Some(result) => self.finished_status(result),
            None => self.open_status(now_ms),
        };
        let mut rows = self.heading(status.facts, width.saturating_sub(2));
        rows.extend(beside(faint("│ "), self.body(width.saturating_sub(4))));
        if let Some(files) = self.call.result.and_then(|result| result.changes.as_ref()) {
            rows.extend(hang(span("± ", theme::ACCENT), changes::files(files, width.saturating_sub(4), self.expanded)));
        }
        hang(status.symbol, rows)
    }

    fn went_wrong(&self) -> bool {
        self.call.result.is_some_and(|result| result.status() != CallStatus::Ok)
    }

    fn heading(&self, facts: Row, width: usize) -> Vec<Row> {
        let request = self.request;
        let verb = if self.call.is_users { "!" } else { describe::verb(request.kind(), request.role(), &request.tool) };
        let verb = span(&format!("{verb} "), theme::STRONG);
        let title = request.title.trim();
        // A title can be megabytes long, and an open call's card is laid out for every frame.
        let start_of_title = text::clip(title, width + 1);
        let row = Row::from(vec![verb.clone(), span(&start_of_title, theme::PLAIN)]);

        if self.expanded && (title.contains('\n') || row.width() + facts.width() > width) {
            let title = lines(title, theme::PLAIN, width.saturating_sub(verb.width()), Break::Words);
            return [hang(verb, title), vec![facts]].concat();
        }
        let mut row = clip(row, width.saturating_sub(facts.width()).max(width / 2));
        row.spans.extend(facts.spans);
        vec![row]
    }

    /// Lays out what stands under the heading: a diff, the reason for a denial, or output.
    fn body(&self, width: usize) -> Vec<Row> {
        if let Some(patch) = self.call.result.and_then(|result| result.diff.as_ref()) {
            let rows = diff::render(patch, width);
            return if self.expanded { rows } else { fold(rows, DIFF_ROWS, " (Ctrl+O)") };
        }
        if is_lookup(self.request) && !self.went_wrong() && !self.expanded {
            return Vec::new();
        }
        if let Some(denial) = self.call.answer.filter(|answer| answer.answer() == Answer::Deny) {
            return lines(&denial.message, theme::FAINT, width, Break::Words);
        }
        let most = if self.call.is_users { USERS_OUTPUT_ROWS } else { OUTPUT_ROWS };
        let Some(result) = self.call.result else {
            let streamed = self.live.output.get(&self.request.action).map_or("", String::as_str);
            return output(streamed.lines(), width, most, self.expanded);
        };

        // The heading says how the call ended, so the words that tell the model so are left out.
        let is_interrupted = result.status() == CallStatus::Interrupted;
        let partial = result.partial_output.as_ref().filter(|_| is_interrupted);
        if is_interrupted && self.call.is_users && partial.is_none() {
            return Vec::new();
        }
        let lines = partial.unwrap_or(&result.output).lines();
        output(lines.filter(|line| Some(*line) != result.exit_line.as_deref()), width, most, self.expanded)
    }

    fn open_status(&self, now_ms: i64) -> Status {
        match self.call.started_ms {
            Some(since_ms) => {
                let progress = self.live.progress.get(&Some(self.request.action));
                let progress = progress.map(|text| format!(" · {text}")).unwrap_or_default();
                let facts = faint(&format!(" · {}{progress}", clock(now_ms - since_ms)));
                Status { symbol: spinner(now_ms), facts: facts.into() }
            }
            None if self.call.asked && self.call.answer.is_none() => {
                let facts = span(" · needs approval", theme::ATTENTION);
                Status { symbol: span("? ", theme::ATTENTION.bold()), facts: facts.into() }
            }
            None => Status { symbol: faint("○ "), facts: Row::default() },
        }
    }

    fn finished_status(&self, result: &CallFinished) -> Status {
        let denied = self.call.answer.is_some_and(|answer| answer.answer() == Answer::Deny);
        let (symbol, style, ending) = match (result.status(), result.exit_code) {
            (CallStatus::Ok | CallStatus::Failed, Some(code)) if code != 0 => {
                ("✗ ", theme::BAD, format!("exit {code}"))
            }
            (CallStatus::Ok | CallStatus::Unspecified, _) => ("✓ ", theme::GOOD, String::new()),
            (CallStatus::Failed, _) => ("✗ ", theme::BAD, "failed".into()),
            (CallStatus::TimedOut, _) => ("✗ ", theme::BAD, "timed out".into()),
            (CallStatus::Refused, _) => ("✗ ", theme::BAD, if denied { "denied" } else { "refused" }.into()),
            (CallStatus::Interrupted, _) => ("! ", theme::ATTENTION, "interrupted, outcome unknown".into()),
            (CallStatus::NotStarted, _) => ("○ ", theme::FAINT, "never started".into()),
        };

        let mut facts = Row::default();
        if let Some((added, removed)) = result.diff.as_deref().map(diff::count) {
            facts.spans.extend(diff::tally(added, removed));
        }
        if !ending.is_empty() {
            facts.spans.extend([faint(" · "), span(&ending, style)]);
        }
        if self.call.answer.is_some() && !denied {
            facts.push_span(faint(" · approved"));
        }
        if self.call.started_ms.is_some() && result.status() != CallStatus::Interrupted {
            facts.push_span(faint(&format!(" · {}", text::duration(result.duration_ms))));
        }
        Status { symbol: span(symbol, style), facts }
    }
}

/// Lays out a call's output. Folded, it keeps the last `most` lines, since that is where errors and totals are.
pub(super) fn output<'a>(text: impl Iterator<Item = &'a str>, width: usize, most: usize, expanded: bool) -> Vec<Row> {
    let shown = |line: &str| {
        // A progress bar redraws its line after a carriage return, and some programs insist on colour.
        let latest = line.trim_end().rsplit('\r').next().unwrap_or_default();
        faint(&strip_str(latest).to_string()).into()
    };
    let mut text: Vec<_> = text.skip_while(|line| line.trim().is_empty()).collect();
    while text.pop_if(|line| line.trim().is_empty()).is_some() {}

    let total = text.len();
    let hidden = if expanded || total <= most + 1 { 0 } else { total - most };
    let rows = text.into_iter().skip(hidden).flat_map(|line| {
        let rows = wrap(shown(line), width, Break::Words);
        if expanded || total == 1 && rows.len() <= most { rows } else { vec![clip(shown(line), width)] }
    });
    let skipped = (hidden > 0).then(|| faint(&format!("… {hidden} earlier lines (Ctrl+O)")).into());
    skipped.into_iter().chain(rows).collect()
}
