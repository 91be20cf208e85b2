//! The contents of each report.

use grinta_proto::v1::{Change, ContextPart, ContextUse, CostResponse, FileDiff, HealthReport, Process};

use super::approval::Summary;
use super::{help, rewind, status};
use crate::describe;
use crate::output::for_this_daemon;
use crate::text::{bytes, count, money, path, tokens, word};
use crate::tui::message::Report;
use crate::tui::rows::{Break, Row, clip, diff, faint, lines, prefixed, problem, span, table, theme};

/// The length of a bar that stands for the whole context.
const BAR_CELLS: u64 = 40;

const ESTIMATES: &str = "The parts are estimated from their size, without MCP tools and hidden reasoning. /compact \
                         summarizes older steps, and /clear forgets them.";

pub fn rows(report: &Report, width: usize) -> Vec<Row> {
    match report {
        Report::Help(commands, custom) => help::rows(commands, custom, width),
        Report::Approval(request) => Summary::new(request, width).whole(),
        Report::Health(report) => health(report, width),
        Report::Cost(report) => cost(report, width),
        Report::Context(used) => context(used, width),
        Report::Diff { checkpoint, files, warnings, cut } if checkpoint == "start" => {
            changes("since the session began", files, warnings, *cut, width)
        }
        Report::Diff { checkpoint, files, warnings, cut } if checkpoint == "turn" => {
            changes("since the last turn began", files, warnings, *cut, width)
        }
        Report::Diff { checkpoint, files, warnings, cut } => {
            changes(&format!("since checkpoint {checkpoint}"), files, warnings, *cut, width)
        }
        Report::BaseDiff { files, cut } => changes("against the base", files, &[], *cut, width),
        Report::Rewind(plan) => rewind::consequences(plan, width),
        Report::Processes(processes) => process_tree(processes, width),
    }
}

/// Lays out names and their values in two columns.
fn facts<const N: usize>(facts: [(&str, String); N], width: usize) -> Vec<Row> {
    let line = |(name, value): (&str, String)| vec![faint(name).into(), span(&value, theme::PLAIN).into()];
    table::clipped(facts.map(line).to_vec(), width)
}

fn health(report: &HealthReport, width: usize) -> Vec<Row> {
    let warnings = report.warnings.iter().flat_map(|warning| problem(&warning.message, warning.hint.as_deref(), width));
    let mut rows: Vec<_> = warnings.collect();
    if report.ok {
        rows.extend(prefixed(span("✓ ", theme::GOOD), "All is well", theme::STRONG, width));
    }
    rows.push(Row::default());

    let daemon = report.daemon.clone().unwrap_or_default();
    let about = [
        ("Daemon", format!("version {}, pid {}", daemon.version, daemon.pid)),
        ("Memory", bytes(report.memory_bytes)),
        ("State", path(&daemon.state_dir)),
        ("Persistence", word(report.persistence_health())),
    ];
    rows.extend(facts(about, width));

    for (session, parts) in report.sessions.iter().filter_map(|entry| Some((entry.session.as_ref()?, &entry.parts))) {
        let name = span(&format!("{}  ", describe::name(session)), theme::STRONG);
        let title = faint(&format!("  {}", session.title));
        rows.extend([Row::default(), clip(vec![name, status::state(session), title].into(), width)]);
        for part in parts {
            let symbol = if part.ok { span("  ✓ ", theme::GOOD) } else { span("  ✗ ", theme::BAD) };
            rows.extend(prefixed(symbol, &format!("{}: {}", part.name, part.detail), theme::PLAIN, width));
        }
    }
    rows
}

fn cost(report: &CostResponse, width: usize) -> Vec<Row> {
    let usage = report.usage.unwrap_or_default();
    let spent = money((report.unknown_sessions == 0).then_some(report.known_cost));
    let figures = [
        ("Cost", spent),
        ("Input tokens", tokens(usage.input)),
        ("Read from cache", tokens(usage.cache_read)),
        ("Written to cache", tokens(usage.cache_write)),
        ("Output tokens", tokens(usage.output)),
    ];
    [
        facts(figures, width),
        vec![Row::default()],
        lines(&format!("Prices: {}", report.prices), theme::FAINT, width, Break::Words),
    ]
    .concat()
}

