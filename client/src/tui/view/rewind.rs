//! The rewind picker: the user's prompts above, and under them what going back would undo.

use grinta_proto::v1::{Change, Occasion, Restoration, RewindResponse};

use super::layout::{Panel, Size, footer, header, option, rule, window};
use super::pager;
use crate::text::{age, count, one_line};
use crate::tui::rows::{Row, clip, faint, keys, span, table, theme, warning};
use crate::tui::state::rewind::{Rewind, Step};

/// The most checkpoints that are in view at once.
const CHECKPOINT_ROWS: usize = 7;

pub fn view(rewind: &mut Rewind, note: Vec<Row>, size: Size, now_ms: i64) -> Panel {
    let hints = match rewind.step {
        Step::Choosing => {
            keys(&[("↑↓", "choose"), ("→ ←", "steps"), ("PgUp PgDn", "scroll"), ("Enter", "rewind…"), ("Esc", "back")])
        }
        Step::Confirming(_) => {
            keys(&[("y", "files and conversation"), ("f", "files only"), ("c", "conversation only"), ("Esc", "back")])
        }
        Step::Planning | Step::Rewinding => faint("Working…").into(),
    };
    let footer = footer(note, "", hints, size);

    let listed = rewind.rows();
    let selected = listed.partition_point(|at| *at < rewind.at);
    let shown = &listed[window(selected, listed.len(), CHECKPOINT_ROWS.min(size.height / 3))];
    let lines = shown.iter().map(|at| cells(rewind, *at, now_ms));
    let rows = table::clipped(lines.collect(), size.width.saturating_sub(4));
    let mut body = vec![Row::default()];
    body.extend(rows.into_iter().zip(shown).map(|(row, at)| option(row, *at == rewind.at)));

    let height = size.above(&footer).saturating_sub(body.len() + 1);
    let report = match &mut rewind.step {
        Step::Confirming(plan) => plan,
        Step::Choosing | Step::Planning | Step::Rewinding => &mut rewind.preview,
    };
    let (rows, position) = pager::page(report, size.inner(), height);
    body.push(rule(&position, theme::FAINT, size.width));
    body.extend(rows);
    let total = faint(&count(rewind.checkpoints.len(), "checkpoint"));
    Panel::screen(header("Rewind", "undoes a prompt or a step, and all after it", total, size), body, footer, size)
}

/// Returns the cells of the row of the checkpoint at this index.
fn cells(rewind: &Rewind, at: usize, now_ms: i64) -> Vec<Row> {
    let checkpoint = &rewind.checkpoints[at];
    let is_step = rewind.is_step(at);
    let steps = if is_step { &[] } else { rewind.steps(at) };
    let is_open = rewind.opened == Some(checkpoint.turn);
    let marker = match (is_step, steps.is_empty(), is_open) {
        (true, ..) => "    ",
        (false, true, _) => "  ",
        (false, false, true) => "▾ ",
        (false, false, false) => "▸ ",
    };
    let words = match (checkpoint.occasion(), &checkpoint.prompt) {
        (Occasion::BeforeRewind, _) => faint("as it was before a rewind"),
        _ if is_step => span(&checkpoint.label, theme::PLAIN),
        (Occasion::TurnStart, Some(prompt)) => span(&one_line(prompt), theme::PLAIN),
        // Retention has dropped the turn's start, or it could not be taken.
        (_, Some(prompt)) => span(&format!("{}, in: {}", checkpoint.label, one_line(prompt)), theme::PLAIN),
        (_, None) => span(&format!("turn {}, {}", checkpoint.turn, checkpoint.label), theme::PLAIN),
    };

    let changed = steps.last().and_then(|end| end.changed_in_turn).filter(|files| *files > 0);
    let skipped: usize = steps.iter().chain([checkpoint]).map(|checkpoint| checkpoint.skipped.len()).sum();
    vec![
        faint(&checkpoint.number.to_string()).into(),
        vec![faint(marker), words].into(),
        faint(&changed.map(|files| count(files, "file")).unwrap_or_default()).into(),
        faint(&age(checkpoint.time_ms, now_ms)).into(),
        span(&if skipped > 0 { count(skipped, "path") + " not saved" } else { String::new() }, theme::ATTENTION).into(),
    ]
}

/// Asks for confirmation, with the warnings and the files that would change.
pub fn consequences(plan: &RewindResponse, width: usize) -> Vec<Row> {
    let question = format!("Rewind to checkpoint {}? ", plan.checkpoint);
    let effect = format!("That changes {}, and can be undone.", count(plan.total, "file"));
    let mut rows = vec![Row::from(vec![span(&question, theme::ATTENTION.bold()), span(&effect, theme::PLAIN)])];
    rows.extend(warning_rows(&plan.warnings, width));
    rows.push(Row::default());

    // A person's own edits come first, since those are the ones to be sure about.
    let mut files: Vec<_> = plan.restorations.iter().collect();
    files.sort_by_key(|file| !file.edited_between_turns);
    let unlisted = plan.total.saturating_sub(files.len() as u64);
    rows.extend(files.into_iter().map(|file| clip(restoration(file), width)));
    if unlisted > 0 {
        rows.push(faint(&format!("… and {unlisted} more")).into());
    }
    rows
}

/// Lays out the warnings of a diff or a rewind, each one whole.
pub fn warning_rows(warnings: &[String], width: usize) -> Vec<Row> {
    warnings.iter().flat_map(|text| warning(text, width)).collect()
}

fn restoration(file: &Restoration) -> Row {
    let verb = match file.change() {
        Change::Added => span("bring back  ", theme::GOOD),
        Change::Modified | Change::Unspecified => span("restore     ", theme::ACCENT),
        Change::Deleted => span("move aside  ", theme::BAD),
    };
    let by_hand = span(if file.edited_between_turns { " · edited between turns" } else { "" }, theme::ATTENTION);
    vec![verb, span(&file.path, theme::PLAIN), by_hand].into()
}
