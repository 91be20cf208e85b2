//! A tool call as a card: one row for what and how it went, and a little of its output or diff.

use anstream::adapter::strip_str;
use grinta_proto::v1::{Answer, CallFinished, CallRequested, CallStatus};
use ratatui::text::Span;

use super::activity::{clock, spinner};
use super::block::Block;
use super::fold;
use crate::text::duration;
use crate::tui::text::{Break, Row, beside, clip, diff, faint, hang, lines, span, theme, wrap};
use crate::tui::transcript::history::Call;

/// What a folded card shows.
const OUTPUT_ROWS: usize = 5;
const DIFF_ROWS: usize = 16;

/// A tool whose output, when all goes well, is only of interest to the model.
pub fn is_lookup(tool: &str) -> bool {
    matches!(tool, "read_file" | "grep" | "glob")
}

pub fn verb(tool: &str) -> &str {
    match tool {
        "shell" => "Run",
        "read_file" => "Read",
        "write_file" => "Write",
        "edit_file" => "Edit",
        "grep" => "Search",
        "glob" => "Find",
        other => other,
    }
}

pub fn card(block: &Block, request: &CallRequested) -> Vec<Row> {
    let call = block.history.call(request.action);
    let went_well = call.result.is_none_or(|result| result.status() == CallStatus::Ok);
    // These two have blocks of their own.
    if went_well && matches!(request.tool.as_str(), "plan" | "ask_user") {
        return Vec::new();
    }
    let (mark, facts) = match call.result {
        Some(result) => finished(result, &call),
        None => open(&call, block.live.progress.get(&Some(request.action)), block.now_ms),
    };
    let width = block.width.saturating_sub(2);
    let mut rows = heading(request, facts, width, block.expanded);

    let width = width.saturating_sub(2);
    let live = block.live.output.get(&request.action).map_or("", String::as_str);
    let body = match call.result {
        Some(CallFinished { diff: Some(patch), .. }) if block.expanded => diff::render(patch, width),
        Some(CallFinished { diff: Some(patch), .. }) => fold(diff::render(patch, width), DIFF_ROWS, " (Ctrl+O)"),
        _ if went_well && is_lookup(&request.tool) && !block.expanded => Vec::new(),
        _ if let Some(denial) = call.answer.filter(|answer| answer.answer() == Answer::Deny) => {
            lines(&denial.message, theme::FAINT, width, Break::Words)
        }
        Some(result) => {
            // The heading says how it ended, which the model reads before and after the output.
            let partial = result.output.split_once("Output so far:\n").map(|(_, partial)| partial);
            let text = partial.filter(|_| result.status() == CallStatus::Interrupted).unwrap_or(&result.output);
            let told = result.exit_code.map(|code| format!("[exit code {code}]"));
            output(text.lines().filter(|line| Some(*line) != told.as_deref()), width, block.expanded)
        }
        None => output(live.lines(), width, block.expanded),
    };
    rows.extend(beside(faint("│ "), body));
    hang(mark, rows)
}

fn heading(request: &CallRequested, facts: Row, width: usize, expanded: bool) -> Vec<Row> {
    let name = span(&format!("{} ", verb(&request.tool)), theme::STRONG);
    let title = request.title.trim();
    let mut row = Row::from(vec![name.clone(), span(title, theme::PLAIN)]);
    if expanded && (title.contains('\n') || row.width() + facts.width() > width) {
        let title = lines(title, theme::PLAIN, width.saturating_sub(name.width()), Break::Words);
        return [hang(name, title), vec![facts]].concat();
    }
    row = clip(row, width.saturating_sub(facts.width()).max(width / 2));
    row.spans.extend(facts.spans);
    vec![row]
}

fn open(call: &Call, progress: Option<&String>, now_ms: i64) -> (Span<'static>, Row) {
    match call.started_ms {
        Some(since_ms) => {
            let progress = progress.map(|text| format!(" · {text}")).unwrap_or_default();
            (spinner(now_ms), faint(&format!(" · {}{progress}", clock(now_ms - since_ms))).into())
        }
        None if call.asked && call.answer.is_none() => {
            (span("? ", theme::ATTENTION.bold()), span(" · needs approval", theme::ATTENTION).into())
        }
        None => (faint("○ "), Row::default()),
    }
}

fn finished(result: &CallFinished, call: &Call) -> (Span<'static>, Row) {
    let denied = call.answer.is_some_and(|answer| answer.answer() == Answer::Deny);
    let (mark, style, verdict) = match (result.status(), result.exit_code) {
        (CallStatus::Ok | CallStatus::Failed, Some(code)) if code != 0 => ("✗ ", theme::BAD, format!("exit {code}")),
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
    if !verdict.is_empty() {
        facts.spans.extend([faint(" · "), span(&verdict, style)]);
    }
    if call.answer.is_some() && !denied {
        facts.push_span(faint(" · approved"));
    }
    if call.started_ms.is_some() && result.status() != CallStatus::Interrupted {
        facts.push_span(faint(&format!(" · {}", duration(result.duration_ms))));
    }
    (span(mark, style), facts)
}

/// Folded, it is the end of the output, since that is where errors and totals are.
fn output<'a>(text: impl Iterator<Item = &'a str>, width: usize, expanded: bool) -> Vec<Row> {
    let shown = |line: &str| {
        // A progress bar redraws its line after a carriage return, and some programs insist on colour.
        let latest = line.trim_end().rsplit('\r').next().unwrap_or_default();
        faint(&strip_str(latest).to_string()).into()
    };
    let mut text: Vec<_> = text.skip_while(|line| line.trim().is_empty()).collect();
    while text.pop_if(|line| line.trim().is_empty()).is_some() {}
    let total = text.len();
    let hidden = if expanded || total <= OUTPUT_ROWS + 1 { 0 } else { total - OUTPUT_ROWS };
    let rows = text.into_iter().skip(hidden).flat_map(|line| {
        let rows = wrap(shown(line), width, Break::Words);
        if expanded || total == 1 && rows.len() <= OUTPUT_ROWS { rows } else { vec![clip(shown(line), width)] }
    });
    let skipped = (hidden > 0).then(|| faint(&format!("… {hidden} earlier lines (Ctrl+O)")).into());
    skipped.into_iter().chain(rows).collect()
}