fn context(used: &ContextUse, width: usize) -> Vec<Row> {
    let counted = match (used.tokens * 100).checked_div(used.limit) {
        Some(percent) => {
            format!("{} of {} tokens ({percent}%), as last counted", tokens(used.tokens), tokens(used.limit))
        }
        None => format!("{} tokens, as last counted; the limit is unknown", tokens(used.tokens)),
    };
    let whole = used.parts.iter().map(|part| part.tokens).sum::<u64>().max(1);
    let line = |part: &ContextPart| {
        let bar = "█".repeat((part.tokens * BAR_CELLS).div_ceil(whole) as usize);
        [faint(&part.name), span(&tokens(part.tokens), theme::PLAIN), span(&bar, theme::ACCENT)].map(Row::from).to_vec()
    };
    let remark = match used.compact_at_percent {
        _ if used.parts.is_empty() => {
            "The agent keeps its own conversation, and does not say what is in it.".to_owned()
        }
        Some(percent) => format!("{ESTIMATES} At {percent}%, older steps are summarized by themselves."),
        None => ESTIMATES.to_owned(),
    };
    [
        lines(&counted, theme::STRONG, width, Break::Words),
        vec![Row::default()],
        table::clipped(used.parts.iter().map(line).collect(), width),
        vec![Row::default()],
        lines(&remark, theme::FAINT, width, Break::Words),
    ]
    .concat()
}

fn changes(since: &str, files: &[FileDiff], warnings: &[String], cut: bool, width: usize) -> Vec<Row> {
    let summary = match files.len() {
        0 if !cut && warnings.is_empty() => format!("No file has changed {since}."),
        0 if !cut => "No difference can be shown, but see below.".to_owned(),
        changed => format!("{}{} changed {since}", if cut { "Over " } else { "" }, count(changed, "file")),
    };
    let mut rows = lines(&summary, theme::FAINT, width, Break::Words);
    rows.extend(rewind::warning_rows(warnings, width));
    for file in files {
        let mut heading = Row::from(span(&file.path, theme::STRONG));
        if !file.binary {
            heading.spans.extend(diff::tally(file.added, file.removed));
        }
        if file.change() != Change::Modified {
            heading.push_span(faint(&format!(" · {}", word(file.change()))));
        }
        rows.extend([Row::default(), clip(heading, width)]);
        rows.extend(diff::render(&String::from_utf8_lossy(&file.patch), width));
    }
    if cut {
        let advice = for_this_daemon("… The rest is too long for here. `grinta diff` prints it all.");
        rows.extend([Row::default(), faint(&advice).into()]);
    }
    rows
}

fn process_tree(processes: &[Process], width: usize) -> Vec<Row> {
    if processes.is_empty() {
        return vec![faint("This session has no processes.").into()];
    }
    let line = |process: &Process| {
        let branch = match process.depth as usize {
            0 => String::new(),
            depth => format!("{}└ ", "  ".repeat((depth - 1).min(width))),
        };
        let escaped = span(if process.escaped { "escaped " } else { "" }, theme::ATTENTION);
        vec![
            span(&process.pid.to_string(), theme::PLAIN).into(),
            faint(&format!("{:.0}%", process.cpu_percent)).into(),
            faint(&bytes(process.memory_bytes)).into(),
            faint(if process.depth == 0 { &process.lineage } else { "" }).into(),
            vec![faint(&branch), escaped, span(&process.command, theme::PLAIN)].into(),
        ]
    };
    let headings = ["PID", "CPU", "Memory", "Started for", "Command"].map(|name| faint(name).into()).to_vec();
    table::clipped(std::iter::once(headings).chain(processes.iter().map(line)).collect(), width)
}
